"""Loads a connection's history, as a job. Its place is kept on the connection, so any later job goes on from it."""

from datetime import datetime, timedelta
from time import sleep

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.connectors.errors import TryLater
from engine.connectors.paging import store_page
from engine.connectors.refused_triggers import offer_refused_triggers
from engine.connectors.saving import connector_of, context_for, find_connection
from engine.core import Conflict, Connection, counted, utcnow
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import enqueue
from engine.jobs.running import update_job
from engine.models import Job, SavedConnection

_MOST_TRIES = 5  # of one page, before the job gives up its place and another is scheduled
_LONGEST_SLEEP = 120
_SHORTEST_PAUSE = timedelta(minutes=15)
_PROBLEMS_KEPT = 10


class Backfill(JobKind):
    name = "backfill"
    most_attempts = 5
    own_process = True  # in a worker's, it would slow down live events for minutes
    after_interruption = "Continue it from the connection’s page."

    connection: str
    doing: str = ""
    events: int = 0  # that were new
    skipped: int = 0
    problems: dict[str, int] = {}

    def run(self, session: Session, job: Job) -> None:
        tries = 0
        while (connection := self._connection(session)).backfill_cursor is not None:
            try:
                self._load_page(session, job, connection)
                tries = 0
            except TryLater as error:
                session.rollback()
                tries += 1
                self._wait(session, job, error, tries)

    def _connection(self, session: Session) -> SavedConnection:
        session.expire_all()
        return find_connection(session, self.connection)

    def _load_page(self, session: Session, job: Job, connection: SavedConnection) -> None:
        connector = connector_of(connection)
        if not connector.can_backfill:
            raise Conflict("The connection no longer has the credentials for loading history.")
        context = context_for(session, connection, connector, utcnow())
        context.is_for_backfill = True
        page = connector.backfill(dict(connection.backfill_cursor or {}), context)
        stored = store_page(page, context, history=True)
        self.doing, self.events = page.doing, self.events + stored.new_events
        self.skipped += len(stored.problems)
        for problem in stored.problems:
            if problem in self.problems or len(self.problems) < _PROBLEMS_KEPT:
                self.problems[problem] = self.problems.get(problem, 0) + 1
        update_job(session, job, done=page.done, total=page.total, data=self.as_data())
        connection.backfill_cursor = page.cursor
        if page.cursor is None:
            if not connection.backfilled_at:
                offer_refused_triggers(session, connection, utcnow())
            connection.backfilled_at = utcnow()
        session.commit()

    def _wait(self, session: Session, job: Job, error: TryLater, tries: int) -> None:
        """Waits out a short failure. After a long one, it raises Conflict and upkeep starts another job."""
        is_short = tries < _MOST_TRIES and error.wait <= _LONGEST_SLEEP
        self.doing = f"{error} Trying again…"
        update_job(session, job, data=self.as_data())
        if not is_short:
            pause = max(timedelta(seconds=error.wait), _SHORTEST_PAUSE)
            self._connection(session).backfill_resumes_at = utcnow() + pause
        session.commit()
        if not is_short:
            raise Conflict(f"{error} The backfill will go on by itself.")
        sleep(error.wait or 2 ** (tries - 1))

    def progress_text(self, job: Job) -> str:
        so_far = f" {counted(self.events, 'event')} so far." if self.events else ""
        return (self.doing or "Loading history…") + so_far


def start_backfill(session: Session, connection: SavedConnection, actor: str) -> Job:
    """Queues a backfill, which continues an unfinished one. If one is under way, it returns that."""
    session.refresh(connection, with_for_update={"key_share": True})
    if not (connector := connector_of(connection)).can_backfill:
        raise Conflict(
            "Loading history needs the credentials for look-ups. Add them to the connection’s settings."
            if connector.has_history()
            else "This kind of connection cannot load history. Import a file instead."
        )
    last, work = last_backfill(session, connection), Backfill(connection.key)
    if last and not last.finished_at:
        return last
    progress = {}
    if connection.backfill_cursor is None:
        connection.backfill_cursor = {}
    elif last:
        work, progress = Backfill.of(last), {"done": last.done, "total": last.total}
        work.doing = ""
    connection.backfill_resumes_at = connection.resting_until = None
    return enqueue(session, work, f"backfill from {connection.name}", actor, **progress)


def last_backfill(session: Session, connection: SavedConnection) -> Job | None:
    own = select(Job).where(Job.kind == Backfill.name, Job.data["connection"].astext == connection.key)
    return session.scalar(own.order_by(Job.id.desc()).limit(1))


def has_history(session: Session) -> bool:
    """Whether any connection of the studio has loaded its history."""
    return (
        session.scalar(select(SavedConnection.key).where(SavedConnection.backfilled_at.is_not(None)))
        is not None
    )


def backfills_to_resume(db: Connection, now: datetime) -> list[tuple[str, str]]:
    """Returns the studio and key of each connection whose paused backfill is due, once. The caller commits."""
    query = """UPDATE connections SET backfill_resumes_at = NULL WHERE backfill_resumes_at <= %s
               RETURNING studio_id::text, key"""
    return db.execute(query, [now]).fetchall()
