"""Sets connections up so that they also work through a pooler in session mode, such as PgBouncer."""

from typing import Any

import psycopg
from sqlalchemy import Connection, Engine
from sqlalchemy.pool import ConnectionPoolEntry

from engine.core.errors import OperatorError

_POOLED = "through a pooler"
# In a statement, since PgBouncer refuses `options` in a connection's first packet.
_SET_UP = "SELECT pg_backend_pid(), set_config('timezone', 'UTC', false), set_config('jit', 'off', false)"


def set_up_connection(db: psycopg.Connection[tuple[Any, ...]], entry: ConnectionPoolEntry) -> None:
    db.autocommit = True
    [(pid, *_)] = db.execute(_SET_UP)
    db.autocommit = False
    # A pooler greets its client with a process id that it has made up.
    entry.info[_POOLED] = pid != db.info.backend_pid


def return_to_pooler(_: object, entry: ConnectionPoolEntry) -> None:
    """Closes a connection to a pooler after each use. Idle ones would take all 20 of PgBouncer's default pool."""
    if entry.info.get(_POOLED):
        entry.close()


def is_through_pooler(connection: Connection) -> bool:
    return bool(connection.info[_POOLED])


def refuse_shared_sessions(database: Engine) -> None:
    """Raises if a pooler lends its server connections for less than a whole session."""
    with database.connect() as first:
        if not is_through_pooler(first):
            return
        with database.connect() as second:
            # Such a pooler either reuses the last server connection, or takes them in turn.
            mine, theirs = _server_processes(first), _server_processes(second)
            mine |= _server_processes(first)
    if mine & theirs or len(mine | theirs) > 2:
        raise OperatorError(
            "DATABASE_URL leads to a pooler in transaction mode. Regulars keeps settings, locks and "
            "prepared statements in its sessions, which such a pooler would hand to other clients. Use session "
            "mode (in PgBouncer, pool_mode = session), or the database's own address."
        )


def _server_processes(connection: Connection) -> set[int]:
    connection.execution_options(isolation_level="AUTOCOMMIT")
    pids = {connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one() for _ in range(2)}
    connection.rollback()
    return pids
