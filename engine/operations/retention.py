"""Forgets the wording of old messages and the details of old history.

Events, journeys, messages and their steps keep their rows. Idempotency, entry rules and every
count read those, so none of them changes.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from engine.database import raw
from engine.models.studios import Studio
from engine.settings import settings

FORGOTTEN = "(The text of this message is no longer kept.)"
_PAGE = 2000
_FIRST, _LAST = UUID(int=0), UUID(int=2**128 - 1)
# "saw" holds the values that conditions read.
_FORGET_VALUES = (
    "SET detail = nullif(detail - 'saw', '{{}}') WHERE {page} AND at < %(before)s AND detail ? 'saw'"
)

# A table, its key after the studio, and what to do in one page of it.
_RULES = [
    # Staff may still need the text of one that failed or is unknown, to tell the member another way.
    (
        "messages",
        "id",
        """UPDATE messages SET body = %(forgotten)s, inserted = '{{}}' WHERE {page} AND settled_at < %(before)s
           AND status IN ('sent', 'skipped', 'cancelled') AND body <> %(forgotten)s""",
    ),
    ("history", "journey_id", f"UPDATE history {_FORGET_VALUES}"),
    ("refusals", "event_id", f"UPDATE refusals {_FORGET_VALUES}"),
]


def apply_retention(database: Engine, now: datetime) -> None:
    if not settings().retention_days:
        return
    before = now - timedelta(days=settings().retention_days)
    with Session(database) as session:
        for studio_id in session.scalars(select(Studio.id).where(Studio.created_at < before)).all():
            forget_before(session, studio_id, before)


def forget_before(session: Session, studio_id: UUID, before: datetime) -> None:
    """Commits page by page, so that no row is locked for long."""
    for table, key, statement in _RULES:
        page = f"studio_id = %(studio)s AND {key} > %(after)s AND {key} <= %(upto)s"
        for after, upto in _pages(session, table, key, studio_id):
            values = {
                "studio": studio_id,
                "after": after,
                "upto": upto,
                "before": before,
                "forgotten": FORGOTTEN,
            }
            raw(session).execute(statement.format(page=page), values)
            session.commit()


def _pages(session: Session, table: str, key: str, studio_id: UUID) -> Iterator[tuple[UUID, UUID]]:
    after = _FIRST
    while after != _LAST:
        query = (
            f"SELECT {key} FROM {table} WHERE studio_id = %s AND {key} > %s ORDER BY {key} OFFSET %s LIMIT 1"
        )
        row = raw(session).execute(query, [studio_id, after, _PAGE]).fetchone()
        upto = row[0] if row else _LAST
        yield after, upto
        after = upto
