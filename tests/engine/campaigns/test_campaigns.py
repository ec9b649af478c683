"""Campaigns through the API, to a real mail server."""

import random
import re
from datetime import time, timedelta
from html import unescape
from urllib.parse import urlsplit

import pytest

from engine.campaigns import audience
from engine.campaigns.sending import advance_campaign
from engine.core import utcnow
from engine.journeys.attribution.updating import catch_up
from engine.members.suppression import suppress
from engine.models import Campaign, Message, Segment
from engine.operations.restoring import hold_sending
from engine.services.definitions import delete_definition, save_studio
from tests.support.api import pointers
from tests.support.campaigns import NEWS, empty_outbox, enter_audiences, run_campaigns
from tests.support.importing import in_hours
from tests.support.outbox import BROWSER, every
from tests.support.story import booking, compare, event, person

NAMES = ["ana", "ben", "cy", "di", "eve"]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch, session, studio, sink):
    monkeypatch.setattr(audience, "PART_SIZE", 2)
    hours = {"texts_from": time.min, "texts_from_on_sunday": time.min, "texts_until": time.max}
    save_studio(session, studio, hours, utcnow())
    session.commit()


@pytest.fixture
def five(desk):
    desk.post(*(event("member.updated", person(name)) for name in NAMES))


def send(api, key="news", when=None, **content):
    api(f"PUT /campaigns/{key}", NEWS | content, 201)
    return api(f"POST /campaigns/{key}/send", when or {})


def counts(api, key="news"):
    found = api(f"GET /campaigns/{key}")
    return tuple(found[name] for name in ("status", "recipients", "sent", "skipped"))


def got(sink, subject=None):
    return sorted(mail.to.partition("@")[0] for mail in sink.received if subject in (None, mail.subject))


def click(app, mail):
    link = urlsplit(unescape(re.search(r'href="([^"]*/m/click/[^"]*)"', mail.html)[1]))
    assert app.test_client().get(f"{link.path}?{link.query}", headers=BROWSER).status_code == 302


def backdate(session):
    """A click within moments of sending is taken for a mail scanner's."""
    for message in every(session, Message):
        message.sent_at -= timedelta(minutes=5)
    session.commit()


def test_it_goes_once_whatever_is_repeated_or_rolled_back(five, api, session, sink):
    assert send(api)["status"] == "sending"
    api("POST /campaigns/news/send")
    advance_campaign(session, every(session, Campaign)[0].id, utcnow())
    session.rollback()
    run_campaigns(session)
    api("PUT /campaigns/news", NEWS)
    api("POST /campaigns/news/send")
    run_campaigns(session)
    assert (got(sink), counts(api)) == (NAMES, ("sent", 5, 5, 0))
    assert "Hi Ana," in next(mail for mail in sink.received if mail.to.startswith("ana")).text
    api("PUT /campaigns/news", NEWS | {"subject": "Other"}, 409)
    api("DELETE /campaigns/news", status=409)


@pytest.mark.parametrize(
    "content",
    [
        {},
        {"purpose": "service"},
        {"channel": "sms", "subject": None, "fallback": {"subject": "News", "body": "Closed"}},
        {"channel": "push"},
    ],
    ids=["marketing", "service", "text or email", "push"],
)
def test_the_forecast_is_what_then_happens(content, api, desk, session, studio, sink, monkeypatch):
    monkeypatch.setattr(audience, "PART_SIZE", 25)
    draw = random.Random(17)
    people = [
        {
            "id": f"m{n}",
            "email": draw.choice([f"m{n}@example.com"] * 3 + [f"Family{n % 3}@example.com", None]),
        }
        | (
            {"phone": f"+120255501{n // 2:02}", "sms_consent": draw.random() < 0.8}
            if draw.random() < 0.6
            else {}
        )
        | draw.choice([{}] * 6 + [{"status": "unsubscribed"}, {"status": "bounced"}])
        for n in range(40)
    ]
    desk.post(*(event("member.updated", one) for one in people))
    for address, reason in (("m1@example.com", "complained"), ("+12025550102", "stopped")):
        suppress(session, address, reason, utcnow())
    save_studio(session, studio, {"daily_message_cap": 1}, utcnow())
    session.commit()
    send(api, "earlier", members=[f"m{n}" for n in range(0, 40, 7)])
    run_campaigns(session)
    api("PUT /campaigns/news", NEWS | content, 201)
    promised = api("GET /campaigns/news/audience")
    api("POST /campaigns/news/send")
    run_campaigns(session)
    done, campaign = api("GET /campaigns/news"), every(session, Campaign)[-1]
    sent = [m for m in every(session, Message) if m.campaign_id == campaign.id and m.status == "sent"]
    assert promised["left_out"] == done["skipped_because"] and len(promised["left_out"]) > 1
    assert promised["reached"] == {m.channel: sum(one.channel == m.channel for one in sent) for m in sent}
    assert done["sent"] + done["skipped"] == done["recipients"] == promised["recipients"] == 40
    assert len({m.address.lower() for m in sent}) == done["sent"]


