"""Runs a job in a process of its own, which a cancel kills and whose memory is given back."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from threading import Thread
from uuid import UUID

from setproctitle import setproctitle
from sqlalchemy.orm import Session

from engine.core import connect
from engine.core.logs import configure_logging
from engine.core.settings import settings
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import get_job
from engine.jobs.running import keep_alive, note_interruption, run_job
from engine.models import Job, scope_to


def run_in_process(session: Session, kind: type[JobKind], job: Job) -> None:
    """Returns when the process has ended. If it has not ended its job, the job was interrupted."""
    # Not a fork, which would inherit whatever locks this process's threads hold.
    arguments = f"{kind.__module__}:{kind.__name__}", job.studio_id, job.id, job.attempt_id
    command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    try:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, process_group=0)
        with process, keep_alive(session, job, on_superseded=process.kill):
            process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # any processes that it had started
    finally:
        note_interruption(session, kind, job)


def _main(kind_path: str, studio_id: str, job_id: str, attempt_id: str) -> None:
    Thread(target=_die_with_worker, daemon=True).start()
    kind: type[JobKind] = resolve_name(kind_path)
    setproctitle(f"regulars: {kind.name}")
    if kind.low_priority:
        os.nice(19)
    configure_logging()
    with Session(connect(settings().database_url), expire_on_commit=False) as session:
        scope_to(session, UUID(studio_id))
        job = get_job(session, UUID(job_id))
        session.expunge(job)
        job.attempt_id = UUID(attempt_id)  # the row may have moved on since it was claimed
        run_job(session, kind, job)


def _die_with_worker() -> None:
    """Kills this process and its children once the worker is gone, which closes the pipe."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _main(*sys.argv[1:])
