"""Providers that hang, while other studios have messages to send."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from threading import Event
from time import monotonic, sleep

import pytest
from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from engine.channels.providers import http, smtp
from engine.core import utcnow
from engine.delivery import channel_sender, slots
from engine.models import Message, new_id
from engine.services.accounts.studios import create_studio
from engine.services.providers import save_provider
from tests.support.outbox import EMAIL, deliver, every, member, sender_for, start
from tests.support.provider_server import HANG, OPTIONS, SECRET
from tests.support.smtp_sink import SILENCE, SmtpSink


class Studios:
    """Studios whose senders run side by side until the test ends."""

    def __init__(self, database, stack):
        self.database, self.stack, self.over, self.most_in_flight = database, stack, Event(), 0
        self.threads, self.senders = stack.enter_context(ThreadPoolExecutor(64)), []

    def studio(self, messages, sink=None):
        session = self.stack.enter_context(Session(self.database, expire_on_commit=False))
        create_studio(session, f"s-{new_id().hex[-12:]}", "UTC", name="Busy")
        if sink:
            server = {"host": "127.0.0.1", "port": sink.port, "security": "none", "username": None}
            sender = {"from_address": "hello@busy.example", "from_name": None}
            save_provider(session, "smtp", server | sender, utcnow())
        start(session, [EMAIL], [member(f"m{number}") for number in range(messages)], "service")
        return session

    def mail_server(self, answers):
        """It answers so many messages, and then no more."""
        sink = self.stack.enter_context(SmtpSink())
        sink.after_dot = lambda mail: SILENCE if len(sink.received) >= answers else None
        return sink

    def send(self, session):
        self.senders.append(
            self.threads.submit(sender_for(session, "email", self.threads).run, self.over.is_set)
        )

    def wait_until(self, condition):
        deadline = monotonic() + 30  # sooner than a mail server's time-out
        while not condition():
            assert monotonic() < deadline
            self.most_in_flight = max(self.most_in_flight, self.in_flight())
            sleep(0.02)

    def in_flight(self):
        with self.database.connect() as connection:
            return connection.scalar(text("SELECT count(*) FROM messages WHERE status = 'sending'"))


@pytest.fixture
def studios(database, configure):
    configure(allow_private_hosts=True)
    with ExitStack() as stack:
        studios = Studios(database, stack)
        yield studios
        studios.over.set()
    for ended in studios.senders:
        ended.result()


def stall_at_once(monkeypatch):
    monkeypatch.setattr(slots, "STALLED", timedelta())
    monkeypatch.setattr(channel_sender, "_ABANDON_EVERY_SECONDS", 0)


def count(session, status):
    found = session.scalar(select(func.count()).where(Message.status == status))
    session.commit()
    return found


def test_providers_that_hang_leave_room_for_a_healthy_one(studios, monkeypatch):
    sinks = [studios.mail_server(30), *(studios.mail_server(0) for _ in range(5))]
    widest, *others = studios.studio(50, sinks[0]), *(studios.studio(2, sink) for sink in sinks[1:])
    studios.send(widest)
    studios.wait_until(lambda: len(sinks[0].received) == 30 + 12)
    for session in others:
        studios.send(session)
    studios.wait_until(lambda: studios.in_flight() == 16)
    studios.send(healthy := studios.studio(3, studios.mail_server(3)))
    stall_at_once(monkeypatch)
    studios.wait_until(lambda: count(healthy, "sent") == 3)
    assert studios.most_in_flight <= 16
    # At most one for each time that the last slot was taken.
    assert 1 <= count(widest, "unknown") <= 5
    assert [count(session, "unknown") for session in others] == [0] * 5
    assert all(len({mail.to for mail in sink.received}) == len(sink.received) for sink in sinks)


def test_as_many_hanging_servers_as_slots_leave_room_too(studios, configure, monkeypatch):
    configure(max_in_flight=4)
    sinks = [studios.mail_server(0) for _ in range(4)]
    for session in (hanging := [studios.studio(3, sink) for sink in sinks]):
        studios.send(session)
        studios.wait_until(lambda session=session: count(session, "sending") or studios.in_flight() == 4)
        if session is hanging[0]:
            stall_at_once(monkeypatch)
    studios.wait_until(lambda: any(sender.done() for sender in studios.senders))
    # The one that gave up its last slot rests, with the rest of its messages untried.
    assert any((count(one, "sending"), bool(count(one, "queued"))) == (0, True) for one in hanging)
    monkeypatch.setattr(slots, "STALLED", timedelta(minutes=1))
    studios.send(healthy := studios.studio(3, studios.mail_server(3)))
    studios.wait_until(lambda: count(healthy, "sent") == 3)
    assert studios.most_in_flight <= 4
    assert all(len({mail.to for mail in sink.received}) == len(sink.received) for sink in sinks)


@pytest.fixture
def two_slots(configure, monkeypatch):
    configure(max_in_flight=2)
    stall_at_once(monkeypatch)


def connect_without_hook(session):
    save_provider(
        session, "sendgrid", OPTIONS["sendgrid"] | {"secret": SECRET, "verification_key": None}, utcnow()
    )
    session.commit()


def held_at(monkeypatch, owner, name, *, returning=False):
    """Holds the calls of a function, before it runs or after, until the event is set."""
    real, go_on = getattr(owner, name), Event()

    def held(*arguments):
        result = real(*arguments) if returning else None
        assert go_on.wait(60)
        return result if returning else real(*arguments)

    monkeypatch.setattr(owner, name, held)
    return go_on


@pytest.mark.parametrize("kind", ["smtp", "sendgrid"])
def test_a_hand_over_cut_short_before_the_message_left_is_sent_later_and_once(
    studios, two_slots, sink, provider, monkeypatch, kind
):
    session = studios.studio(2)
    if kind == "sendgrid":
        connect_without_hook(session)
    go_on = held_at(
        monkeypatch, *((smtp, "_open_envelope") if kind == "smtp" else (http, "_borrowed_client"))
    )
    with ThreadPoolExecutor() as threads:
        running = threads.submit(sender_for(session, "email", threads).run, lambda: True)
        studios.wait_until(lambda: any(m.reason and m.status == "queued" for m in every(session, Message)))
        go_on.set()
        running.result()
    assert len(sink.received + provider.requests) == 1
    assert [(m.status, m.attempts) for m in deliver(session)] == [("sent", 1)] * 2
    assert len(sink.received + provider.requests) == 2


def test_a_hand_over_cut_short_after_the_request_is_unknown_and_not_repeated(
    studios, configure, provider, monkeypatch
):
    configure(max_in_flight=2)
    connect_without_hook(session := studios.studio(2))
    provider.answers = [HANG] * 2
    studios.send(session)
    studios.wait_until(lambda: len(provider.requests) == 2)
    stall_at_once(monkeypatch)
    studios.wait_until(lambda: count(session, "unknown") == 1)
    provider.closing.set()
    studios.senders[0].result()
    assert (count(session, "unknown"), len(provider.requests)) == (2, 2)


def test_an_answer_that_comes_after_all_settles_the_message(studios, configure, sink, monkeypatch):
    configure(max_in_flight=2)
    go_on = held_at(monkeypatch, smtp, "_final_answer", returning=True)
    studios.send(session := studios.studio(2))
    sink.wait_for(2)
    stall_at_once(monkeypatch)
    studios.wait_until(lambda: count(session, "unknown") == 1)
    go_on.set()
    studios.wait_until(lambda: count(session, "sent") == 2)
    assert len(sink.received) == 2