def test_an_address_that_changes_meanwhile_still_gets_it_once(five, api, desk, session, sink):
    send(api)
    enter_audiences(session)
    empty_outbox(session)
    desk.post(
        *(
            event("member.updated", {"id": name, "email": sink.received[0].to.upper()})
            for name in ("di", "eve")
        )
    )
    desk.post(event("member.unsubscribed", "cy"))
    run_campaigns(session)
    assert got(sink) == ["ana", "ben"]
    assert api("GET /campaigns/news")["skipped_because"] == {"same_address": 2, "unsubscribed": 1}


def test_the_audience_is_read_at_its_time(five, api, desk, session, sink):
    desk.define(Segment(key="vips", name="VIPs", condition=compare("member.tags", "has", "VIP")))
    desk.post(event("tag.added", tag="VIP"))
    send(api, when={"at": in_hours(5)}, audience=compare("member.segments", "has", "vips"))
    api("POST /campaigns/news/send", {"at": in_hours(2)})
    api("POST /campaigns/news/send")
    run_campaigns(session, hours=1)
    assert counts(api) == ("scheduled", 1, 0, 0)
    desk.post(event("tag.removed", tag="VIP"), event("tag.added", "ben", tag="VIP"))
    assert api("POST /campaigns/news/pause")["status"] == "paused"
    run_campaigns(session, hours=2)
    assert not got(sink) and api("POST /campaigns/news/resume")["status"] == "scheduled"
    run_campaigns(session, hours=2)
    assert got(sink) == ["ben"]
    delete_definition(session, Segment, "vips", utcnow())


def test_by_each_members_own_clock(api, desk, session, sink):
    zones = {"ana": None, "ben": "America/Chicago", "cy": "America/Halifax"}
    desk.post(*(event("member.updated", person(name, timezone=zone)) for name, zone in zones.items()))
    send(api, when={"at": in_hours(3), "local_time": True})
    for hours, expected in ((1.9, []), (2, ["cy"]), (3, ["ana", "cy"]), (4, ["ana", "ben", "cy"])):
        run_campaigns(session, hours=hours)
        assert got(sink) == expected
    assert counts(api) == ("sent", 3, 3, 0)


def test_pause_correct_resume_and_cancel(five, api, session, sink):
    send(api)
    enter_audiences(session)
    empty_outbox(session)
    advance_campaign(session, every(session, Campaign)[0].id, utcnow())
    session.commit()
    api("POST /campaigns/news/pause")
    run_campaigns(session)
    assert counts(api) == ("paused", 5, 2, 0)
    api("PUT /campaigns/news", NEWS | {"purpose": "service"}, 409)
    api("PUT /campaigns/news", NEWS | {"subject": "Corrected"})
    api("POST /campaigns/news/resume")
    for _ in range(2):
        empty_outbox(session)
    enter_audiences(session)
    api("POST /campaigns/news/cancel")
    run_campaigns(session)
    assert (got(sink, "News"), got(sink, "Corrected")) == (["ana", "ben"], ["cy", "di"])
    assert counts(api) == ("cancelled", 5, 4, 0)
    for action in ("send", "resume", "pause"):
        api(f"POST /campaigns/news/{action}", status=409)


def test_the_better_subject_goes_to_the_rest(five, api, app, session, sink):
    test = {"subject": "Other", "percent": 40, "hours": 2, "by": "clicked"}
    send(api, body="[Book](https://example.com/book)", subject_test=test)
    run_campaigns(session)
    assert sorted(mail.subject for mail in sink.received) == ["News", "Other"]
    backdate(session)
    click(app, next(mail for mail in sink.received if mail.subject == "Other"))
    run_campaigns(session, hours=1)
    assert counts(api) == ("sending", 5, 2, 0)
    run_campaigns(session, hours=2)
    assert (got(sink), len(got(sink, "Other"))) == (NAMES, 4)
    one = {"sent": 1, "opened": 0, "clicked": 0}
    assert api("GET /campaigns/news")["subjects"] == {"A": one, "B": dict.fromkeys(one, 1), "winner": "B"}


