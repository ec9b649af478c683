"""Channels with a backlog take turns, and none waits long for one that has died."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import sleep

import pytest

from engine.core.redis import redis_client
from engine.delivery import channel_sender, turns
from engine.delivery.turns import Turn
from engine.models import Message, new_id
from tests.support.outbox import every, member, sender_for, start


@pytest.fixture(autouse=True)
def _patience(redis_url, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_WAIT_SECONDS", 30)
    monkeypatch.setattr(turns, "_PLACE_KEPT_SECONDS", 30)
    redis_client().delete(turns._LINE)
    yield
    redis_client().delete(turns._LINE)


def until(condition):
    for _ in range(3000):
        if condition():
            return
        sleep(0.01)
    pytest.fail("It never came about.")


def test_turns_come_in_the_order_of_asking():
    first, *others = [Turn(new_id(), "email") for _ in range(3)]
    first.take(before_waiting=pytest.fail)
    first.take(before_waiting=pytest.fail)
    order = []

    def go(turn):
        turn.take(before_waiting=lambda: None)
        order.append(turn)
        turn.leave()

    with ThreadPoolExecutor() as threads:
        for turn in others:
            threads.submit(go, turn)
            until(lambda turn=turn: turn.is_waiting)
        assert not order
        go(first)
    assert order == [*others, first]


@pytest.mark.parametrize("limit", ["_LONGEST_WAIT_SECONDS", "_PLACE_KEPT_SECONDS"])
def test_a_dead_workers_turn_holds_up_nobody_for_long(limit, monkeypatch):
    monkeypatch.setattr(turns, limit, 0.05)
    Turn(dead := new_id(), "email").take(before_waiting=pytest.fail)
    (alive := Turn(new_id(), "email")).take(before_waiting=lambda: None)
    assert not alive.is_waiting and not alive.is_another_workers()
    assert Turn(dead, "email").is_another_workers() == (limit == "_LONGEST_WAIT_SECONDS")


def test_a_sender_that_waits_its_turn_holds_no_slot(session, studio, sink, configure, monkeypatch):
    configure(max_in_flight=4)
    monkeypatch.setattr(channel_sender, "_GATHER_SECONDS", 30)
    monkeypatch.setattr(channel_sender, "MOST_AHEAD", 3)
    start(session, members=[member(f"m{number}") for number in range(20)])
    session.commit()
    (rival := Turn(new_id(), "email")).take(before_waiting=pytest.fail)
    with ThreadPoolExecutor(5) as threads:
        sender, over = sender_for(session, "email", threads), Event()
        threads.submit(sender.run, over.is_set)
        try:
            until(lambda: sender._turn.is_waiting)
            assert {message.status for message in every(session, Message)} == {"sent", "queued"}
            assert Turn(studio.id, "email").is_another_workers()
            rival.leave()
            sink.wait_for(20)
        finally:
            over.set()
    assert len({mail.to for mail in sink.received}) == len(sink.received) == 20
    assert not turns._line()
