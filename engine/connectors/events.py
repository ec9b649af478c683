"""Checks the events that a connector gives, as the API checks any, and stores them with its memos and merges."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from hashlib import sha256
from itertools import groupby
from typing import Any

from engine.connectors.context import Context
from engine.connectors.erased_members import leave_out_erased
from engine.connectors.history import write_history
from engine.connectors.placeholders import join_placeholders
from engine.core import Problem, converted, values
from engine.events.intake import accept
from engine.events.parsing import EventReader, NewEvent
from engine.members.attributes import MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES
from engine.members.identities import SourceId
from engine.models import Json
from engine.services.merging import merge_source_ids

_ATTRIBUTES = {"member": MEMBER_ATTRIBUTES, **RECORD_ATTRIBUTES}


@dataclass
class Checked:
    event: NewEvent
    is_history: bool = False
    warnings: list[Problem] = field(default_factory=list)


def check_event(given: Json, context: Context, default_id: str, default_time: datetime | None) -> Checked:
    """Raises Invalid, with pointers into `given`."""
    event_id = f"{context.connection.key}:{given.get('id') or default_id}"
    if len(event_id) > values.MAX_ID:
        event_id = f"{context.connection.key}:{sha256(event_id.encode()).hexdigest()}"
    stated = {
        name: _as_sent(value)
        for name, value in given.items()
        if name not in ("history", "consent", "replaces", "absorbs")
    }
    own_id, late_cancel = _take(stated, "member", "member_id"), _take(stated, "booking", "late_cancel")
    stated |= {"id": event_id, "occurred_at": given.get("occurred_at") or default_time}
    if is_own_id := own_id and not stated["member"].get("id"):
        stated["member"]["id"] = own_id
    reader = EventReader(context.definitions)
    # Another system's clock may be fast. Intake takes a time in the future as now.
    event = reader.event(stated, (), values.END_OF_TIME)
    reader.raise_problems()
    assert event
    if isinstance(event.member, str) and not is_own_id:
        event.member = context.identity(event.member)
    if own_id and isinstance(event.member, SourceId):
        event.member = event.member._replace(own_id=converted("/member/id", values.identifier, own_id))
    if late_cancel is not None:
        event.payload["booking"]["late_cancel"] = late_cancel
    if "replaces" in given:
        earlier = EventReader(context.definitions)
        event.payload["replaces"] = [earlier.details(details, ()) for details in given["replaces"]]
    event.payload |= {name: given[name] for name in ("consent", "absorbs") if name in given}
    return Checked(event, bool(given.get("history")), reader.warnings)


def without_erased(
    context: Context, checked: Sequence[Checked], *, history: bool = False, by_notice: bool = False
) -> list[Checked]:
    """Call it before `store_events`."""
    live = [] if history else [one.event for one in checked if not one.is_history]
    by_event = {id(one.event): one for one in checked}
    kept = leave_out_erased(context, [one.event for one in checked], live, by_notice=by_notice)
    return [by_event.get(id(event)) or Checked(event, is_history=True) for event in kept]


def store_events(context: Context, checked: Sequence[Checked], *, history: bool = False) -> int:
    """Writes all that the context has collected, and returns how many of the events were new."""
    for kept, removed in context.merges:
        gone, kept = _in_source(removed, context), _in_source(kept, context)
        merge_source_ids(context.session, gone, kept, context.source, context.now)
    join_placeholders(context, [one.event for one in checked])
    context.write_memos()
    if history:
        return write_history(context.session, [one.event for one in checked], context.source, context.now)
    accepted = 0
    for is_history, run in groupby(checked, lambda one: history or one.is_history):
        events = [one.event for one in run]
        accepted += accept(context.session, events, source=context.source, history=is_history).accepted
    return accepted


def in_words(problems: Sequence[Problem]) -> str:
    """Names the attribute that each problem is about: "Class start: This time needs an offset"."""
    return " ".join(dict.fromkeys(_labelled(problem) for problem in problems[:5]))


def _labelled(problem: Problem) -> str:
    kind, _, name = problem.pointer.removeprefix("/").partition("/")
    known = _ATTRIBUTES.get(kind, {}).get(name)
    label = known.label if known else f"{kind} {name}".replace("/", " ").replace("_", " ").strip()
    return f"{label.capitalize()}: {problem.detail}" if label else problem.detail


def _take(event: Json, part: str, name: str) -> Any:
    return event[part].pop(name, None) if isinstance(event.get(part), dict) else None


def _as_sent(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_sent(item) for name, item in value.items()}
    return value.isoformat() if isinstance(value, date) else value


def _in_source(name: SourceId | str, context: Context) -> SourceId:
    return name if isinstance(name, SourceId) else SourceId(context.connection.kind, name, own_id=name)
