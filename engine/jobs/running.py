"""One attempt at a job.

Its `job` is a copy from when the attempt was claimed and belongs to no session, so `job.attempt_id` stays
this attempt's whatever happens to the row.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from time import sleep
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from engine.core import MAYBE_OUTAGE, Conflict, Invalid, is_outage, utcnow
from engine.core.disk import is_out_of_space
from engine.jobs import lifecycle
from engine.jobs.kinds import JobKind
from engine.models import Job, scope_to

_ALIVE_EVERY_SECONDS = 1

log = logging.getLogger(__name__)


class Superseded(Conflict):
    """The job was cancelled or deleted, or a later attempt has taken it over."""


def run_job(session: Session, kind: type[JobKind], job: Job) -> None:
    """Does the work and ends the job, unless this attempt is superseded. Commits."""
    try:
        work = kind.of(job)
        work.run(session, job)
        update_job(session, job, data=work.as_data())
        end_attempt(session, kind, job, "done")
    except (Invalid, Conflict) as refusal:
        session.rollback()
        end_attempt(session, kind, job, "failed", str(refusal))
    except Exception as error:
        log.exception("The %s job %s failed", kind.name, job.id)
        if is_out_of_space(error) and job.attempts >= kind.most_attempts:
            reason = f"The {kind.name} stopped because the server’s disk is full. {kind.after_interruption}"
            session.invalidate()
            end_attempt(session, kind, job, "failed", reason.strip())
        elif is_outage(error):
            note_interruption(session, kind, job)
        else:
            session.rollback()
            fault = f"The {kind.name} stopped on a fault in Regulars, which has been logged."
            end_attempt(session, kind, job, "failed", fault)


def update_job(session: Session, job: Job, **values: Any) -> None:
    """Sets columns such as `done`, and locks the row so that no cancel comes before the commit.

    Raises Superseded.
    """
    current = update(Job).filter_by(id=job.id, attempt_id=job.attempt_id, status="running")
    if not session.scalar(current.values(seen_at=utcnow(), **values).returning(Job.id)):
        raise Superseded(f"The {job.kind} was stopped in the admin.")


def end_attempt(session: Session, kind: type[JobKind], job: Job, how: str, error: str | None = None) -> None:
    """Records that the attempt is "done", "failed" or "interrupted", unless it is superseded. Commits."""
    if current := lifecycle.lock_job(session, job.id, Job.attempt_id == job.attempt_id):
        if how == "interrupted":
            lifecycle.interrupt(session, kind, current)
        else:
            lifecycle.end(session, kind, current, how, error)
    session.commit()


def note_interruption(session: Session, kind: type[JobKind], job: Job) -> None:
    """Ends the attempt as soon as the database is back, so that the next need not wait out the job's silence."""
    for _ in range(lifecycle.SILENCE.seconds):
        with suppress(*MAYBE_OUTAGE):
            session.invalidate()
            end_attempt(session, kind, job, "interrupted")
            return
        sleep(1)


@contextmanager
def keep_alive(
    session: Session, job: Job, on_superseded: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Gives signs of life from another thread while the block runs."""
    database, finished = session.get_bind(), Event()

    def signal_life() -> None:
        try:
            while not finished.wait(_ALIVE_EVERY_SECONDS):
                with suppress(*MAYBE_OUTAGE), Session(database) as own, own.begin():
                    scope_to(own, job.studio_id)
                    update_job(own, job)
        except Superseded:
            on_superseded()

    Thread(target=signal_life, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
