"""Limits on how often something may be tried. Counted in PostgreSQL, so all web workers agree."""

from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.models import Throttle
from engine.services.accounts.tokens import digest

WINDOW = timedelta(minutes=15)


def attempt(session: Session, subject: str, limit: int, window: timedelta = WINDOW) -> bool:
    """Counts one attempt and says whether it is within the limit. Commit before acting on it."""
    now = utcnow()
    over = select(Throttle.digest).where(Throttle.resets_at <= now).with_for_update(skip_locked=True)
    session.execute(delete(Throttle).where(Throttle.digest.in_(over)))
    attempts = session.scalars(
        insert(Throttle)
        .values(digest=digest(subject), attempts=1, resets_at=now + window)
        .on_conflict_do_update(index_elements=[Throttle.digest], set_={"attempts": Throttle.attempts + 1})
        .returning(Throttle.attempts)
    ).one()
    return attempts <= limit


def forgive(session: Session, subject: str) -> None:
    session.execute(delete(Throttle).where(Throttle.digest == digest(subject)))


def refund(session: Session, subject: str) -> None:
    """Takes back one attempt, which turned out to be honest."""
    counted = update(Throttle).where(Throttle.digest == digest(subject), Throttle.attempts > 0)
    session.execute(counted.values(attempts=Throttle.attempts - 1))
