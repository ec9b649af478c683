"""Two records that turn out to be one booking: a door entry and its class, or a connector's two halves."""

from collections import defaultdict
from datetime import datetime
from typing import Any
from uuid import UUID

from engine.core import DAY
from engine.events.door_entries import NEAR, WALK_IN, is_another_class, is_for_class, may_have_come
from engine.events.record_matching import ROW_STAMP, is_whole_day
from engine.journeys.advancing import end
from engine.journeys.batch import Batch
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState
from engine.models import Booking, Event, as_json, fetch


def is_replay(state: MemberState) -> bool:
    """Whether this is a backtest or the like, whose log already has both records' events under the one id."""
    return not state.batch.evidence or state.batch.evidence.replaying


async def place_door_entry(state: MemberState, event: Event) -> None:
    """Points the event at the member's class at that time, or else at their entry within the hour."""
    at, zone = event.occurred_at, state.definitions.zone_of()
    nearby = await _bookings_around(state, at, event.payload["booking"].get("class_name"))
    classes = (one for one in nearby if WALK_IN not in one.stamps)
    entries = (one for one in nearby if WALK_IN in one.stamps)
    found = next((one for one in classes if is_for_class(at, one.starts_at, one.ends_at, zone)), None)
    if not found and not is_whole_day(at, zone):
        found = next((one for one in entries if abs(one.starts_at - at) < NEAR), None)
    if found:
        # A door has its own names for places.
        event.subject, event.payload = found.external_id, event.payload | {"booking": {}}
        state.batch.touch(event)


def note_door_entry(state: MemberState, visit: Any) -> None:
    """Marks an entry that found no class as a file's is marked, so that a class can take its place later."""
    visit.starts_at = visit.starts_at or visit.checked_in_at
    visit.stamps[WALK_IN] = 0
    if not is_replay(state):
        state.member.stamps[WALK_IN] = 0


async def door_entry_for(state: MemberState, booking: Any) -> Any:
    """Returns the door entry that is this live booking's check-in, if there is one."""
    start, zone = booking.starts_at, state.definitions.zone_of()
    last_active_at = state.member.last_active_at
    # An entry counts as activity, so a class that is still to come or long after the last one needs no query.
    if start - NEAR > state.now or not last_active_at or last_active_at < start - DAY:
        return None
    if not may_have_come(booking):
        return None
    for entry in await _bookings_around(state, start, booking.class_name):
        is_entry = WALK_IN in entry.stamps and entry.state == "attended"
        if not is_entry or entry.external_id == booking.external_id:
            continue
        if is_for_class(entry.starts_at, start, booking.ends_at, zone):
            forget_booking(state, entry.external_id, booking.external_id)
            # The class takes its check-in, but neither the time at which they left nor its row in the file.
            entry.ends_at = None
            entry.stamps.pop(ROW_STAMP, None)
            return entry
    return None


async def _bookings_around(state: MemberState, at: datetime, class_name: str | None) -> list[Any]:
    """Lists the bookings that the member may have come to around that time, the closest first."""
    stored: list[Any] = await BatchedQuery(_stored_around, state.batch, (state.member.id, at))
    # What this batch has changed is not stored yet.
    known: dict[str, Any] = {one.external_id: one for one in stored}
    known |= {key: one for (kind, key), one in state.records.items() if kind == "booking"}
    found = (one for one in known.values() if one and one.starts_at and may_have_come(one))
    fitting = (one for one in found if not is_another_class(one, class_name))
    return sorted(fitting, key=lambda one: (abs(one.starts_at - at), one.external_id))


def _stored_around(batch: Batch, wanted: list[tuple[UUID, datetime]]) -> list[list[Any]]:
    query = """JOIN json_to_recordset(%s) k(m uuid, at timestamptz) ON t.member_id = k.m
               AND t.starts_at BETWEEN k.at - interval '25 hours' AND k.at + interval '25 hours'"""
    keys = as_json([{"m": member_id, "at": at} for member_id, at in wanted])
    by_member = defaultdict(list)
    for booking in fetch(batch.db, Booking, query, [keys]):
        by_member[booking.member_id].append(booking)
    return [by_member[member_id] for member_id, _ in wanted]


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
