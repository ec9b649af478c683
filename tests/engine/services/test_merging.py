"""Merging two members: their rows, consent and journeys."""

from collections import Counter
from random import Random
from urllib.parse import urlsplit

import pytest
from sqlalchemy import ARRAY, Uuid, select, text

from engine.content.links import preferences_url
from engine.core import raw, utcnow
from engine.events.consent import stop_texts
from engine.events.intake import accept
from engine.events.parsing import NewEvent
from engine.journeys.counters.results import read_counts
from engine.members.identities import SourceId, find_source_ids
from engine.members.opt_outs import standing_opt_outs
from engine.models import Base, Consent, Event, Journey, Member, Message, Participant, UnmatchedEvent
from engine.services import staff_actions
from engine.services.merging import merge_members, merge_source_ids
from engine.services.merging.tables import OWN_WAY, unique_keys
from tests.support.story import compare, delay, email, event, flow, person, tag, wait_for

PHONE = "+12125550101"
# Columns of keys that name no member, and have no foreign key to say what they name.
NAME_SOMETHING_ELSE = {
    "task_id",
    *("reply_id", "assignee_id"),
    *("id", "studio_id", "event_id", "message_id", "hold_id", "suspects", "user_id", "workflow_id"),
    *("revision", "address_id", "attempt_id", "after", "follows_id", "campaign_id", "design_id"),
}


def merge(desk, gone="dup", kept="ana"):
    merge_members(desk.session, desk.member(gone), desk.member(kept), "Sam", utcnow())
    desk.session.commit()
    desk.work()
    return desk.member(kept)


def sent(desk):
    desk.send()
    return sorted(message.subject for message in desk.all(Message, status="sent"))


def end_delays(desk):
    desk.session.execute(
        text(
            """UPDATE journeys SET wake_at = now() - interval '1 second', reached_at = reached_at - interval '2 days',
               on_time_at = on_time_at - interval '2 days' WHERE studio_id = :studio AND wake_at IS NOT NULL"""
        ),
        {"studio": desk.all(Member)[0].studio_id},
    )
    desk.session.commit()
    desk.work()


def ends(desk):
    return Counter(journey.reason or journey.status for journey in desk.all(Journey))


def booked(type, member, id="b1", **more):
    stated = {"id": id, "class_name": "Spin", "starts_at": "2040-03-02T06:00:00Z", **more}
    return event(type, member, booking=stated)


def test_a_merge_knows_every_column_that_names_a_member():
    """If this fails, give the table a rule in `OWN_WAY`, or list its column above if that names no member."""
    for column in (column for table in Base.metadata.sorted_tables for column in table.columns):
        table = column.table
        targets = {key.target_fullname for key in column.foreign_keys}
        holds_keys = isinstance(
            column.type.item_type if isinstance(column.type, ARRAY) else column.type, Uuid
        )
        if column.name == "member_id":
            assert table.name in OWN_WAY or not unique_keys(table), f"What if both members are in {table}?"
        elif "members.id" in targets or column.name.endswith(("member_id", "member_ids")):
            assert table.name in OWN_WAY, f"Nothing moves {column}."
        elif holds_keys and not targets:
            assert column.name in NAME_SOMETHING_ELSE, f"Does {column} name a member?"


def test_nothing_is_lost_and_nothing_names_the_duplicate(desk, importer, studio):
    steps = [tag("Seen"), {"type": "staff_task", "text": "Call"}, email("Hi"), delay(days=1)]
    desk.publish(flow("custom.go", *steps, holdout_percent=1))
    desk.publish(flow({"event": "custom.go", "if": compare("member.phone", "not_empty")}, tag("X")), "never")
    importer.load("members", "id,email\nana,ana@example.com\ndup,dup@example.com\n")
    for id in ("ana", "dup"):
        records = {"order.completed": "order", "payment.failed": "payment", "package.purchased": "package"}
        records |= {
            "membership.started": "membership",
            "review.submitted": "review",
            "booking.created": "booking",
        }
        desk.post(*(event(type, id, **{kind: {"id": id}}) for type, kind in records.items()))
        desk.post(event("custom.go", id, data={"who": id}), event("member.unsubscribed", id))
        staff_actions.add_note(desk.session, desk.member(id), "Hello", "Sam", utcnow())
    gone = desk.member("dup").id
    tables = [table.name for table in Base.metadata.sorted_tables if "studio_id" in table.columns]

    def count(test="true"):
        query = "SELECT count(*) FROM {} t WHERE studio_id = %s AND " + test
        return Counter(
            {
                name: raw(desk.session).execute(query.format(name), [studio.id]).fetchone()[0]
                for name in tables
            }
        )

    before = count()
    merge(desk)
    assert before - count() == {"members": 1, "member_locations": 1, "participants": 1}
    assert +count(f"strpos(t::text, '{gone}') > 0") == {"identities": 1}
    counts = read_counts(
        raw(desk.session), [one.workflow_id for one in desk.session.scalars(select(Participant))]
    )
    assert sum(amount for (*_, measure), amount in counts.items() if measure.endswith(":members")) == 1


