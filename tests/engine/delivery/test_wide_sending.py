"""Many messages in flight, where the provider's reports settle those that a crash leaves unknown."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import text, update

from engine.channels.awaited_reports import note_delivering, note_failing
from engine.core import utcnow
from engine.delivery import slots
from engine.delivery.routes import route_of
from engine.models import Message
from engine.services.providers import save_provider
from tests.support.installation import wait_until
from tests.support.outbox import EMAIL, TEXT, deliver, every, later, sender_for, start, texting
from tests.support.provider_server import OPTIONS, SECRET, connect
from tests.support.slow_provider import SlowProvider

ACCOUNT = "{account_sid}:{sender}".format(**OPTIONS["twilio"])


@pytest.fixture
def slow(session, studio, configure):
    session.execute(text("UPDATE messages SET status = 'unknown' WHERE status = 'sending'"))
    note_delivering(studio.id, ACCOUNT)
    with SlowProvider(0) as server:
        configure(sendgrid_url=server.url, twilio_url=server.url, ses_url=server.url, max_in_flight=4)
        yield server


def queue(session, kind, count):
    connect(session, kind)
    people = [texting(f"m{number}", f"+1202555{number:04}") for number in range(count)]
    start(session, [TEXT if kind == "twilio" else EMAIL], people, "service")
    return "sms" if kind == "twilio" else "email"


@pytest.mark.parametrize("kind", ["twilio", "sendgrid"])
def test_reports_settle_what_a_crash_left_unknown(kind, session, studio, slow, visitor, monkeypatch):
    with ThreadPoolExecutor(40) as threads:
        sender = sender_for(session, channel := queue(session, kind, 40), threads)
        sender._concurrency._wanted = 1000
        slow.answering.clear()
        for marked in (24, 12, 0):
            assert len(sender._claim().outgoing) == marked
            wait_until(lambda: len(slow.accepted) == len(sender.in_flight), pause=0.01)
        # Three slots of twelve are all that one channel gets. Its worker then dies, having stored no answer.
        assert len(sender.in_flight) == 36
        session.execute(update(Message).values(lease_until=utcnow() - timedelta(seconds=1)))
        with monkeypatch.context() as patch:
            patch.setattr(
                slots, "LEASE", timedelta()
            )  # no lease ends within that time of the database's start
            assert slots.give_up_abandoned(session, utcnow()) == 36
        session.commit()
        slow.answering.set()
    outcomes = [(message.status, bool(message.provider_id)) for message in deliver(session, channel)]
    assert sorted(outcomes) == [("sent", True)] * 4 + [("unknown", False)] * 36
    slow.report(visitor.post, studio.id)
    assert {(m.status, m.reason, bool(m.delivered_at)) for m in every(session, Message)} == {
        ("sent", None, True)
    }
    assert len({one.to for one in slow.accepted}) == len(slow.accepted) == 40


def test_a_provider_that_asks_to_slow_down_is_then_sent_no_more_than_it_took(session, slow):
    slow.most_at_once = 20
    with ThreadPoolExecutor(40) as threads:
        sender = sender_for(session, queue(session, "twilio", 60), threads)
        sender._concurrency._wanted = 1000
        slow.answering.clear()
        sender._claim()
        wait_until(lambda: sum(attempt.done() for attempt in sender.in_flight) == 4, pause=0.01)
        sender._await_some()
        slow.answering.set()
        sender.run()
        slow.seconds, slow.peak = 0.05, 0
        sender_for(session, "sms", threads, later(5)).run()
    assert slow.throttled == 4 and slow.peak <= 19
    assert {(message.status, message.attempts) for message in every(session, Message)} == {("sent", 1)}
    assert len({one.to for one in slow.accepted}) == len(slow.accepted) == 60


def test_it_is_wide_only_where_reports_will_name_each_message(session, studio, slow, configure, no_ses_left):
    def is_wide(kind, **options):
        save_provider(session, kind, OPTIONS[kind] | {"secret": SECRET} | options, utcnow())
        session.commit()
        answer = route_of(session, "sms" if kind == "twilio" else "email").sender.will_report(studio.id)
        session.commit()
        return answer

    assert is_wide("twilio") and is_wide("sendgrid") and is_wide("ses", configuration_set="all")
    assert not is_wide("sendgrid", verification_key=None) and not is_wide("postmark")
    assert not is_wide("ses") and not is_wide("ses", configuration_set="all", topic_arn=None)
    note_failing(studio.id, ACCOUNT)
    assert not is_wide("twilio")
    note_delivering(studio.id, ACCOUNT)
    configure(public_url="http://frontdesk.local")
    assert not (is_wide("twilio") or is_wide("sendgrid") or is_wide("ses", configuration_set="all"))
