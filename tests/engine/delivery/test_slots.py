"""The limit on messages in mid-send, their leases, and outcomes that are recorded late."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import text, update
from sqlalchemy.orm import Session

from engine.core import MAYBE_OUTAGE, raw, utcnow
from engine.delivery import channel_sender, slots
from engine.delivery.outbox import SendResult, claim_within, settle
from engine.delivery.outcomes import record
from engine.models import Message, new_id
from engine.services.accounts.studios import create_studio
from engine.workflows.setup import lock_setup
from tests.support.outbox import advance, deliver, every, member, start, statuses


@pytest.fixture(autouse=True)
def _free_the_slots(database):
    """The slots are the whole installation's, and other tests may have left some taken."""

    def free():
        with database.begin() as connection:
            for table in ("messages", "system_emails"):
                connection.execute(text(f"UPDATE {table} SET status = 'unknown' WHERE status = 'sending'"))

    free()
    yield
    free()


def mark(session, provider="smtp"):
    """Marks as many as there is room for, and hands none over."""
    setup, now = lock_setup(session), utcnow()
    studio_id = setup.definitions.studio.id
    claimed = claim_within(
        *(session, setup, ["email"], provider, 100, now),
        lambda: slots.find_room(raw(session), studio_id, "email", provider, now),
    )
    session.commit()
    return [message for message, _ in claimed.outgoing]


@pytest.fixture
def busy_studio(database):
    sessions = []

    def make():
        sessions.append(session := Session(database, expire_on_commit=False))
        create_studio(session, f"s-{new_id().hex[-12:]}", "UTC", name="Busy")
        start(session, members=[member(f"m{number}") for number in range(14)])
        return session

    yield make
    for session in sessions:
        session.close()


def test_rivals_never_mark_more_than_sixteen(busy_studio):
    with ThreadPoolExecutor(6) as threads:
        marked = [len(messages) for messages in threads.map(mark, [busy_studio() for _ in range(6)])]
    assert sorted(marked) == [0, 1, 1, 1, 1, 12]


@pytest.mark.parametrize("service", [slots.SHARED_ROUTE, "sendgrid"])
def test_a_service_that_studios_share_leaves_room_for_other_providers(busy_studio, service):
    sessions = [busy_studio() for _ in range(4)]
    assert [len(mark(session, service)) for session in [*sessions, sessions[0]]] == [
        12,
        1,
        1,
        0,
        0,
    ]
    assert len(mark(sessions[3], "smtp")) == 1


def test_two_busy_channels_come_to_share_the_slots_equally(busy_studio):
    first, second = busy_studio(), busy_studio()
    start(first, members=[member(f"more{number}") for number in range(14)])
    taken = mark(first)
    assert (len(taken), len(mark(second))) == (12, 1)
    settle(first, [SendResult(message.id, "sent") for message in taken], utcnow())
    assert (len(mark(first)), len(mark(second))) == (6, 5)


def test_only_a_lease_that_nobody_renews_ends_in_unknown(session, studio, monkeypatch):
    start(session, members=[member("ana"), member("ben")])
    kept, lost = mark(session)
    session.execute(update(Message).values(lease_until=kept.created_at))
    slots.renew_leases(raw(session), [kept])
    with monkeypatch.context() as patch:
        patch.setattr(slots, "LEASE", timedelta())  # no lease ends within that time of the database's start
        assert slots.give_up_abandoned(session, utcnow()) == 1
    session.commit()
    advance(session)
    assert {m.id: m.status for m in every(session, Message)} == {kept.id: "sending", lost.id: "unknown"}
    assert sorted(statuses(session)) == ["completed", "waiting"]
    # Its worker was only frozen. It may report success, but can no longer have it sent again.
    for status, expected in (("queued", "unknown"), ("sent", "sent")):
        settle(session, [SendResult(lost.id, status, retry_at=utcnow(), marked_at=lost.sent_at)], utcnow())
        assert {m.id: m.status for m in every(session, Message)}[lost.id] == expected


def test_a_result_recorded_twice_cannot_requeue_a_later_hand_over(session, studio):
    start(session)
    [first] = mark(session)
    refused = SendResult(first.id, "queued", retry_at=utcnow(), marked_at=first.sent_at)
    settle(session, [refused], utcnow())
    assert mark(session)
    settle(session, [refused], utcnow())
    assert every(session, Message)[0].status == "sending"


def test_an_outcome_outlasts_the_loss_of_its_connection(session, studio, sink, monkeypatch):
    tries = []

    def record_on_a_dying_connection(own, *arguments):
        record(own, *arguments)
        tries.append(own)
        if len(tries) <= 2:
            raw(own).execute("SELECT pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(channel_sender, "record", record_on_a_dying_connection)
    start(session)
    with pytest.raises(MAYBE_OUTAGE):
        deliver(session)
    assert (deliver(session)[0].status, len(tries), len(sink.received)) == ("sent", 3, 1)


@pytest.mark.parametrize(
    ("error", "status"), [("read_only_sql_transaction", "sent"), ("program_limit_exceeded", "sending")]
)
def test_recording_waits_out_an_outage_and_nothing_else(session, studio, sink, monkeypatch, error, status):
    failures = [error] * 2

    def record_at_the_third_try(own, *arguments):
        if failures:
            raw(own).execute(f"DO $$ BEGIN RAISE {failures.pop()}; END $$")
        record(own, *arguments)

    monkeypatch.setattr(channel_sender, "record", record_at_the_third_try)
    start(session)
    with pytest.raises(MAYBE_OUTAGE):
        deliver(session)
    assert (every(session, Message)[0].status, len(sink.received)) == (status, 1)


def test_a_queue_is_left_to_its_worker_while_a_slow_provider_answers(busy_studio):
    """Or two workers would take it from each other, and each would start again with two messages."""
    [first, *_] = mark(session := busy_studio())
    asked = (first.sent_at + timedelta(seconds=seconds) for seconds in (0.4, 1.5, 3))
    assert [slots.is_being_sent(raw(session), first.studio_id, "email", at) for at in asked] == [
        True,
        True,
        False,
    ]
