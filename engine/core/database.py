"""Connections, the studio-wide locks, waking workers after a commit, and telling an outage from a fault."""

import errno
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, cast
from uuid import UUID

import msgspec
import psycopg
import sqlalchemy.exc
from sqlalchemy import URL, Engine, create_engine, make_url
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.orm import Session

from engine.core.adapters import register_adapters
from engine.core.pooler import return_to_pooler, set_up_connection

Connection = psycopg.Connection[tuple[Any, ...]]

_IDLE_TIMEOUT = "idle_in_transaction_session_timeout"
_NAME = "regulars, timeout "  # tells `end_frozen_work` each transaction's limit
_SCANNING_PLANS = [
    f"enable_{plan}" for plan in ("seqscan", "bitmapscan", "hashjoin", "mergejoin", "material", "memoize")
]
# For callers that must name what they catch.
MAYBE_OUTAGE = (sqlalchemy.exc.DBAPIError, sqlalchemy.exc.TimeoutError, psycopg.Error, OSError)

_PAST_A_LIMIT = "54"  # the class of errors about a value or statement that is too large for PostgreSQL
_TEMPORARY = (
    sqlalchemy.exc.TimeoutError,  # no free connection in the pool
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.IdleInTransactionSessionTimeout,
)


def _refuse_dead(db: Connection, *_: object) -> None:
    """Rejects a pooled connection that was ended, without a round trip: only such a one has data to read."""
    socket = select.poll()
    socket.register(db.fileno(), select.POLLIN)
    if socket.poll(0):
        raise DisconnectionError


ENGINE_OPTIONS: dict[str, Any] = {
    "pool_events": [
        (register_adapters, "connect"),
        (set_up_connection, "connect"),
        (_refuse_dead, "checkout"),
        (return_to_pooler, "checkin"),
    ],
    "pool_use_lifo": True,  # the connection that was used last has the warmest caches
    "json_serializer": msgspec.json.encode,
    "json_deserializer": msgspec.json.decode,
    # A plan made while a table was empty must not outlive that, so only `prepare=True` prepares.
    "connect_args": {"prepare_threshold": sys.maxsize},
}
# A database host that vanishes is an error within seconds, not a request that hangs.
_URL_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}


def driver_url(url: str) -> URL:
    given = make_url(url)
    return given.set(drivername="postgresql+psycopg", query={**_URL_DEFAULTS, **given.query})


def connect(url: str) -> Engine:
    return create_engine(driver_url(url), **ENGINE_OPTIONS)


def raw(session: Session) -> Connection:
    """Returns the driver's connection, inside the session's transaction. Its SQL must name the studio itself."""
    session.flush()
    return cast(Connection, session.connection().connection.driver_connection)


def begin_keyed_work(db: Connection, timeout: int, *, kept_plans: bool = False) -> None:
    """Tunes a transaction that holds locks and only looks rows up by key.

    A process that freezes in it loses its locks after `timeout` seconds, and its look-ups stay index
    scans on tables whose statistics are missing or stale. With `kept_plans`, a prepared statement is planned once.
    """
    values = {_IDLE_TIMEOUT: f"{timeout:d}s", "application_name": f"{_NAME}{timeout:d}"}
    values |= dict.fromkeys(_SCANNING_PLANS, "off")
    values |= {"plan_cache_mode": "force_generic_plan"} if kept_plans else {}
    calls = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in values.items())
    db.execute(f"SELECT concat({calls})", prepare=True)


@contextmanager
def preparing(db: Connection) -> Iterator[None]:
    """Has the connection keep the plans of the block's statements. For keyed work that is small and frequent."""
    before, db.prepare_threshold = db.prepare_threshold, 0
    try:
        yield
    finally:
        db.prepare_threshold = before


def end_kept_plans(db: Connection) -> None:
    """Plans the rest of the transaction's statements afresh.

    A look-up among members or events needs that: a plan made while they were few can use the wrong index.
    """
    db.execute("SET LOCAL plan_cache_mode TO DEFAULT")


def end_keyed_work(db: Connection) -> None:
    names = (_IDLE_TIMEOUT, "application_name", *_SCANNING_PLANS)
    db.execute(";".join(f"SET LOCAL {name} TO DEFAULT" for name in names))


def end_frozen_work(db: Connection) -> None:
    """Ends the keyed work of processes that froze in mid-transfer, which no time-out of PostgreSQL's covers."""
    db.execute(
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
           WHERE datname = current_database() AND usename = current_user
             AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
             AND query_start < now() - substring(application_name FROM %s)::int * interval '1 second'""",
        [f"^{_NAME}([0-9]+)$"],
    )


class Lock(IntEnum):
    SETUP = 1  # shared by batches; exclusive while the studio's set-up changes
    INTAKE = 2  # shared by requests that are storing events
    ADOPTION = 3  # held while members are matched by email
    DRAFTS = 4  # held while a draft is saved
    IMAGES = 42  # held while a picture is counted against the studio's limit
    FORMS = 41  # held while an admin form is compared with what is stored, and saved; taken first
    REPLIES = 7  # held while a reply is stored or reviewed; taken before SETUP
    GEOCODING = 19  # of the installation: held by the one worker that is geocoding
    SIGNUPS = 10  # held while sign-ups are counted against their limits
    SLOTS = 20  # of the installation: held while messages are marked as sending
    ATTRIBUTION = 50  # held while what followed messages is written; taken after INTAKE
    IMPORT = 30  # held by the one import that is creating members without an id


def lock_key(lock: Lock, studio_id: UUID) -> tuple[int, int]:
    return lock.value, studio_id.int & 0x7FFFFFFF


def lock_studio(db: Connection, lock: Lock, studio_id: UUID, *, shared: bool = False) -> None:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    db.execute(f"SELECT {function}(%s::int, %s::int)", lock_key(lock, studio_id))


def try_lock_studios(
    db: Connection, lock: Lock, studio_ids: list[UUID], attempt: str = "pg_try_advisory_xact_lock_shared({0})"
) -> list[UUID]:
    """Tries each studio's lock without waiting, and returns those for which the attempt succeeded."""
    keys = [lock_key(lock, studio_id)[1] for studio_id in studio_ids]
    query = f"SELECT {attempt.format(f'{lock:d}, key')} FROM unnest(%s::int[]) key"
    return [studio_id for studio_id, (got,) in zip(studio_ids, db.execute(query, [keys]), strict=True) if got]


def wake_after_commit(session: Session, studio_id: UUID) -> None:
    """Asks for the studio's workers once this transaction commits. A lost wake-up only costs a heartbeat."""
    session.info.setdefault("wake", set()).add(studio_id)


def resume_after_commit(session: Session) -> None:
    """Says that this transaction records a provider's report, so it wakes the actor that resumes journeys."""
    session.info["resume"] = True


def is_outage(error: BaseException) -> bool:
    """Says whether the same work could succeed later."""
    error = getattr(error, "orig", None) or error
    if isinstance(error, psycopg.OperationalError):
        return not (error.sqlstate or "").startswith(_PAST_A_LIMIT)
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
    return isinstance(error, _TEMPORARY)
