"""One member with very many messages."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.core import utcnow
from engine.delivery import deferred_rechecks
from engine.delivery.deferred_rechecks import release_overdue_rechecks
from engine.models import Input, Message
from tests.support.outbox import advance, every, later, member, sender_for, start, statuses


@pytest.fixture(autouse=True)
def _few_are_many(studio, monkeypatch):
    monkeypatch.setattr(deferred_rechecks, "MANY_JOURNEYS", 5)


@pytest.mark.parametrize("purpose", ["service", "marketing"])
def test_all_go_or_are_skipped_before_one_recheck(session, studio, sink, purpose):
    start(session, members=[member()] * 30, purpose=purpose)
    with ThreadPoolExecutor(16) as threads:
        sender_for(session, "email", threads).run()
    assert len(sink.received) == (30 if purpose == "service" else studio.daily_message_cap)
    assert len(every(session, Input)) == 1
    advance(session)
    assert statuses(session) == ["completed"] * 30
    assert not any(message.recheck_deferred for message in every(session, Message))


def test_the_journeys_hear_although_their_sender_stopped(session, sink):
    start(session, members=[member()] * 8, purpose="service")
    with ThreadPoolExecutor(16) as threads:
        sender_for(session, "email", threads).run(should_yield=lambda: True)
    for clock, completed in ((utcnow, 0), (later(31), 2)):
        release_overdue_rechecks(session, clock())
        session.commit()
        advance(session, clock)
        assert statuses(session).count("completed") == completed
