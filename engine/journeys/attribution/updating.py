"""Works through the backlog of members whose attributions may be out of date."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from uuid import UUID

from more_itertools import chunked
from sqlalchemy.orm import Session

from engine.core import Connection, Lock, raw, try_lock_studios
from engine.journeys.attribution.goal_amounts import correct_goal_amounts
from engine.journeys.attribution.matching import attributions_of
from engine.journeys.attribution.totals import add_to_backlog, replace
from engine.models import Studio, fetch, studio_id_of
from engine.models.attributions import Attribution

CHUNK = 250  # members; an erasure or a merge waits for one chunk
# A studio with this many fresh inputs waiting needs the processor for its journeys.
_BUSY_INPUTS, _FRESH = 200, timedelta(minutes=5)
_values_of = attrgetter(*Attribution.__table__.columns.keys())
# The oldest rows that together hold a chunk of members.
_TAKE = """
    DELETE FROM attribution_backlog WHERE studio_id = %(studio)s AND number = ANY(ARRAY(
        SELECT number FROM (
            SELECT number, sum(size) OVER (ORDER BY number) - size AS ahead FROM (
                SELECT number, cardinality(member_ids) AS size FROM attribution_backlog
                WHERE studio_id = %(studio)s ORDER BY number LIMIT %(size)s FOR UPDATE SKIP LOCKED) oldest) placed
        WHERE ahead < %(size)s))
    RETURNING member_ids"""


def studios_to_update(db: Connection, now: datetime) -> list[UUID]:
    """Returns the studios that have a backlog, except those whose journeys are behind."""
    rows = db.execute(
        """SELECT studio_id FROM (SELECT DISTINCT studio_id FROM attribution_backlog) b
           WHERE NOT EXISTS (SELECT FROM inputs WHERE studio_id = b.studio_id AND at > %s OFFSET %s)""",
        [now - _FRESH, _BUSY_INPUTS],
    )
    return [studio_id for (studio_id,) in rows]


def is_catching_up(db: Connection, studio_id: UUID) -> bool:
    """Whether the backlog is more than a busy half minute brings, as after an upgrade or an import."""
    query = "SELECT coalesce(sum(cardinality(member_ids)), 0) FROM attribution_backlog WHERE studio_id = %s"
    [(count,)] = db.execute(query, [studio_id])
    return bool(count >= 2 * CHUNK)


def catch_up(session: Session) -> None:
    """Works through the studio's whole backlog, in the session's transaction."""
    while update_some(raw(session), studio_id_of(session)):
        pass


def update_some(db: Connection, studio_id: UUID) -> bool:
    """Updates a chunk of members. Returns False if there was none, or if it is better to try again later."""
    if not try_lock_studios(db, Lock.ATTRIBUTION, [studio_id], "pg_try_advisory_xact_lock({0})"):
        return False
    rows = db.execute(_TAKE, {"studio": studio_id, "size": CHUNK}).fetchall()
    chunks = list(chunked(sorted({member_id for (member_ids,) in rows for member_id in member_ids}), CHUNK))
    for later in chunks[1:]:
        add_to_backlog(db, studio_id, later)
    if chunks and (locked_out := _update(db, studio_id, chunks[0])):
        add_to_backlog(db, studio_id, list(locked_out))
        return False
    return bool(rows)


def _update(db: Connection, studio_id: UUID, member_ids: list[UUID]) -> set[UUID]:
    """Writes what has changed. Returns the members who were left as they are, since another transaction has them."""
    [studio] = fetch(db, Studio, "WHERE id = %s", [studio_id])
    theirs = """WHERE ctid = ANY(ARRAY(SELECT a.ctid FROM unnest(%b::uuid[]) k(id),
                LATERAL (SELECT ctid FROM attributions WHERE member_id = k.id OFFSET 0) a))"""
    stored, wanted = fetch(db, Attribution, theirs, [member_ids]), attributions_of(db, studio, member_ids)
    old, new = _without(stored, wanted), _without(wanted, stored)
    locked_out = _not_lockable(db, studio_id, {row.member_id for row in new})
    old, new = ([row for row in rows if row.member_id not in locked_out] for rows in (old, new))
    replace(db, old, new)
    return locked_out | correct_goal_amounts(db, studio, member_ids)


def _without(rows: Sequence[Attribution], others: Sequence[Attribution]) -> list[Attribution]:
    same = set(map(_values_of, others))
    return [row for row in rows if _values_of(row) not in same]


def _not_lockable(db: Connection, studio_id: UUID, member_ids: set[UUID]) -> set[UUID]:
    """Takes the lock that a new row's foreign key needs. Waiting for it could deadlock with a merge."""
    query = "SELECT id FROM members WHERE studio_id = %s AND id = ANY(%b) FOR KEY SHARE SKIP LOCKED"
    return member_ids - {key for (key,) in db.execute(query, [studio_id, list(member_ids)])}
