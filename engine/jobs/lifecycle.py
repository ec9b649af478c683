"""A job's changes of status: queued, started, interrupted and ended. The caller commits."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import Conflict, NotFound, raw, utcnow
from engine.jobs.kinds import JobKind
from engine.models import Job, across_studios, new_id, scope_to

SILENCE = timedelta(seconds=30)  # a running job with no sign of life for this long was interrupted
JOB_QUEUED = "job_queued"  # a key of `Session.info`: workers should be woken after the commit

# Of the studios with no such job running, the one that was served longest ago goes first.
_NEXT = """
    WITH busy AS (SELECT studio_id FROM jobs WHERE finished_at IS NULL AND kind = %(kind)s AND status = 'running')
    SELECT studio_id, id FROM jobs j WHERE finished_at IS NULL AND kind = %(kind)s AND status = 'queued'
    AND studio_id NOT IN (TABLE busy) AND (SELECT count(*) FROM busy) < %(most)s
    ORDER BY (SELECT max(seen_at) FROM jobs WHERE studio_id = j.studio_id AND kind = j.kind) NULLS FIRST, id
    LIMIT 1 FOR NO KEY UPDATE OF j SKIP LOCKED"""


def enqueue(session: Session, work: JobKind, title: str, actor: str, **columns: Any) -> Job:
    job = Job(kind=work.name, data=work.as_data(), title=title, created_by=actor, **columns)
    session.add(job)
    session.flush()
    session.info[JOB_QUEUED] = True
    return job


def requeue(session: Session, job: Job, work: JobKind) -> None:
    """Starts a locked job afresh, with other fields. An attempt that is running can no longer write."""
    job.data = work.as_data()
    restart(session, job)


def restart(session: Session, job: Job) -> None:
    """Does as `requeue`, with the fields that the job has."""
    job.status, job.done, job.attempts = "queued", 0, 0
    job.attempt_id = job.error = job.finished_at = None
    session.info[JOB_QUEUED] = True


def get_job(session: Session, job_id: UUID, kind: type[JobKind] | None = None) -> Job:
    """Raises NotFound, also for a job of another kind."""
    job = session.scalar(select(Job).filter_by(id=job_id))
    if job is None or (kind and job.kind != kind.name):
        raise NotFound(f"There is no {kind.name if kind else 'job'} “{job_id}”.")
    return job


def lock_job(session: Session, job_id: UUID, *conditions: Any) -> Job | None:
    query = select(Job).where(Job.id == job_id, *conditions).with_for_update(key_share=True)
    return session.scalar(query, execution_options={"populate_existing": True})


def cancel(session: Session, kind: type[JobKind], job: Job) -> None:
    """Cancels the job, unless it has ended. Its work commits nothing more from here on."""
    if not (locked := lock_job(session, job.id, Job.finished_at.is_(None))):
        raise Conflict(f"The {kind.name} has ended already.")
    end(session, kind, locked, "cancelled", f"The {kind.name} was cancelled.")


def end(session: Session, kind: type[JobKind], job: Job, status: str, error: str | None = None) -> None:
    """Ends a locked job."""
    job.status, job.error, job.attempt_id, job.finished_at = status, error, None, utcnow()
    kind.clean_up(session, job)


def interrupt(session: Session, kind: type[JobKind], job: Job) -> None:
    """Queues a locked job whose attempt has died, or fails it if it has no attempts left."""
    if job.attempts < kind.most_attempts:
        job.status, job.attempt_id = "queued", None
    else:
        reason = f"The {kind.name} was interrupted, most likely by a restart. {kind.after_interruption}"
        end(session, kind, job, "failed", reason.strip())


def claim_jobs(session: Session, kinds: Mapping[str, type[JobKind]], now: datetime) -> list[Job]:
    """Deals with every studio's overdue jobs, then marks as running all that may start, and returns those."""
    db, claimed = raw(session), []
    names = [name for (name,) in db.execute("SELECT DISTINCT kind FROM jobs WHERE finished_at IS NULL")]
    if names:
        # Every other worker's threads queue for this lock, so a process that freezes must lose it.
        db.execute(
            """SELECT set_config('idle_in_transaction_session_timeout', '4s', true),
                      pg_advisory_xact_lock('jobs'::regclass::bigint)"""
        )
    for kind in (kinds[name] for name in names if name in kinds):
        _end_overdue(session, kind, now)
        while row := raw(session).execute(_NEXT, {"kind": kind.name, "most": kind.most_running}).fetchone():
            scope_to(session, row[0])
            if job := lock_job(session, row[1]):
                job.status, job.attempt_id, job.seen_at = "running", new_id(), now
                job.attempts += 1
                claimed.append(job)
    return claimed


def _end_overdue(session: Session, kind: type[JobKind], now: datetime) -> None:
    overdue = (Job.status == "running") & (Job.seen_at < now - SILENCE)
    if kind.longest_wait:
        overdue |= (Job.status == "queued") & (Job.created_at < now - kind.longest_wait)
    query = select(Job).where(Job.finished_at.is_(None), Job.kind == kind.name, overdue)
    with across_studios(session):
        locked = query.with_for_update(key_share=True, skip_locked=True)
        jobs = session.scalars(locked, execution_options={"populate_existing": True}).all()
    for job in jobs:
        scope_to(session, job.studio_id)
        if job.status == "running":
            interrupt(session, kind, job)
        else:
            end(session, kind, job, "failed", f"The {kind.name} could not get to this in time.")
        session.flush()
