"""Cal.com's webhooks. It has no check-in, so a meeting that has ended counts as attended unless marked a no-show.

Its notices name a booking by a `uid` that changes with each reschedule, and that all seats of a class share.
So each attendee's seat is remembered, with the id that its booking has in Regulars.
"""

import hmac
from collections.abc import Iterable, Iterator
from datetime import timedelta
from decimal import Decimal
from hashlib import sha256

from babel.numbers import get_currency_precision
from pydantic import Field

from engine.connectors.base import Connector, FetchedPage, Received, Request, Secret
from engine.connectors.calcom_seats import Seat, Seats, seat_key
from engine.connectors.context import Context
from engine.connectors.errors import NotYet
from engine.connectors.reading import objects_in, text_in, time_in
from engine.core import Invalid, converted, fold, values
from engine.imports.cells import split_name
from engine.members.identities import SourceId
from engine.models import Json

# Cal.com makes up an address in this domain for someone who books by phone number.
_NO_ADDRESS = "@sms.cal.com"
# The rest is not stored: the booking form's answers are free text, and several keys repeat them.
_KEPT = (
    *("uid", "bookingUid", "rescheduleUid", "status", "startTime", "endTime", "location", "attendees"),
    *("smsReminderNumber", "price", "currency", "paymentId"),
)
# These kinds of location hold the attendee's own number or address.
_ATTENDEES_OWN = ("phone", "attendeeInPerson", "somewhereElse")


class Calcom(Connector):
    kind, title, icon = "calcom", "Cal.com", "calendar-days"
    description = (
        "Appointments and classes with seats: bookings, moves, cancellations, no-shows and payments."
    )
    instructions = (
        "In Cal.com, open Settings, Developer, Webhooks, and choose New.",
        "Paste the address as the Subscriber URL, and enter the same secret as here.",
        "Leave every trigger on and the custom payload template off. Choose Ping test, and then save.",
    )
    required_secrets = ("signing_secret",)

    signing_secret: Secret = Field(
        title="Secret", description="Make up a long one. You will enter it in Cal.com’s webhook too."
    )
    is_new_studio: bool = Field(
        False,
        title="This is a new studio, with no earlier visits",
        description="Cal.com does not say who is new. Otherwise, import past visits: until then, nobody who "
        "turns up in the first 60 days counts as having a first class or a milestone.",
    )

    @property
    def supplies(self) -> Iterable[str]:
        about_bookings = ("created", "rescheduled", "cancelled", "attended", "no_show")
        return (*(f"booking.{name}" for name in about_bookings), "order.completed")

    @property
    def upkeep_every(self) -> timedelta:
        return timedelta(minutes=5)

    def identity(self, person_id: str, connection_key: str) -> SourceId:
        """Cal.com has no id for a person, so their address and first name stand for one."""
        return SourceId(self.kind, person_id, one_each=False)

    def is_genuine(self, request: Request) -> bool:
        signature = hmac.new(self.signing_secret.encode(), request.body, "sha256").hexdigest()
        return request.has_header("x-cal-signature-256", signature)

    def notices_in(self, request: Request) -> Iterable[Received]:
        body = request.json_object()
        if not (trigger := text_in(body, "triggerEvent")):
            raise Invalid.at(
                "", "This has no “triggerEvent”. Switch off the webhook’s custom payload template."
            )
        # A timed notice is the booking as it was made, without a wrapper.
        is_wrapped = isinstance(body.get("payload"), dict)
        whole = body["payload"] if is_wrapped else body
        booking = {name: whole[name] for name in _KEPT if name in whole}
        booking["eventTitle"] = text_in(whole, "eventTitle") or text_in(whole, "eventType", "title")
        booking["organizer"] = {"name": text_in(whole, "organizer", "name") or text_in(whole, "user", "name")}
        if text_in(whole, "responses", "location", "value", "value") in _ATTENDEES_OWN:
            booking.pop("location", None)
        sent_at = time_in(body, "createdAt") if is_wrapped else None
        return [Received(trigger, booking, sha256(request.body).hexdigest(), sent_at)]

    def memo_keys(self, notice: Received) -> Iterable[str]:
        uid, attendees = text_in(notice.body, "uid"), objects_in(notice.body, "attendees")
        return [seat_key(uid, fold(text_in(attendee, "email"))) for attendee in attendees]

    def translate(self, notice: Received, context: Context) -> Iterable[Json]:
        seats, body = Seats(context, notice.occurred_at or notice.received_at), notice.body
        is_accepted = text_in(body, "status").upper() in ("ACCEPTED", "")
        match notice.type:
            case "BOOKING_CREATED" | "BOOKING_RESCHEDULED" if old_uid := text_in(body, "rescheduleUid"):
                return [event for seat in _seats_in(body) for event in seats.move(old_uid, seat)]
            case "BOOKING_CREATED" if is_accepted:
                return [event for seat in _seats_in(body) for event in seats.book(seat)]
            case "BOOKING_PAID":
                booked = [event for seat in _seats_in(body) if is_accepted for event in seats.book(seat)]
                return [*booked, *_payment_in(body, context.studio.currency)]
            case "BOOKING_CANCELLED":
                return [event for seat in _seats_in(body) for event in seats.cancel(seat)]
            case "BOOKING_REJECTED":
                return [event for seat in _seats_in(body) if seats.find(seat) for event in seats.cancel(seat)]
            case "MEETING_ENDED" if is_accepted:
                return seats.end(_uid_in(body), _seats_in(body))
            case "BOOKING_NO_SHOW_UPDATED":
                return list(_marks_in(body, seats))
        return ()

    def upkeep(self, cursor: Json, context: Context) -> FetchedPage:
        """Counts the meetings that are over, since Cal.com's notice of that may be switched off or lost."""
        return FetchedPage(Seats(context, context.now).end_all_due())


