"""Runs a job in a process of its own, which a cancel kills and whose memory is given back."""

import os
from functools import partial
from uuid import UUID

from setproctitle import setproctitle
from sqlalchemy.orm import Session

from engine.core import connect
from engine.core.settings import settings
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import get_job
from engine.jobs.running import keep_alive, note_interruption, run_job
from engine.jobs.starter import started
from engine.models import Job, scope_to


def run_in_process(session: Session, kind: type[JobKind], job: Job) -> None:
    """Returns when the process has ended. If it has not ended its job, the job was interrupted."""
    try:
        with (
            started(partial(_run, kind, job.studio_id, job.id, job.attempt_id)) as process,
            keep_alive(session, job, on_superseded=process.kill),
        ):
            process.wait()
    finally:
        note_interruption(session, kind, job)


def _run(kind: type[JobKind], studio_id: UUID, job_id: UUID, attempt_id: UUID | None) -> None:
    setproctitle(f"regulars: {kind.name}")
    if kind.low_priority:
        os.nice(19)
    with Session(connect(settings().database_url), expire_on_commit=False) as session:
        scope_to(session, studio_id)
        job = get_job(session, job_id)
        session.expunge(job)
        job.attempt_id = attempt_id  # the row may have moved on since it was claimed
        run_job(session, kind, job)
