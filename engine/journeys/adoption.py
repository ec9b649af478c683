"""A live booking takes the place of an imported one without an id, so that the visit counts once."""

from typing import Any
from uuid import UUID

from engine.chunks import chunks
from engine.journeys.batch import Batch
from engine.journeys.questions import Question
from engine.journeys.state import MemberState
from engine.models.events import Event
from engine.records.attributes import RECORD_ATTRIBUTES
from engine.records.imported_ids import ROW_STAMP, Renaming, booking_stem, retire_ids

# Someone may book, cancel and book again, or bring guests.
_MOST_ALIKE = 4


async def adopt_imported_twin(state: MemberState, event: Event, booking: Any) -> None:
    """Call when an event has just given a live booking its class or its start."""
    stem = booking_stem(booking.class_name, booking.starts_at)
    twins: list[Any] = await Question(_find_twins, state.batch, (booking.member_id, stem))
    if not twins:
        return
    twin = min(twins, key=lambda twin: (twin.state == "cancelled") != (booking.state == "cancelled"))
    made_up, booking.stamps[ROW_STAMP] = twin.external_id, twin.stamps.get(ROW_STAMP, 0)
    started = await Question(_retire, state.batch, Renaming(booking.member_id, made_up, booking.external_id))
    state.records["booking", made_up] = None
    for trip in state.trips:
        memory, before = trip.memory, trip.memory.trigger.record_id
        countdown = [memory.countdown.source] if memory.countdown else []
        for sighting in (memory.trigger, *memory.found.values(), *countdown):
            if sighting.record_id == made_up:
                sighting.record_id = booking.external_id
                state.touched.add(trip)
                state.trips.file(trip)
        if before == made_up:
            started.append(trip.workflow.id)
    if started:
        event.payload["enrolled_in"] = sorted({state.tenant.setup.workflows[key].key for key in started})
        state.batch.touch(event)
    if not _inherit(booking, twin, event):
        event.history = True


def _inherit(booking: Any, twin: Any, event: Event) -> bool:
    """False if the import already knew how the booking turned out, so that the event is old news."""
    was_ahead = twin.state == "attended" or (
        twin.state == "cancelled" and twin.cancelled_at >= event.occurred_at
    )
    if was_ahead and booking.state in ("booked", "waitlisted"):
        for name in ("state", "state_at", "checked_in_at", "cancelled_at", "late_cancel"):
            setattr(booking, name, getattr(twin, name))
    for name, attribute in RECORD_ATTRIBUTES["booking"].items():
        if (attribute.convert or name == "booked_at") and getattr(booking, name) is None:
            setattr(booking, name, getattr(twin, name))
    return not (was_ahead and booking.state == twin.state)


def _find_twins(batch: Batch, asks: list[tuple[UUID, str]]) -> list[list[Any]]:
    numbers = range(1, _MOST_ALIKE + 1)
    found = batch.records("booking", [(member_id, f"{stem}{n}") for member_id, stem in asks for n in numbers])
    return [list(filter(None, alike)) for alike in chunks(found, _MOST_ALIKE)]


def _retire(batch: Batch, renamings: list[Renaming]) -> list[list[UUID]]:
    return retire_ids(batch.db, "bookings", renamings)