def _uid_in(body: Json) -> str:
    return converted("/uid", values.identifier, body.get("uid") or body.get("bookingUid"))


def _seats_in(body: Json) -> list[Seat]:
    uid = _uid_in(body)
    if not (starts_at := time_in(body, "startTime")):
        raise Invalid.at("", "Cal.com gave no start time for this booking.")
    stated = {
        "class_name": text_in(body, "eventTitle"),
        "instructor": text_in(body, "organizer", "name"),
        "location": _location(text_in(body, "location")),
    }
    ends_at, attendees = time_in(body, "endTime") or starts_at, objects_in(body, "attendees")
    # The number for reminders is the booker's, who is not told apart from other attendees.
    phone = text_in(body, "smsReminderNumber") if len(attendees) == 1 else ""
    return [
        Seat(uid, email, _member(attendee, email, phone), _filled(stated), starts_at, ends_at)
        for attendee in attendees
        if (email := fold(text_in(attendee, "email")))
    ]


def _member(attendee: Json, email: str, phone: str) -> Json:
    first, last = split_name(name) if (name := text_in(attendee, "name")) else ("", "")
    member = {"id": f"{email} {fold(first)}".strip()[: values.MAX_ID], "first_name": first, "last_name": last}
    member["email"] = "" if email.endswith(_NO_ADDRESS) else text_in(attendee, "email")
    return _filled(member | {"phone": text_in(attendee, "phoneNumber") or phone})


def _location(text: str) -> str:
    if text.startswith(("integrations:", "http://", "https://")):
        return "Online"
    return "" if text.startswith("+") else text


def _filled(stated: Json) -> Json:
    return {name: value for name, value in stated.items() if value}


def _payment_in(body: Json, own_currency: str) -> Iterator[Json]:
    """The price is in the currency's smallest unit, and the first attendee is the one who booked."""
    price = converted("/price", values.number, body.get("price") or 0)
    for seat in _seats_in(body)[:1] if price else ():
        order: Json = {"id": text_in(body, "paymentId") or seat.uid}
        # A price in another currency would be shown and added up as the wrong one.
        if text_in(body, "currency").upper() in ("", own_currency):
            order["total"] = price / Decimal(10) ** get_currency_precision(own_currency)
        order |= _filled({"purchase_type": seat.stated.get("class_name")})
        yield {"type": "order.completed", "member": seat.member, "order": order}


def _marks_in(body: Json, seats: Seats) -> Iterator[Json]:
    for attendee in objects_in(body, "attendees"):
        if not (seat := seats.at_uid(_uid_in(body), fold(text_in(attendee, "email")))):
            raise NotYet("It is about a booking that Cal.com has not told Regulars of.")
        yield from seats.mark(seat, is_no_show=attendee.get("noShow") is True)
