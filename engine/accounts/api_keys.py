"""API keys. A key is shown once, and decides the studio of every request that carries it."""

from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from engine.accounts.tokens import digest, new_secret
from engine.models.accounts import ApiKey
from engine.models.base import utcnow
from engine.models.studios import Studio
from engine.models.tenancy import across_studios

USE_NOTED_EVERY = timedelta(minutes=1)


def create_api_key(session: Session, name: str, actor: str) -> str:
    secret = f"rg_{new_secret()}"
    session.add(ApiKey(name=name, digest=digest(secret), ending=secret[-4:], created_by=actor))
    session.flush()
    return secret


def find_api_key(session: Session, secret: str) -> tuple[ApiKey, Studio] | None:
    with across_studios(session):
        row = session.execute(
            select(ApiKey, Studio)
            .join(Studio)
            .where(ApiKey.digest == digest(secret), ApiKey.revoked_at.is_(None))
        ).first()
    return (row[0], row[1]) if row else None


def note_use(session: Session, key: ApiKey) -> bool:
    """Whether it wrote. Commit at once if so, or the key's other requests queue behind this one."""
    if key.last_used_at and utcnow() - key.last_used_at < USE_NOTED_EVERY:
        return False
    session.execute(update(ApiKey).where(ApiKey.id == key.id).values(last_used_at=utcnow()))
    return True
