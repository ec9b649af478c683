"""Backtests one recipe, and finds the members whom it would have written to."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from more_itertools import chunked

from engine.core import DAY, Connection
from engine.models import Definitions, IntroOffer, Segment, Workflow, new_id, plain
from engine.simulation.backtest.past_scores import reads_scores
from engine.simulation.backtest.relevance import possible_entrants
from engine.simulation.backtest.report import PartialReport
from engine.simulation.backtest.running import Replayer, history_sizes, sets_of_members
from engine.simulation.backtest.sandbox import setup_with_only
from engine.workflows.drafts import validate_document
from engine.workflows.recipes import Recipe, fitted_to_studio
from engine.workflows.setup import Setup

DAYS = 90
# For one recipe. Past either, it is backtested on a random part of the members.
MOST_MEMBERS, MOST_EVENTS = 10_000, 250_000
# Just after the first check-in on record, every regular would look like a first-timer.
_SETTLING_IN = 28 * DAY


class Span(NamedTuple):
    start: datetime
    end: datetime


class RecipeResult(msgspec.Struct):
    """What is stored of one recipe's backtest, beside its members."""

    starts_at: datetime
    ends_at: datetime
    messages: int
    replayed: int  # members
    possible: int  # members whom the trigger could have reached


def visits_on_record(db: Connection, studio_id: UUID) -> Span | None:
    query = "SELECT min(first_visit_at), max(last_visit_at) FROM visit_totals WHERE studio_id = %s"
    [(first, last)] = db.execute(query, [studio_id])
    return Span(first, last) if first else None


def period_for(recipe: Recipe, visits: Span | None, now: datetime) -> Span | None:
    """Returns the last 90 days, less any in which missing check-ins would make the recipe's sentence untrue."""
    start, end = now - DAYS * DAY, now
    if recipe.pitch.needs_visits:
        if not visits:
            return None
        start, end = max(start, visits.start + _SETTLING_IN), min(end, visits.end)
    return Span(start, end) if start < end else None


def setup_for(recipe: Recipe, definitions: Definitions, offer: IntroOffer) -> Setup | None:
    """Returns the set-up that a draft from the recipe would be backtested in, or None if it would not be valid."""
    added = {key: plain(Segment)(key=key, **segment) for key, segment in recipe.segments.items()}
    definitions = replace(definitions, segments=added | definitions.segments, compiled={})
    document = fitted_to_studio(recipe.document, definitions, offer)
    # No workflow has this key, so whatever an earlier copy really did stays part of the history.
    workflow = plain(Workflow)(id=new_id(), key=f"-{recipe.key}", name=recipe.title)
    if validate_document(document, recipe.key, definitions).problems:
        return None
    return setup_with_only(workflow, document, definitions)


def lacks_scores(db: Connection, setup: Setup) -> bool:
    """Whether the recipe rests on the lapse risk, and the studio has not been scored yet."""
    query = "SELECT FROM risk_models WHERE studio_id = %s"
    return reads_scores(setup) and db.execute(query, [setup.definitions.studio.id]).fetchone() is None


def backtest_recipe(
    db: Connection, recipe: Recipe, setup: Setup, period: Span, between_sets: Callable[[], Connection]
) -> tuple[RecipeResult, dict[UUID, datetime]]:
    """Returns what it found, and when each member last had a message from the steps of the recipe's pitch.

    `between_sets` may end the transaction, and returns the connection to go on with.
    """
    possible = possible_entrants(db, setup, *period)
    sizes, found = _within_limits(db, possible), PartialReport()
    replayer, reached = Replayer(setup, *period), dict[UUID, datetime]()
    for member_ids, _ in sets_of_members(sizes):
        with _collecting_afterwards():
            reached |= _replay(db, recipe, replayer, member_ids, found)
        db = between_sets()
    return RecipeResult(*period, found.report().messages, len(sizes), len(possible)), reached


def _replay(
    db: Connection, recipe: Recipe, replayer: Replayer, member_ids: list[UUID], found: PartialReport
) -> dict[UUID, datetime]:
    replays, batch = replayer.replay(db, member_ids)
    found.counts.update(batch.studio.tally.totals())
    return {
        replay.member.id: row.at
        for replay in replays
        for row, _ in replay.history
        if row.outcome == "sent" and row.step_id in recipe.pitch.steps
    }


@contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """Collecting garbage while a set of members is in memory finds nothing, and would be a quarter of the work."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _within_limits(db: Connection, member_ids: list[UUID]) -> list[tuple[UUID, int]]:
    """Returns the first members with their histories' sizes, up to the one who passes a limit."""
    sizes: list[tuple[UUID, int]] = []
    total = 0
    for part in chunked(member_ids[:MOST_MEMBERS], 1000):
        for member_id, size in history_sizes(db, part):
            if total >= MOST_EVENTS:
                return sizes
            sizes.append((member_id, size))
            total += size
    return sizes
