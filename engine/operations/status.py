"""How far behind the installation is, and what needs the operator. Every count reads a queue, never a log."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import UUID

from psycopg.errors import LockNotAvailable
from sqlalchemy import Row, delete, func, select, text
from sqlalchemy.orm import Session

from engine.channels.registry import CHANNELS
from engine.core import raw, wake_after_commit
from engine.core.disk import is_full
from engine.core.settings import settings
from engine.delivery.route_states import AWAITS_RETRY
from engine.delivery.system_emails import account_mail_problem
from engine.journeys.downtime import NOTE_INTAKE_SECONDS
from engine.models import Input, Installation, IntakePeriod, SetAside, Studio, across_studios
from engine.operations.state import installation

# A set-aside member's work waits for a person, so it is not backlog.
_NOT_SET_ASIDE = "(studio_id, member_id) NOT IN (SELECT studio_id, member_id FROM set_asides)"
_BACKLOG = text(f"""
    SELECT s.id, s.name, coalesce(i.count, 0), i.oldest, t.count, t.oldest, m.count, m.oldest
    FROM studios s
    LEFT JOIN (SELECT studio_id, count(*), min(at) AS oldest FROM inputs
               WHERE at <= :now AND {_NOT_SET_ASIDE} GROUP BY studio_id) i ON i.studio_id = s.id,
    LATERAL (SELECT count(*), min(wake_at) AS oldest FROM (
                 SELECT studio_id, member_id, wake_at FROM journeys
                 UNION ALL SELECT studio_id, id, wake_at FROM members) timers
             WHERE studio_id = s.id AND wake_at <= :now AND {_NOT_SET_ASIDE}) t,
    LATERAL (SELECT count(*), min(send_at) FILTER (WHERE send_at <= :now) AS oldest FROM messages
             WHERE studio_id = s.id AND status = 'queued' AND (send_at <= :now OR {AWAITS_RETRY})
               AND {_NOT_SET_ASIDE}) m
    WHERE i.count > 0 OR t.count > 0 OR m.count > 0 OR s.id = ANY(:failing)
""")
# Each attempt moves a message's `send_at`, so only its route knows how long it has been stuck.
_FAILING = text(f"""
    SELECT r.studio_id, r.channel, greatest(least(r.since, r.failing_since), m.first), coalesce(r.detail, r.failure)
    FROM route_states r, LATERAL (
        SELECT min(created_at) AS first FROM messages WHERE studio_id = r.studio_id AND channel = r.channel
        AND (status = 'sending' OR {AWAITS_RETRY})) m
    WHERE (r.trouble IS NOT NULL OR r.failure IS NOT NULL) AND m.first IS NOT NULL
""")
_TOTALS = text("""
    SELECT (SELECT count(*) FROM studios), (SELECT count(*) FROM set_asides),
           (SELECT count(*) FROM messages WHERE status = 'sending')
