"""Finds a page of the event log or the message log for staff who are limited to locations.

Left alone, PostgreSQL reads the log in order until it has a pageful of their members' rows. That is all of it for
a location whose members have none, as after an import.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from sqlalchemy import ARRAY, ColumnElement, Select, Uuid, any_, func, literal, select, true
from sqlalchemy.orm import Session

from engine.models import Event, Member, Message, first_rows, matching
from engine.models.location_limits import location_limit, read_whole, whole

Row = TypeVar("Row", Event, Message)

# Reading this many rows in order fills a large location's page.
READ_IN_ORDER = 1000
# A location's own rows are sorted up to this many. With more, reading on in order soon finds some.
MOST_SORTED = 10_000


def log_shortlist(
    session: Session, model: type[Row], rows: Select[Row]
) -> Callable[[list[Any] | None, bool, int], ColumnElement[bool]] | None:
    """For paging the rows by their ids. Without a limit none is needed."""
    return None if location_limit(session) is None else partial(_shortlist, session, model, rows)


def latest_rows(session: Session, model: type[Row], count: int) -> Sequence[Row]:
    rows = matching(model)
    if shortlist := log_shortlist(session, model, rows):
        rows = rows.where(shortlist(None, True, count))
    return first_rows(session, rows, model.id.desc(), limit=count)


def _shortlist(
    session: Session, model: type[Row], rows: Select[Row], after: list[Any] | None, falling: bool, size: int
) -> ColumnElement[bool]:
    def first(query: Select[UUID], most: int) -> list[UUID]:
        key = query.selected_columns.id
        return list(session.scalars(query.order_by(key.desc() if falling else key.asc()).limit(most)))

    if after:
        rows = rows.where(model.id < after[0] if falling else model.id > after[0])
    ids = rows.with_only_columns(model.id)
    in_order = ids.add_columns(model.member_id).order_by(model.id.desc() if falling else model.id.asc())
    nearest = in_order.limit(READ_IN_ORDER).subquery()
    # Each OFFSET 0 keeps PostgreSQL from merging a subquery into the plan that this module avoids.
    is_seen = select(Member.id).where(Member.id == nearest.c.member_id).offset(0).exists()
    found = first(read_whole(session, select(nearest.c.id).where(is_seen), model), size)
    if len(found) == size or not first(read_whole(session, ids.offset(READ_IN_ORDER), model), 1):
        return model.id.in_(found)
    if (member_ids := _members_with_few_rows(session, model)) is None:
        return true()
    log = whole(session, model)
    own = select(log).where(log.c.member_id == any_(literal(member_ids, ARRAY(Uuid)))).offset(0)
    # Under the log's own name, these rows are all that the filters read.
    return model.id.in_(first(ids.add_cte(own.cte(model.__tablename__)), size))


def _members_with_few_rows(session: Session, model: type[Row]) -> list[UUID] | None:
    """The visible members who have any rows, or None if they have too many between them."""
    log = whole(session, model).c
    own = select(log.member_id).where(log.member_id == Member.id).offset(0).lateral()
    rows = select(Member.id).join(own, true()).limit(MOST_SORTED + 1).subquery()
    counts = session.execute(select(rows.c.id, func.count()).group_by(rows.c.id)).all()
    return (
        [member_id for member_id, _ in counts] if sum(count for _, count in counts) <= MOST_SORTED else None
    )
