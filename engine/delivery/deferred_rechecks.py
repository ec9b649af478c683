"""Tells a member who has very many journeys of their messages' outcomes all at once, not after every few.

Each recheck loads all of a member's unfinished journeys, and their next messages wait for it. With one for
every group that is sent, the time would grow with the square of their number.
"""

from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import Connection, raw, wake_after_commit
from engine.core.adapters import ArrayOf

MANY_JOURNEYS = 100
LONGEST_DEFERRAL = timedelta(seconds=30)

_RELEASE = """
    WITH released AS (
        UPDATE messages SET recheck_deferred = NULL WHERE (studio_id, id) IN (
            SELECT studio_id, id FROM messages
            WHERE recheck_deferred AND settled_at IS NOT NULL AND {} FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING studio_id, member_id)
    INSERT INTO inputs (studio_id, member_id, at)
    SELECT studio_id, member_id, %(now)s FROM released GROUP BY 1, 2 RETURNING studio_id"""


def with_many_journeys(db: Connection, member_ids: list[UUID]) -> set[UUID]:
    query = """SELECT m.id FROM unnest(%b::uuid[]) m(id)
               WHERE EXISTS (SELECT FROM journeys WHERE member_id = m.id AND ended_at IS NULL OFFSET %s)"""
    return {member_id for (member_id,) in db.execute(query, [ArrayOf("uuid", member_ids), MANY_JOURNEYS])}


def release_rechecks(session: Session, studio_id: UUID, now: datetime) -> None:
    """Asks for a studio's deferred rechecks, as its sender does when nothing more is due."""
    # Not a plain comparison, with which a plan without statistics would read all the studio's messages.
    _release(session, "studio_id::text = %(studio)s", {"studio": str(studio_id), "now": now})


def release_overdue_rechecks(session: Session, now: datetime) -> None:
    """Asks for every studio's once one has waited too long, because its sender is still busy or has died."""
    any_overdue = "EXISTS (SELECT FROM messages WHERE recheck_deferred AND settled_at < %(oldest)s)"
    _release(session, any_overdue, {"oldest": now - LONGEST_DEFERRAL, "now": now})


def _release(session: Session, condition: str, values: dict[str, object]) -> None:
    for (studio_id,) in raw(session).execute(_RELEASE.format(condition), values):
        wake_after_commit(session, studio_id)
