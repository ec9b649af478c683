"""One thread keeps at a backlog, and wake-ups meanwhile are not lost."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from engine.journeys import pacing
from engine.journeys.pacing import Pacer


def batches_run(backlog):
    run = []
    Pacer().run(lambda: run.append(1) or len(run) < backlog, pytest.fail)
    return len(run)


def test_a_backlog_is_worked_off():
    assert (batches_run(1), batches_run(5)) == (1, 5)


def test_wake_ups_during_a_batch_call_other_workers_and_lead_to_one_more():
    pace, started, called, may_end, run = Pacer(), Event(), Event(), Event(), []

    def batch():
        run.append(1)
        started.set()
        return not may_end.wait(30)

    with ThreadPoolExecutor() as pool:
        pool.submit(pace.run, batch, called.set)
        assert started.wait(30)
        pool.submit(pace.run, batch, called.set)
        assert called.wait(30)
        for _ in range(3):
            pace.run(batch, called.set)
        may_end.set()
    assert len(run) == 2


def test_a_batch_is_left_to_others_soon_after_one_of_its_own_or_while_one_of_them_is_free():
    pacer, calls = Pacer(), []
    assert not pacer.defer(lambda: calls.append("others"), lambda: False)
    assert pacer.defer(lambda: calls.append("free"), lambda: True)
    pacer.run(lambda: calls.append("own"), lambda: None)
    assert pacer.defer(lambda: calls.append("others"), lambda: False) and calls == ["free", "own", "others"]


def test_batches_are_spaced_only_in_a_stream(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(pacing, "monotonic", lambda: clock[0])
    monkeypatch.setattr(pacing, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    pacer = Pacer()

    def waits(gaps, members=1):
        for gap in gaps:
            asked = clock[0] = clock[0] + gap
            pacer.run(lambda: pacer.note_size(members), pytest.fail)
            yield round(clock[0] - asked, 3)

    assert set(waits([0.23, 0.02] * 20)) == {0}  # an event, then its message's outcome
    assert list(waits([1] + [0] * 7)) == [0] * 5 + [0.12] * 3
    assert list(waits([1, 0])) == [0, 0]
    assert list(waits([1, 0, 0], members=30)) == [0, 0.25, 0.25]
    assert list(waits([1, 0, 0], members=900)) == [0, 0, 0]  # the end of a backlog
