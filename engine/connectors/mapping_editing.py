"""What the page that maps a webhook's notices needs: a first guess, a preview, and saving. The caller commits."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy.orm import Session

from engine.connectors.events import Checked, check_event
from engine.connectors.mappings import Mapping, as_text, leaves_of
from engine.connectors.notices import notices_of
from engine.connectors.reading import words_of
from engine.connectors.saving import change_settings, connector_of, context_for
from engine.connectors.webhook import AnyWebhook
from engine.core import NotFound
from engine.models import Json, Notice, SavedConnection, first_rows

_SEARCHED = 200  # of the latest notices, for a sample
_PERSON = ("member", "client", "customer", "user", "contact", "attendee", "invitee")
_NOT_THE_MEMBER = {
    "staff",
    "instructor",
    "teacher",
    "coach",
    "trainer",
    "organizer",
    "host",
    "owner",
    "studio",
}
# By target, how the words of a pointer to it end.
_ENDINGS = {
    "member.email": ("email", "email address"),
    "member.source_id": tuple(f"{person} id" for person in _PERSON),
    "member.first_name": ("first name", "firstname", "given name"),
    "member.last_name": ("last name", "lastname", "surname", "family name"),
    "member.name": ("full name", *(f"{person} name" for person in _PERSON)),
    "member.phone": ("mobile", "mobile phone", "phone", "phone number"),
    "booking.id": ("booking id", "reservation id", "appointment id"),
    "booking.class_name": ("class name", "class title", "class", "service name", "service"),
    "booking.instructor": ("instructor", "instructor name", "teacher", "coach", "staff name"),
    "booking.location": ("location", "location name"),
    "booking.starts_at": ("starts at", "start at", "start time", "start", "starts"),
    "booking.ends_at": ("ends at", "end at", "end time", "end", "ends"),
    "order.id": ("order id", "sale id"),
    "order.total": ("total", "amount"),
    "order.currency": ("currency", "currency code"),
    "payment.currency": ("currency", "currency code"),
    "payment.id": ("payment id", "invoice id"),
    "payment.amount": ("amount",),
    "occurred_at": ("occurred at", "timestamp"),
}


def webhook_of(connection: SavedConnection) -> AnyWebhook:
    if not isinstance(connector := connector_of(connection), AnyWebhook):
        raise NotFound("This kind of connection has no mappings.")
    return connector


def find_mapping(connection: SavedConnection, key: str) -> Mapping:
    for mapping in webhook_of(connection).mappings:
        if mapping.key == key:
            return mapping
    raise NotFound("There is no such mapping. It may have been removed.")


def sample_for(session: Session, connection: SavedConnection, mapping: Mapping) -> Notice | None:
    """The latest notice that fits the mapping."""
    latest = first_rows(session, notices_of(connection), Notice.id.desc(), limit=_SEARCHED)
    return next((notice for notice in latest if notice.body and mapping.fits(notice.body)), None)


def guess_values(body: Json, targets: Collection[str]) -> dict[str, str]:
    """Pairs targets with the values whose names leave no doubt."""
    named = {pointer: words_of(pointer) for pointer, value in leaves_of(body) if as_text(value)}
    guessed = {}
    for target in filter(_ENDINGS.get, targets):
        fitting = [
            pointer
            for pointer, words in named.items()
            if f" {' '.join(words)}".endswith(tuple(f" {ending}" for ending in _ENDINGS[target]))
            and not (target.startswith("member.") and _NOT_THE_MEMBER.intersection(words))
        ]
        if len(fitting) == 1:
            guessed[target] = fitting[0]
    return guessed


def preview(
    session: Session, connection: SavedConnection, mapping: Mapping, notice: Notice, now: datetime
) -> Checked:
    """The event that the mapping makes of the notice, by the code that translates it. Raises Invalid."""
    context = context_for(session, connection, webhook_of(connection), now)
    event = mapping.event_from(notice.body or {}, context.definitions, "(made up)")
    return check_event(event, context, "preview", None)


def save_mapping(session: Session, connection: SavedConnection, mapping: Mapping, now: datetime) -> None:
    """Replaces the mapping that has its key, or adds it."""
    _change(session, connection, mapping.key, mapping, now)


def remove_mapping(session: Session, connection: SavedConnection, key: str, now: datetime) -> None:
    _change(session, connection, find_mapping(connection, key).key, None, now)


def _change(
    session: Session, connection: SavedConnection, key: str, mapping: Mapping | None, now: datetime
) -> None:
    session.refresh(connection, with_for_update={"key_share": True})
    mappings = {one.key: one for one in webhook_of(connection).mappings} | {key: mapping}
    change_settings(
        session, connection, {"mappings": [one.model_dump() for one in mappings.values() if one]}, now
    )
