"""A live record takes the place of an imported one without an id, so that it counts once."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from more_itertools import chunked
from msgspec.structs import asdict, replace

from engine.core import DAY
from engine.core.values import START_OF_TIME
from engine.events.door_entries import WALK_IN
from engine.events.intake import TOO_OLD_TO_START
from engine.events.record_matching import (
    NEEDED,
    PREFIX,
    ROW_STAMP,
    RecordMatcher,
    booking_stem,
    identifying_attributes,
)
from engine.events.record_states import BEGAN_AT, FIRST_STATES, apply_to_record
from engine.events.undated import apply_undated, is_settled
from engine.journeys.batch import Batch
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState
from engine.journeys.record_renaming import Renaming, retire_ids
from engine.journeys.same_booking import door_entry_for, forget_booking, is_replay
from engine.members.attributes import STATED
from engine.models import RECORD_MODELS, Event, as_json, fetch

# Bookings of one class and start. Someone may book, cancel and book again, or bring guests.
_MOST_ALIKE = 4
_ENDED = ("cancelled", "expired", "refunded")
# A shared walk-in account can have thousands of orders.
_NEARBY = {
    "order": "AND t.total = k.total AND (t.paid_at - k.paid_at BETWEEN '-2 days' AND '2 days') IS NOT FALSE"
}


async def apply_with_adoption(state: MemberState, event: Event, kind: str, record: Any) -> str | None:
    """Does as `apply_to_record`. If the event makes the record recognisable, it replaces the imported one."""
    if "absorbs" in event.payload and not is_replay(state):
        forget_booking(state, stray := event.payload["absorbs"], record.external_id)
        await _rename(state, Renaming(record.member_id, kind, stray, record.external_id))
    earlier: list[Event] = []
    if event.undated and kind == "booking" and is_settled(record):
        for wanted in ("booking.attended", "booking.cancelled"):
            events = await state.past_events(wanted, START_OF_TIME)
            earlier += [one for one in events if one.subject == event.subject]
    may_adopt = state.member.imported_at or (kind == "booking" and WALK_IN in state.member.stamps)
    if not may_adopt or kind not in NEEDED or ROW_STAMP in record.stamps:
        return _apply(state, event, kind, earlier, record, record)
    apply = partial(_apply, state, event, kind, earlier, record)
    apply(live := replace(record, stamps=dict(record.stamps)))
    added = identifying_attributes(kind, live) - identifying_attributes(kind, record)
    recognisable = added and getattr(live, NEEDED[kind]) is not None
    if not recognisable or not (imported := await _imported_match(state, event, kind, live)):
        return apply(record)
    record.stamps[ROW_STAMP] = imported.stamps.get(ROW_STAMP, 0)
    started = await _rename(state, Renaming(record.member_id, kind, imported.external_id, record.external_id))
    if kind != "booking":
        _continue_from(record, imported)
        return apply(record)
    ignored = apply(record)
    if started:
        event.enrolled_in = sorted({state.studio.setup.workflows[key].key for key in started})
        state.batch.touch(event)
    if not _inherit(record, imported, event):
        event.history = True
    return ignored


def _apply(
    state: MemberState, event: Event, kind: str, earlier: list[Event], record: Any, target: Any
) -> str | None:
    """Applies the event to `target`, which is the record or a trial copy of it."""
    # Another member's condition may have written the record out while this one awaited a query.
    state.batch.touch(record)
    if event.undated and is_settled(target):
        return apply_undated(target, kind, event, earlier)
    return apply_to_record(target, kind, event.type, event.payload.get(kind, {}), event.occurred_at)


async def _imported_match(state: MemberState, event: Event, kind: str, live: Any) -> Any:
    found: list[Any] = await BatchedQuery(_find_imported, (state.batch, kind), live)
    others = (one for one in found if one.external_id != live.external_id)
    candidates = [one for one in others if not _is_new_purchase(kind, one, live, event)]
    stated = {name: value for name, value in asdict(live).items() if value is not None}
    stated["id"] = live.external_id
    zone = ZoneInfo(state.definitions.studio.timezone)
    for ended in (live.state in _ENDED, live.state not in _ENDED):
        matcher = RecordMatcher(kind, [one for one in candidates if (one.state in _ENDED) == ended], zone)
        if imported := matcher.pair([(live.member_id, stated)])[0]:
            return imported
    return await door_entry_for(state, live) if kind == "booking" else None


def _is_new_purchase(kind: str, imported: Any, live: Any, event: Event) -> bool:
    """Whether the member bought the same thing again. That is unclear where the file gave only a day, or no time."""
    if kind == "booking":
        return False
    began_at = getattr(live, BEGAN_AT[kind])
    undated = not (began_at and getattr(imported, BEGAN_AT[kind]))
    if undated and kind == "package" and imported.expires_at and live.expires_at:
        return bool(abs(imported.expires_at - live.expires_at) > DAY)
    file_saved_at = datetime.fromtimestamp(imported.stamps.get(NEEDED[kind], 0), UTC) + TOO_OLD_TO_START
    if kind != "membership" and began_at and began_at > file_saved_at:
        # An event that gives no time is dated on arrival, and may be about an old purchase.
        used = undated and kind == "package" and imported.credits_left not in (None, live.credits_left)
        if began_at < event.arrived_at or used:
            return True
    was_over = imported.state in _ENDED and imported.state_at < event.occurred_at
    return undated and was_over and live.state == FIRST_STATES[kind]


async def _rename(state: MemberState, renaming: Renaming) -> list[UUID]:
    """Gives the imported record its real id. Returns the workflows in which it has started a journey."""
    started = await BatchedQuery(retire_ids, state.batch.db, renaming)
    state.records[renaming.kind, renaming.old] = None
    renaming.carry_dates(state.member)
    for active in state.journeys:
        if active.memory.trigger.record_key == (renaming.kind, renaming.old):
            started.append(active.workflow.id)
        if renaming.repoint(active.memory):
            state.touched.add(active)
            state.journeys.index(active)
    return started


def _continue_from(record: Any, imported: Any) -> None:
    """Fills the record in as if the file had given its id, so that the event counts only if it would then."""
    for name, value in asdict(imported).items():
        if getattr(record, name) is None or imported.stamps.get(name, 0) > record.stamps.get(
            name, float("inf")
        ):
            setattr(record, name, value)
            if name in imported.stamps:
                record.stamps[name] = imported.stamps[name]
    if imported.state in _ENDED and imported.state_at >= record.state_at:
        record.state, record.state_at = imported.state, imported.state_at


def _inherit(booking: Any, imported: Any, event: Event) -> bool:
    """Fills the booking in from the imported one. Returns False if that already had the booking's outcome."""
    had_outcome = imported.state == "attended" or (
        imported.state == "cancelled" and imported.cancelled_at >= event.occurred_at
    )
    if had_outcome and booking.state in ("booked", "waitlisted"):
        for name in ("state", "state_at", "checked_in_at", "cancelled_at", "late_cancel"):
            setattr(booking, name, getattr(imported, name))
    for name in (*STATED["booking"], "booked_at"):
        if getattr(booking, name) is None:
            setattr(booking, name, getattr(imported, name))
    return not (had_outcome and booking.state == imported.state)


def _find_imported(group: tuple[Batch, str], records: list[Any]) -> list[list[Any]]:
    """Returns, for each record, those of its member's with a made-up id that may be the same one."""
    batch, kind = group
    if kind == "booking":
        # Members have many, so they are looked up by the ids that a file with or without classes gave.
        keys = [
            (booking.member_id, f"{booking_stem(class_name, booking.starts_at)}{number}")
            for booking in records
            for class_name in (booking.class_name, None)
            for number in range(1, _MOST_ALIKE + 1)
        ]
        return [list(filter(None, alike)) for alike in chunked(batch.records(kind, keys), 2 * _MOST_ALIKE)]
    model, by_member = RECORD_MODELS[kind], defaultdict(list)
    query = f"""JOIN json_populate_recordset(NULL::{model.__tablename__}, %s) k ON t.member_id = k.member_id
                WHERE starts_with(t.external_id, %s) {_NEARBY.get(kind, "")}"""
    for imported in fetch(batch.db, model, query, [as_json(records), PREFIX]):
        by_member[imported.member_id].append(imported)
    return [by_member[record.member_id] for record in records]
