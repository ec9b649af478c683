"""Which class a check-in without one, as in a door log, was for."""

from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any
from zoneinfo import ZoneInfo

from engine.core import fold
from engine.events.record_matching import is_whole_day

# A key of a row, and a stamp of its booking, whose start is only its check-in.
# Among a member's stamps, it says that an event has given them such a booking.
WALK_IN = "walk_in"
# Starts the made-up id of an event's entry, which it keeps unless it turns out to be a class's check-in.
ENTRY_PREFIX = "door-entry:"
# How early someone comes for a class, how long one without an end lasts, and how soon a second entry is no new visit.
NEAR = timedelta(hours=1)


def entry_id(event_id: str) -> str:
    return ENTRY_PREFIX + sha256(event_id.encode()).hexdigest()[:24]


def is_for_class(came_at: datetime, start: datetime, end: datetime | None, zone: ZoneInfo) -> bool:
    if is_whole_day(came_at, zone) or is_whole_day(start, zone):
        return came_at.astimezone(zone).date() == start.astimezone(zone).date()
    return start - NEAR <= came_at < (end or start + NEAR)


def may_have_come(booking: Any) -> bool:
    is_no_show = booking.no_show or "no_show" in booking.stamps
    return bool(booking.state == "attended" or (booking.state == "booked" and not is_no_show))


def is_another_class(booking: Any, class_name: str | None) -> bool:
    """Locations are not compared: a door system has its own names for them, and nobody is at two in one hour."""
    return bool(class_name and booking.class_name and fold(class_name) != fold(booking.class_name))
