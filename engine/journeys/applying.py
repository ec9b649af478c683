"""What an outside event does to the member and its record, before any journey sees it."""

from datetime import datetime

from engine.events.door_entries import ENTRY_PREFIX
from engine.events.event_types import EVENT_TYPES
from engine.events.record_states import REPEAT
from engine.journeys.active_journey import NO_LONGER_NEW
from engine.journeys.adoption import apply_with_adoption
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState, Origin
from engine.journeys.newcomers import check_newness
from engine.journeys.same_booking import is_replay, note_door_entry, place_door_entry
from engine.members.decisions import History, history_of, stop_awaiting_confirmation
from engine.members.secondary_details import merge_secondary
from engine.members.shared_addresses import inherit_opt_out, readers_opt_outs
from engine.members.stated_consent import apply_consent, is_about_consent
from engine.members.suppression import erased_opt_outs, honour_erased
from engine.members.updates import Changes, merge_member, same_address, set_tag
from engine.models import RECORD_MODELS, Event, Member, Record, plain
from engine.workflows.journey_state import EventRef

_RECORD_ROWS = {kind: plain(model) for kind, model in RECORD_MODELS.items()}
_DETAILS = {"member", "replaces"}  # the parts of a payload that describe the member


async def apply_event(state: MemberState, event: Event) -> bool:
    """Applies the event, and marks it if it says nothing new. Returns whether the member's details changed."""
    if event.imported:
        # The import has written it all already, and only tells the member's journeys.
        await state.load_record(EventRef.of(event))
        return event.subject is None
    if state.member.segments:
        await state.leave_lapsed_segments()
    member, batch, known_type = state.member, state.batch, EVENT_TYPES.get(event.type)
    was_known, old_status, was_history = member.known, member.status, event.history
    was_unsubscribed, decided = member.unsubscribed_at, False
    changes: Changes = {}
    if not was_known or not _DETAILS.isdisjoint(event.payload) or is_about_consent(event, {}, {}):
        changes, decided = await _apply_details(state, event)
    if not member.email_consent:
        decided |= stop_awaiting_confirmation(member, state.now, _history(state))
    if known_type and (kind := known_type.record):
        assert event.subject
        if (is_door_entry := _is_door_entry(event)) and not is_replay(state):
            await place_door_entry(state, event)
        key = kind, event.subject
        stored = state.records[key] if key in state.records else await state.stored_record(*key)
        record = stored or _new_record(state, *key)
        state.records[key] = record
        ignored = await apply_with_adoption(state, event, kind, record)
        if is_door_entry and _is_door_entry(event):  # it found no class
            note_door_entry(state, record)
    else:
        ignored = (
            None if _apply_to_member(member, event, bool(changes) or decided, was_unsubscribed) else REPEAT
        )
    if event.type == "member.created" and not ignored:
        await check_newness(state, event)
    if ignored or event.history != was_history:
        event.ignored = ignored
        batch.touch(event)
    if known_type and known_type.is_activity and (not ignored or event.type.startswith("message.")):
        member.last_active_at = max(member.last_active_at or event.occurred_at, event.occurred_at)
    member.known = True
    batch.touch(member)
    state.note_terms(event)
    status = member.status
    if changes or status != old_status or state.studio.setup.watched_segments:
        origin = Origin(event.occurred_at, event.ancestry, was_history)
        if was_known:
            changes.pop("member.status", None)
            if status != old_status:
                changes["member.status"] = old_status, status
                if status == "unsubscribed" and event.type != "member.unsubscribed":
                    state.cause("member.unsubscribed", None, {}, origin)
            state.note_changes(changes, origin)
        await state.check_segments(origin)
    return bool(changes)


def _is_door_entry(event: Event) -> bool:
    return event.type == "booking.attended" and (event.subject or "").startswith(ENTRY_PREFIX)


async def _apply_details(state: MemberState, event: Event) -> tuple[Changes, bool]:
    """Applies what the event says of the member. Returns the changes, and whether it decided about consent."""
    member, stated = state.member, event.payload.get("member", {})
    old_status, had_texts = member.status, member.sms_consent
    if "replaces" in event.payload:
        changes = merge_secondary(member, stated, event.payload["replaces"], event.occurred_at)
    else:
        changes = merge_member(member, stated, event.occurred_at) if stated else {}
    decided = is_about_consent(event, stated, changes) and apply_consent(
        member, event, changes, _history(state)
    )
    if not member.known or "member.email" in changes or "member.phone" in changes:
        await _honour_earlier_opt_outs(state, has_new_email="member.email" in changes)
    if member.sms_consent != had_texts:
        changes["member.sms_consent"] = had_texts, member.sms_consent
    if member.status != old_status:
        changes["member.status"] = old_status, member.status
    return changes, decided


def _history(state: MemberState) -> History:
    return history_of(state.member, state.now, state.batch.add)


async def _honour_earlier_opt_outs(state: MemberState, *, has_new_email: bool) -> None:
    member, db = state.member, state.batch.db
    if kept := await BatchedQuery(erased_opt_outs, db, member):
        honour_erased(member, kept, _history(state))
    if has_new_email and (since := await BatchedQuery(readers_opt_outs, db, (member, state.now))):
        inherit_opt_out(member, since, _history(state))


def _new_record(state: MemberState, kind: str, record_id: str) -> Record:
    member = state.member
    record = _RECORD_ROWS[kind](studio_id=member.studio_id, member_id=member.id, external_id=record_id)
    state.batch.add(record)
    return record


def _apply_to_member(member: Member, event: Event, changed: bool, was_unsubscribed: datetime | None) -> bool:
    """Applies an event that has no record. Returns whether it said anything new."""
    at = event.occurred_at
    match event.type:
        case "member.created":
            return _join(member, event)
        case "member.updated":
            return changed
        case "member.unsubscribed":
            return bool(member.unsubscribed_at and not was_unsubscribed)
        case "member.resubscribed":
            return bool(was_unsubscribed and not member.unsubscribed_at)
        case "tag.added" | "tag.removed":
            assert event.subject
            label = event.payload["tag"] if event.type == "tag.added" else None
            return set_tag(member, event.subject, label, at)
        case "message.opened" | "message.clicked":
            if event.payload["channel"] == "email":
                member.last_opened_at = max(member.last_opened_at or at, at)
            return bool(event.payload["first"])
        case "message.bounced":
            if same_address(event.payload["address"], member.email):
                member.bounced_at = member.bounced_at or at
    return True


def _join(member: Member, event: Event) -> bool:
    if member.announced:
        return False
    member.announced = True
    member.joined_at = member.joined_at or event.occurred_at
    # A booking system's first sync sends member.created for everyone it has ever had.
    event.history = event.history or member.joined_at < event.arrived_at - NO_LONGER_NEW
    return True
