"""Every screen tells the same, true story of a message that has not gone."""

from dataclasses import replace
from datetime import timedelta
from itertools import product

import pytest
from sqlalchemy import select, text, update

from engine.core import utcnow
from engine.delivery.delivery_status import STATUS_GROUPS, delivery_status_of, message_filters
from engine.journeys.error_groups import error_group_of
from engine.journeys.interventions import error_groups, intervene
from engine.models import Endpoint, Input, Journey, Message, Workflow
from engine.operations.doctor import examine
from engine.operations.status import QUEUES, FailingRoute, Queue, StudioBacklog, concerns, read_status
from engine.services.providers import save_endpoint, save_provider
from tests.support.desk import words
from tests.support.outbox import deliver, every, later, member, members, start
from tests.support.smtp_sink import SmtpSink
from tests.support.story import email, event, flow
from webapp.pages import attention, home

pytestmark = pytest.mark.usefixtures("studio")


@pytest.fixture(autouse=True)
def _workers_run(monkeypatch):
    for page in (home, attention):
        monkeypatch.setattr(page, "workers_alive", lambda: True)


def age(session, studio, minutes):
    """Makes what has happened so far older."""
    for table, columns in (
        ("messages", ["created_at", "send_at"]),
        ("route_states", ["since", "failing_since", "ready_at"]),
    ):
        shifts = ", ".join(f"{name} = {name} - interval '{minutes} minutes'" for name in columns)
        session.execute(text(f"UPDATE {table} SET {shifts} WHERE studio_id = :id"), {"id": studio.id})
    session.commit()


def own_backlog(session, studio):
    status = read_status(session, utcnow())
    session.commit()
    return status, next((one for one in status.backlogs if one.name == studio.name), None)


def why(owner, session):
    [workflow] = every(session, Workflow)
    return words(owner.page(f"/members/{members(session)['ana'].id}/why?workflow={workflow.key}").main)


@pytest.mark.parametrize(("stage", "reply"), [("MAIL", "421 Try later"), ("RCPT", "451 4.3.0 Try later")])
def test_an_email_stuck_for_seven_minutes(desk, session, studio, owner, sink, installation_row, stage, reply):
    # Only the studios furthest behind are named, and earlier tests have left some.
    session.execute(text("DELETE FROM route_states"))
    studio.name, sink.refusals[stage] = studio.slug, reply
    desk.publish(flow("custom.go", email("Hello {{ member.first_name }}"), entry="once"))
    desk.post(event("custom.go", member()))
    deliver(session)
    age(session, studio, 7)
    [message] = deliver(session)  # a fresh attempt must not make it look new

    status, backlog = own_backlog(session, studio)
    assert backlog.queues["messages"].count == 1 and 420 <= backlog.lag(status.at) < 480
    [concern] = [one for one in concerns(status) if studio.name in one]
    assert "no email has gone for 7 minutes" in concern and "Try later" in concern
    assert ("problem", concern) in examine(session, False, True)
    said = why(owner, session)
    assert "1 message waiting" in said and "Try later" in said and "in this workflow now" in said
    assert "About to go" not in said and "had their turn" not in said
    for path in ("/", "/attention", "/messages", f"/messages/{message.id}", "/settings/providers"):
        shown = words(owner.page(path).main)
        assert "Try later" in shown and "Connected" not in shown, path

    sink.refusals.clear()
    deliver(session, clock=later(120))
    assert own_backlog(session, studio)[1] is None and "All is well" in words(owner.page("/attention").main)
    shown = words(owner.page("/settings/providers").main)
    assert "Installation’s server" in shown and "Try later" not in shown


def test_stuck_channels_beyond_those_named_are_counted(session, installation_row):
    status = read_status(session, utcnow())
    route = FailingRoute("email", status.at - timedelta(minutes=7), "Try later")
    queues = dict.fromkeys(QUEUES, Queue(0, None))
    backlogs = [StudioBacklog(f"Studio {number}", queues, [route]) for number in range(7)]
    found = concerns(replace(status, backlogs=backlogs))
    assert [line.split(":")[0] for line in found[:5]] == [f"Studio {number}" for number in range(5)]
    assert found[5] == "Sending is stuck in 2 more of the studios’ channels."


def test_one_full_mailbox_among_working_ones_is_a_retry_and_no_outage(session, studio, owner, sink):
    studio.name, sink.replies["ana@example.com"] = studio.slug, "452 4.2.2 Mailbox full"
    start(session)
    deliver(session)
    start(session, members=[member("ben")])
    deliver(session)
    age(session, studio, 7)
    session.execute(update(Message).filter_by(status="queued").values(send_at=utcnow() + timedelta(hours=1)))
    status, backlog = own_backlog(session, studio)
    assert (backlog.queues["messages"].count, backlog.lag(status.at), backlog.failing) == (1, 0, [])
    assert "All is well" in words(owner.page("/attention").main)


def test_home_tells_of_stopped_and_of_slow_workers(desk, session, staff, monkeypatch):
    desk.post(event("custom.go"), work=False)
    assert "running late" not in words(staff.page("/").main)
    session.execute(update(Input).values(at=utcnow() - timedelta(minutes=6)))
    session.commit()
    assert "Journeys are running late" in words(staff.page("/").main)
    monkeypatch.setattr(home, "workers_alive", lambda: False)
    assert "the workers have stopped" in words(staff.page("/").main)


