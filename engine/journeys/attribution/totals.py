"""Adds and removes attributions together with their totals. One transaction at a time does so in a studio."""

from collections.abc import Sequence
from uuid import UUID

from engine.core import Connection, Lock, lock_studio
from engine.models import as_json, fetch, insert_all
from engine.models.attributions import Attribution

_ROWS = "json_populate_recordset(NULL::attributions, %s)"
_DELETE = f"""DELETE FROM attributions WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM attributions t
            WHERE (t.member_id, t.kind, t.external_id, t.studio_id) = (r.member_id, r.kind, r.external_id, r.studio_id))
    FROM {_ROWS} r))"""
_ADD_UP = f"""
    INSERT INTO attribution_totals AS t (studio_id, unit, day, workflow_id, location, kind, count, priced, amount)
    SELECT studio_id, unit, date_trunc(unit, day::timestamp), workflow_id, location, kind,
           sum(sign), sum(sign * (amount IS NOT NULL)::int), coalesce(sum(sign * amount), 0)
    FROM (SELECT *, -1 AS sign FROM {_ROWS} UNION ALL SELECT *, 1 FROM {_ROWS}) changes,
         unnest(ARRAY['day', 'month']) unit
    GROUP BY 1, 2, 3, 4, 5, 6
    ON CONFLICT ON CONSTRAINT attribution_totals_pkey DO UPDATE
    SET count = t.count + excluded.count, priced = t.priced + excluded.priced, amount = t.amount + excluded.amount"""


def replace(db: Connection, old: Sequence[Attribution], new: Sequence[Attribution]) -> None:
    """The caller holds the studio's `Lock.ATTRIBUTION`."""
    if old:
        db.execute(_DELETE, [as_json(old)])
    insert_all(db, new)
    if old or new:
        db.execute(_ADD_UP, [as_json(old), as_json(new)])


def withdraw_member(db: Connection, studio_id: UUID, member_id: UUID) -> None:
    """Takes out a member who is about to be deleted."""
    lock_studio(db, Lock.ATTRIBUTION, studio_id)
    replace(db, fetch(db, Attribution, "WHERE member_id = %s AND studio_id = %s", [member_id, studio_id]), [])
    db.execute(
        """UPDATE attribution_backlog SET member_ids = array_remove(member_ids, %(member)s)
           WHERE studio_id = %(studio)s AND %(member)s = ANY(member_ids)""",
        {"studio": studio_id, "member": member_id},
    )


def add_to_backlog(db: Connection, studio_id: UUID, member_ids: list[UUID]) -> None:
    query = "INSERT INTO attribution_backlog (studio_id, member_ids) VALUES (%s, %b)"
    db.execute(query, [studio_id, member_ids])
