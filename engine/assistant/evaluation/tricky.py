"""Requests that turn on which record is meant, on a count, on a branch or on the calendar."""

from engine.assistant.evaluation.cases import (
    DAY,
    Case,
    attends,
    books,
    buys,
    cancels,
    event,
    joins,
    moment,
    reacts,
    tagged,
)
from engine.assistant.evaluation.documents import (
    EMAIL,
    PUSH,
    TEXT,
    anchored,
    email_unless,
    holds,
    on,
    only,
    split,
    tag_added,
    unless,
    wait,
    when,
)

TRICKY = [
    Case(
        "first-class-then-text",
        "If someone attends their first class and doesn't attend another within two weeks, email them, "
        "and text if they haven't opened it two days later.",
        on(
            when("booking.attended", holds("bookings.count", "eq", 1, state="attended")),
            unless("booking.attended", {"weeks": 2}, email_unless("opened", 2, TEXT), same_record=False),
            entry="once",
        ),
        [
            attends(-90 * DAY, "dee"),
            *(attends(0, name) for name in ("ana", "ben", "cy", "dee")),
            attends(9 * DAY, "cy"),
            reacts(15 * DAY, "ben", "open"),
        ],
        [("ana", "email", 14 * DAY), ("ana", "sms", 16 * DAY), ("ben", "email", 14 * DAY)],
    ),
    Case(
        "this-booking",
        "Text anyone who still hasn't checked in to a class they booked 20 minutes after it starts.",
        on(
            "booking.created",
            unless("booking.attended", {"minutes": 20}, TEXT, same_record=True, anchor="starts_at"),
        ),
        [
            *(books(0, name, 48) for name in ("ana", "ben", "cy")),
            attends(24, "ana"),
            cancels(25, "cy", 48),
            attends(48, "ben"),
        ],
        [("ana", "sms", 48 + 1 / 3)],
    ),
    Case(
        "any-booking",
        "When a member cancels a class and hasn't booked any other within three days, send them a push.",
        on("booking.cancelled", unless("booking.created", {"days": 3}, PUSH, same_record=False)),
        [
            books(0, "ana", 30),
            books(0, "ben", 30),
            cancels(1, "ana", 30),
            cancels(1, "ben", 30),
            books(50, "ben", 200),
        ],
        [("ana", "push", 1 + 3 * DAY)],
    ),
    Case(
        "third-visit",
        "Text people as they check in for the third time ever. Bookings they didn't turn up to don't count.",
        on(when("booking.attended", holds("bookings.count", "eq", 3, state="attended")), TEXT),
        [
            attends(-200, "ana"),
            attends(-100, "ana"),
            attends(-200, "ben"),
            books(-120, "ben", -100),
            attends(0, "ana"),
            attends(0, "ben"),
            attends(DAY, "ana"),
        ],
        [("ana", "sms", 0)],
    ),
    Case(
        "first-reformer",
        "Email safety tips right after a member's first ever Reformer check-in, even if they've done other classes.",
        on(
            when(
                "booking.attended",
                {
                    "and": [
                        holds("booking.class_name", "eq", "Reformer"),
                        holds("bookings.count", "eq", 1, state="attended", class_name="Reformer"),
                    ]
                },
            ),
            EMAIL,
        ),
        [
            attends(-100, "ana"),
            attends(-100, "ben", class_name="Reformer"),
            attends(0, "ana", class_name="Reformer"),
            attends(0, "ben"),
            attends(DAY, "ben", class_name="Reformer"),
        ],
        [("ana", "email", 0)],
    ),
    Case(
        "vip-or-not",
        "When a payment fails, text the member if they're a VIP. Everyone else gets an email instead.",
        on("payment.failed", split(holds("member.tags", "has", "vip"), TEXT, EMAIL)),
        [
            tagged(-9, "ana", "vip"),
            *(event(0, name, "payment.failed", payment={"id": name}) for name in ("ana", "ben")),
        ],
        [("ana", "sms", 0), ("ben", "email", 0)],
    ),
    Case(
        "clicked-not-opened",
        "Email people tagged challenge a sign-up note. If they haven't clicked in it after four days, send a push. "
        "Just opening it isn't enough.",
        on(tag_added("challenge"), email_unless("clicked", 4, PUSH)),
        [
            tagged(0, "ana", "challenge"),
            tagged(0, "ben", "challenge"),
            reacts(5, "ana", "open"),
            reacts(5, "ben", "click"),
        ],
        [("ana", "email", 0), ("ben", "email", 0), ("ana", "push", 4 * DAY)],
    ),
    Case(
        "stop-on-purchase",
        "Email new members on days 2, 5 and 9 after joining, but stop as soon as they buy anything.",
        on(
            "member.created",
            wait(days=2),
            EMAIL,
            wait(days=3),
            EMAIL,
            wait(days=4),
            EMAIL,
            entry="once",
            exit_on=[{"event": "order.completed"}],
        ),
        [joins(0, "ana"), joins(0, "ben"), joins(0, "cy"), buys(DAY, "cy", 9), buys(3 * DAY, "ben", 9)],
        [*(("ana", "email", day * DAY) for day in (2, 5, 9)), ("ben", "email", 2 * DAY)],
    ),
    Case(
        "latest-visit",
        "Push a 'we miss you' once 20 days have gone by since a member's most recent check-in.",
        on("booking.attended", wait(days=20), PUSH, exit_on=[{"event": "booking.attended"}]),
        [attends(0, "ana"), attends(0, "ben"), attends(10 * DAY, "ben")],
        [("ana", "push", (20 * DAY, 21 * DAY)), ("ben", "push", (30 * DAY, 31 * DAY))],
    ),
    Case(
        "only-once",
        "Email a care guide when someone buys retail, but never send it to the same person twice.",
        on(when("order.completed", holds("order.purchase_type", "eq", "retail")), EMAIL, entry="once"),
        [buys(0, "ana", 30), buys(0, "ben", 30, "workshop"), buys(DAY, "ben", 30), buys(9 * DAY, "ana", 30)],
        [("ana", "email", 0), ("ben", "email", DAY)],
    ),
    Case(
        "next-friday",
        "After someone joins, email them the weekend timetable on the next Friday at 4pm.",
        on(
            "member.created",
            {"type": "wait_until", "time": "16:00", "weekdays": ["fri"]},
            EMAIL,
            entry="once",
        ),
        [joins(0, "ana"), joins(5 * DAY, "ben")],
        [("ana", "email", 4 * DAY + 3), ("ben", "email", 11 * DAY + 3)],
    ),
    Case(
        "before-birthday",
        "Text members at 2pm three days ahead of their birthday.",
        on(
            {"event": "date.reached", "field": "member.birthday", "time": "14:00", "before": {"days": 3}},
            TEXT,
        ),
        [joins(0, "ana"), joins(0, "ben")],
        [("ana", "sms", 8 * DAY + 1)],
        members={"ana": {"birthday": "1990-03-12"}, "ben": {"birthday": "1990-09-12"}},
    ),
    Case(
        "before-renewal",
        "Five days before a membership renews, email the member at 3pm to let them know.",
        on(
            {
                "event": "date.reached",
                "field": "membership.renews_at",
                "time": "15:00",
                "before": {"days": 5},
            },
            EMAIL,
        ),
        [event(0, "ana", "membership.started", membership={"id": "m", "renews_at": moment(30 * DAY)})],
        [("ana", "email", 25 * DAY + 2)],
    ),
    Case(
        "after-class-ends",
        "Two hours after a Barre class finishes, email everyone who checked in to it for feedback.",
        on(
            when("booking.attended", holds("booking.class_name", "eq", "Barre")),
            anchored("ends_at", "after", hours=2),
            EMAIL,
        ),
        [books(0, "cy", 24, class_name="Barre"), attends(24, "ana", class_name="Barre"), attends(24, "ben")],
        [("ana", "email", 27)],
    ),
    Case(
        "late-cancel",
        "Email our policy to people who cancel after the cancellation deadline. Leave the others alone.",
        on(when("booking.cancelled", holds("booking.late_cancel", "eq", True)), EMAIL),
        [
            *(books(0, name, 48, cancel_deadline=moment(24)) for name in ("ana", "ben")),
            cancels(2, "ben", 48),
            cancels(26, "ana", 48),
        ],
        [("ana", "email", 26)],
    ),
    Case(
        "checked-later",
        "A week after joining, text members unless they're marked as injured by then.",
        on(
            "member.created",
            wait(weeks=1),
            only({"not": holds("member.fields.injured", "eq", True)}),
            TEXT,
            entry="once",
        ),
        [
            joins(0, "ana"),
            joins(0, "ben"),
            (
                DAY,
                {"event": {"type": "member.updated", "member": {"id": "ben", "fields": {"injured": True}}}},
            ),
        ],
        [("ana", "sms", 7 * DAY)],
    ),
    Case(
        "busy-week",
        "Tag members vip when a check-in makes it three or more visits in the last seven days.",
        on(
            when("booking.attended", holds("bookings.count", "gte", 3, state="attended", within={"days": 7})),
            {"type": "add_tag", "tag": "vip"},
        ),
        [
            attends(-5 * DAY, "ana"),
            attends(-DAY, "ana"),
            attends(-9 * DAY, "ben"),
            attends(-DAY, "ben"),
            attends(0, "ana"),
            attends(0, "ben"),
        ],
        [("ana", "tag", 0)],
        tag="vip",
    ),
    Case(
        "both-ways",
        "Give new members five days to book. Push a well done the moment they do; if they don't, email them.",
        on("member.created", {**unless("booking.created", {"days": 5}, EMAIL), "then": [PUSH]}, entry="once"),
        [joins(0, "ana"), joins(0, "ben"), books(2 * DAY, "ana", 200), books(6 * DAY, "ben", 200)],
        [("ana", "push", 2 * DAY), ("ben", "email", 5 * DAY)],
    ),
]
