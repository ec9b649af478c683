from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from engine.connectors.mapping_editing import guess_values, save_mapping
from engine.connectors.mappings import Mapping, leaves_of, value_at
from engine.connectors.notices import retry_notices
from engine.core import Invalid, utcnow
from engine.models import Booking, Order, Package
from engine.workflows.setup import definitions_of
from tests.support.api import event
from tests.support.connections import Connected

WHO = {"member.email": "/client/email", "member.name": "/client/name"}
CLASS = WHO | {"booking.class_name": "/class", "booking.starts_at": "/start"}
ANA = {
    "client": {"email": "ana@example.com", "name": "Ana Silva"},
    "class": "Flow",
    "start": "2031-03-02 18:30",
}


def mapping(type, kind, values=CLASS):
    return {"type": type, "when": {"/event": kind}, "values": values}


@pytest.fixture
def hook(app, session, studio):
    mappings = [mapping("booking.created", "booked"), mapping("booking.cancelled", "cancelled")]
    mappings += [mapping("custom.door_opened", "door", WHO), mapping("ignore", "ping", {})]
    return Connected(app, session, "webhook", mappings=mappings)


def tell(hook, *kinds, **more):
    for kind in kinds:
        hook.post(ANA | {"event": kind} | more)
    hook.work()


def test_without_ids_a_booking_and_its_cancellation_still_meet(hook, session):
    tell(hook, "booked", "booked", "CANCELLED", "ping")
    [booking] = session.scalars(select(Booking))
    assert (booking.state, booking.starts_at) == ("cancelled", datetime(2031, 3, 2, 23, 30, tzinfo=UTC))
    assert hook.statuses() == ["translated", "ignored", "translated", "ignored"]
    tell(hook, "booked")
    assert booking.state == "booked"


def test_without_ids_each_purchase_is_a_new_pack_which_later_credits_come_off(app, session, studio):
    pack = WHO | {"package.name": "Ten", "package.credits": "10"}
    mappings = [mapping("package.purchased", "bought", pack), mapping("package.credit_used", "used", pack)]
    hook = Connected(app, session, "webhook", mappings=mappings)
    tell(hook, "bought", "used", "bought")
    tell(hook, "used", n=1)
    tell(hook, "used", n=2)
    tell(hook, "used", "bought", client={"email": "ben@example.com"})
    packs = session.scalars(select(Package).order_by(Package.purchased_at)).all()
    assert sorted(one.credits_left for one in packs[:2]) == [8, 9] and len(packs) == 3


def test_a_door_entry_is_the_check_in_of_the_class_at_that_time(app, session, studio):
    door = mapping("booking.attended", "door", WHO | {"occurred_at": "/at", "booking.location": "Side door"})
    hook = Connected(app, session, "webhook", mappings=[mapping("booking.created", "booked"), door])
    start = utcnow().replace(microsecond=1) - timedelta(minutes=5)
    tell(hook, "booked", start=start.isoformat())
    for minutes in (-200, -190, -10, 2):
        tell(hook, "door", at=(start + timedelta(minutes=minutes)).isoformat())
    visits = session.scalars(select(Booking).order_by(Booking.checked_in_at))
    assert [(one.state, one.class_name, one.location) for one in visits] == [
        ("attended", None, "Side door"),
        ("attended", "Flow", None),
    ]


def test_an_amount_in_another_currency_is_left_out(app, session, studio):
    paid = mapping("order.completed", "paid", WHO | {"order.total": "/sum", "order.currency": "/in"})
    hook = Connected(app, session, "webhook", mappings=[paid])
    for more in ({"sum": "$5"}, {"sum": "€6"}, {"sum": "$7", "in": "cad"}, {"sum": 8, "in": "usd"}):
        tell(hook, "paid", **more)
    assert session.scalars(select(Order.total).order_by(Order.total)).all() == [5, 8, None, None]


def test_a_twin_is_a_retry_today_and_news_tomorrow_unless_it_has_an_id(hook, session):
    tell(hook, "door", "door")
    hook.post(ANA | {"event": "door"})
    hook.notices()[-1].received_at += timedelta(days=1)
    session.commit()
    tell(hook, "door", "booked", "door", event_id="e1")
    assert [one.type for one in hook.events()] == ["custom.door_opened"] * 3 + ["booking.created"]


