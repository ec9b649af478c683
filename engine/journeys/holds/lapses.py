"""Keeps members out of a segment of the absent while the events that would show their presence are missing."""

from collections.abc import Iterator
from datetime import datetime

from engine.conditions.syntax import Comparison
from engine.core import fold
from engine.core.values import END_OF_TIME
from engine.events.feeds import GRACE
from engine.journeys.holds.evidence import Evidence
from engine.journeys.holds.rolls import CHECK_IN
from engine.journeys.holds.silent_feed import HELD_LAPSES
from engine.models import Definitions, Hold, Json

# The events that keep a field's value up, by the field's path or else its table.
_KEPT_UP_BY = {
    "member.last_active_at": (CHECK_IN, "booking.created", "order.completed"),
    "member.last_visit_at": (CHECK_IN,),
    "member.first_visit_at": (),
    "member.usual_visits_per_week": (CHECK_IN,),
    "member.recent_visits_per_week": (CHECK_IN,),
    "member.recent_visits_percent": (CHECK_IN,),
    "member.streak_weeks": (CHECK_IN,),
    "late_cancels.count": (),
    "cancelled_memberships.count": (),
    "bookings": ("booking.created",),
    "orders": ("order.completed",),
    "packages": ("package.purchased",),
    "memberships": ("membership.started", "membership.renewed"),
}
# With these operators, a missing event can only make a comparison fail; with the others, only hold.
_NEEDS_EVENTS, _NEEDS_NONE = ("gt", "gte", "within_last"), ("lt", "lte")


def absences_in(condition: Json, definitions: Definitions, wanted: bool = True) -> Iterator[str]:
    """Yields the types of event whose absence can, as time passes, make the condition come out as `wanted`."""
    if "not" in condition:
        yield from absences_in(condition["not"], definitions, not wanted)
    elif "field" not in condition:
        for part in condition.get("and") or condition["or"]:
            yield from absences_in(part, definitions, wanted)
    elif (comparison := Comparison.of(condition, definitions)).field.path == "member.segments":
        yield from absences_in(definitions.segments[comparison.value].condition, definitions, wanted)
    elif comparison.field.path == "no_shows.count":  # missing check-ins raise it
        if comparison.operator not in (_NEEDS_NONE if wanted else _NEEDS_EVENTS):
            yield CHECK_IN
    elif comparison.changes_with_time and comparison.operator not in (
        _NEEDS_EVENTS if wanted else _NEEDS_NONE
    ):
        field = comparison.field
        if fold(comparison.filters.state or "") == "attended":
            yield CHECK_IN
        elif field.type != "boolean" or comparison.value != wanted:
            yield from _KEPT_UP_BY.get(field.path, _KEPT_UP_BY.get(field.table or "", ()))


async def lapse_holds(
    evidence: Evidence, definitions: Definitions, types: list[str], now: datetime
) -> list[tuple[Hold, datetime]]:
    """Returns the holds on lapses that rest on these types of event, each with its end or END_OF_TIME."""
    holds = []
    for type in types:
        for silence in await evidence.silences(definitions.studio, type, now):
            hold, until = (
                HELD_LAPSES.of(silence, now),
                silence.ended_at + GRACE if silence.ended_at else END_OF_TIME,
            )
            if (released := await evidence.decided(hold)) and released.decided_at:
                until = min(until, released.decided_at)
            if until > now:
                holds.append((hold, until))
    return holds
