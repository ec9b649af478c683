"""Updates members' segments and date timers after a set-up change or an import, without starting journeys."""

from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

from engine.conditions.fields import field_named
from engine.conditions.queries import StudioQuery
from engine.conditions.sql import Compiled
from engine.core import Connection
from engine.workflows.setup import Schedule, Setup


def update_after_change(db: Connection, before: Setup, after: Setup, now: datetime) -> None:
    new_zone = before.definitions.studio.timezone != after.definitions.studio.timezone
    segments = [
        key
        for key in after.watched_segments
        if _compiled_segment(before, key) != _compiled_segment(after, key)
    ]
    _store_segments(db, after, segments, now, None)
    _queue_date_planning(
        db, after, [s for s in after.schedules if new_zone or s not in before.schedules], now, None
    )


def update_after_import(db: Connection, setup: Setup, member_ids: Collection[UUID], now: datetime) -> None:
    """Updates imported members. Call it in the transaction that wrote them, holding their locks."""
    _store_segments(db, setup, setup.watched_segments, now, list(member_ids))
    _queue_date_planning(db, setup, setup.schedules, now, list(member_ids))


def update_segments(
    db: Connection, setup: Setup, keys: Iterable[str], member_ids: Collection[UUID], now: datetime
) -> None:
    """Moves these members into or out of these segments. Call it holding their locks."""
    if member_ids:
        _store_segments(db, setup, keys, now, list(member_ids))


def _compiled_segment(setup: Setup, key: str) -> Compiled | None:
    """Returns a watched segment's SQL, which also changes when a segment or location that it names does."""
    if key not in setup.watched_segments:
        return None
    return Compiled(setup.watched_segments[key], setup.definitions)


def _store_segments(
    db: Connection, setup: Setup, keys: Iterable[str], now: datetime, only: list[UUID] | None
) -> None:
    outdated = (
        "SELECT m.studio_id, m.id FROM {source} WHERE m.known AND {test} <> (%(key)s = ANY(m.segments))"
    )
    for key in keys:
        StudioQuery(db, setup.watched_segments[key], setup.definitions, [now]).run(
            f"""UPDATE members t SET segments = CASE WHEN %(key)s = ANY(segments)
                    THEN array_remove(segments, %(key)s) ELSE array_append(segments, %(key)s) END
                FROM ({_limited_to(outdated, only)}) k WHERE (t.studio_id, t.id) = (k.studio_id, k.id)""",
            key=key,
            only=only,
        )


def _queue_date_planning(
    db: Connection, setup: Setup, schedules: Iterable[Schedule], now: datetime, only: list[UUID] | None
) -> None:
    """Queues an input for each member who has such a date, so that a batch sets their next date timer."""
    tests = set()
    for schedule in schedules:
        field = field_named(schedule.trigger.field or "", setup.definitions)
        assert field
        tests.add(
            f"({field.sql}) IS NOT NULL"
            if field.sql
            else f"EXISTS (SELECT FROM {field.needs}s WHERE member_id = m.id)"
        )
    if tests:
        dated = f"SELECT studio_id, id FROM members m WHERE studio_id = %(studio)s AND ({' OR '.join(tests)})"
        db.execute(
            f"INSERT INTO inputs (studio_id, member_id, at) SELECT *, %(now)s FROM ({_limited_to(dated, only)}) k",
            {"now": now, "studio": setup.definitions.studio.id, "only": only},
        )


def _limited_to(query: str, only: list[UUID] | None) -> str:
    """Limits a query to the members in `only`. With `= ANY`, a plan without statistics reads the whole studio."""
    if only is None:
        return query
    return f"SELECT one.* FROM unnest(%(only)b::uuid[]) o(id), LATERAL ({query} AND m.id = o.id OFFSET 0) one"
