"""Keeps a regular's first visit on record from passing for their first, when their connection has no history."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from engine.conditions.syntax import Comparison
from engine.core import Connection
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState
from engine.models import CONNECTION_SOURCE, Definitions, Json
from engine.workflows.steps.patterns import Trigger

_TOTALS = ("member.visits", "bookings.count")
# Operators that ask for many visits, and those that ask for few or for an exact number.
_MANY, _FEW = ("gt", "gte", "ne"), ("lt", "lte", "eq", "in")
# These send the join date of each new client, so a client without one is from before the connection.
_KINDS_WITH_JOIN_DATES = ("mindbody",)

_Start = tuple[datetime, str]  # when a connection was made, and its kind


async def rests_on_unknown_past(state: MemberState, trigger: Trigger) -> bool:
    """Whether visits from before the event's connection was made could make the trigger false."""
    source = next((event.source for event in reversed(state.processed) if event.source != "engine"), "")
    if not source.startswith(CONNECTION_SOURCE):
        return False
    conditions = trigger.condition, state.studio.setup.watched_segments.get(trigger.segment or "")
    if not any(any(_needs_every_visit(one, state.definitions)) for one in conditions if one):
        return False
    connection = state.member.studio_id, source.removeprefix(CONNECTION_SOURCE)
    start: _Start | None = await BatchedQuery(_starts_without_history, state.batch.db, connection)
    if not start:
        return False
    member, (connected_at, kind) = state.member, start
    # A join date that nobody stated is only the day on which Regulars first heard of them.
    if member.joined_at and "joined_at" in member.stamps:
        return member.joined_at < connected_at.replace(microsecond=0)
    return kind in _KINDS_WITH_JOIN_DATES


def _needs_every_visit(condition: Json, definitions: Definitions, wanted: bool = True) -> Iterator[bool]:
    """Yields, for each total over all time, whether older visits could keep it from coming out as `wanted`."""
    if "not" in condition:
        yield from _needs_every_visit(condition["not"], definitions, not wanted)
    elif "field" not in condition:
        for part in condition.get("and") or condition["or"]:
            yield from _needs_every_visit(part, definitions, wanted)
    elif (comparison := Comparison.of(condition, definitions)).field.path == "member.segments":
        yield from _needs_every_visit(definitions.segments[comparison.value].condition, definitions, wanted)
    elif comparison.field.path in _TOTALS and not (
        comparison.filters.within or comparison.filters.since_trigger
    ):
        yield comparison.operator in (_FEW if wanted else _MANY)


def _starts_without_history(db: Connection, connections: list[tuple[UUID, str]]) -> list[_Start | None]:
    """Returns the start of each studio's connection, or None if a backfill or a file brings earlier visits."""
    query = """SELECT created_at, kind FROM connections c WHERE (studio_id, key) = (%s, %s)
               AND backfilled_at IS NULL AND backfill_cursor IS NULL AND NOT EXISTS (
                   SELECT FROM visit_totals
                   WHERE studio_id = c.studio_id AND first_visit_at < c.created_at - interval '2 days')"""
    starts = {one: db.execute(query, one).fetchone() for one in set(connections)}
    return [starts[one] for one in connections]
