"""Lists, which all page by cursor."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from pydantic import Field
from sqlalchemy import Select, func, select, tuple_

from webapp.api.calls import Answer, Query
from webapp.extensions import session
from webapp.paging import decode_cursor, encode_cursor

Item = TypeVar("Item")


class Paging(Query):
    limit: int = Field(100, ge=1, le=1000, description="The most items to return.")
    cursor: str | None = Field(None, description="The `next` of the previous page.")


class ListOf(Answer, Generic[Item]):
    items: list[Item]
    total: int = Field(description="How many items there are on all pages.")
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


def page_of(
    rows: Select[Any],
    paging: Paging,
    show: Callable[[Sequence[Any]], list[Item]],
    *keys: Any,
    newest_first: bool = False,
    total: int | None = None,
) -> ListOf[Item]:
    """`keys` order the rows and are together unique. `show` turns one page of rows into items."""
    counting = select(func.count()).select_from(rows.subquery())
    if paging.cursor:
        position, bound = tuple_(*keys), tuple_(*decode_cursor(paging.cursor, keys))
        rows = rows.where(position < bound if newest_first else position > bound)
    rows = rows.add_columns(*keys).order_by(*(key.desc() if newest_first else key for key in keys))
    page = session().execute(rows.limit(paging.limit + 1)).all()
    more, page = len(page) > paging.limit, page[: paging.limit]
    if total is None:
        total = session().scalar(counting) if more or paging.cursor else len(page)
    return ListOf(
        items=show([row[0] for row in page]),
        total=total or 0,
        next=encode_cursor(page[-1][1:]) if more else None,
    )


def each(show: Callable[[Any], Item]) -> Callable[[Sequence[Any]], list[Item]]:
    return lambda rows: [show(row) for row in rows]
