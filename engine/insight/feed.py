"""Notices when a studio's usually busy event feed has gone silent, which makes everyone look like a no-show."""

from datetime import datetime, timedelta
from statistics import median_low

from sqlalchemy import Select, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from engine.accounts.mail import mail_silent_feed
from engine.accounts.team import team_of
from engine.models.base import id_at
from engine.models.events import Event, FeedAlert
from engine.models.studios import Studio
from engine.times import DAY

SHORTEST = timedelta(hours=1)
USUALLY_AT_LEAST = 15
_WEEK, _LONGEST = 7 * DAY, 60 * DAY


def last_event_at(session: Session, now: datetime) -> datetime | None:
    """When the booking system last sent anything, if that was in the last 60 days."""
    return session.scalar(_arrivals(now - _LONGEST).order_by(Event.id.desc()).limit(1))


def silent_since(session: Session, studio: Studio, now: datetime) -> datetime | None:
    """Compares the silence with the same hours of earlier weeks, so that nights and closed days raise no alarm."""
    last = None if studio.preview_only else last_event_at(session, now)
    if last is None or now - last < SHORTEST:
        return None
    first = session.scalar(_arrivals(last - 4 * _WEEK).where(~Event.history).order_by(Event.id).limit(1))
    # A feed under a week old is compared with its earlier days.
    for period, fewest in ((_WEEK, 1), (DAY, 2)):
        starts = [start for back in (1, 2, 3) if first and (start := last - back * period) >= first]
        if len(starts) >= fewest:
            length = min(now - last, period)
            usual = median_low(_count(session, start, start + length) for start in starts)
            return last if usual >= USUALLY_AT_LEAST else None
    return None


def alert_owners(session: Session, studio: Studio, now: datetime) -> None:
    """Mails them once for each silence. If no mail could go, the next call tries again."""
    if not (since := silent_since(session, studio, now)):
        return
    claim = insert(FeedAlert).values(studio_id=studio.id, silent_since=since).on_conflict_do_nothing()
    with session.begin_nested() as attempt:
        if session.scalar(claim.returning(FeedAlert.studio_id)):
            owners = [user for user, role in team_of(session) if role == "owner"]
            if not sum(mail_silent_feed(owner.email, studio, since) for owner in owners):
                attempt.rollback()


def _arrivals(start: datetime) -> Select[datetime]:
    """Ids sort by time, so the primary key serves."""
    return select(Event.arrived_at).where(Event.id >= id_at(start), Event.source == "api")


def _count(session: Session, start: datetime, end: datetime) -> int:
    """No further than it takes to call the feed busy."""
    live = _arrivals(start).where(Event.id < id_at(end), ~Event.history).limit(USUALLY_AT_LEAST)
    return session.scalar(select(func.count()).select_from(live.subquery())) or 0