""")
_LOCK_AS_INTAKE = """
    SET LOCAL lock_timeout = '2s'; LOCK api_keys, members, events, inputs, notices IN ROW EXCLUSIVE MODE"""
_DISK_FULL = "The disk is full."
QUEUES = {"events": "Events to process", "timers": "Timers due", "messages": "Messages due"}
_MOST_LAG_SECONDS = 300
_MOST_NAMED = 5
_LEAST_FREE_BYTES = 10**9
_OLDEST_BACKUP = timedelta(hours=36)


@dataclass(frozen=True)
class Queue:
    count: int
    oldest: datetime | None  # empty too if all are retries on a route that carries other messages

    def lag(self, now: datetime) -> float:
        """Returns the seconds that its oldest item has waited."""
        return (now - self.oldest).total_seconds() if self.oldest else 0


@dataclass(frozen=True)
class FailingRoute:
    """A channel on which messages wait, and nothing has gone since an attempt failed."""

    channel: str
    since: datetime
    failure: str


@dataclass(frozen=True)
class StudioBacklog:
    name: str
    queues: dict[str, Queue]
    failing: list[FailingRoute]

    def lag(self, now: datetime) -> float:
        return max(queue.lag(now) for queue in self.queues.values())


@dataclass(frozen=True)
class Status:
    at: datetime
    backlogs: list[StudioBacklog]  # the furthest behind first
    studios: int
    set_aside: int
    sending: int
    installation: Installation
    free_bytes: int
    account_mail_problem: str | None

    @property
    def queues(self) -> dict[str, Queue]:
        totals = {}
        for name in QUEUES:
            parts = [studio.queues[name] for studio in self.backlogs]
            oldest = min((part.oldest for part in parts if part.oldest), default=None)
            totals[name] = Queue(sum(part.count for part in parts), oldest)
        return totals


def read_status(session: Session, now: datetime) -> Status:
    studios, set_aside, sending = session.execute(_TOTALS).one()
    return Status(
        now,
        sorted(_backlogs(session, now), key=lambda backlog: -backlog.lag(now)),
        studios,
        set_aside,
        sending,
        installation(session),
        free_bytes(),
        account_mail_problem(session),
    )


def _backlogs(session: Session, now: datetime) -> Iterator[StudioBacklog]:
    failing = defaultdict(list)
    for studio_id, *route in session.execute(_FAILING):
        failing[studio_id].append(FailingRoute(*route))
    for studio_id, name, *rest in session.execute(_BACKLOG, {"now": now, "failing": list(failing)}):
        queues = dict(zip(QUEUES, map(Queue, rest[::2], rest[1::2]), strict=True))
        moments = [queues["messages"].oldest, *(route.since for route in failing[studio_id])]
        queues["messages"] = replace(queues["messages"], oldest=min(filter(None, moments), default=None))
        yield StudioBacklog(name, queues, failing[studio_id])


def database_bytes(session: Session) -> int:
    return int(session.scalar(text("SELECT pg_database_size(current_database())")))


def free_bytes() -> int:
    return shutil.disk_usage(settings().make_data_dir()).free


def why_unavailable(session: Session, now: datetime, workers_alive: Callable[[], bool]) -> str | None:
    """Says why a new event would not be stored and processed, or returns None if it would."""
    if is_full(settings().data_dir):
        return _DISK_FULL
    if is_intake_down(session, now):
        return "Events are not getting through, or the database is not taking writes."
    return None if workers_alive() else "No worker is running, or Redis is down."


def is_intake_down(session: Session, now: datetime) -> bool:
    """Whether the web servers have stopped recording that their trial requests get through."""
    seen_at = session.scalar(select(func.max(IntakePeriod.seen_at)))
    return not seen_at or now - seen_at > timedelta(seconds=3 * NOTE_INTAKE_SECONDS)


def why_no_intake(session: Session) -> str | None:
    """Takes the table locks that storing an event takes. Says why one could not be stored now, or returns None."""
    # Small writes reuse their space, so they go on when events no longer fit.
    if is_full(settings().data_dir):
        return _DISK_FULL
    try:
        raw(session).execute(_LOCK_AS_INTAKE)
    except LockNotAvailable:
        return "Another database session has locked a table that events need."
    finally:
        session.rollback()
    return None


def concerns(status: Status) -> list[str]:
    found, row = [], status.installation
    for name, queue in status.queues.items():
        waits_for_release = row.held_since and (name == "messages" or row.doubtful_until)
        if queue.lag(status.at) > _MOST_LAG_SECONDS and not waits_for_release:
            found.append(f"{QUEUES[name]}: the oldest has waited {queue.lag(status.at) / 60:,.0f} minutes.")
    stuck = [
        f"{studio.name}: no {CHANNELS[route.channel].noun} has gone for {waited / 60:,.0f} minutes. {route.failure}"
        for studio in status.backlogs
        for route in studio.failing
        if (waited := (status.at - route.since).total_seconds()) > _MOST_LAG_SECONDS and not row.held_since
    ]
    found += stuck[:_MOST_NAMED]
    if unnamed := len(stuck[_MOST_NAMED:]):
        found.append(f"Sending is stuck in {unnamed:,} more of the studios’ channels.")
    if status.free_bytes < _LEAST_FREE_BYTES:
        found.append(f"The disk of {settings().data_dir} has only {status.free_bytes // 10**6} MB free.")
    if problem := status.account_mail_problem:
        found.append(f"The last invitation, password reset or alert was not emailed: {problem}")
    if row.geocoder_error and settings().geocoder:
        found.append(
            "No address is being placed on the map, as the geocoder fails. Check GEOCODER_OPTIONS, its key and "
            f"its billing. It said: {row.geocoder_error}"
        )
    expects_backups = settings().backups_kept and status.studios and not row.held_since
    if row.backup_error:
        found.append(f"The nightly backup failed: {row.backup_error}")
    elif expects_backups and status.at - (row.backed_up_at or row.created_at) > _OLDEST_BACKUP:
        found.append("Last night’s backup has not been made. Workers make it while they run.")
    return found


def oldest_set_aside(session: Session, limit: int) -> list[Row[SetAside, str, int]]:
    """Returns the oldest, each with its studio's name and the number of its member's inputs that wait."""
    waiting = select(func.count()).where(Input.member_id == SetAside.member_id).scalar_subquery()
    query = select(SetAside, Studio.name, waiting).join(Studio, Studio.id == SetAside.studio_id)
    with across_studios(session):
        return list(session.execute(query.order_by(SetAside.created_at).limit(limit)))


def retry_set_aside(session: Session, member_id: UUID | None = None) -> int:
    """Retries one member, or all, and returns how many. Whoever fails again is set aside again."""
    query = delete(SetAside).where(SetAside.member_id == member_id) if member_id else delete(SetAside)
    with across_studios(session):
        studio_ids = session.scalars(query.returning(SetAside.studio_id)).all()
    for studio_id in studio_ids:
        wake_after_commit(session, studio_id)
    return len(studio_ids)
