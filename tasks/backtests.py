"""Runs each backtest in a low-priority process of its own, which takes no thread or GIL from live journeys."""

import gc
import logging
import os
import subprocess
import sys
from pathlib import Path
from threading import Event, Thread
from uuid import UUID

from setproctitle import setproctitle

from engine.database import raw
from engine.insight.backtest import jobs
from engine.models.base import utcnow
from tasks.broker import session_for, wake
from tasks.heartbeat import BEAT_SECONDS, periodic

_NICENESS = 10
_PULSE_SECONDS = 0.5
_FAULT = "The backtest stopped on a fault in Regulars, which has been logged."

log = logging.getLogger(__name__)


@periodic(BEAT_SECONDS, queue="default")
def start_backtests() -> None:
    with session_for() as session:
        claimed = jobs.claim_backtest(raw(session), utcnow())
        session.commit()
    if claimed:
        Thread(target=_supervise, args=claimed, daemon=True).start()


def wake_backtests() -> None:
    wake("run_periodic", f"{__name__}.start_backtests")


def _supervise(studio_id: UUID, backtest_id: UUID) -> None:
    # A fork of this process would inherit whatever locks its threads hold.
    command = [sys.executable, "-P", "-m", __name__, str(studio_id), str(backtest_id), str(os.getpid())]
    try:
        subprocess.run(command, env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}, check=False)
    finally:
        _fail(studio_id, backtest_id, jobs.INTERRUPTED)
        wake_backtests()


def _fail(studio_id: UUID, backtest_id: UUID, error: str) -> None:
    """Unless it has ended."""
    with session_for(studio_id) as session:
        jobs.end_backtest(session, backtest_id, "failed", error)
        session.commit()


class _Pulse(Thread):
    """Reports progress, and ends the process once the backtest is cancelled or its worker is gone."""

    def __init__(self, studio_id: UUID, backtest_id: UUID, worker_pid: int) -> None:
        super().__init__(daemon=True)
        self.studio_id, self.backtest_id, self.worker_pid = studio_id, backtest_id, worker_pid
        self.share, self.finished = 0.0, Event()

    def note(self, share: float) -> None:
        self.share = share
        gc.collect()

    def run(self) -> None:
        try:
            while os.getppid() == self.worker_pid:
                with session_for(self.studio_id) as session:
                    wanted = jobs.note_progress(session, self.backtest_id, self.share, utcnow())
                    session.commit()
                if not wanted or self.finished.wait(_PULSE_SECONDS):
                    return
            _fail(self.studio_id, self.backtest_id, jobs.INTERRUPTED)
        finally:
            os._exit(0)


def _run(studio_id: UUID, backtest_id: UUID, worker_pid: int) -> None:
    setproctitle("regulars: backtest")
    os.nice(_NICENESS)
    # Collecting while a set of members is in memory finds nothing, and would be a quarter of the work.
    gc.freeze()
    gc.disable()
    pulse = _Pulse(studio_id, backtest_id, worker_pid)
    pulse.start()
    try:
        with session_for(studio_id) as session:
            jobs.run_backtest(session, backtest_id, pulse.note)
            session.commit()
    except Exception:
        log.exception("Backtest %s failed", backtest_id)
        _fail(studio_id, backtest_id, _FAULT)
    pulse.finished.set()
    pulse.join()


if __name__ == "__main__":
    _run(UUID(sys.argv[1]), UUID(sys.argv[2]), int(sys.argv[3]))
