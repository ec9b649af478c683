"""Replays a studio's history through one document, a set of members at a time. It takes no lock."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter
from uuid import UUID

from engine.core import Connection
from engine.journeys.batched_queries import run_together
from engine.journeys.holds.evidence import Evidence
from engine.simulation.backtest.outbox import load_outboxes
from engine.simulation.backtest.past import Past, load_pasts
from engine.simulation.backtest.past_scores import ScoredReplay, add_scores, reads_scores
from engine.simulation.backtest.relevance import unread_kinds
from engine.simulation.backtest.replay import Replay, TriggerRules
from engine.simulation.backtest.required_counts import required_counts
from engine.simulation.backtest.sandbox import Sandbox, sandbox
from engine.simulation.backtest.sweeps import SweepRules
from engine.workflows.setup import Setup

_MOST_MEMBERS, _MOST_EVENTS = 2000, 20_000  # in memory at once
_ARRIVAL = attrgetter("arrived_at")


class Replayer:
    """Replays a period through the set-up's one workflow. What it works out for one set of members serves the next."""

    def __init__(self, setup: Setup, start: datetime, end: datetime) -> None:
        self.setup, self.start, self.end = setup, start, end
        [self._workflow], self._studio_id = setup.running, setup.definitions.studio.id
        condition = self._workflow.graph.settings.trigger.condition
        self._trigger = (
            TriggerRules(condition, required_counts(condition, setup.definitions)) if condition else None
        )
        self._rules, self._unread = SweepRules(setup), unread_kinds(setup)

    def replay(self, db: Connection, member_ids: list[UUID]) -> tuple[list[Replay], Sandbox]:
        """Returns these members' state at the end of the period."""
        setup, start, end = self.setup, self.start, self.end
        pasts = self._needed_pasts(db, member_ids)
        outboxes = load_outboxes(db, self._studio_id, member_ids, self._workflow.id, start)
        scores = add_scores(db, setup, pasts, start, end) if reads_scores(setup) else {}
        with sandbox(db, setup) as batch:
            replays: list[Replay] = []
            for past in pasts:
                given = batch, past.member, end, outboxes[past.member.id], self._rules, self._trigger
                replays.append(ScoredReplay(scores[past.member.id], *given) if scores else Replay(*given))
            splits = [bisect_left(past.events, start, key=_ARRIVAL) for past in pasts]
            runs = list(zip(replays, pasts, splits, strict=True))
            batch.studio.setup = Setup(setup.definitions, {})  # before the period, the workflow was not live
            run_together(replay.apply_past(past.events[:split]) for replay, past, split in runs)
            batch.studio.setup, batch.evidence = setup, Evidence(db, replaying=True)
            run_together(_run(*run, start) for run in runs)
        return replays, batch

    def _needed_pasts(self, db: Connection, member_ids: list[UUID]) -> list[Past]:
        studio_id, key = self._studio_id, self._workflow.key
        pasts = load_pasts(db, studio_id, member_ids, key, self._unread)
        if not (self._unread and self.setup.schedules):
            return pasts
        # The dates of someone who was not yet a member are planned from their first event, of whatever kind.
        newer = [past.member.id for past in pasts if not (past.since and past.since < self.start)]
        whole = {past.member.id: past for past in load_pasts(db, studio_id, newer, key)}
        return [whole.get(past.member.id, past) for past in pasts]


async def _run(replay: Replay, past: Past, split: int, start: datetime) -> None:
    if split or (past.since and past.since < start):
        await replay.start(start)
    await replay.play(past.events[split : bisect_right(past.events, replay.until, key=_ARRIVAL)])
    await replay.run_to(replay.until, inclusive=True)


def history_sizes(db: Connection, member_ids: list[UUID]) -> list[tuple[UUID, int]]:
    """Returns about how many events each member's replay takes, in the order given."""
    return db.execute(
        """SELECT id, 1 + greatest((SELECT count(*) FROM events WHERE member_id = m.id),
                                   2 * (SELECT count(*) FROM bookings WHERE member_id = m.id))
           FROM unnest(%b::uuid[]) WITH ORDINALITY m(id, place) ORDER BY place""",
        [member_ids],
        binary=True,
    ).fetchall()


def sets_of_members(sizes: list[tuple[UUID, int]]) -> Iterator[tuple[list[UUID], float]]:
    """Yields sets of members, each with the share of all the work that is done after it.

    Members with histories of similar length go together, since a set runs as many queries as its busiest needs.
    """
    total, done, size = sum(size for _, size in sizes), 0, 0
    member_ids: list[UUID] = []
    for member_id, own_size in sorted(sizes, key=lambda pair: (-pair[1], pair[0])):
        member_ids.append(member_id)
        done, size = done + own_size, size + own_size
        if size >= _MOST_EVENTS or len(member_ids) == _MOST_MEMBERS or done == total:
            yield member_ids, done / total
            member_ids, size = [], 0
