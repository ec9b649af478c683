"""Starts members off quietly when the set-up or an import changes what they are in, or which dates are due."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any
from uuid import UUID

from engine.conditions.fields import field_named
from engine.conditions.queries import StudioQuery
from engine.conditions.sql import Compiled
from engine.database import Connection

if TYPE_CHECKING:
    from engine.workflows.setup import Schedule, Setup


def follow_change(db: Connection, before: "Setup", after: "Setup", now: datetime) -> None:
    new_zone = before.definitions.studio.timezone != after.definitions.studio.timezone
    segments = [key for key in after.watched_segments if _meaning(before, key) != _meaning(after, key)]
    _note_segments(db, after, segments, now, None)
    _plan_dates(db, after, [s for s in after.schedules if new_zone or s not in before.schedules], now, None)


def follow_import(db: Connection, setup: "Setup", member_ids: Collection[UUID], now: datetime) -> None:
    """Call in the transaction that wrote these members or their records, holding their locks."""
    _note_segments(db, setup, setup.watched_segments, now, list(member_ids))
    _plan_dates(db, setup, setup.schedules, now, list(member_ids))


def _meaning(setup: "Setup", key: str) -> tuple[Any, ...] | None:
    """Compiled, so that a change to a segment or a location that it names counts too."""
    if key not in setup.watched_segments:
        return None
    compiled = Compiled(setup.watched_segments[key], setup.definitions)
    return compiled.sources, compiled.params


def _note_segments(
    db: Connection, setup: "Setup", keys: Iterable[str], now: datetime, only: list[UUID] | None
) -> None:
    for key in keys:
        StudioQuery(db, setup.watched_segments[key], setup.definitions, [now]).run(
            """UPDATE members SET segments = CASE WHEN %(key)s = ANY(segments)
                   THEN array_remove(segments, %(key)s) ELSE array_append(segments, %(key)s) END
               WHERE studio_id = %(studio)s AND id = ANY(ARRAY(
                   SELECT m.id FROM {source} WHERE (%(only)b::uuid[] IS NULL OR m.id = ANY(%(only)b::uuid[]))
                   AND m.known AND {test} <> (%(key)s = ANY(m.segments))))""",
            key=key,
            only=only,
        )


def _plan_dates(
    db: Connection, setup: "Setup", schedules: Iterable["Schedule"], now: datetime, only: list[UUID] | None
) -> None:
    """Each member who has such a date works out their next one when the engine looks at them."""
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
        db.execute(
            f"""INSERT INTO inputs (studio_id, member_id, at) SELECT studio_id, id, %(now)s FROM members m
                WHERE studio_id = %(studio)s AND (%(only)b::uuid[] IS NULL OR id = ANY(%(only)b::uuid[]))
                  AND ({" OR ".join(tests)})""",
            {"now": now, "studio": setup.definitions.studio.id, "only": only},
        )
