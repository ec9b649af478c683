"""Limits a session to the members of some locations. `location_views` says which rows that leaves."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar, TypeVarTuple, cast

from psycopg.pq import TransactionStatus
from sqlalchemy import (
    ColumnElement,
    Select,
    SQLColumnExpression,
    TableClause,
    column,
    event,
    func,
    table,
    text,
    true,
)
from sqlalchemy import Connection as OrmConnection
from sqlalchemy.orm import Session, SessionTransaction

from engine.core import Connection
from engine.models.base import Base
from engine.models.location_views import SCHEMA, SETTING, STUDIO_SETTING, WHOLE_TABLES
from engine.models.tenancy import TenancyError, studio_id_of

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Columns = TypeVarTuple("Columns")

# PostgreSQL skips a missing schema on the path, which would open everything. The cast fails instead.
_LIMIT = f"""
    SELECT '{SCHEMA}.members'::regclass, set_config('{SETTING}', %s::text[]::text, true),
           set_config('{STUDIO_SETTING}', %s::text, true),
           set_config('search_path', '{SCHEMA},' || current_setting('search_path'), true)"""
_LIFT = "SET LOCAL search_path TO DEFAULT"


def limit_to(session: Session, names: Iterable[str] | None) -> None:
    """Limits this and every later transaction to the locations with these folded names. None lifts the limit."""
    limit = None if names is None else sorted(names)
    if limit == location_limit(session):
        return
    try:
        session.flush()
    finally:
        session.info["locations"] = limit
    # A transaction that has failed can only be rolled back, and the next one takes the limit as it begins.
    if session.in_transaction() and session.is_active:
        db = _driver(session.connection())
        if db.info.transaction_status != TransactionStatus.INERROR:
            db.execute(_LIFT)
            if limit is not None:
                db.execute(_LIMIT, [limit, studio_id_of(session)])


def location_limit(session: Session) -> list[str] | None:
    """The folded names of the session's locations, other names included, or None if it has no limit."""
    return session.info.get("locations")


def at_own_locations(session: Session, column: SQLColumnExpression[str | None]) -> ColumnElement[bool]:
    """A filter for what takes place at a location, such as a class. Without a limit, everything passes."""
    limit = location_limit(session)
    return true() if limit is None else func.lower(column).in_(limit)


@contextmanager
def limited_to(session: Session, names: Iterable[str] | None) -> Iterator[None]:
    before = location_limit(session)
    try:
        limit_to(session, names)
        yield
    finally:
        limit_to(session, before)


def across_locations(
    service: Callable[Concatenate[Session, Arguments], Returned],
) -> Callable[Concatenate[Session, Arguments], Returned]:
    """Lifts the limit while a service runs. Its caller must have looked up, under the limit, what it acts on.

    Consent, shared addresses and journeys reach across locations, so the engine must see the whole studio.
    """

    @wraps(service)
    def lifted(session: Session, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with limited_to(session, None):
            return service(session, *args, **kwargs)

    return lifted


def whole(session: Session, model: type[Base]) -> TableClause:
    """One of `WHOLE_TABLES` without the limit, and without the filter by studio.

    Only for rows that are joined to one that stays limited, where checking each again would be slow.
    """
    name = model.__tablename__ if location_limit(session) is None else f"whole_{model.__tablename__}"
    return table(name, *(column(one.name, one.type) for one in model.__table__.columns))


def read_whole(session: Session, query: Select[*Columns], model: type[Base]) -> Select[*Columns]:
    """As `whole`, for a query that is already built. It keeps the filter by studio."""
    name = model.__tablename__
    if stand_in := whole_tables(session).get(name):
        return query.add_cte(text(stand_in).columns().cte(name).prefix_with("NOT MATERIALIZED"))
    return query


def whole_tables(session: Session) -> dict[str, str]:
    """As `whole`, for SQL that is already written: queries to put in a WITH clause under their tables' names."""
    names = () if location_limit(session) is None else WHOLE_TABLES
    return {name: f"SELECT * FROM whole_{name}" for name in names}


def require_no_limit(session: Session) -> None:
    if location_limit(session) is not None:
        raise TenancyError("This session is limited to locations. Mark the service `across_locations`.")


@event.listens_for(Session, "after_begin")
def _limit_transaction(session: Session, transaction: SessionTransaction, connection: OrmConnection) -> None:
    if (limit := location_limit(session)) is not None and not transaction.nested:
        _driver(connection).execute(_LIMIT, [limit, studio_id_of(session)])


def _driver(connection: OrmConnection) -> Connection:
    return cast(Connection, connection.connection.driver_connection)
