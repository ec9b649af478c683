import hmac
from datetime import timedelta
from itertools import permutations

import pytest
from sqlalchemy import select

from engine.classes.roster import roster_of
from engine.core import utcnow
from engine.models import Booking, Journey, Message, Order, SavedConnection
from engine.services.erasure import erase_member
from engine.workflows.recipes import recipes
from tests.support.classes import class_at
from tests.support.connections import Connected
from tests.support.story import before_class, compare, email, flow

NOW = utcnow().replace(microsecond=0)
ANA = {"name": "Ana Silva", "email": "ana@example.com", "timeZone": "Europe/London"}
BEN = {"name": "Ben Silva", "email": "ben@example.com"}


def at(hours):
    return NOW + timedelta(hours=hours)


def booking(uid="a", starts=24, attendees=(ANA,), **more):
    times = {"startTime": at(starts).isoformat(), "endTime": at(starts + 1).isoformat()}
    stated = {"eventTitle": "Reformer", "organizer": {"name": "Mara"}, "location": "integrations:daily"}
    return {"uid": uid, "status": "ACCEPTED", "attendees": attendees, **times, **stated, **more}


def mark(is_no_show, uid="a"):
    return {"bookingUid": uid, "attendees": [{"email": ANA["email"], "noShow": is_no_show}]}


def signed(body):
    return {"X-Cal-Signature-256": hmac.new(b"secret", body, "sha256").hexdigest()}


class Cal(Connected):
    def tell(self, trigger, payload, sent=-1):
        self.post({"triggerEvent": trigger, "createdAt": at(sent).isoformat(), "payload": payload}, signed)
        self.work()

    def end(self, payload):
        self.post({"triggerEvent": "MEETING_ENDED", "createdAt": at(-30).isoformat(), **payload}, signed)
        self.work()

    def bookings(self):
        return self.session.scalars(select(Booking).order_by(Booking.member_id, Booking.starts_at)).all()


@pytest.fixture
def cal(app, session, studio):
    return Cal(app, session, "calcom", signing_secret="secret")


@pytest.mark.parametrize(
    ("known", "is_first"),
    [("nothing", False), ("new studio", True), ("past visits", True), ("signed up", True), ("later", True)],
)
def test_a_first_visit_on_record_may_be_a_regulars(app, session, desk, importer, known, is_first):
    cal = Cal(app, session, "calcom", signing_secret="secret", is_new_studio=known == "new studio")
    desk.publish(flow({"event": "booking.attended", "if": compare("member.visits", "eq", 1)}, email("First")))
    if known == "past visits":
        importer.load("bookings", f"member_id,starts_at,state\nother,{at(-900)},attended")
    if known == "signed up":
        importer.send({"type": "member.created", "member": {"email": ANA["email"], "first_name": "Ana"}})
    if known == "later":
        session.scalars(select(SavedConnection)).one().created_at -= timedelta(days=61)
        session.commit()
    cal.end(booking(starts=-2))
    assert [one.subject for one in session.scalars(select(Message))] == ["First"] * is_first
    [entry] = roster_of(session, class_at(session, at(-2)), utcnow())
    assert entry.visit_number == (1 if is_first else None)


def test_a_booking_makes_a_member_and_keeps_no_answers(cal):
    notes = {
        "responses": {"q": {"value": "Bad knee"}},
        "description": "Bad knee",
        "additionalNotes": "Bad knee",
    }
    for _ in range(2):
        cal.tell("BOOKING_CREATED", booking(smsReminderNumber="+12025550142", **notes))
    [ana], [one], [notice] = cal.members(), cal.bookings(), cal.notices()
    assert (ana.first_name, ana.last_name, ana.phone, ana.sms_consent) == (
        "Ana",
        "Silva",
        "+12025550142",
        False,
    )
    assert (one.class_name, one.instructor, one.location, one.starts_at) == (
        "Reformer",
        "Mara",
        "Online",
        at(24),
    )
    assert "knee" not in str(notice.body)


def test_only_a_signed_and_standard_body_is_taken(cal):
    cal.post({"triggerEvent": "PING"}, {"X-Cal-Signature-256": "no-secret-provided"}, 401)
    assert "template" in cal.post({"content": "Hello"}, signed, 400).json["message"]
    cal.tell("PING", {})
    cal.tell("BOOKING_REQUESTED", booking(status="PENDING"))
    cal.tell("BOOKING_REJECTED", booking(status="REJECTED"))
    assert (cal.statuses(), cal.members()) == (["ignored"] * 3, [])


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_chain_of_reschedules_is_one_booking_in_any_order(cal, is_cancelled):
    for number, order in enumerate(permutations(range(3 + is_cancelled))):
        who, (a, b, c) = [{"email": f"p{number}@example.com"}], (f"{name}{number}" for name in "abc")
        story = [
            ("BOOKING_CREATED", booking(a, 24, who), -4),
            ("BOOKING_RESCHEDULED", booking(b, 48, who, rescheduleUid=a), -3),
            ("BOOKING_RESCHEDULED", booking(c, 72, who, rescheduleUid=b), -2),
            ("BOOKING_CANCELLED", booking(c, 72, who), -1),
        ]
        for trigger, payload, sent in (story[index] for index in order):
            cal.post({"triggerEvent": trigger, "createdAt": at(sent).isoformat(), "payload": payload}, signed)
    cal.work()
    state = "cancelled" if is_cancelled else "booked"
    assert [(one.state, one.starts_at) for one in cal.bookings()] == [(state, at(72))] * (number + 1)


