"""Backtests as jobs: asking for one, running it, and reading what it found."""

import gc
import os
from concurrent.futures import ProcessPoolExecutor
from datetime import date, datetime, timedelta
from multiprocessing import get_context
from uuid import UUID

import msgspec
from sqlalchemy import Engine, delete, select
from sqlalchemy.orm import Session

from engine.core import DAY, Conflict, Connection, Invalid, connect, quoted, raw, start_of
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import enqueue
from engine.jobs.running import update_job
from engine.models import (
    RECORDS_IMPORTED,
    BacktestSample,
    Job,
    Json,
    Member,
    Workflow,
    as_json,
    count_rows,
    get_row,
)
from engine.simulation.backtest.brake_trips import brake_trips
from engine.simulation.backtest.relevance import possible_entrants
from engine.simulation.backtest.report import BacktestReport, PartialReport, ReplayedMessage, Sample
from engine.simulation.backtest.running import Replayer, history_sizes, sets_of_members
from engine.simulation.backtest.sandbox import setup_with_only
from engine.workflows.drafts import validate_document
from engine.workflows.setup import Setup, definitions_of

KEPT = 10  # for each workflow
MOST_WAITING = 20  # for each studio
_PROCESSES = min(2, os.cpu_count() or 1)
_NICENESS = 10

# Set in each of a backtest's processes, which must not use the connections that it inherits.
_database: Engine
_replayer: Replayer


class Backtest(JobKind):
    """Runs in low-priority processes, which take no thread or GIL from live journeys. Progress is in percent."""

    name = "backtest"
    own_process = True
    kept = None  # `request_backtest` deletes a workflow's oldest
    role = "staff"

    document: Json
    starts_at: datetime
    ends_at: datetime
    report: BacktestReport | None = None

    def run(self, session: Session, job: Job) -> None:
        db, setup, combined = raw(session), self._setup(session, job.workflow_id), PartialReport()
        entrants = possible_entrants(db, setup, self.starts_at, self.ends_at)
        sets = list(sets_of_members(history_sizes(db, entrants)))
        has_history = _has_history(db, job.studio_id, self.starts_at, self.ends_at)
        session.rollback()  # so that no transaction stays open meanwhile
        url = session.get_bind().engine.url.render_as_string(hide_password=False)
        given = url, Replayer(setup, self.starts_at, self.ends_at)
        with ProcessPoolExecutor(_PROCESSES, get_context("fork"), _prepare_pool_process, given) as pool:
            for (_, share), found in zip(sets, pool.map(_replay, [ids for ids, _ in sets]), strict=True):
                combined.add(found)
                update_job(session, job, done=int(share * 100))
                session.commit()
        update_job(session, job, done=100)
        self.report = combined.report()
        self.report.has_history, self.report.brake_trips = (
            has_history,
            brake_trips(setup, combined.entries, self.starts_at),
        )
        _store_samples(session, job, combined.samples())

    def _setup(self, session: Session, workflow_id: UUID | None) -> Setup:
        """Raises Conflict if something that the document names is gone."""
        workflow, definitions = get_row(session, Workflow, id=workflow_id), definitions_of(session)
        if problems := validate_document(self.document, workflow.key, definitions).problems:
            raise Conflict(f"The workflow is no longer valid: {problems[0].detail}")
        return setup_with_only(workflow, self.document, definitions)

    def progress_text(self, job: Job) -> str:
        return "Replaying your history…"


def _has_history(db: Connection, studio_id: UUID, start: datetime, end: datetime) -> bool:
    own, period = "WHERE member_id = m.id AND", "BETWEEN %(start)s AND %(end)s OFFSET 0"
    [(found,)] = db.execute(
        f"""SELECT EXISTS (SELECT FROM members m WHERE studio_id = %(studio)s AND (
                EXISTS (SELECT FROM events {own} NOT imported AND type <> %(summary)s AND occurred_at {period})
                OR EXISTS (SELECT FROM bookings {own} starts_at {period})
                OR EXISTS (SELECT FROM orders {own} paid_at {period})))""",
        {"studio": studio_id, "start": start, "end": end, "summary": RECORDS_IMPORTED},
    )
    return bool(found)


def _prepare_pool_process(url: str, replayer: Replayer) -> None:
    global _database, _replayer
    _database, _replayer = connect(url), replayer
    os.nice(_NICENESS)
    # Collecting while a set of members is in memory finds nothing, and would be a quarter of the work.
    gc.freeze()
    gc.disable()


def _replay(member_ids: list[UUID]) -> PartialReport:
    gc.collect()
    with Session(_database) as session:
        return PartialReport.of(*_replayer.replay(raw(session), member_ids))


def _store_samples(session: Session, job: Job, samples: list[Sample]) -> None:
    for position, sample in enumerate(samples):
        shown = as_json({"messages": sample.messages})
        # The member may have been erased meanwhile.
        raw(session).execute(
            """INSERT INTO backtest_samples (studio_id, backtest_id, position, member_id, sent, shown)
               SELECT studio_id, %s, %s, id, %s, %s FROM members WHERE studio_id = %s AND id = %s FOR KEY SHARE""",
            [job.id, position, sample.sent, shown, job.studio_id, sample.member_id],
        )


def request_backtest(
    session: Session,
    workflow: Workflow,
    start: date | datetime,
    end: date | datetime,
    actor: str,
    now: datetime,
) -> Job:
    """Queues a backtest of the draft. Dates are the studio's, and both are included."""
    definitions = definitions_of(session)
    zone = definitions.zone_of()
    if start.year < 1900 or end.year > 9000:
        raise Invalid.at("/from" if start.year < 1900 else "/to", "This date is out of range.")
    starts_at = start if isinstance(start, datetime) else start_of(start, zone)
    ends_at = end if isinstance(end, datetime) else start_of(end + DAY, zone) - timedelta.resolution
    if ends_at <= starts_at:
        raise Invalid.at("/to", "The period must end after it starts.")
    if starts_at >= now:
        raise Invalid.at("/from", "A backtest replays the past, so the period must start before now.")
    validate_document(workflow.draft, workflow.key, definitions).raise_problems()
    if count_rows(session, select(Job.id).filter_by(kind=Backtest.name, finished_at=None)) >= MOST_WAITING:
        raise Conflict(f"{MOST_WAITING} backtests are already waiting. Let one finish, or cancel it.")
    ended = [job.id for job in backtests_of(session, workflow) if job.finished_at]
    session.execute(delete(Job).where(Job.id.in_(ended[KEPT - 1 :])))
    backtest = Backtest(workflow.draft, starts_at, min(ends_at, now))
    title = f"backtest of {quoted(workflow.name)}"
    return enqueue(session, backtest, title, actor, workflow_id=workflow.id, total=100, created_at=now)


def backtests_of(session: Session, workflow: Workflow) -> list[Job]:
    """The workflow's backtests, newest first."""
    query = select(Job).filter_by(kind=Backtest.name, workflow_id=workflow.id)
    return list(session.scalars(query.order_by(Job.id.desc())))


def samples_of(session: Session, job: Job) -> list[tuple[Member, Sample]]:
    rows = select(Member, BacktestSample).join(BacktestSample).where(BacktestSample.backtest_id == job.id)
    return [
        (
            member,
            Sample(member.id, sample.sent, msgspec.convert(sample.shown["messages"], list[ReplayedMessage])),
        )
        for member, sample in session.execute(rows.order_by(BacktestSample.position))
    ]
