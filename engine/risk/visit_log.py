"""Members' visits as arrays, and what they say about a member on a given day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.risk.closures import closed_days
from engine.risk.fits import ACTIVE_FOR, HORIZON, SOURCE, ClosedDays

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

# Above any day's ordinal, so that `member * _SPAN + day` sorts by both and one binary search serves all members.
_SPAN = 10_000_000
_LATEST_GAPS = 10
_LONGEST_CALENDAR = 10 * 366  # days
_HABIT_DAYS = 12 * 7


class VisitDays(NamedTuple):
    """One entry for each visit, in any order. Members are numbered from 0, and days are ordinals."""

    members: Ints
    days: Ints
    locations: Ints  # positions in `location_names`
    location_names: Sequence[str]  # in lower case, or ""; then SOURCE and the source, if that has been silent

    def closures(self, today: int) -> ClosedDays:
        """Finds the closed days before today. It needs all of the studio's visits."""
        past = (self.days < today) & (self.days >= today - _LONGEST_CALENDAR)
        whole = _closed(self.days[past], today)
        closures = {"": sorted(whole)}
        for number, name in enumerate(self.location_names):
            if name and (own := _closed(self.days[past & (self.locations == number)], today) - whole):
                closures[name] = sorted(own | whole)
        return closures


def _closed(days: Ints, today: int) -> set[int]:
    first = int(days.min(initial=today))
    return {first + day for day in closed_days(np.bincount(days - first, minlength=today - first).tolist())}


def _closures_at(location_name: str, closures: ClosedDays) -> frozenset[str]:
    location, mark, source = location_name.partition(SOURCE)
    return frozenset({"", location, mark + source} & closures.keys())


@dataclass
class Features:
    """One entry for each member and day asked about. Lengths of time are in days, without the closed ones."""

    last_day: Ints
    away: Ints
    usual_gap: Floats
    since_first: Ints
    visits_in: dict[int, Ints]  # by the length of the period
    habit: Ints  # visits in the 12 weeks up to their last one

    def matrix(self) -> Floats:
        """What the regression reads. Its first two columns, a constant and the days away, are the simple method."""
        columns = [self.away, self.away / self.usual_gap, *self.visits_in.values(), self.since_first]
        return np.column_stack([np.ones(len(self.away)), *map(np.log1p, columns)])


class VisitLog:
    """Answers for any day from the visits up to that day. Several visits on one day count as one."""

    def __init__(self, visits: VisitDays, closures: ClosedDays) -> None:
        applying = [_closures_at(name, closures) for name in visits.location_names]
        numbers = {names: number for number, names in enumerate(set(applying))}
        closed = [numbers[own] * _SPAN + day for own in numbers for name in own for day in closures[name]]
        self._closed = np.unique(np.array(closed, np.int64))
        self._keys, kept = np.unique(visits.members * _SPAN + visits.days, return_index=True)
        self._members, self.days = np.divmod(self._keys, _SPAN)
        calendars = np.array([numbers[names] for names in applying], np.int64)
        self._calendars = calendars[visits.locations[kept]] * _SPAN
        # Each visit's place on a clock that stops while the member's last location is closed, or its source silent.
        before = np.arange(len(self._keys) - 1)
        closed_between = self._closed_days(before, self.days[:-1], self.days[1:]) * (
            np.diff(self._members) == 0
        )
        self._clock = self._keys.copy()
        self._clock[1:] -= np.cumsum(closed_between)

    def active_on(self, day: int) -> Ints:
        """The members who have a score on that day."""
        return np.unique(self._members[(self.days <= day) & (self.days >= day - ACTIVE_FOR)])

    def scored_days(self, first: int, last: int) -> tuple[Ints, Ints]:
        """Returns each member and day in the period that begins with a score, ordered by both."""
        is_last = np.diff(self._members, append=-1) != 0
        next_visit = np.where(is_last, last, np.roll(self.days, -1))
        starts = np.maximum(self.days + 1, first)
        counts = np.maximum(np.minimum(np.minimum(next_visit, self.days + ACTIVE_FOR), last) - starts + 1, 0)
        offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(self._members, counts), np.repeat(starts, counts) + offsets

    def visits_between(self, first: int, last: int) -> tuple[Ints, Ints]:
        """Returns their members and days."""
        within = (self.days >= first) & (self.days <= last)
        return self._members[within], self.days[within]

    def features(self, members: Ints, days: Ints | int, *, at_midnight: bool = False) -> Features:
        """Each member must have had a visit by then. `at_midnight` leaves out the day's own visits."""
        first, last = (
            np.searchsorted(self._keys, members * _SPAN),
            self._last_visit(members, days - at_midnight),
        )
        last_day = self.days[last]
        away = days - last_day - self._closed_days(last, last_day, days)
        now = self._clock[last] + away

        def visits_after(start: Ints) -> Ints:
            return last + 1 - np.searchsorted(self._clock, start, "right")

        return Features(
            last_day=last_day,
            away=away,
            usual_gap=self._median_gap(first, last),
            since_first=now - self._clock[first],
            visits_in={length: visits_after(now - length) for length in (14, 30, 90, 365)},
            habit=visits_after(self._clock[last] - _HABIT_DAYS),
        )

    def lapsed(self, members: Ints, day: int) -> Bools:
        """Whether each had no visit in the 30 days after that day."""
        return np.equal(self._last_visit(members, day + HORIZON), self._last_visit(members, day))

    def closed_after(self, members: Ints, day: int) -> Ints:
        """How many of those 30 days were closed for each."""
        return self._closed_days(self._last_visit(members, day), day + 1, day + HORIZON + 1)

    def _last_visit(self, members: Ints, days: Ints | int) -> Ints:
        return np.searchsorted(self._keys, members * _SPAN + days, "right") - 1

    def _closed_days(self, visits: Ints, start: Ints | int, end: Ints | int) -> Ints:
        """Counts them at these visits' locations, from `start` to the day before `end`."""
        calendars = self._calendars[visits]
        return np.searchsorted(self._closed, calendars + end) - np.searchsorted(
            self._closed, calendars + start
        )

    def _median_gap(self, first: Ints, last: Ints) -> Floats:
        """Of the latest gaps between visits. With a single visit, it is taken as 30 days."""
        ends = last[:, None] - np.arange(_LATEST_GAPS)
        exists = ends > first[:, None]
        ends = np.maximum(ends, 0)
        gaps = np.sort(np.where(exists, self._clock[ends] - self._clock[ends - 1], _SPAN), axis=1)
        count, rows = exists.sum(axis=1), np.arange(len(last))
        median = (gaps[rows, (count - 1) // 2] + gaps[rows, count // 2]) / 2
        return np.where(count > 0, np.maximum(median, 1), HORIZON)
