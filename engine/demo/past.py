"""Stores what the made-up members did before the studio began with Regulars, as an import would: without events."""

from collections import defaultdict
from datetime import datetime

from engine.core import Connection
from engine.demo.members import DemoMember
from engine.events.event_types import EVENT_TYPES
from engine.events.record_states import apply_to_record
from engine.models import RECORD_MODELS, Member, Record, insert_all, plain


def store_past(db: Connection, members: list[Member], people: list[DemoMember], start: datetime) -> None:
    """Takes the events before `start` out of each person's plan, and notes their records in `imported`."""
    rows: dict[str, list[Record]] = defaultdict(list)
    for member, person in zip(members, people, strict=True):
        while (at := person.next_at) and at < start:
            event = person.next_event()
            kind, record_id = EVENT_TYPES[event.type].record or "", event.subject or ""
            if not (record := person.imported.get((kind, record_id))):
                record = plain(RECORD_MODELS[kind])(
                    studio_id=member.studio_id, member_id=member.id, external_id=record_id
                )
                person.imported[kind, record_id] = record
                rows[kind].append(record)
            apply_to_record(record, kind, event.type, event.payload[kind], at)
    for records in rows.values():
        insert_all(db, records)
