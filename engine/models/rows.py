"""Rows as plain objects, read and written in sets. The ORM costs too much per row for the engine's loop."""

from collections.abc import Sequence
from functools import cache
from operator import is_not
from typing import Any, TypeVar, cast

import msgspec
from psycopg.abc import Params
from psycopg.types.json import Json as JsonParameter
from sqlalchemy import ARRAY, JSON, Column, Table

from engine.database import Connection
from engine.models.base import Base

M = TypeVar("M", bound=Base)

# Takes a studio and a list of ids. Given the studio as a constant, a plan without statistics reads all its rows.
BY_IDS = "JOIN (SELECT %s::uuid, unnest(%b::uuid[])) k(studio, id) ON (t.studio_id, t.id) = (k.studio, k.id)"


@cache
def _plain(model: type[Base]) -> type:
    properties = {name: value for name, value in vars(model).items() if isinstance(value, property)}
    return msgspec.defstruct(
        model.__name__,
        [(column.name, Any, _default(column)) for column in _table(model).columns],
        namespace={**properties, "__table__": model.__table__},
        eq=False,
    )


def plain(model: type[M]) -> type[M]:
    """A class with the model's columns, defaults and properties, and no tie to a session."""
    return cast(type[M], _plain(model))


def _default(column: Column[Any]) -> Any:
    default = getattr(column.default, "arg", None)
    return msgspec.field(default_factory=default.__wrapped__) if callable(default) else default


def _table(model: type[Base] | Base) -> Table:
    return cast(Table, model.__table__)


def columns_of(model: type[Base], alias: str = "t") -> str:
    return ", ".join(f'{alias}."{column.name}"' for column in _table(model).columns)


def as_json(value: object) -> JsonParameter:
    return JsonParameter(value, dumps=msgspec.json.encode)


def fetch(db: Connection, model: type[M], rest: str, params: Params = ()) -> list[M]:
    """Rows of the model's table, which `rest` (joins, WHERE and so on) knows as `t`."""
    row_class = plain(model)
    query = f"SELECT {columns_of(model)} FROM {model.__tablename__} t {rest}"
    return [row_class(*row) for row in db.execute(query, params, binary=True).fetchall()]


def insert_all(db: Connection, rows: Sequence[Base], on_conflict: str = "") -> None:
    if rows:
        name, columns = _table(rows[0]).name, ", ".join(f'"{c.name}"' for c in _table(rows[0]).columns)
        source = f"SELECT {columns} FROM json_populate_recordset(NULL::{name}, %s)"
        db.execute(f"INSERT INTO {name} ({columns}) {source} {on_conflict}", [as_json(rows)])


def snapshot(row: Any) -> tuple[Any, ...]:
    return msgspec.structs.astuple(row)


def changed_columns(rows: Sequence[Any], snapshots: Sequence[tuple[Any, ...]]) -> list[str]:
    """Those that differ in any of the rows, and those whose values can be changed in place."""
    before, after = zip(*snapshots, strict=True), zip(*map(snapshot, rows), strict=True)
    return [
        column.name
        for column, old, new in zip(_table(rows[0]).columns, before, after, strict=True)
        if isinstance(column.type, JSON | ARRAY) or any(map(is_not, old, new))
    ]


def update_all(db: Connection, rows: Sequence[Base], columns: Sequence[str] | None = None) -> None:
    if rows:
        table = _table(rows[0])
        keys = [column.name for column in table.primary_key]
        changed = columns or [column.name for column in table.columns if not column.primary_key]
        sent = [{name: getattr(row, name) for name in (*keys, *changed)} for row in rows] if columns else rows
        settings = ", ".join(f'"{name}" = v."{name}"' for name in changed)
        same_row = " AND ".join(f"t.{name} = v.{name}" for name in keys)
        source = f"json_populate_recordset(NULL::{table.name}, %s) v"
        db.execute(f"UPDATE {table.name} t SET {settings} FROM {source} WHERE {same_row}", [as_json(sent)])
