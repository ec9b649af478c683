"""Loads a backup's tables inside the caller's transaction.

`pg_restore` only turns the dump into SQL. Left to connect, a newer one would send settings that an older
server refuses, and it would commit before sending is held.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import cast

import psycopg
import sqlalchemy
from more_itertools import before_and_after, chunked
from psycopg.sql import SQL, Identifier

from engine.core import Connection, OperatorError
from engine.operations.archive import open_dump
from engine.operations.clients import output_of
from engine.operations.programs import postgres_client

# The first pg_restore that reads each version of pg_dump's file format.
_FIRST_READER = {(1, 14): 15, (1, 15): 16, (1, 16): 17}
_OPTIONS = "--file=-", "--clean", "--if-exists", "--no-owner", "--no-acl", "--no-comments", "--no-tablespaces"
_PREAMBLE = re.compile(rb"$|--|\\restrict |SET |SELECT pg_catalog.set_config")
_SET_IF_KNOWN = "SELECT set_config(name, %s, true) FROM pg_settings WHERE name = %s"
_ROWS_A_WRITE = 100


@dataclass(frozen=True)
class Dump:
    file: Path
    reader: Path  # a pg_restore that understands it
    schema: str  # holds Regulars' tables. Others belong to the database's host or its operator
    extensions: list[str]


def inspect_dump(file: Path) -> Dump:
    """Reads the dump's table of contents, or says which program that needs."""
    with open_dump(file) as dump:
        version = tuple(dump.read(7)[5:])  # after the letters PGDMP
    needed = min((major for known, major in _FIRST_READER.items() if known >= version), default=19)
    try:
        reader = postgres_client("pg_restore", needed)
    except OperatorError as error:
        raise OperatorError(f"{file} needs pg_restore {needed} or later. {error}") from None
    with open_dump(file) as dump, output_of(reader, ["--list"], dump) as output:
        contents = output.read().decode()
    if not (schema := re.search(r" TABLE (?!DATA )(.+) alembic_version ", contents)):
        raise OperatorError(f"{file} holds no database of Regulars.")
    return Dump(file, reader, schema[1], re.findall(r"\d EXTENSION - (\S+)", contents))


def prepare_for(connection: sqlalchemy.Connection, dump: Dump) -> None:
    """Creates the schema and the extensions, and checks that Regulars would find tables in that schema."""
    db = _driver(connection)
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [dump.schema]).fetchone():
        db.execute(SQL("CREATE SCHEMA {}").format(Identifier(dump.schema)))
    if db.execute("SELECT current_schema()").fetchone() != (dump.schema,):
        raise OperatorError(
            f"The backup's tables are in the schema “{dump.schema}”, where Regulars would not find them. "
            "Put it first on this database's search_path."
        )
    # Regulars needs none. A host's may be closed to this user, and an operator's index may need one.
    for name in dump.extensions:
        with suppress(psycopg.DatabaseError), db.transaction():
            db.execute(SQL("CREATE EXTENSION IF NOT EXISTS {}").format(Identifier(name)))


def load_dump(connection: sqlalchemy.Connection, dump: Dump) -> None:
    db = _driver(connection)
    with (
        open_dump(dump.file) as source,
        output_of(dump.reader, [*_OPTIONS, f"--schema={dump.schema}"], source) as script,
    ):
        preamble, statements = before_and_after(lambda line: bool(_PREAMBLE.match(line)), script)
        for name, value in re.findall(r"^SET (\w+) = '?(.*?)'?;", b"".join(preamble).decode(), re.M):
            db.execute(_SET_IF_KNOWN, [value, name])
        _run(db, iter(statements))


def _run(db: Connection, lines: Iterator[bytes]) -> None:
    """Runs a script in which each COPY is followed by its rows, as psql would."""
    pending: list[bytes] = []
    for line in lines:
        if line.startswith(b"COPY ") and line.endswith(b" FROM stdin;\n"):
            db.execute(b"".join(pending))
            pending.clear()
            _copy(db, line, takewhile(b"\\.\n".__ne__, lines))
        elif not line.startswith(b"\\unrestrict "):
            pending.append(line)
    db.execute(b"".join(pending))


def _copy(db: Connection, statement: bytes, rows: Iterable[bytes]) -> None:
    with db.cursor().copy(statement) as copy:
        for some in chunked(rows, _ROWS_A_WRITE):
            copy.write(b"".join(some))


def _driver(connection: sqlalchemy.Connection) -> Connection:
    return cast(Connection, connection.connection.driver_connection)
