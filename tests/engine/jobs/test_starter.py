"""The starter, run as a real process."""

import os
import signal
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from engine.jobs import starter
from engine.jobs.starter import started
from engine.models import new_id
from tests.support.installation import gone, wait_until
from tests.support.jobs import job_starter


def write_an_id(path):
    Path(path).write_text(str(new_id()))


def sleep_with_a_child():
    os.fork()
    time.sleep(60)


@pytest.fixture(scope="module")
def running():
    with job_starter() as process:
        yield process


def test_each_piece_of_work_gets_a_process_with_its_own_random_numbers(running, tmp_path):
    for name in "ab":
        with started(partial(write_an_id, tmp_path / name)) as process:
            process.wait()
    assert len({path.read_text()[-12:] for path in tmp_path.iterdir()}) == 2
    wait_until(lambda: not running.children())


def test_the_end_of_a_process_is_seen_although_its_child_lives_on(running):
    with started(sleep_with_a_child) as process:
        [child] = wait_until(psutil.Process(process.pid).children)
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
        assert not gone([child])
    wait_until(lambda: gone([child]), 10)


def test_a_process_and_its_child_do_not_outlive_their_worker(running):
    with started(sleep_with_a_child) as process:
        family = [parent := psutil.Process(process.pid), *wait_until(parent.children)]
        process._socket.close()  # as the worker's death would
        wait_until(lambda: gone(family), 10)


def test_work_that_a_worker_has_given_up_on_never_starts(running, tmp_path, monkeypatch):
    running.suspend()
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(starter, "_PATIENCE_SECONDS", 0.05)
        with started(partial(write_an_id, tmp_path / "late")):
            pass
    running.resume()
    with started(partial(write_an_id, tmp_path / "next")) as process:
        process.wait()
    wait_until(lambda: not running.children())
    assert [path.name for path in tmp_path.iterdir()] == ["next"]
