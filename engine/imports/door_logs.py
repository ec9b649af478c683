"""A check-in without a class, as in a door log, is the same visit as the class that the member had booked then."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from engine.events.door_entries import NEAR, WALK_IN, is_another_class, is_for_class, may_have_come
from engine.events.record_matching import RecordMatcher, is_whole_day
from engine.imports.reading import ParsedRow
from engine.models import Json

# Bounds the work for a shared walk-in account.
_MOST_COMPARED = 50


class Visits:
    """The bookings of one part's members, by day. Door entries among them have the stamp WALK_IN."""

    def __init__(self, existing: Iterable[Any], matcher: RecordMatcher) -> None:
        self._matcher, self._zone = matcher, matcher.zone
        self._by_day: dict[tuple[UUID, int], list[Any]] = defaultdict(list)
        self._known: set[int] = set()
        self._taken_over: set[int] = set()
        for booking in existing:
            self.add(booking)

    @staticmethod
    def are_needed(rows: Iterable[ParsedRow], existing: Iterable[Any]) -> bool:
        return any(WALK_IN in row.record for row in rows) or any(WALK_IN in one.stamps for one in existing)

    def add(self, booking: Any) -> None:
        if booking.starts_at and id(booking) not in self._known:
            self._known.add(id(booking))
            self._by_day[booking.member_id, self._day(booking.starts_at)].append(booking)

    def record_of(self, member_id: UUID, row: ParsedRow, match: Any) -> Any:
        """Returns `match`, else the record of the visit that the row is about, for which it restates the row."""
        stated = row.record
        if match and id(match) not in self._taken_over:
            return match
        if "starts_at" not in stated or (member_id, stated.get("id", "")) in self._matcher.by_id:
            return None
        if stated.get("state", "booked") not in ("booked", "attended") or stated.get("no_show"):
            return None
        nearby = self._nearby(member_id, stated)
        return self._join(row, nearby) if WALK_IN in stated else self._take_over(member_id, stated, nearby)

    def _join(self, row: ParsedRow, nearby: list[Any]) -> Any:
        """The row is a door entry: it checks a class's booking in, or repeats another entry."""
        at = row.record["starts_at"]
        is_a_day = is_whole_day(at, self._zone)
        classes = (one for one in nearby if WALK_IN not in one.stamps)
        entries = (one for one in nearby if WALK_IN in one.stamps and not is_a_day)
        found = next(
            (one for one in classes if is_for_class(at, one.starts_at, one.ends_at, self._zone)), None
        )
        if found := found or next((one for one in entries if abs(one.starts_at - at) < NEAR), None):
            came_at = found.checked_in_at or (found.starts_at if is_a_day else at)
            row.record = {"id": found.external_id, "state": "attended", "checked_in_at": came_at}
            row.is_same_visit = True
        return found

    def _take_over(self, member_id: UUID, stated: Json, nearby: list[Any]) -> Any:
        """The row is a class's booking: it takes the place of the door entry for that class."""
        start, end = stated["starts_at"], stated.get("ends_at")
        entries = (one for one in nearby if WALK_IN in one.stamps)
        if found := next(
            (one for one in entries if is_for_class(one.starts_at, start, end, self._zone)), None
        ):
            stated["id"] = stated.get("id") or self._matcher.made_up_id(member_id, stated)
            stated["state"] = "attended"
            self._matcher.by_id.pop((member_id, found.external_id), None)
            self._taken_over.add(id(found))
        return found

    def _nearby(self, member_id: UUID, stated: Json) -> list[Any]:
        """Lists the bookings that the member may have come to around the row's time, the closest first."""
        at, day = stated["starts_at"], self._day(stated["starts_at"])
        found = [
            booking
            for other_day in (day - 1, day, day + 1)
            for booking in self._by_day.get((member_id, other_day), [])[-_MOST_COMPARED:]
            if may_have_come(booking) and not is_another_class(booking, stated.get("class_name"))
        ]
        return sorted(found, key=lambda booking: (abs(booking.starts_at - at), booking.external_id))

    def _day(self, moment: datetime) -> int:
        return moment.astimezone(self._zone).toordinal()
