"""Runs a compiled condition: for a set of subjects in memory, or over a whole studio."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple, cast
from uuid import UUID
from zoneinfo import ZoneInfo

from psycopg import Cursor
from sqlalchemy import Table
from sqlalchemy.orm import Session

from engine.conditions.facts import Facts, Moment, Scope
from engine.conditions.sql import Compiled
from engine.conditions.syntax import check_condition
from engine.core import Connection, Invalid, raw
from engine.models import Definitions, Json, Member, as_json, column_types
from engine.models.location_limits import whole_tables

_COLUMN_TYPES = column_types(cast(Table, Member.__table__))


class Verdict(NamedTuple):
    holds: bool
    saw: tuple[Any, ...]  # the value of each comparison's field


def evaluate(db: Connection, condition: Compiled, subjects: Sequence[Facts]) -> list[Verdict]:
    """Evaluates it for all subjects in one query. Members are read from memory, and records from the database."""
    columns = ["id", *sorted(condition.columns)]
    readers = [(name, attrgetter(f"member.{name}")) for name in columns] + condition.readers
    declared = ", ".join([*(f"{name} {_COLUMN_TYPES[name]}" for name in columns), *condition.given_columns])
    seen = ", ".join(f"{value} AS v{index}" for index, value in enumerate(condition.values))
    given = as_json([{name: read(subject) for name, read in readers} for subject in subjects])
    rows = db.execute(
        f"""SELECT {condition.test}, seen.*
            FROM ROWS FROM (json_to_recordset(%(subjects)s) AS ({declared})) WITH ORDINALITY m,
                 LATERAL (SELECT {seen} OFFSET 0) seen
            ORDER BY m.ordinality""",
        {**condition.params, "subjects": given},
        binary=True,
    )
    return [Verdict(row[0], row[1:]) for row in rows.fetchall()]


class StudioQuery:
    """A member-only condition over a studio. `source` defines `m`; `test` and `params` complete the SQL."""

    def __init__(
        self,
        db: Connection,
        condition: Json,
        definitions: Definitions,
        moments: Iterable[datetime],
        stand_ins: Mapping[str, str] | None = None,
    ) -> None:
        """`stand_ins` has queries for the condition to read in place of tables."""
        self.db = db
        compiled = Compiled(condition, definitions)
        studio = definitions.studio
        # Calendar bounds are worked out once for each zone in use, not for each member.
        zones = {studio.timezone, *(_member_zones(db, studio.id) if len(compiled.readers) > 1 else ())}
        readers = compiled.readers
        givens = [
            {"zone": zone, **{name: read(Moment(now, ZoneInfo(zone))) for name, read in readers}}
            for now in moments
            for zone in zones
        ]
        in_zone = "given.zone = coalesce(members.timezone, %(zone)s)" if len(zones) > 1 else "true"
        given = f"json_to_recordset(%(givens)s) given(zone text, {', '.join(compiled.given_columns)})"
        self.source = f"""(
            SELECT members.*, given.* FROM members JOIN {given} ON {in_zone}
            WHERE members.studio_id = %(studio)s) m"""
        self.test = f"({compiled.test})"
        if stand_ins and compiled.tables:
            tables = ", ".join(f"{name} AS NOT MATERIALIZED ({query})" for name, query in stand_ins.items())
            self.test = f"(WITH {tables} SELECT {self.test})"
        # The same for the row at hand, in a query that reads `members` itself.
        self.filter = f"(SELECT {self.test} FROM (SELECT members.*, given.* FROM {given} WHERE {in_zone}) m)"
        self.params = compiled.params | {
            "givens": as_json(givens),
            "zone": studio.timezone,
            "studio": studio.id,
        }

    def run(self, sql: str, **params: Any) -> Cursor[tuple[Any, ...]]:
        """Runs `sql`, in which {source} and {test} are filled in."""
        query = sql.format(source=self.source, test=self.test)
        return self.db.execute(query, {**self.params, **params})


def members_where(session: Session, condition: Any, definitions: Definitions, now: datetime) -> StudioQuery:
    """Returns the query. Raises Invalid for a condition that is wrong, or that needs an event or a record."""
    if problems := check_condition(condition, Scope(definitions)):
        raise Invalid(problems)
    return StudioQuery(raw(session), condition, definitions, [now], whole_tables(session))


def count_members(session: Session, condition: Any, definitions: Definitions, now: datetime) -> int:
    query = members_where(session, condition, definitions, now)
    [(count,)] = query.run("SELECT count(*) FROM {source} WHERE {test}")
    return int(count)


def _member_zones(db: Connection, studio_id: UUID) -> list[str]:
    query = "SELECT DISTINCT timezone FROM members WHERE studio_id = %s AND timezone IS NOT NULL"
    return [zone for (zone,) in db.execute(query, [studio_id])]
