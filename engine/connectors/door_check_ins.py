"""Finds the class that a webhook's check-in is for, when it names none, as a door system's does."""

from datetime import datetime
from uuid import UUID

from engine.connectors.context import Context
from engine.core import DAY, raw
from engine.events.door_entries import NEAR, is_another_class, is_for_class, may_have_come
from engine.events.member_matching import find_named, only_fitting
from engine.members.holders import holders_of
from engine.models import Booking, Json, fetch

_AROUND = "WHERE member_id = %s AND studio_id = %s AND starts_at BETWEEN %s AND %s"


def place_check_in(event: Json, at: datetime, context: Context) -> None:
    """Gives it the id of the member's booking at that time, or else that of their entry in the last hour."""
    member, stated = event["member"], event["booking"]
    if booking := _class_at(at, _member_key(member, context), stated.get("class_name"), context):
        event["booking"] = {"id": booking.external_id}  # a door has its own names for places
        return
    person = str(member.get("id") or member.get("member_id") or member["email"].lower())[:300]
    key = f"entry:{person}:{str(member.get('first_name', ''))[:100]}:{stated.get('class_name', '')[:100]}"
    if (last := context.recall(key)) and abs(at.timestamp() - last["at"]) < NEAR.total_seconds():
        stated["id"] = last["id"]
    else:
        context.remember(key, {"id": stated["id"], "at": at.timestamp()}, person, DAY)


def _member_key(member: Json, context: Context) -> UUID | None:
    db, studio_id = raw(context.session), context.studio.id
    names = [context.identity(member["id"]) if "id" in member else None, member.get("member_id")]
    keys = find_named(db, studio_id, names)
    if key := next(filter(None, map(keys.get, names)), None):
        return key
    email = member.get("email", "").lower()
    holder = only_fitting(holders_of(db, studio_id, [email])[email], member) if email else None
    return holder.id if holder else None


def _class_at(
    at: datetime, member_id: UUID | None, class_name: str | None, context: Context
) -> Booking | None:
    params = [member_id, context.studio.id, at - DAY, at + DAY]
    fitting = [
        (abs(one.starts_at - at), one.external_id, one)
        for one in fetch(raw(context.session), Booking, _AROUND, params)
        if one.starts_at and is_for_class(at, one.starts_at, one.ends_at, context.zone)
        if may_have_come(one) and not is_another_class(one, class_name)
    ]
    return min(fitting)[2] if fitting else None
