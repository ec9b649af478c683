"""The hours at which time alone might move a member into or out of a segment.

Live, every member is checked every hour. A replay checks only when an edge of one of the segment's
periods, such as "30 days ago", passes one of the member's own times, which finds the same changes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from engine.conditions.sql import compiled, reached_state_at
from engine.conditions.syntax import Comparison, comparisons_in
from engine.core import DAY, INSTANT, Duration, local_day, start_of
from engine.journeys.segment_sweep import HOUR, top_of_hour
from engine.workflows.setup import Setup

_SLACK = 5 * DAY  # more than a short month can shift an edge


class Edge:
    """One end of a period, such as "30 days ago": a moment at a fixed distance from the present."""

    def __init__(
        self, distance: Duration | None = None, *, ahead: bool = False, only_for_future: bool = False
    ) -> None:
        self.only_for_future = only_for_future
        distance = distance or Duration(days=0)
        self._has_months = bool(distance.months)
        self._follows_calendar = bool(distance.weeks or distance.days)
        shift, self._undo = (distance.after, distance.before) if ahead else (distance.before, distance.after)
        self.at: Callable[[datetime, ZoneInfo], datetime] = lru_cache(maxsize=50_000)(shift)

    def passes(self, mark: datetime, zone: ZoneInfo) -> Iterator[datetime]:
        """The hours at which it passes `mark`. Clock changes and short months can make that more than one."""
        about = top_of_hour(self._undo(mark, zone))
        reach = 2 if self._follows_calendar or self._has_months else 1
        if self._has_months and not all(3 <= moment.day <= 25 for moment in (mark, about)):
            reach = _SLACK // HOUR
        hour, last = about - reach * HOUR, about + reach * HOUR
        before = self.at(hour, zone)
        while hour < last:
            hour += HOUR
            after = self.at(hour, zone)
            if min(before, after) <= mark <= max(before, after):
                yield hour
            before = after


@dataclass(eq=False)
class TimedComparison:
    """One comparison whose answer can change with time."""

    comparison: Comparison
    edges: list[Edge]
    record_times: tuple[str, ...]  # in the first of these that is set; empty for a field of the member

    def value_in(self, record: Any) -> datetime | None:
        """The record's time that the comparison depends on, if any."""
        if record.__table__.name != self.comparison.field.table:
            return None
        return next(filter(None, (getattr(record, name) for name in self.record_times)), None)

    def hours(self, value: Any, zone: ZoneInfo, since: datetime, until: datetime) -> set[datetime]:
        """The hours after `since`, up to `until`, at which an edge passes this value."""
        hours: set[datetime] = set()
        for edge in self.edges:
            first, last = edge.at(top_of_hour(since), zone) - _SLACK, edge.at(until, zone) + _SLACK
            for mark in self._marks(value, zone, range(first.year, last.year + 1)):
                if first < mark < last and (mark > since or not edge.only_for_future):
                    hours.update(hour for hour in edge.passes(mark, zone) if since < hour <= until)
        return hours

    def _marks(self, value: Any, zone: ZoneInfo, years: range) -> list[datetime]:
        if isinstance(value, datetime) and not self.comparison.operator.startswith("days_"):
            return [value]
        try:
            day = local_day(value, zone) if isinstance(value, date) else date.fromisoformat(value)
        except (TypeError, ValueError):  # a custom field may hold a value from when it had another type
            return []
        if not self.comparison.field.yearly:
            days = [day, day + DAY] if 1 < day.year < 9999 else []
        else:
            # Counted from the month's first day, with one more on each side for 29 February.
            firsts = (date(year, day.month, 1) for year in years)
            days = [first + timedelta(day.day - 1 + offset) for first in firsts for offset in (-1, 0, 1)]
        return [start_of(one, zone) for one in days]


@dataclass(eq=False)
class DailyComparison(TimedComparison):
    """One of a habit, which changes as certain days after each visit begin at the studio."""

    studio_zone: ZoneInfo

    def hours(self, value: Any, zone: ZoneInfo, since: datetime, until: datetime) -> set[datetime]:
        day, later = local_day(value, self.studio_zone), self.comparison.field.changes_after_days
        starts = (start_of(day + days * DAY, self.studio_zone).astimezone(UTC) for days in later)
        return {hour for start in starts if since < (hour := top_of_hour(start - INSTANT) + HOUR) <= until}


def timed_comparisons(setup: Setup) -> list[TimedComparison]:
    comparisons = (
        Comparison.of(raw, setup.definitions)
        for condition in setup.timed_segments.values()
        for source in compiled(condition, setup.definitions).sources
        for raw in comparisons_in(source)
    )
    zone = setup.definitions.zone_of()
    return [_timed(comparison, zone) for comparison in comparisons if comparison.changes_with_time]


def _timed(comparison: Comparison, studio_zone: ZoneInfo) -> TimedComparison:
    field, operator, value = comparison.field, comparison.operator, comparison.value
    if field.changes_after_days and field.record_time:
        return DailyComparison(comparison, [], (field.record_time,), studio_zone)
    if field.filters:
        edges = [Edge(within, ahead=field.looks_ahead)] if (within := comparison.filters.within) else []
        edges += [Edge()] if field.changes_with_time else []
        edges += [Edge(field.changes_after)] if field.changes_after else []
        return TimedComparison(comparison, edges, reached_state_at(comparison))
    if operator in ("within_last", "within_next"):
        # These periods start or end with the present, so a time that has come is already on its right side.
        edges = [Edge(only_for_future=True), Edge(value, ahead=operator == "within_next")]
    elif operator in ("days_ago", "days_ahead"):
        edges = [Edge(Duration(days=value), ahead=operator == "days_ahead")]
    else:
        edges = [Edge()]
    return TimedComparison(comparison, edges, (field.record_time,) if field.record_time else ())
