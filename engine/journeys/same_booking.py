"""Two records that turn out to be one booking: an imported door entry and its class, or a connector's two halves."""

from collections import defaultdict
from typing import Any

from engine.core import DAY
from engine.events.door_entries import NEAR, WALK_IN, is_another_class, is_for_class, may_have_come
from engine.events.record_matching import ROW_STAMP
from engine.journeys.advancing import end
from engine.journeys.batch import Batch
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState
from engine.models import Booking, as_json, fetch


async def door_entry_for(state: MemberState, booking: Any) -> Any:
    """Returns the imported door entry that is this live booking's check-in, if there is one."""
    start, last_active_at = booking.starts_at, state.member.last_active_at
    # An entry counts as activity, so a class that is still to come or long after the last one needs no query.
    if start - NEAR > state.now or not last_active_at or last_active_at < start - DAY:
        return None
    if not may_have_come(booking):
        return None
    zone = state.definitions.zone_of()
    found: list[Any] = await BatchedQuery(_entries_around, state.batch, booking)
    fitting = (
        one
        for one in found
        if one.external_id != booking.external_id and not is_another_class(one, booking.class_name)
        if is_for_class(one.starts_at, start, booking.ends_at, zone)
    )
    if entry := min(fitting, key=lambda one: (abs(one.starts_at - start), one.external_id), default=None):
        # The class takes its check-in, but neither the time at which they left nor its row in the file.
        entry.ends_at = None
        entry.stamps.pop(ROW_STAMP, None)
    return entry


def _entries_around(batch: Batch, bookings: list[Any]) -> list[list[Any]]:
    query = """JOIN json_to_recordset(%s) k(m uuid, at timestamptz) ON t.member_id = k.m
               AND t.checked_in_at BETWEEN k.at - interval '25 hours' AND k.at + interval '25 hours'
               WHERE t.state = 'attended' AND t.stamps ? %s"""
    keys = as_json([{"m": booking.member_id, "at": booking.starts_at} for booking in bookings])
    by_member = defaultdict(list)
    for entry in fetch(batch.db, Booking, query, [keys, WALK_IN]):
        by_member[entry.member_id].append(entry)
    return [by_member[booking.member_id] for booking in bookings]


def forget_booking(state: MemberState, booking_id: str, into: str) -> None:
    """Takes out of the batch a booking whose stored row is about to be deleted, as it is part of `into`."""
    for active in state.journeys.about(booking_id):
        trigger = active.memory.trigger
        if (trigger.type, trigger.record_id) == ("booking.created", booking_id):
            end(state, active, "booking_cancelled")  # the other's creation starts the same workflow
    if booking := state.records.get(("booking", booking_id)):
        for unwritten in (state.batch.added, state.batch.changed):
            unwritten["bookings"].pop(id(booking), None)
    for event in state.processed:
        if event.subject == booking_id and event.type.startswith("booking."):
            event.subject = into