def test_details_combine_and_every_name_goes_on_working(desk, api, visitor, staff):
    desk.add("ana", first_name="Ana", last_name=None, joined_at="2024-01-01T00:00:00Z")
    gone = desk.add(
        "dup", first_name="Annie", last_name="Lee", phone=PHONE, joined_at="2020-01-01T00:00:00Z"
    ).id
    desk.post(event("tag.added", "dup", tag="VIP"), work=False)

    merged = api("POST /members/dup/merge", {"into": "ana"})
    assert [merged[name] for name in ("id", "first_name", "last_name", "phone", "tags")] == [
        "ana",
        "Ana",
        "Lee",
        PHONE,
        ["VIP"],
    ]
    assert merged["joined_at"].startswith("2020")
    assert api("POST /members/dup/merge", {"into": "ana"}) == api(f"GET /members/{gone}") == merged
    desk.post(event("tag.added", "dup", tag="A"), event("tag.added", {"email": "dup@example.com"}, tag="B"))
    visitor.post(urlsplit(preferences_url(staff.studio.id, gone)).path)
    desk.work()
    [ana] = desk.all(Member)
    assert (sorted(ana.tags), ana.email, ana.status) == (["a", "b", "vip"], "ana@example.com", "unsubscribed")
    assert "Not kept: Email address dup@example.com · First name Annie" in staff.page(f"/members/{gone}").text
    assert api("GET /members/dup/identities")["items"] == [
        {"source": "email", "id": "dup@example.com"},
        {"source": "own", "id": "dup"},
    ]


def test_what_cannot_be_merged(desk, api, other_api):
    desk.add("ana")
    other_api.send({"id": "e", **event("member.created", "theirs")})
    for into in ("ana", "nobody", other_api("GET /members/theirs")["uid"]):
        assert api("POST /members/ana/merge", {"into": into}, 422)["errors"][0]["pointer"] == "/into"


def test_erasure_keeps_the_opt_out_under_every_id(desk, api):
    desk.add("ana"), desk.add("dup", status="unsubscribed")
    merge(desk)
    api("DELETE /members/dup", status=204)
    assert desk.add("dup", email="new@example.com").status == "unsubscribed"
    assert desk.add("other", email="dup@example.com").status == "unsubscribed"


@pytest.mark.parametrize(("who", "same"), [("ana", False), ("dup", False), ("dup", True)])
@pytest.mark.parametrize("how", ["unsubscribe", "stop_texts", "STOP"])
def test_an_opt_out_by_either_wins(desk, studio, who, same, how):
    desk.add("ana", phone=PHONE, sms_consent=True)
    desk.add("dup", phone=PHONE if same else "+12125550102", sms_consent=True)
    if how == "STOP":
        stop_texts(desk.session, desk.member(who).phone, utcnow, None, words="STOP")
    else:
        getattr(staff_actions, how)(desk.session, desk.member(who), "Sam", utcnow())
    desk.session.commit()
    merge(desk)
    # The booking system goes on saying what it always said.
    ana = desk.add("ana", phone=PHONE, sms_consent=True, status="subscribed")
    assert (ana.status, ana.sms_consent) == (
        ("unsubscribed", True) if how == "unsubscribe" else ("subscribed", False)
    )
    assert bool(standing_opt_outs(raw(desk.session), studio.id, [ana.email])) == (how == "unsubscribe")
    assert {one.member_id for one in desk.all(Consent)} == {ana.id}


def test_agreement_and_a_bounce_stay_with_their_address(desk):
    desk.add("ana", phone=PHONE), desk.add("dup", phone="+12125550102", sms_consent=True, status="bounced")
    ana = merge(desk)
    assert (ana.sms_consent, ana.status) == (False, "subscribed")
    desk.add("bo", email=None), desk.add("bo2", phone="+12125550103", sms_consent=True, status="bounced")
    bo = merge(desk, "bo2", "bo")
    assert (bo.sms_consent, bo.status) == (True, "bounced")


