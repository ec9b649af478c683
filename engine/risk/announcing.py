"""Logs `member.at_risk` for those who have just become so, in the daytime."""

from datetime import datetime
from uuid import UUID
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from engine.core import DAY, Connection, Lock, local_day, local_moment, lock_studio, raw
from engine.delivery.restored import doubtful_until
from engine.events.intake import accept
from engine.events.parsing import NewEvent
from engine.models import studio_id_of
from engine.risk.thresholds import ANNOUNCED_FROM, ANNOUNCED_ONCE_IN, ANNOUNCED_UNTIL, AT_RISK_EVENT
from engine.workflows.setup import definitions_of

_AT_ONCE = 1000
# A check-in may be waiting to be processed, or its member to be scored again.
_WAITING = f"""
    SELECT member_id, last_visit_on, since, NOT EXISTS (
        SELECT FROM events e WHERE e.member_id = a.member_id AND e.occurred_at > least(%(once_since)s, a.last_visit_on)
        AND (e.type = '{AT_RISK_EVENT}'
             OR e.type = 'booking.attended' AND e.ignored IS NULL AND e.occurred_at > a.last_visit_on + 2))
    FROM at_risk a WHERE studio_id = %(studio)s AND unannounced LIMIT {_AT_ONCE} FOR NO KEY UPDATE SKIP LOCKED"""


def studios_with_news(db: Connection, now: datetime) -> list[UUID]:
    query = """SELECT id FROM studios WHERE id IN (SELECT studio_id FROM at_risk WHERE unannounced)
               AND (%s AT TIME ZONE timezone)::time BETWEEN %s AND %s"""
    return [studio_id for (studio_id,) in db.execute(query, [now, ANNOUNCED_FROM, ANNOUNCED_UNTIL])]


def announce_at_risk(session: Session, now: datetime) -> None:
    """Logs it at most once for an absence, and once in 60 days. The caller commits."""
    db, studio_id = raw(session), studio_id_of(session)
    # Before any row, in the order that a merge or an erasure takes them.
    lock_studio(db, Lock.INTAKE, studio_id, shared=True)
    waiting = db.execute(_WAITING, {"studio": studio_id, "once_since": now - ANNOUNCED_ONCE_IN}).fetchall()
    zone, restored_at = definitions_of(session).zone_of(), doubtful_until(db)
    events = [
        NewEvent(
            AT_RISK_EVENT,
            member_id,
            external_id=f"{AT_RISK_EVENT}:{member_id}:{last_visit_on}",
            # If the original of a restored installation has announced it, that time keeps messages from repeating.
            occurred_at=at if restored_at and (at := _first_daytime(since, zone)) <= restored_at else None,
        )
        for member_id, last_visit_on, since, is_due in waiting
        if is_due
    ]
    if events:
        accept(session, events, source="engine", clock=lambda: now)
    db.execute(
        "UPDATE at_risk SET unannounced = false WHERE studio_id = %s AND member_id = ANY(%b)",
        [studio_id, [member_id for member_id, *_ in waiting]],
    )


def _first_daytime(since: datetime, zone: ZoneInfo) -> datetime:
    day = local_day(since, zone)
    day += DAY * (since > local_moment(day, ANNOUNCED_UNTIL, zone))
    return max(since, local_moment(day, ANNOUNCED_FROM, zone))