@pytest.mark.parametrize(("target", "members"), [("member.id", 1), ("member.source_id", 2)])
def test_another_system_s_id_is_not_taken_for_the_studio_s_own(app, session, api, target, members):
    api.send(event(member={"id": "55", "email": "ben@example.com"}))
    hook = Connected(app, session, "webhook", mappings=[mapping("custom.x", "x", {target: "/who"})])
    tell(hook, "x", who=55)
    assert len(hook.members()) == members


def test_what_fits_no_mapping_is_kept_and_replayed(hook, session):
    tell(hook, "came", "other")
    assert (hook.statuses(), hook.members()) == (["unmapped"] * 2, [])
    save_mapping(session, hook.row, Mapping.read(mapping("booking.attended", "came")), utcnow())
    retry_notices(session, hook.row, utcnow())
    hook.work()
    assert hook.statuses() == ["translated", "unmapped"]
    assert session.scalar(select(Booking.state)) == "attended"


def test_forms_and_lists_are_read_and_anything_else_is_refused(hook):
    hook.post(b"action=scheduled&id=7&name=Zo%C3%AB")
    hook.post([{"a": 1}, {"a": 2}])
    assert [(one.type, one.body.get("name")) for one in hook.notices()][:2] == [
        ("scheduled", "Zoë"),
        ("notice", None),
    ]
    for body in (b"<xml/>", b"[1]", b"", b"\xff\xfe{", b'{"a": "%s"}' % (b"x" * 300_000)):
        hook.post(body, status=400)


def test_a_notice_that_lacks_the_member_fails_in_plain_words(hook):
    tell(hook, "booked", client=None)
    tell(hook, "booked", start="03/04/2031 6pm")
    assert [notice.detail for notice in hook.notices()] == [
        "The notice has no email address or member ID where the mapping looks for one.",
        "Class start: “03/04/2031 6pm” could be day first or month first. Say which in the mapping.",
    ]


@pytest.mark.parametrize(
    ("target", "value", "options", "expected"),
    [
        ("order.total", "$1,250.50", {}, Decimal("1250.50")),
        ("order.total", 1250, {"in_cents": True}, Decimal("12.50")),
        ("order.purchase_type", "{{ member.email }}", {}, "{{ member.email }}"),
        ("booking.starts_at", "03/04/2031 6pm", {"date_order": "dmy"}, datetime(2031, 4, 3, 22, tzinfo=UTC)),
        ("booking.starts_at", 1930000000000, {}, datetime.fromtimestamp(1930000000, UTC)),
    ],
)
def test_values_are_read_as_senders_write_them(session, studio, target, value, options, expected):
    kind, name = target.split(".")
    type = {"order": "order.completed", "booking": "booking.created"}[kind]
    rule = Mapping.read({"type": type, "values": {"member.id": "/who", target: "/v"}, **options})
    assert rule.event_from({"who": 7, "v": value}, definitions_of(session), "x")[kind][name] == expected


def test_a_date_and_a_time_may_be_apart(session, studio):
    values = {"member.id": "/who", "booking.starts_at": "/time", "booking.date": "/day"}
    body = {"who": 7, "day": "March 2, 2031", "time": "6:30pm"}
    made = Mapping.read({"type": "booking.created", "values": values}).event_from(
        body, definitions_of(session), "x"
    )
    assert made["booking"]["starts_at"] == datetime(2031, 3, 2, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "wrong",
    [
        {"type": "message.opened", "values": WHO},
        {"type": "booking.created", "values": {"member.email": "fixed@example.com"}},
        {"type": "booking.created", "values": WHO | {"order.total": "/x"}},
        {"type": "tag.added", "values": WHO},
        {"type": "ignore", "when": {"event": "x"}},
    ],
)
def test_a_mapping_that_could_not_work_is_refused(wrong):
    with pytest.raises(Invalid):
        Mapping.read(wrong)


def test_the_first_guess_leaves_out_staff_and_what_is_in_doubt():
    body = {"client": {"Email": "a", "firstName": "b"}, "staff": {"email": "c"}, "phone": "1", "mobile": "2"}
    targets = ["member.email", "member.first_name", "member.phone"]
    assert guess_values(body, targets) == {
        "member.email": "/client/Email",
        "member.first_name": "/client/firstName",
    }


@settings(max_examples=50, derandomize=True)
@given(st.recursive(st.integers(), lambda inner: st.lists(inner) | st.dictionaries(st.text("a~/01"), inner)))
def test_every_value_is_found_at_its_pointer(body):
    assert all(value_at(body, pointer) == value for pointer, value in leaves_of(body))
