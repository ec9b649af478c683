"""Keeps a regular's first visit on record from passing for their first, when their connection has no history."""

from collections.abc import Iterator
from uuid import UUID

from engine.conditions.syntax import Comparison
from engine.core import Connection
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState
from engine.members.earlier_visits import FeedStart, starts_without_history
from engine.models import CONNECTION_SOURCE, Definitions, Json
from engine.workflows.steps.patterns import Trigger

_TOTALS = ("member.visits", "bookings.count")
# Operators that ask for many visits, and those that ask for few or for an exact number.
_MANY, _FEW = ("gt", "gte", "ne"), ("lt", "lte", "eq", "in")


async def rests_on_unknown_past(state: MemberState, trigger: Trigger) -> bool:
    """Whether visits from before the event's connection was made could make the trigger false."""
    source = next((event.source for event in reversed(state.processed) if event.source != "engine"), "")
    if not source.startswith(CONNECTION_SOURCE):
        return False
    conditions = trigger.condition, state.studio.setup.watched_segments.get(trigger.segment or "")
    if not any(any(_needs_every_visit(one, state.definitions)) for one in conditions if one):
        return False
    connection = state.member.studio_id, source.removeprefix(CONNECTION_SOURCE)
    start: FeedStart | None = await BatchedQuery(_starts_of, state.batch.db, connection)
    return bool(start and start.is_after_joining(state.member))


def _needs_every_visit(condition: Json, definitions: Definitions, wanted: bool = True) -> Iterator[bool]:
    """Yields, for each total over all time, whether older visits could keep it from coming out as `wanted`."""
    if "not" in condition:
        yield from _needs_every_visit(condition["not"], definitions, not wanted)
    elif "field" not in condition:
        for part in condition.get("and") or condition["or"]:
            yield from _needs_every_visit(part, definitions, wanted)
    elif (comparison := Comparison.of(condition, definitions)).field.path == "member.segments":
        yield from _needs_every_visit(definitions.segments[comparison.value].condition, definitions, wanted)
    elif comparison.field.path == "booking.is_first":
        yield ((comparison.operator == "eq") == comparison.value) == wanted
    elif comparison.field.path in _TOTALS and not (
        comparison.filters.within or comparison.filters.since_trigger
    ):
        yield comparison.operator in (_FEW if wanted else _MANY)


def _starts_of(db: Connection, connections: list[tuple[UUID, str]]) -> list[FeedStart | None]:
    starts = {studio_id: starts_without_history(db, studio_id) for studio_id in dict(connections)}
    return [starts[studio_id].get(key) for studio_id, key in connections]
