"""Finds what is due: inputs, and the timers of journeys and of members' dates."""

from collections.abc import Collection
from datetime import datetime
from itertools import starmap
from uuid import UUID

from engine.channels.registry import CHANNELS
from engine.core import Connection
from engine.models import Member, columns_of, plain
from engine.models.messages import URGENT

# Usually no member is set aside, which the first half finds out once for all rows.
NOT_SET_ASIDE = """(NOT EXISTS (SELECT FROM set_asides) OR NOT EXISTS (
    SELECT FROM set_asides s WHERE (s.studio_id, s.member_id) = ({0}.studio_id, {0}.{1})))"""
# The table, its columns for the member and the time, the order of its index, and the parameter it is due by.
_QUEUES = (
    ("inputs", "member_id", "at", "number", "now"),
    ("journeys", "member_id", "wake_at", "wake_at", "timers"),
    ("members", "id", "wake_at", "wake_at", "timers"),
)
_STUDIOS = "unnest(%(studios)b::uuid[]) studio(id)"
_DUE = " UNION ALL ".join(
    f"""(SELECT {member} AS member_id, {at} AS at FROM {table} q WHERE studio_id = studio.id AND {at} <= %({by})s
         AND {NOT_SET_ASIDE.format("q", member)} ORDER BY {order} LIMIT %(each)s)"""
    for table, member, at, order, by in _QUEUES
)
_NEXT = ", ".join(
    f"""(SELECT {at} FROM {table} q WHERE studio_id = studio.id AND {at} IS NOT NULL
         AND {NOT_SET_ASIDE.format("q", member)} ORDER BY {order} LIMIT 1)"""
    for table, member, at, order, _ in _QUEUES
)
# The priority group of the rechecks that let an urgent message, or the journey that sent it, go on.
MESSAGE_GROUP = "message"
# Urgent timers, the first inputs of each group, and the inputs that keep an urgent message from going.
_URGENT = f"""
    WITH RECURSIVE groups(name) AS (
        SELECT ''::text UNION ALL
        SELECT (SELECT priority_group FROM inputs WHERE studio_id = %(studio)s AND priority_group > groups.name
                ORDER BY 1 LIMIT 1) FROM groups WHERE name IS NOT NULL)
    (SELECT member_id, row_number() OVER (ORDER BY urgent_at) AS place FROM journeys
     WHERE studio_id = %(studio)s AND urgent_at <= %(now)s AND wake_at IS NOT NULL ORDER BY urgent_at LIMIT %(each)s)
    UNION ALL
    -- With `=`, a plan without statistics would look for the group's inputs among all the studio's.
    SELECT first.* FROM groups, LATERAL (
        SELECT member_id, row_number() OVER (ORDER BY priority_group, number) FROM inputs i
        WHERE studio_id = %(studio)s AND priority_group >= groups.name AND {NOT_SET_ASIDE.format("i", "member_id")}
        ORDER BY priority_group, number LIMIT %(each)s) first
    UNION ALL
    SELECT member_id, 0 FROM unnest(%(channels)s::text[]) c(key), LATERAL (
        SELECT member_id FROM messages WHERE studio_id = %(studio)s AND channel = c.key AND status = 'queued'
          AND priority = {URGENT} AND send_at <= %(now)s ORDER BY send_at LIMIT %(each)s) m
    WHERE EXISTS (SELECT FROM inputs WHERE member_id = m.member_id)"""


def count_due(db: Connection, studio_ids: list[UUID], now: datetime, enough: int) -> list[tuple[UUID, int]]:
    """Counts each studio's inputs and timers that are due. A count is exact only below `enough`."""
    query = f"SELECT studio.id, (SELECT count(*) FROM ({_DUE}) due) FROM {_STUDIOS}"
    return db.execute(query, {"studios": studio_ids, "now": now, "timers": now, "each": enough}).fetchall()


def claim_due(
    db: Connection, studio_ids: list[UUID], now: datetime, timers_until: datetime, size: int
) -> list[Member]:
    """Locks the members who have waited longest, skipping those that are locked already."""
    due = f"SELECT studio.id AS studio_id, member_id, min(at) AS place FROM {_STUDIOS}, LATERAL ({_DUE}) due"
    params = {"studios": studio_ids, "now": now, "timers": timers_until, "size": size, "each": size * 4}
    return _claim(db, f"{due} GROUP BY 2, 1", params)


def claim_urgent(db: Connection, studio_id: UUID, now: datetime, size: int) -> list[Member]:
    """Locks the members who should not wait behind a backlog. Each kind of urgent work gets an equal share."""
    due = f"""SELECT * FROM (
                  SELECT %(studio)s::uuid AS studio_id, member_id, min(place) AS place FROM ({_URGENT}) urgent
                  GROUP BY 2) q WHERE {NOT_SET_ASIDE.format("q", "member_id")}"""
    params = {"studio": studio_id, "now": now, "size": size, "each": size // 4, "channels": list(CHANNELS)}
    return _claim(db, due, params)


def _claim(db: Connection, due: str, params: dict[str, object]) -> list[Member]:
    """Locks the first members that `due` selects."""
    query = f"""
        SELECT {columns_of(Member)} FROM ({due} ORDER BY place) due, LATERAL (
            SELECT * FROM members WHERE (studio_id, id) = (due.studio_id, due.member_id)
            FOR NO KEY UPDATE SKIP LOCKED) t
        ORDER BY due.place LIMIT %(size)s"""
    return list(starmap(plain(Member), db.execute(query, params, binary=True).fetchall()))


def next_work(db: Connection, studio_ids: Collection[UUID] | None = None) -> list[tuple[UUID, datetime]]:
    """Returns when each studio's next input or timer is due, for these studios or for all that have one."""
    studios = "studios studio" if studio_ids is None else _STUDIOS
    query = (
        f"SELECT * FROM (SELECT id, least({_NEXT}) AS at FROM {studios} OFFSET 0) due WHERE at IS NOT NULL"
    )
    return db.execute(query, {"studios": list(studio_ids or ())}).fetchall()
