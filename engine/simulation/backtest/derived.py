"""The events that must have happened to records and members that were imported without any."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from engine.events.event_types import counts_as
from engine.members.attributes import STATED
from engine.models import Event, Json, Member, plain

IMPORT = "import"
_EventRow = plain(Event)


class DerivedEvent(NamedTuple):
    type: str
    at: datetime | None
    # Attributes that could not have been known before this event.
    reveals: Json | None = None


def derived_events(kind: str, record: Any, logged: Sequence[Event], state_at: datetime) -> list[Event]:
    """Returns the record's events that the log lacks. Its first event gets the attributes that only an import gave."""
    stated = {name: value for name in STATED[kind] if (value := getattr(record, name)) is not None}
    stated.pop("credits_left", None)
    events, owner = [], (record.studio_id, record.member_id)
    for change in _CHANGES[kind](record, logged, state_at):
        for name in change.reveals or ():
            stated.pop(name, None)
        if change.at and not any(_is_logged(change, event) for event in logged):
            payload = {kind: change.reveals or {}}
            events.append(_event(*owner, change.type, change.at, payload, record.external_id))
    first = min((*events, *logged), key=attrgetter("arrived_at"), default=None)
    if first is None:
        return []
    if first.source != IMPORT:
        for event in logged:
            for name in event.payload.get(kind, ()):
                stated.pop(name, None)
    first.payload[kind] = stated | first.payload.get(kind, {})
    return events


def derived_joining(member: Member, logged: Sequence[Event]) -> Event | None:
    """Returns a member.created on the join date, for a member who was imported or came with a first sync."""
    joins = [event for event in logged if event.type == "member.created"]
    if not member.joined_at or not (member.imported_at or joins):
        return None
    if any((event.occurred_at - member.joined_at).days < 7 and not event.ignored for event in joins):
        return None
    return _event(member.studio_id, member.id, "member.created", member.joined_at, {})


def _is_logged(change: DerivedEvent, event: Event) -> bool:
    return counts_as(event.type, change.type) and (not event.ignored or event.occurred_at == change.at)


def _event(
    studio_id: UUID, member_id: UUID, type: str, at: datetime, payload: Json, subject: str | None = None
) -> Event:
    return _EventRow(
        studio_id=studio_id,
        member_id=member_id,
        type=type,
        subject=subject,
        occurred_at=at,
        arrived_at=at,
        payload=payload,
        source=IMPORT,
    )


def _earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _of_booking(booking: Any, logged: Sequence[Event], state_at: datetime) -> Iterator[DerivedEvent]:
    # Without its own time, a booking counts as made at the last moment it can have been.
    made_at = booking.booked_at
    if not made_at and not logged:
        made_at = _earliest(booking.starts_at, booking.checked_in_at, booking.cancelled_at, state_at)
    if booking.state == "waitlisted":
        yield DerivedEvent("waitlist.joined", made_at)
        return
    if made_at and booking.state == "attended" and made_at == (booking.checked_in_at or booking.starts_at):
        made_at -= timedelta.resolution  # or a journey that the check-in starts would take it for their next
    yield DerivedEvent("booking.created", made_at)
    if booking.checked_in_at or booking.state == "attended":
        yield DerivedEvent("booking.attended", booking.checked_in_at or booking.starts_at)
    if booking.state == "cancelled":
        lateness = {"late_cancel": True} if booking.late_cancel else None
        yield DerivedEvent("booking.cancelled", booking.cancelled_at or made_at, lateness)
    if booking.state == "booked" and booking.no_show:
        yield DerivedEvent("booking.no_show", booking.starts_at or made_at)


def _of_order(order: Any, logged: Sequence[Event], state_at: datetime) -> Iterator[DerivedEvent]:
    yield DerivedEvent("order.completed", order.paid_at)
    if order.state == "refunded":
        yield DerivedEvent("order.refunded", order.refunded_at or order.paid_at or state_at)


def _of_package(package: Any, logged: Sequence[Event], state_at: datetime) -> Iterator[DerivedEvent]:
    bought_at = package.purchased_at or (None if logged else _earliest(package.expires_at, state_at))
    yield DerivedEvent("package.purchased", bought_at)
    if bought_at and package.credits_left is not None:
        # When each credit went is unknown, so the balance holds only from the import. Said by a repeat of
        # the purchase, it starts nothing.
        stated_at = datetime.fromtimestamp(package.stamps.get("credits_left", 0), UTC)
        used_since = sum(e.type == "package.credit_used" and e.occurred_at > stated_at for e in logged)
        known_at = bought_at if package.credits is None else max(stated_at, bought_at)
        yield DerivedEvent("package.purchased", known_at, {"credits_left": package.credits_left + used_since})
    if package.state == "expired":
        yield DerivedEvent("package.expired", _earliest(package.expires_at, state_at))


def _of_membership(membership: Any, logged: Sequence[Event], state_at: datetime) -> Iterator[DerivedEvent]:
    ended_at = _earliest(membership.ends_at, state_at)
    yield DerivedEvent("membership.started", membership.started_at or (None if logged else ended_at))
    if membership.state == "cancelled":
        yield DerivedEvent("membership.cancelled", ended_at, {"ends_at": membership.ends_at})


_CHANGES = {"booking": _of_booking, "order": _of_order, "package": _of_package, "membership": _of_membership}
IMPORTED_KINDS = tuple(_CHANGES)