def test_the_report_and_a_follow_up_to_those_who_did_not_click(five, api, app, desk, session, sink):
    desk.post(booking("created", "before", in_hours(9), occurred=in_hours(-1)))
    sink.replies["eve@example.com"] = "550 5.1.1 No such user"
    send(api, body="[Book](https://example.com/book)")
    api("PUT /campaigns/again", NEWS | {"follows": "news"}, 409)
    run_campaigns(session)
    backdate(session)
    send(api, "again", {"at": in_hours(2)}, follows="news", subject="Again")
    for mail in sink.received:
        for _ in range(2 * mail.to.startswith(("ana", "ben"))):
            click(app, mail)
    desk.post(
        booking("created", "after", in_hours(9)),
        event("order.completed", "ben", order={"id": "o1", "total": 49.5}),
        event("member.unsubscribed", "cy"),
    )
    catch_up(session)
    session.commit()
    report = api("GET /campaigns/news/report")
    assert {name: value for name, value in report.items() if value} == {
        "undelivered": 1,
        **dict.fromkeys(
            ["unsubscribed", "bookings", "members_who_booked", "purchases", "members_who_bought"], 1
        ),
        "revenue": "49.5",
        "links": {"https://example.com/book": 2},
    }
    run_campaigns(session, hours=2)
    assert got(sink, "Again") == ["di"] and api("GET /campaigns/news")["clicked"] == 2


def test_a_refused_message_can_be_retried_after_the_rest_have_gone(five, api, session, sink):
    sink.after_dot = lambda mail: "554 5.7.1 Not this one" if mail.to.startswith("ben") else None
    send(api)
    run_campaigns(session)
    run_campaigns(session, minutes=30)
    assert api("GET /campaigns/news")["failed"] == 1 and counts(api) == ("sent", 5, 4, 0)
    sink.after_dot = lambda mail: None
    [journey] = api("GET /members/ben/journeys")["items"]
    api(f"POST /journeys/{journey['id']}/retry")
    run_campaigns(session, minutes=31)
    assert counts(api) == ("sent", 5, 5, 0)


def test_one_that_is_long_overdue_goes_back_to_a_draft(five, api, session, sink, owner):
    send(api, when={"at": in_hours(1)})
    run_campaigns(session, hours=14)
    found = api("GET /campaigns/news")
    assert (found["status"], got(sink)) == ("draft", []) and "12 hours" in found["problem"]
    assert found["problem"] in owner.page("/attention").text


def test_one_in_a_restored_backup_does_not_go_on(five, api, session, sink, installation_row):
    send(api)
    send(api, "later", {"at": in_hours(1)}, subject="Later")
    hold_sending(session, utcnow(), utcnow())
    installation_row.held_since = None
    session.commit()
    run_campaigns(session, hours=1)
    assert "backup was restored" in api("GET /campaigns/news")["problem"]
    assert (got(sink, "News"), got(sink, "Later")) == ([], NAMES)


def test_a_mistake_is_refused_by_name(api):
    for change, pointer in (
        ({"subject": None}, "/subject"),
        ({"body": "Code: {{ event.data.code }}"}, "/body"),
        ({"body": "[Book](https://)"}, "/body"),
        ({"audience": compare("booking.class_name", "eq", "Spin")}, "/audience/field"),
        ({"fallback": {"subject": "Hi", "body": "Hi"}}, "/fallback"),
        ({"channel": "sms", "subject": None, "fallback": {"body": "Hi"}}, "/fallback/subject"),
        ({"subject_test": {"subject": "{{ nothing }}"}}, "/subject_test/subject"),
    ):
        assert pointers(api("PUT /campaigns/news", NEWS | change, 422)) == [pointer]
    api("GET /campaigns/news", status=404)


def test_its_workflow_is_not_one_of_the_studios(five, api):
    api("PUT /campaigns/news", NEWS, 201)
    api("POST /campaigns/news/send", {"at": in_hours(-1)}, 422)
    api("POST /campaigns/news/send")
    assert api("GET /workflows")["total"] == 0
    api("POST /workflows/campaign:news/trigger", {"member": "ana"}, 404)
    api("PUT /campaigns/news", api("GET /campaigns/news")["content"])


def test_a_link_with_each_members_value_is_reported_once(api, app, desk, session, sink, monkeypatch):
    monkeypatch.setattr(audience, "PART_SIZE", 25)
    desk.post(*(event("member.updated", person(f"m{n}")) for n in range(11)))
    send(api, body="[Book](https://example.com/book?who={{ member.email }})")
    run_campaigns(session)
    backdate(session)
    for mail in sink.received:
        click(app, mail)
    assert api("GET /campaigns/news/report")["links"] == {"https://example.com/book?…": 11}
