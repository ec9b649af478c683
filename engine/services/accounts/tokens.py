"""Random secrets that expire: sign-ins and one-time links."""

import hashlib
import secrets
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.models import Token


class Purpose(StrEnum):
    SIGN_IN = "sign_in"
    AWAITING_CODE = "awaiting_code"  # the password was right, and the second factor is next
    NEW_FACTOR = "new_factor"  # a second factor that is being set up
    RESET = "reset"
    FIRST_STUDIO = "first_studio"


LIFETIMES = {
    Purpose.SIGN_IN: timedelta(days=30),
    Purpose.AWAITING_CODE: timedelta(minutes=10),
    Purpose.NEW_FACTOR: timedelta(minutes=30),
    Purpose.RESET: timedelta(hours=2),
    Purpose.FIRST_STUDIO: timedelta(days=7),
}


def issue_token(
    session: Session,
    purpose: Purpose,
    user_id: UUID | None = None,
    *,
    secret: str | None = None,
    **columns: str | None,
) -> str:
    secret, now = secret or new_secret(), utcnow()
    times = {"last_used_at": now, "expires_at": now + LIFETIMES[purpose]}
    session.add(Token(digest=digest(secret), purpose=purpose, user_id=user_id, **times, **columns))
    return secret


def find_token(session: Session, purpose: Purpose, secret: str) -> Token | None:
    return session.scalar(
        select(Token).where(
            Token.digest == digest(secret), Token.purpose == purpose, Token.expires_at > utcnow()
        )
    )


def spend_token(session: Session, secret: str) -> bool:
    """Deletes a token. Of two requests that spend it at once, only one gets True."""
    spent = session.scalar(delete(Token).where(Token.digest == digest(secret)).returning(Token.digest))
    return spent is not None


def forget_expired_tokens(session: Session, now: datetime) -> None:
    """Deletes them, and with them the network addresses of old sign-ins."""
    session.execute(delete(Token).where(Token.expires_at <= now))


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
