"""Spares a replay the query for a condition such as "this is their 50th visit", where the count is plainly wrong.

This can only say that a condition fails. Whether one holds is always the database's answer.
"""

from collections.abc import Iterable
from datetime import timedelta
from math import ceil, floor
from typing import Any, NamedTuple

from engine.conditions.sql import reached_state_at
from engine.conditions.syntax import Comparison
from engine.core import fold
from engine.journeys.member_state import MemberState
from engine.models import Definitions, Json

# By field: its kind of record, and the states that it counts without a filter.
_COUNTED = {
    "bookings.count": ("booking", ("booked", "attended")),
    "member.visits": ("booking", ("attended",)),
    "orders.count": ("order", ("completed",)),
}

_STATES = {"booked", "attended", "cancelled", "waitlisted", "completed", "refunded"}


class RequiredCount(NamedTuple):
    kind: str
    states: tuple[str, ...]
    least: int
    exactly: list[int]  # if only these numbers will do, and no filter but the state applies
    within: timedelta | None  # no shorter than the filter's period
    times: tuple[str, ...]  # the first of these that is set places a record in that period

    def distance(self, state: MemberState) -> int:
        """Returns how many records, at the least, must change before the comparison can hold."""
        records: list[Any] = [
            record
            for (kind, _), record in state.records.items()
            if record and record.state in self.states and kind == self.kind
        ]
        if self.within is not None:
            since, first = state.now - self.within, self.times[0]
            records = [record for record in records if (getattr(record, first) or state.now) >= since]
        if self.exactly:
            return min(abs(number - len(records)) for number in self.exactly)
        return self.least - len(records)


def required_counts(condition: Json, definitions: Definitions) -> list[RequiredCount]:
    """Returns the counts that the condition cannot hold without."""
    if parts := condition.get("and"):
        return [count for part in parts for count in required_counts(part, definitions)]
    if condition.get("field") not in _COUNTED or condition["operator"] not in ("eq", "in", "gt", "gte"):
        return []
    comparison, (kind, states) = Comparison.of(condition, definitions), _COUNTED[condition["field"]]
    operator, filters = comparison.operator, comparison.filters
    numbers = comparison.value if operator == "in" else [comparison.value]
    least = floor(min(numbers)) + 1 if operator == "gt" else ceil(min(numbers))
    is_exact = operator in ("eq", "in") and (condition.get("filters") or {}).keys() <= {"state"}
    within = None
    if (length := filters.within) is not None:  # with a day to spare, as clocks change
        within = timedelta(length.months * 31 + length.weeks * 7 + length.days + 1) + length.elapsed
    states = (fold(filters.state),) if filters.state else states
    exactly = [int(number) for number in numbers] if is_exact else []
    if (least < 1 and not exactly) or not _STATES.issuperset(states):
        return []
    return [RequiredCount(kind, states, least, exactly, within, reached_state_at(comparison))]


class Shortfall:
    """How far one member is from one condition's counts. Time alone cannot bring them closer."""

    def __init__(self, counts: Iterable[RequiredCount]) -> None:
        self._counts = list(counts)
        self._recount_at = 0  # a number of the member's processed events

    def rules_out(self, state: MemberState) -> bool:
        if not self._counts:
            return False
        if (processed := len(state.processed)) < self._recount_at:
            return True
        distance = max(count.distance(state) for count in self._counts)
        # An event changes one record, and does so just before it is listed as processed.
        self._recount_at = processed + distance - 1
        return distance > 0