def test_a_move_to_an_earlier_time_moves_the_reminder_and_the_visit(cal, desk):
    desk.publish(flow("booking.created", before_class(hours=2), email("Soon"), purpose="service"))
    cal.tell("BOOKING_CREATED", booking("a", 72), -4)
    cal.tell("BOOKING_RESCHEDULED", booking("b", 24, rescheduleUid="a"), -3)
    assert [one.wake_at for one in desk.all(Journey, ended_at=None)] == [at(22)]
    cal.tell("BOOKING_RESCHEDULED", booking("c", -2, rescheduleUid="b"), -1.5)
    for uid, starts in [("c", -2), ("a", 72)]:
        cal.end(booking(uid, starts))
    assert [(one.state, one.starts_at, one.checked_in_at) for one in cal.bookings()] == [
        ("attended", at(-2), at(-2))
    ]


def test_a_missed_meeting_that_is_moved_is_a_further_booking(cal):
    cal.tell("BOOKING_CREATED", booking("a", -3), -9)
    cal.tell("BOOKING_NO_SHOW_UPDATED", mark(True), -2)
    cal.tell("BOOKING_RESCHEDULED", booking("b", 24, rescheduleUid="a"), -1)
    assert [(one.starts_at, "no_show" in one.stamps) for one in cal.bookings()] == [
        (at(-3), True),
        (at(24), False),
    ]


def test_reschedules_that_arrive_backwards_one_by_one_leave_one_booking_and_one_reminder(cal, desk):
    desk.publish(flow("booking.created", before_class(hours=2), email("Soon"), purpose="service"))
    cal.tell("BOOKING_CREATED", booking("a", 24), -4)
    cal.tell("BOOKING_CANCELLED", booking("b", 48), -2.5)
    cal.tell("BOOKING_RESCHEDULED", booking("c", 72, rescheduleUid="b"), -2)
    cal.tell("BOOKING_RESCHEDULED", booking("b", 48, rescheduleUid="a"), -3)
    assert [(one.external_id, one.state, one.starts_at) for one in cal.bookings()] == [
        ("a", "booked", at(72))
    ]
    assert [one.wake_at for one in desk.all(Journey, ended_at=None)] == [at(70)]


def test_seats_are_followed_one_by_one(cal):
    cal.tell("BOOKING_CREATED", booking(starts=-2), -9)
    cal.tell("BOOKING_CREATED", booking(starts=-2, attendees=[ANA, BEN]), -8)
    cal.tell("BOOKING_CANCELLED", booking(starts=-2), -7)
    cal.end(booking(starts=-2))  # as it was first made, with Ana alone
    assert [one.state for one in cal.bookings()] == ["cancelled", "attended"]
    assert [event.type for event in cal.events()].count("booking.created") == 2


def test_a_family_with_one_address_stays_two_people(cal):
    cal.tell("BOOKING_CREATED", booking("a"))
    cal.tell("BOOKING_CREATED", booking("b", attendees=[BEN | {"email": ANA["email"]}]))
    cal.tell("BOOKING_CANCELLED", booking("a"), 0)
    assert [member.first_name for member in cal.members()] == ["Ana", "Ben"]
    assert [one.state for one in cal.bookings()] == ["cancelled", "booked"]


def test_a_meeting_counts_when_it_is_over_even_without_a_notice(cal):
    cal.tell("BOOKING_CREATED", booking(starts=1))
    states = []
    for _ in range(3):
        cal.keep_up()
        states.append(cal.bookings()[0].state)
        cal.skip(minutes=65)
    assert states == ["booked", "booked", "attended"]


def test_a_no_show_takes_back_the_visit_and_can_be_undone(cal):
    cal.tell("BOOKING_CREATED", booking(starts=-3), -9)
    cal.end(booking(starts=-3))
    cal.tell("BOOKING_NO_SHOW_UPDATED", mark(True), -1.5)
    cal.keep_up()
    assert (cal.bookings()[0].state, cal.bookings()[0].checked_in_at) == ("booked", None)
    cal.tell("BOOKING_NO_SHOW_UPDATED", mark(False), -1)
    assert cal.bookings()[0].state == "attended"


def test_the_no_show_recipe_writes_only_to_whoever_was_marked(cal, api, session):
    api.publish("no-show", recipes()["no-show"].document)
    cal.tell("BOOKING_CREATED", booking(starts=-1.2, attendees=[ANA, BEN]), -9)
    cal.end(booking(starts=-1.2))
    cal.tell("BOOKING_NO_SHOW_UPDATED", mark(True), -0.1)
    cal.skip(hours=3)
    cal.work()
    assert [message.member_id for message in session.scalars(select(Message))] == [cal.members()[0].id]


def test_a_price_in_another_currency_is_left_out(cal, session):
    cal.tell("BOOKING_PAID", booking(price=4550, currency="jpy", paymentId=7), 0)
    assert [order.total for order in session.scalars(select(Order))] == [None]


def test_a_paid_booking_is_one_order(cal, session):
    for sent in (-2, -1):
        cal.tell("BOOKING_PAID", booking(price=4550, currency="usd", paymentId=7), sent)
    assert [float(total) for total in session.scalars(select(Order.total))] == [45.5]


def test_the_clock_does_not_bring_back_an_erased_member(cal, session):
    cal.tell("BOOKING_CREATED", booking(starts=-3), -9)
    erase_member(session, cal.members()[0], utcnow())
    session.commit()
    cal.keep_up()
    assert cal.members() == []
