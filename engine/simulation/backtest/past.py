"""Loads members with all that happened to them, as the events that a live workflow would have met."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from engine.core import Connection
from engine.events.event_types import EVENT_TYPES, record_kind
from engine.events.record_states import REPEAT
from engine.models import RECORD_MODELS, Event, Member, fetch
from engine.simulation.backtest.derived import IMPORTED_KINDS, derived_events, derived_joining
from engine.simulation.backtest.profile import as_stated, rewind

_LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)


@dataclass
class Past:
    member: Member  # before the first event
    events: list[Event]  # in order of arrival
    since: datetime | None  # when they became a member, if not at their first event


def load_pasts(
    db: Connection, studio_id: UUID, member_ids: list[UUID], workflow_key: str, unread: Collection[str] = ()
) -> list[Past]:
    """Leaves out the `unread` kinds of record, except for events that also state the member's details."""
    members = fetch(db, Member, "WHERE id = ANY(%b) AND studio_id = %s ORDER BY id", [member_ids, studio_id])
    records: dict[UUID, list[tuple[str, Any]]] = defaultdict(list)
    # Before the events, so that a record written meanwhile cannot seem to have none.
    for kind in IMPORTED_KINDS:
        for record in () if kind in unread else _unlogged_records(db, kind, members):
            records[record.member_id].append((kind, record))
    logs: dict[UUID, list[Event]] = defaultdict(list)
    # An import's own events carry no details. Its records give the same events in full.
    query = """WHERE member_id = ANY(%b) AND studio_id = %s AND NOT imported
               AND (type <> ALL(%s) OR payload -> 'member' <> '{}')
               ORDER BY member_id, CASE WHEN history THEN occurred_at ELSE arrived_at END, id"""
    for event in fetch(db, Event, query, [member_ids, studio_id, _types_about(unread)]):
        if event.history:
            event.arrived_at, event.history = event.occurred_at, False
        logs[event.member_id].append(event)
    return [_past(member, logs[member.id], records[member.id], workflow_key) for member in members]


def _unlogged_records(db: Connection, kind: str, members: list[Member]) -> list[Any]:
    """Returns the records that may hold more than the log does: an imported member's, and those without events."""
    imported = [member.id for member in members if member.imported_at]
    others = [member.id for member in members if not member.imported_at]
    model, types = RECORD_MODELS[kind], _types_about([kind])
    found = fetch(db, model, "WHERE member_id = ANY(%b) ORDER BY member_id, external_id", [imported])
    # EXCEPT is never planned as a loop over each member's events for each of their records.
    query = f"""JOIN (SELECT member_id, external_id FROM {model.__tablename__} WHERE member_id = ANY(%(ids)b)
                      EXCEPT SELECT member_id, subject FROM events
                      WHERE member_id = ANY(%(ids)b) AND type = ANY(%(types)s) AND NOT imported AND NOT enrolled) k
                USING (member_id, external_id) ORDER BY member_id, external_id"""
    return found + fetch(db, model, query, {"ids": others, "types": types})


def _types_about(kinds: Collection[str]) -> list[str]:
    return [name for name, known in EVENT_TYPES.items() if known.record in kinds]


def _past(member: Member, logged: list[Event], records: list[tuple[str, Any]], workflow_key: str) -> Past:
    since = member.joined_at or (_LONG_AGO if member.imported_at else None)
    joining = derived_joining(member, logged)
    rewind(member, logged)
    by_record = defaultdict(list)
    events = [event for event in logged if _is_replayed(event, workflow_key)]
    for event in events if records else ():
        by_record[record_kind(event), event.subject].append(event)
    derived = [joining] if joining else []
    for kind, record in records:
        known_at = record.state_at or member.created_at
        derived += derived_events(kind, record, by_record.get((kind, record.external_id), ()), known_at)
    for event in events:
        event.enrolled_in = None
        if event.type == "message.replied":
            event.subject = None  # the replay's own texts take the place of the one that it answered
        if event.type == "field.changed":
            # Another workflow's write. Replaying the write causes its field.changed again.
            event.payload, event.ignored = {"member": as_stated(event)}, REPEAT
        elif event.type != "member.created":
            event.ignored = None  # worked out again, in this order of events
    return Past(member, sorted(derived + events, key=lambda event: event.arrived_at), since)


def _is_replayed(event: Event, workflow_key: str) -> bool:
    """Whether to replay it: not if the replay causes it anew, this workflow caused it, or staff enrolled."""
    if event.source != "engine":
        return not event.enrolled
    return bool(event.ancestry) and workflow_key not in event.ancestry and event.type != "segment.entered"
