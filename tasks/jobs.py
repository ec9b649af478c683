"""Starts jobs, each in a thread or a process of its own so that none holds a Dramatiq thread."""

from threading import Thread

from sqlalchemy import event
from sqlalchemy.orm import Session

from engine.assistant.answering import AssistantRequest
from engine.connectors.backfill import Backfill
from engine.core import raw, utcnow
from engine.core.settings import settings
from engine.imports.jobs import ImportJob
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import JOB_QUEUED, claim_jobs
from engine.jobs.process import run_in_process
from engine.jobs.running import keep_alive, run_job
from engine.models import Job
from engine.reports.group_export import GroupExport
from engine.risk.schedule import Scoring
from engine.services.enrolment import Enrolment
from engine.simulation.backtest.jobs import Backtest
from engine.simulation.suggestions.jobs import SuggestionSearch
from tasks.broker import session_for
from tasks.heartbeat import BEAT_SECONDS, periodic

KINDS: dict[str, type[JobKind]] = {
    kind.name: kind
    for kind in (
        AssistantRequest,
        Backfill,
        Backtest,
        SuggestionSearch,
        Enrolment,
        GroupExport,
        ImportJob,
        Scoring,
    )
}


@periodic(BEAT_SECONDS, queue="default")
def start_jobs() -> None:
    with session_for() as session:
        claimed = claim_jobs(session, KINDS, utcnow())
    for job in claimed:
        Thread(target=_run, args=[KINDS[job.kind], job], name=job.kind, daemon=True).start()


def _run(kind: type[JobKind], job: Job) -> None:
    with session_for(job.studio_id) as session:
        if kind.own_process:
            run_in_process(session, kind, job)
        else:
            with keep_alive(session, job):
                run_job(session, kind, job)
    start_jobs.send()


@periodic(5 * 60)
def delete_old_jobs() -> None:
    with session_for() as session:
        for kind in KINDS.values():
            kind.delete_old(raw(session), utcnow())


@event.listens_for(Session, "after_commit")
def _start_queued_jobs(session: Session) -> None:
    if not session.in_nested_transaction() and session.info.pop(JOB_QUEUED, False) and settings().redis_url:
        start_jobs.send()
