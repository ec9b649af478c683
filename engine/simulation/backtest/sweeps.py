"""When a replay has to check a member's segments, and when the answer is plain without a query."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from heapq import heappop, heappush
from typing import Any

from engine.conditions.fields import FIELDS, Field
from engine.core import INSTANT, Duration
from engine.core.values import END_OF_TIME, START_OF_TIME
from engine.journeys.member_state import MemberState
from engine.journeys.segment_sweep import HOUR, top_of_hour
from engine.models import Json
from engine.simulation.backtest.required_counts import Shortfall, required_counts
from engine.simulation.backtest.segment_times import timed_comparisons
from engine.workflows.setup import Setup


class SweepRules:
    """What a replay needs to know about the segments that start workflows.

    Most are of members who have been away, and so cannot hold for a while after a visit or other activity.
    Others need a number of visits that most members lack. Knowing that spares a query at nearly every event.
    """

    def __init__(self, setup: Setup) -> None:
        self.timed = timed_comparisons(setup)
        # For each segment, the absences that it requires.
        self.absences = [list(_absences(condition)) for condition in setup.watched_segments.values()]
        self.counts = [
            required_counts(condition, setup.definitions) for condition in setup.watched_segments.values()
        ]
        self.record_fields = {field for absences in self.absences for field, _ in absences if field.table}


def _absences(condition: Json, wanted: bool = True) -> Iterator[tuple[Field, timedelta]]:
    """The fields whose time must be at least so long ago for the condition to come out as `wanted`."""
    if "not" in condition:
        yield from _absences(condition["not"], not wanted)
    elif parts := condition.get("and" if wanted else "or"):
        for part in parts:
            yield from _absences(part, wanted)
    elif not wanted and condition.get("operator") == "within_last":
        field, length = FIELDS.get(condition["field"]), Duration.read(condition["value"])
        if field and field.is_latest:
            days = timedelta(length.months * 28 + length.weeks * 7 + length.days)
            yield field, days + length.elapsed - 3 * HOUR  # the clocks may change meanwhile


class Sweeps:
    """One member's checks of their segments."""

    def __init__(self, rules: SweepRules) -> None:
        self._rules = rules
        self._segments = list(zip(rules.absences, map(Shortfall, rules.counts), strict=True))
        self._hours: list[datetime] = []  # a heap
        self._changed: dict[int, Any] = {}  # records whose hours have yet to be worked out
        self._planned: set[tuple[Any, ...]] = set()
        self._latest: dict[str, Any] = {}  # by field, the record that last counted for it

    def note(self, record: Any) -> None:
        """Takes a record that an event has changed."""
        self._changed[id(record)] = record
        for field in self._rules.record_fields:
            if record.state == field.record_state and record.__table__.name == field.table:
                self._latest[field.path] = record

    def check_again(self, moment: datetime) -> None:
        """Adds a check at the first full hour from that moment on."""
        heappush(self._hours, top_of_hour(moment - INSTANT) + HOUR)

    def outside_until(self, state: MemberState) -> datetime:
        """The moment before which the member is in none of the segments, unless an event comes first."""
        if state.member.segments:
            return START_OF_TIME
        earliest = END_OF_TIME
        for absences, shortfall in self._segments:
            if not shortfall.rules_out(state):
                until = START_OF_TIME
                for field, gap in absences:
                    if (at := self._time(field, state)) and at + gap > until:
                        until = at + gap
                if until < earliest:
                    earliest = until
        return earliest

    def _time(self, field: Field, state: MemberState) -> Any:
        """The field's value, or an earlier time."""
        if not field.record_time:
            return getattr(state.member, field.columns[0])
        record = self._latest.get(field.path)
        return getattr(record, field.record_time) if record and record.state == field.record_state else None

    def next_due(self, state: MemberState, horizon: datetime, until: datetime) -> datetime | None:
        """The next check, if it may be due by `horizon`. `until` is the end of the replay."""
        if (outside_until := self.outside_until(state)) > horizon:
            return None
        self._plan(state, until)
        while self._hours and self._hours[0] <= max(state.now, outside_until):
            heappop(self._hours)
        return self._hours[0] if self._hours else None

    def _plan(self, state: MemberState, until: datetime) -> None:
        zone, changed, self._changed = state.zone, self._changed.values(), {}
        for timed in self._rules.timed:
            read = timed.comparison.field.read
            for value in [read(state.facts())] if read else map(timed.value_in, changed):
                if value and (timed, value, zone) not in self._planned:
                    self._planned.add((timed, value, zone))
                    for hour in timed.hours(value, zone, state.now, until):
                        heappush(self._hours, hour)
