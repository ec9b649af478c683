"""Writes what a row says about a booking, order, membership or package."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from engine.core import DAY
from engine.events.door_entries import WALK_IN
from engine.events.record_matching import ROW_STAMP, is_whole_day
from engine.events.record_states import BEGAN_AT, FIRST_STATES, settle_late_cancel
from engine.imports.precedence import Precedence
from engine.imports.returns import has_returns, taken_off
from engine.members.attributes import STATED
from engine.models import Json

_REACHED_AT = {
    ("booking", "attended"): "checked_in_at",
    ("booking", "cancelled"): "cancelled_at",
    ("order", "refunded"): "refunded_at",
}


def resolve_state(kind: str, stated: Json, default: str | None, as_of: datetime) -> None:
    """Sets `state` from whichever columns gave it, unless the row does not say."""
    state = stated.get("state")
    if kind == "order":
        state = state or ("refunded" if "refunded_at" in stated else default)
    elif kind != "booking":
        state = state or default
    else:
        state = _booking_state(stated, default, as_of)
        if state == "late_cancel":
            state, stated["late_cancel"] = "cancelled", True
    if state:
        stated["state"] = "booked" if state == "no_show" else state
    if state == "no_show":
        stated["no_show"] = True


def _booking_state(stated: Json, default: str | None, as_of: datetime) -> str | None:
    state: str | None = stated.get("state")
    if stated.get("late_cancel"):
        return "late_cancel"
    if state not in (None, "booked"):
        return state
    if stated.get("cancelled") or ("cancelled_at" in stated and not state and "checked_in_at" not in stated):
        return "cancelled"
    if stated.get("no_show"):
        return "no_show"
    if stated.get("attended") is False:
        return "no_show" if stated.get("starts_at", as_of) < as_of else "booked"
    if stated.get("attended") or "checked_in_at" in stated:
        return "attended"
    # An attendance report marks only those who did not come.
    if not state and "no_show" in stated and stated.get("starts_at", as_of) < as_of:
        return "attended"
    return state or default


def write_record(
    kind: str, record: Any, stated: Json, precedence: Precedence, zone: ZoneInfo, kept: list[str]
) -> None:
    plain = STATED[kind]
    if WALK_IN in stated and record.starts_at not in (None, record.checked_in_at):
        plain = [name for name in plain if name not in ("starts_at", "ends_at")]  # it has those of its class
    if WALK_IN in stated and record.starts_at is None:
        record.stamps[WALK_IN] = 0
    elif WALK_IN in record.stamps and WALK_IN not in stated and "starts_at" in stated:
        # The class's times take the place of the door's, however old the file that has them.
        record.ends_at = None
        for name in (WALK_IN, ROW_STAMP, "starts_at", "ends_at", "location"):
            record.stamps.pop(name, None)
    if kind == "order" and has_returns(record):
        stated = {name: value for name, value in stated.items() if (name, value) != ("state", "completed")}
        stated |= {"total": stated["total"] - taken_off(record)} if "total" in stated else {}
    precedence.write(record, {name: value for name, value in stated.items() if name in plain}, kept)
    as_of, began = precedence.as_of, BEGAN_AT[kind]
    # Nobody can have booked, come or cancelled later than the file was saved.
    default_at = min(record.starts_at, as_of) if kind == "booking" and record.starts_at else None
    if began in stated and (began in record.stamps or getattr(record, began) is None):
        setattr(record, began, stated[began])
    elif getattr(record, began) is None and default_at:
        record.booked_at = min(
            default_at, stated.get("cancelled_at", default_at), stated.get("checked_in_at", default_at)
        )
    else:
        began = ""
    if began:
        # Marks the time as an import's, which a later file may correct. An event's own is exact.
        record.stamps.setdefault(began, precedence.stamp)
    state = stated.get("state") or record.state or FIRST_STATES[kind]
    if state != record.state and not _set_state(kind, record, state, stated, default_at, precedence, zone):
        kept.append("state")
    if kind == "package" and record.credits_left is None:
        record.credits_left = record.credits
    if kind == "booking":
        record.no_show = record.state == "booked" and bool(stated.get("no_show") or record.no_show)
        if record.cancel_deadline and "late_cancel" not in stated and "cancelled_at" in stated:
            settle_late_cancel(record)
        record.late_cancel = record.state == "cancelled" and stated.get("late_cancel", record.late_cancel)


def _set_state(
    kind: str,
    record: Any,
    state: str,
    stated: Json,
    default_at: datetime | None,
    precedence: Precedence,
    zone: ZoneInfo,
) -> bool:
    """Puts the record in this state. Returns False instead if something newer is known of it."""
    as_of, column, last = precedence.as_of, _REACHED_AT.get((kind, state)), record.state_at
    given = stated.get(column or (BEGAN_AT[kind] if state == FIRST_STATES[kind] else ""))
    if (kind, state) == ("booking", "attended") and record.state in ("booked", "waitlisted"):
        last = None  # as with live events: a walk-in's booking is often entered after the check-in
    if record.state and last and (last > as_of or (given and given + DAY * is_whole_day(given, zone) < last)):
        return False
    if (kind, record.state) in _REACHED_AT and not column and not (given and record.state == "cancelled"):
        # A row that says only "booked" or "paid" may predate the check-in, the cancellation or the refund.
        return False
    if state in (FIRST_STATES[kind], "waitlisted"):
        at = min(given, as_of) if given else min(default_at or as_of, precedence.written_at)
    else:
        at = min(given or default_at or (record.paid_at if kind == "order" else None) or as_of, as_of)
    record.state, record.state_at = state, max(at, last or at)
    if kind == "booking":
        record.checked_in_at = record.cancelled_at = None
    if column:
        setattr(record, column, record.state_at)
    return True


def last_activity(kind: str, record: Any, as_of: datetime) -> datetime | None:
    moments = [getattr(record, BEGAN_AT[kind])]
    if kind == "booking":
        moments += record.checked_in_at, record.cancelled_at
    return max((moment for moment in moments if moment and moment <= as_of), default=None)
