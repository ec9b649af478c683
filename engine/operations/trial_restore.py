"""Proves a backup by restoring it into a scratch database, in a transaction that is never committed.

So no worker can see the copy, and PostgreSQL itself discards it if this process is killed. That leaves
an empty database, which the next trial, start or nightly backup drops.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from psycopg.errors import InsufficientPrivilege
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError, OperationalError, ProgrammingError

from engine.core import OperatorError, connect
from engine.operations.archive import read_manifest
from engine.operations.failures import first_line
from engine.operations.loading import inspect_dump, load_dump, prepare_for
from engine.operations.schema import require_known, upgrade

log = logging.getLogger(__name__)

_LOCK = "0, 1"  # held, in the live database, by whoever uses the scratch one
_LIVE = text("""SELECT 'regulars_trial_restore_' || oid, quote_literal(datcollate), quote_literal(datctype)
                FROM pg_database WHERE datname = current_database()""")
_COUNTS = text("SELECT (SELECT count(*) FROM studios), (SELECT count(*) FROM members)")


class NoScratchDatabase(OperatorError):
    """The trial could not be made, which says nothing about the backup."""


def try_restoring(database: Engine, file: Path) -> tuple[int, int]:
    """Loads and migrates the backup as a restore would. Returns its numbers of studios and members."""
    require_known(read_manifest(file).schema_revision, str(file))
    dump = inspect_dump(file)
    with _scratch_database(database) as copy:
        copy.execute(
            text("SELECT set_config('search_path', quote_ident(:name), true)"), {"name": dump.schema}
        )
        prepare_for(copy, dump)
        load_dump(copy, dump)
        upgrade(copy)
        studios, members = copy.execute(_COUNTS).one()
    return studios, members


def drop_abandoned_trial(database: Engine) -> None:
    with _outside_transactions(database) as live:
        if live.scalar(text(f"SELECT pg_try_advisory_lock({_LOCK})")):
            _drop(live)


@contextmanager
def _scratch_database(database: Engine) -> Iterator[Connection]:
    with _outside_transactions(database) as live:
        live.execute(text(f"SELECT pg_advisory_lock({_LOCK})"))
        _drop(live)
        name = _create(live)
        scratch = connect(database.url.set(database=name).render_as_string(hide_password=False))
        try:
            with _enter(scratch, name) as copy:
                try:
                    yield copy
                finally:
                    copy.invalidate()  # even in mid-statement, closing it discards everything
        finally:
            scratch.dispose()
            _drop(live)


def _create(live: Connection) -> str:
    name, collation, letters = live.execute(_LIVE).one()
    locale = f"ENCODING 'UTF8' LC_COLLATE {collation} LC_CTYPE {letters}"
    try:
        live.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE template0 {locale}")
    except ProgrammingError as error:
        if not isinstance(error.orig, InsufficientPrivilege):
            raise
        user = live.scalar(text("SELECT quote_ident(current_user)"))
        raise NoScratchDatabase(
            f"the database user may not create a scratch database. To allow it: ALTER ROLE {user} CREATEDB"
        ) from None
    return str(name)


def _enter(scratch: Engine, name: str) -> Connection:
    unreachable = (
        f"DATABASE_URL does not lead to the scratch database {name}. Run this with a direct address."
    )
    try:
        copy = scratch.connect()
    except OperationalError as error:
        raise NoScratchDatabase(f"{unreachable} It said: {first_line(error)}") from None
    # A pooler, or `?dbname=`, can send any name to the live database.
    if copy.scalar(text("SELECT current_database()")) != name:
        copy.close()
        raise NoScratchDatabase(unreachable)
    return copy


def _drop(live: Connection) -> None:
    """Drops the scratch database, if any. It is empty, so a failure is no reason to stop anything."""
    try:
        live.exec_driver_sql(f"DROP DATABASE IF EXISTS {live.scalar(_LIVE)} WITH (FORCE)")
    except DBAPIError as error:
        log.warning("Could not drop the scratch database", extra={"error": first_line(error)})


@contextmanager
def _outside_transactions(database: Engine) -> Iterator[Connection]:
    with database.connect().execution_options(isolation_level="AUTOCOMMIT") as live:
        try:
            yield live
        finally:
            live.invalidate()  # frees the lock