def test_why_not_after_failures_a_retry_and_an_unknown_outcome(desk, session, owner):
    start(session)
    for _ in range(2):
        desk.send("550 No")
        assert "It has sent them no message. 1 failed. 550 No" in why(owner, session)
        intervene(session, every(session, Journey), "retry", "Sam", utcnow())
        session.commit()
    desk.send()
    last = update(Message).filter_by(id=every(session, Message)[-1].id)
    for changes, expected in (
        ({"provider": "smtp"}, "once. It has sent them 1 message. "),
        ({"status": "unknown"}, "once. It tried to send 1 message, which may or may not have gone out. "),
        ({"status": "sent", "undelivered_at": utcnow(), "reason": "Full"}, "no message. 1 failed. Full"),
    ):
        session.execute(last.values(changes))
        session.commit()
        assert expected in (said := why(owner, session)) and "2 failed" not in said


def test_each_message_is_listed_under_the_outcome_that_it_shows(session):
    reports = [(), ("delivered_at",), ("undelivered_at",), ("undelivered_at", "bounced_at")]
    cases = [(status, ()) for status in ("queued", "sending", "failed", "unknown", "skipped", "cancelled")]
    cases += [
        ("sent", (*one, *other)) for one, other in product(reports, [(), ("opened_at",), ("delivered_at",)])
    ]
    cases += [("failed", ("undelivered_at",)), ("failed", ("undelivered_at", "bounced_at"))]
    cases = list(product(cases, (None, "smtp", "preview")))
    start(session, members=[member(f"m{number}") for number in range(len(cases))])
    for message, ((status, moments), provider) in zip(
        messages := every(session, Message), cases, strict=True
    ):
        message.status, message.provider = status, provider
        for name in moments:
            setattr(message, name, utcnow())
    for group in STATUS_GROUPS:
        listed = set(session.scalars(select(Message).where(*message_filters(session, status=group))))
        assert listed and listed == {one for one in messages if delivery_status_of(one).group == group}, group
    session.rollback()


def test_providers_says_what_the_last_test_showed(session, owner, configure):
    def badge():
        return owner.page("/settings/providers").select_one("section .badge").text

    def test():
        form = {"channel": "email", "address": "olivia@example.com"}
        return owner.post(f"{owner.home}/settings/providers/test", data=form).status_code

    configure(allow_private_hosts=True)
    with SmtpSink() as sink:
        settings = {"host": "127.0.0.1", "port": sink.port, "security": "none", "from_address": "a@b.example"}
        save_provider(session, "smtp", settings, utcnow())
        session.commit()
        assert badge() == "Not tested yet"
        sink.refusals["."] = "554 Sender not verified"
        assert (test(), badge()) == (409, "Last attempt failed")
        assert "Sender not verified" in words(owner.page("/settings/providers").main)
        sink.refusals.clear()
        assert (test(), badge()) == (303, "Connected")


def test_a_test_that_a_webhook_answers_with_410_leaves_it_on_and_says_so(session, owner, provider, configure):
    configure(allow_private_hosts=True)
    save_endpoint(session, endpoint := Endpoint(), "CRM", f"{provider.url}/hook", utcnow())
    session.commit()
    provider.answers = [(410, {}, {})]
    answer = owner.post(f"{owner.home}/settings/webhooks/{endpoint.key}/test").text
    assert (
        "stays on" in answer and "switched off" not in answer and not every(session, Endpoint)[0].disabled_at
    )


def test_errors_that_differ_only_in_what_they_quote_are_one_group(session):
    alike = {
        "550 5.7.1 Refused, …": ["550 5.7.1 Refused, queued as {}", "4F2A1C09BE", "ABCDEFABCDEF"],
        "550-5.7.26 Blocked … - gsmtp": [
            "550-5.7.26 Blocked {} - gsmtp",
            "d9443c-1f7b.12",
            "a640c23a62f3a-x.9",
        ],
        "Message … failed (21610)": [
            "Message {} failed (21610)",
            "0193f1c2-aaaa-7bbb-8ccc-1234567890ab",
            "SM5e1f",
        ],
        "Message … failed (30007)": ["Message {} failed (30007)", "88112233", "x.y@mail.example"],
        "Refused at … from …": ["Refused at {}", "10:00:01 from 192.0.2.1", "9:15 from 192.0.2.77"],
        "Rejected…": ["Rejected id={}", "qwErTy", "1rXyZa-0004Ab"],
        "The webhook “n8n 1” failed": ["The webhook “n8n 1” failed{}", "", ""],
        "The webhook “n8n 2” failed": ["The webhook “n8n 2” failed{}", "", ""],
    }
    reasons = [pattern.format(one) for pattern, *quoted in alike.values() for one in quoted]
    start(session, members=[member(f"m{number}") for number in range(len(reasons))])
    for journey, reason in zip(every(session, Journey), reasons, strict=True):
        journey.status, journey.reason, journey.error_group = "errored", reason, error_group_of(reason)
    assert {group.reason: group.journeys for group in error_groups(session)} == dict.fromkeys(alike, 2)
    session.rollback()
