"""Plain look-ups by column, which pages and the API would otherwise each spell out."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from uuid import UUID

from sqlalchemy import ARRAY, ColumnElement, Select, SQLColumnExpression, Uuid, func, literal, select
from sqlalchemy.orm import Session

from engine.core import NotFound, quoted
from engine.models.base import Base

Row = TypeVar("Row", bound=Base)
AnyQuery = Select[Any]


def get_row(session: Session, model: type[Row], **columns: Any) -> Row:
    """The row with these values. Raises NotFound, which names the first of them."""
    row = session.scalar(select(model).filter_by(**columns))
    if row is None:
        noun = getattr(model, "noun", model.__name__.lower())
        raise NotFound(f"There is no {noun} {quoted(next(iter(columns.values())))}.")
    return row


def matching(model: type[Row], **columns: Any) -> Select[Row]:
    """A query for the rows with these values. None matches any value, as a filter that was left empty does."""
    return select(model).filter_by(**{name: value for name, value in columns.items() if value is not None})


def is_among(column: SQLColumnExpression[UUID], ids: Iterable[UUID]) -> ColumnElement[bool]:
    """For up to thousands of keys. Given a list, PostgreSQL may read a whole index in order to spare a sort."""
    return column.in_(select(func.unnest(literal(list(ids), ARRAY(Uuid)))))


def rows_by_id(session: Session, model: type[Row], ids: Iterable[UUID]) -> dict[UUID, Row]:
    column = model.__mapper__.attrs["id"].class_attribute
    return dict(session.execute(select(column, model).where(column.in_(set(ids)))).all())


def first_rows(session: Session, query: Select[Row], *order: Any, limit: int | None = None) -> Sequence[Row]:
    """Runs a query in that order."""
    return session.scalars(query.order_by(*order).limit(limit)).all()


def count_rows(session: Session, query: AnyQuery, most: int | None = None) -> int:
    """Counts a query's rows, up to `most` if that is given."""
    return session.scalar(select(func.count()).select_from(query.limit(most).subquery())) or 0
