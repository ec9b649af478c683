"""API keys. A key is shown once, and decides the studio of every request that carries it."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from engine.core import Invalid, raw, utcnow
from engine.models import ApiKey, columns_of, get_row, plain
from engine.services.accounts.key_scopes import KeyScope, without_included
from engine.services.accounts.tokens import digest, new_secret

USE_NOTED_EVERY = timedelta(minutes=1)
_FIND = f"""SELECT (SELECT revision FROM studios WHERE id = t.studio_id), {columns_of(ApiKey)}
            FROM api_keys t WHERE digest = %s AND revoked_at IS NULL"""


def create_api_key(session: Session, name: str, actor: str, scopes: Collection[str] = (KeyScope.ALL,)) -> str:
    if not (kept := without_included(scopes)):
        raise Invalid.at("/scopes", "Tick at least one.")
    secret = f"rg_{new_secret()}"
    session.add(ApiKey(name=name, digest=digest(secret), ending=secret[-4:], scopes=kept, created_by=actor))
    session.flush()
    return secret


def working_api_keys(session: Session) -> Sequence[ApiKey]:
    return session.scalars(select(ApiKey).filter_by(revoked_at=None).order_by(ApiKey.id.desc())).all()


def revoke_api_key(session: Session, key_id: UUID) -> ApiKey:
    key = get_row(session, ApiKey, id=key_id, revoked_at=None)
    key.revoked_at = utcnow()
    return key


def find_api_key(session: Session, secret: str) -> tuple[ApiKey, UUID] | None:
    """The key, as a plain row, and its studio's revision. Every event pays for this, hence no ORM."""
    row = raw(session).execute(_FIND, [digest(secret)], binary=True, prepare=True).fetchone()
    return (plain(ApiKey)(*row[1:]), row[0]) if row else None


def note_use(session: Session, key: ApiKey) -> bool:
    """Notes the key's use, and returns whether it wrote. If so, commit at once, or its other requests wait."""
    if key.last_used_at and utcnow() - key.last_used_at < USE_NOTED_EVERY:
        return False
    session.execute(update(ApiKey).where(ApiKey.id == key.id).values(last_used_at=utcnow()))
    return True
