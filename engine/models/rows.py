"""Rows as plain objects, read and written in sets. The ORM costs too much per row for the engine's loop."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import starmap
from operator import attrgetter
from typing import Any, TypeVar, cast

import msgspec
from more_itertools import chunked
from msgspec.structs import astuple
from psycopg.abc import Params
from psycopg.types.json import Json as JsonParameter
from sqlalchemy import Column, Table
from sqlalchemy.dialects import postgresql

from engine.core import Connection
from engine.core.adapters import ArrayOf
from engine.models.base import Base

M = TypeVar("M", bound=Base)

# A join for `fetch` that takes a studio and ids. With a plain WHERE, a plan without statistics reads the whole studio.
BY_IDS = "JOIN (SELECT %s::uuid, unnest(%b::uuid[])) k(studio, id) ON (t.studio_id, t.id) = (k.studio, k.id)"
_COPY_SIZE = 20_000  # rows; a COPY that runs for seconds would be ended as frozen
_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]


@cache
def _plain(model: type[Base]) -> type:
    properties = {name: value for name, value in vars(model).items() if isinstance(value, property)}
    return msgspec.defstruct(
        model.__name__,
        [(column.name, Any, _default(column)) for column in _table(model).columns],
        namespace={**properties, "__table__": model.__table__},
        eq=False,
        gc=False,  # a row's values never refer back to it
    )


def plain(model: type[M]) -> type[M]:
    """Returns a class with the model's columns, defaults and properties, and no tie to a session."""
    return cast(type[M], _plain(model))


def _default(column: Column[Any]) -> Any:
    default = getattr(column.default, "arg", None)
    return msgspec.field(default_factory=default.__wrapped__) if callable(default) else default


def _table(model: type[Base] | Base) -> Table:
    return cast(Table, model.__table__)


@cache
def columns_of(model: type[Base], alias: str = "t") -> str:
    return ", ".join(f'{alias}."{column.name}"' for column in _table(model).columns)


def as_json(value: object) -> JsonParameter:
    return JsonParameter(value, dumps=msgspec.json.encode)


def fetch(db: Connection, model: type[M], rest: str, params: Params = ()) -> list[M]:
    """Selects the model's rows as plain objects. `rest` (joins, WHERE and so on) knows the table as `t`."""
    query = f"SELECT {columns_of(model)} FROM {model.__tablename__} t {rest}"
    return list(starmap(plain(model), db.execute(query, params, binary=True).fetchall()))


@cache
def column_types(table: Table) -> dict[str, str]:
    return {column.name: column.type.compile(_DIALECT).lower() for column in table.columns}


def insert_all(db: Connection, rows: Sequence[Base], on_conflict: str = "") -> None:
    """Inserts plain rows of one table. Their values must already have their columns' types."""
    if not rows:
        return
    table = _table(rows[0])
    columns = ", ".join(f'"{name}"' for name in column_types(table))
    if on_conflict:
        source = f"SELECT {columns} FROM json_populate_recordset(NULL::{table.name}, %s)"
        db.execute(f"INSERT INTO {table.name} ({columns}) {source} {on_conflict}", [as_json(rows)])
        return
    for chunk in chunked(cast(Sequence[msgspec.Struct], rows), _COPY_SIZE):
        with db.cursor().copy(f"COPY {table.name} ({columns}) FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(list(column_types(table).values()))
            for row in map(astuple, chunk):
                copy.write_row(row)


def update_all(db: Connection, rows: Sequence[Base], columns: Sequence[str] | None = None) -> None:
    """Writes these columns, or all, of rows of one table. Their values must already have their columns' types."""
    if rows:
        query, types = _update_of(_table(rows[0]), tuple(columns or ()))
        db.execute(query, [_column(type, map(attrgetter(name), rows)) for name, type in types.items()])


def _column(type: str, values: Iterable[Any]) -> ArrayOf:
    return ArrayOf("jsonb" if type.endswith("[]") else type, values)  # there are no arrays of arrays


@lru_cache(maxsize=256)
def _update_of(table: Table, columns: tuple[str, ...]) -> tuple[str, dict[str, str]]:
    """Returns the UPDATE of `columns` or of all, and the name and type of the column that each parameter holds."""
    keys, every = [column.name for column in table.primary_key], column_types(table)
    changed = columns or [name for name in every if name not in keys]
    types = {name: every[name] for name in (*keys, *changed)}
    arrays = ", ".join(f"%b::{_column(type, ()).type}[]" for type in types.values())
    names = ", ".join(f'"{name}"' for name in types)
    settings = ", ".join(f'"{name}" = {_unpacked(name, types[name])}' for name in changed)
    same_row = " AND ".join(f"t.{name} = v.{name}" for name in keys)
    return f"UPDATE {table.name} t SET {settings} FROM unnest({arrays}) v({names}) WHERE {same_row}", types


def _unpacked(name: str, type: str) -> str:
    if type.endswith("[]"):
        return (
            f"""(SELECT list FROM jsonb_to_record(jsonb_build_object('list', v."{name}")) r(list {type}))"""
        )
    return f'v."{name}"'
