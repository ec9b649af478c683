"""Which members and which kinds of record can matter to a workflow, so that a backtest need not load the rest.

Each answer errs on the side of loading more.
"""

import json
import re
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import DateTime

from engine.conditions.fields import FIELDS
from engine.core import Connection
from engine.events.event_types import EVENT_TYPES, event_type, types_counting_as
from engine.members.attributes import MEMBER_ATTRIBUTES
from engine.models import RECORD_MODELS
from engine.simulation.backtest.derived import IMPORTED_KINDS
from engine.workflows.document import walk
from engine.workflows.setup import Setup

_PATH, _ESCAPE = re.compile(r"\w+\.\w+"), re.compile(r"\\.")
_KIND_OF_TABLE = {model.__tablename__: kind for kind, model in RECORD_MODELS.items()}
# No booking, order or the like changes these.
_PROFILE = {f"member.{name}" for name in (*MEMBER_ATTRIBUTES, "id", "tags", "last_opened_at")}
# An event from outside can cause this without being of its type.
_ALSO_CAUSED = "member.unsubscribed"


def unread_kinds(setup: Setup) -> set[str]:
    """Returns the kinds of record that the set-up's one workflow neither waits for nor reads."""
    [workflow] = setup.running
    document, steps = workflow.document, list(walk(workflow.document["steps"]))
    # Every event checks a segment, and any old record shows that a member is not new.
    reads_all = setup.watched_segments or "member.created" in setup.by_trigger
    if reads_all or any("template" in step for step in steps):
        return set()
    unread = RECORD_MODELS.keys() - setup.dated_kinds
    # Event types, and fields in conditions and in text, are all written as "kind.name".
    for path in set(_PATH.findall(_ESCAPE.sub(" ", json.dumps(document, ensure_ascii=False)))):
        if known := EVENT_TYPES.get(path):
            if known.internal and not _is_logged(path) and path != "date.reached":
                return set()
            unread.discard(known.record or "")
        elif field := FIELDS.get(path):
            if not field.table and not field.needs and path not in _PROFILE:
                return set()
            unread.discard(_KIND_OF_TABLE.get(field.table or "", ""))
    return unread


def _is_logged(type: str) -> bool:
    """Whether a replay takes events of this type from the log alone, and works none out for itself."""
    known = event_type(type)
    is_from_outside = known and not known.internal and type != _ALSO_CAUSED
    return bool(is_from_outside or type == "form.submitted" or type.startswith("message."))


def possible_entrants(db: Connection, setup: Setup, start: datetime, end: datetime) -> list[UUID]:
    """Returns the members for whom the trigger could happen in the period, in a random order that stays the same."""
    test, params = _could_enter(setup, start, end)
    query = f"SELECT id FROM members m WHERE studio_id = %(studio)s AND {test} ORDER BY seed, id"
    rows = db.execute(query, {**params, "studio": setup.definitions.studio.id}, binary=True)
    return [member_id for (member_id,) in rows.fetchall()]


def _could_enter(setup: Setup, start: datetime, end: datetime) -> tuple[str, dict[str, Any]]:
    """Returns an SQL test of the member `m`, and its parameters."""
    [workflow] = setup.running
    trigger = workflow.graph.settings.trigger
    if trigger.event == "date.reached" and trigger.record:
        return f"m.id IN ({_owners(trigger.record)})", {}
    if not _is_logged(trigger.event):
        return "true", {}
    # By lower(type), which has an index.
    sources = [
        """SELECT member_id FROM events WHERE studio_id = %(studio)s AND lower(type) = ANY(%(types)s)
           AND greatest(occurred_at, arrived_at) >= %(start)s AND least(occurred_at, arrived_at) <= %(end)s"""
    ]
    if trigger.record in IMPORTED_KINDS:
        columns = RECORD_MODELS[trigger.record].__table__.columns
        times = ", ".join(column.name for column in columns if isinstance(column.type, DateTime))
        sources.append(f"{_owners(trigger.record)} AND (state_at IS NULL OR greatest({times}) >= %(start)s)")
    if trigger.event == "member.created":
        sources.append("SELECT id FROM members WHERE studio_id = %(studio)s AND joined_at >= %(start)s")
    types = [type.lower() for type in types_counting_as(trigger.event)]
    params = {"start": start, "end": end, "types": types}
    return f"m.id IN ({' UNION '.join(sources)})", params


def _owners(kind: str) -> str:
    # Records are indexed by member, so a small studio does not read every studio's.
    return f"""SELECT member_id FROM {RECORD_MODELS[kind].__tablename__}
               WHERE member_id IN (SELECT id FROM members WHERE studio_id = %(studio)s)"""