def test_a_record_that_both_have_counts_once(desk, importer):
    desk.add("ana"), desk.add("dup")
    desk.post(booked("booking.attended", "dup"), booked("booking.created", "ana", instructor="Jo"))
    desk.post(booked("booking.attended", "dup", "b2", starts_at="2024-03-02T06:00:00Z"))
    visits = "member id,class,start,status\n" + "".join(
        f"ana,Spin,2024-03-0{n}T06:00:00Z,attended\n" for n in (2, 3)
    )
    importer.load("bookings", visits)
    merge(desk)
    importer.load("bookings", visits)
    found = importer.rows("bookings", "left(external_id, 8), state, instructor")
    assert sorted(found) == [
        ("b1", "attended", "Jo"),
        ("b2", "attended", None),
        ("imported", "attended", None),
    ]


@pytest.mark.parametrize("entry", ["once", "one_at_a_time", "every_time"])
def test_no_message_repeats_wherever_each_had_got_to(desk, entry):
    steps = [email("1"), delay(days=1), email("2"), delay(days=1), email("3")]
    desk.publish(flow("member.created", *steps, entry=entry, purpose="service"))
    random = Random(entry)
    for number in range(3):
        pair = [f"a{number}", f"b{number}"]
        for id in pair:
            desk.post(event("member.created", person(id)))
            for _ in range(random.randrange(4)):
                desk.send(), end_delays(desk)
        earlier = {message.id: message.subject for message in desk.all(Message, status="sent")}
        kept = merge(desk, *random.sample(pair, 2))
        for _ in range(3):
            desk.send(), end_delays(desk)
        theirs = desk.all(Message, status="sent", member_id=kept.id)
        had = {message.subject for message in theirs if message.id in earlier}
        assert sorted(m.subject for m in theirs if m.id not in earlier) == sorted({"1", "2", "3"} - had)


def test_each_booking_keeps_one_journey(desk):
    desk.publish(flow("booking.created", email("{{ booking.class_name }}"), purpose="service"))
    desk.add("ana"), desk.add("dup")
    desk.post(*(booked("booking.created", id) for id in ("ana", "dup")))
    desk.post(booked("booking.created", "dup", "b2", class_name="Barre"))
    merge(desk)
    assert sent(desk) == ["Barre", "Spin"]


def test_journeys_meet_what_the_other_record_knew(desk):
    desk.add("ana"), desk.add("dup")
    desk.publish(
        flow("custom.lead", delay(days=1), email("Book!"), exit_on=[{"event": "booking.created"}]), "a"
    )
    desk.publish(flow("custom.lead", wait_for("booking.created", "Thanks", None)), "b")
    desk.publish(flow("member.created", delay(days=1), email("Welcome")), "d")
    desk.post(event("custom.lead", "dup"), event("member.created", "dup"))
    desk.post(booked("booking.created", person("ana", joined_at="2020-01-01")))
    merge(desk)
    assert (sent(desk), ends(desk)) == (["Thanks"], {"exit_event": 1, "completed": 1, "not_new": 1})


def test_an_opt_out_withdraws_the_other_records_marketing(desk):
    desk.publish(flow("custom.go", email("Offer")))
    desk.add("ana"), desk.add("dup", status="unsubscribed")
    desk.post(event("custom.go"))
    merge(desk)
    assert (sent(desk), ends(desk)) == ([], {"unsubscribed": 1})


def test_a_merge_releases_the_events_that_waited_on_the_shared_address(desk):
    desk.add("ana"), desk.add("dup", email="ana@example.com")
    desk.post(event("tag.added", {"email": "ana@example.com"}, tag="VIP"))
    assert (merge(desk).tags, desk.all(UnmatchedEvent)) == ({"vip": "VIP"}, [])


@pytest.mark.parametrize("known", ["", "1", "2", "12"])
def test_a_connected_systems_merge(desk, studio, known):
    gone, kept = (SourceId("mindbody:1", id, f"c{id}") for id in "12")
    accept(desk.session, [NewEvent("custom.seen", name) for name in (gone, kept) if name.id in known])
    for _ in range(2):
        desk.session.commit()
        merge_source_ids(desk.session, gone, kept, "Mindbody", utcnow())
    members = [member.id for member in desk.all(Member)]
    assert (
        list(find_source_ids(raw(desk.session), studio.id, gone.source, ["1", "2"]).values()) == members * 2
    )
    assert len(desk.all(Event, type="custom.seen")) == len(known) and len(members) == 1
