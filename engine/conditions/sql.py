"""The one evaluator: compiles a condition to a bound SQL expression over a member row `m`.

What only Python knows (the record at hand, the bounds of a period in the member's calendar) is
*given*: computed for each subject and passed in as a further column of `m`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from math import cos, radians, sin, sqrt
from operator import attrgetter, methodcaller
from typing import Any

from engine.conditions import class_times, periods
from engine.conditions.facts import Facts
from engine.conditions.synonyms import TEXT_TESTS, any_name_passes
from engine.conditions.syntax import Comparison
from engine.core import fold, start_of, values
from engine.core.values import UNKNOWN_YEAR
from engine.members.attributes import BETWEEN_ITEMS, LANGUAGE
from engine.models import Definitions, Json

_SQL_TYPES = {
    "text": "text",
    "number": "numeric",
    "money": "numeric",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamptz",
}
_SIGNS = {"eq": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_REACHED_STATE_AT = {
    "attended": "checked_in_at",
    "cancelled": "cancelled_at",
    "completed": "paid_at",
    "refunded": "refunded_at",
}
_EQUATOR_KM, _ECCENTRICITY_SQUARED, _MEAN_DIAMETER_KM = 6378.137, 0.00669437999014, 12742.018


class Compiled:
    """A condition as SQL. `test` is true or false, never null.

    With `explained`, it reads each comparison's value from `seen.vN`. The query must define those from `values`,
    and can then also return them.
    """

    def __init__(self, condition: Json, definitions: Definitions, *, explained: bool = False) -> None:
        self.sources = [condition]  # with those of the segments that it names
        self.definitions = definitions
        self.params: dict[str, Any] = {}
        self.values: list[str] = []
        # The given columns of `m`: their declarations, and their names with how to read each from a subject.
        self.given_columns = ["now timestamptz"]
        self.readers: list[tuple[str, Callable[[Any], Any]]] = [("now", attrgetter("now"))]
        self.columns: set[str] = set()
        self.tables: set[str] = set()
        self.changes_with_time = False
        self.test = self._condition(condition, explained)
        self._query = repr((self.sources, self.test, self.values, self.params))

    def __eq__(self, other: object) -> bool:
        """Compares the SQL and its parameters, so that studios with the same condition can share a query."""
        return isinstance(other, Compiled) and self._query == other._query

    def __hash__(self) -> int:
        return hash(self._query)

    def _condition(self, condition: Json, explained: bool) -> str:
        if "not" in condition:
            return f"NOT {self._condition(condition['not'], explained)}"
        if "field" not in condition:
            [(joiner, parts)] = condition.items()
            separator = " AND " if joiner == "and" else " OR "
            return f"({separator.join(self._condition(part, explained) for part in parts)})"
        comparison = Comparison.of(condition, self.definitions)
        self.changes_with_time |= comparison.changes_with_time
        value = self._value(comparison)
        if explained:
            self.values.append(value)
            value = f"seen.v{len(self.values) - 1}"
        negated = comparison.operator in ("ne", "empty")
        tests = [self._holds(comparison, value), *self._holds_for_synonyms(comparison, value)]
        return f"{'NOT ' * negated}coalesce({' OR '.join(tests)}, false)"

    def _value(self, comparison: Comparison) -> str:
        field = comparison.field
        self.columns.update(field.columns)
        if field.table:
            self.tables.add(field.table)
        if field.filters:
            return self._aggregate(comparison)
        if field.type == "segments":
            self.sources.append(self.definitions.segments[comparison.value].condition)
            return f"({self._condition(self.sources[-1], False)})"
        if field.type == "tags":
            return f"(m.tags ? {self._bind(fold(comparison.value))})"
        if field.type == "address":
            return self._distance_km(comparison.value.location)
        if field.sql and field.record_columns:
            given = {
                name: self._given(_SQL_TYPES[type], methodcaller("of_record", name))
                for name, type in field.record_columns
            }
            if "{local_start}" in field.sql:
                given["local_start"] = self._local_start(given["starts_at"], given["location"])
            return f"({field.sql.format(**given)})::{_SQL_TYPES[field.type]}"
        if sql := field.sql:
            if "{zone}" in sql:
                sql = sql.format(zone=self._bind(self.definitions.studio.timezone))
            return f"({sql})::{_SQL_TYPES[field.type]}"
        assert field.read
        read = partial(_data_as, comparison.type, field.read) if field.type == "any" else field.read
        return self._given(_SQL_TYPES[comparison.type], read)

    def _holds(self, comparison: Comparison, seen: str) -> str:
        """Returns the test of `seen`, which it reads once. `ne` and `empty` give the test that they negate."""
        operator, value = "eq" if comparison.operator == "ne" else comparison.operator, comparison.value
        if operator == "has":
            return seen
        if operator == "within_distance":
            return f"{seen} <= {self._bind(value.in_km)}"
        if operator in ("empty", "not_empty"):
            return f"btrim({seen}) <> ''" if comparison.type == "text" else f"{seen} IS NOT NULL"
        if comparison.type in ("date", "timestamp"):
            return self._in_period(comparison, seen)
        if comparison.type != "text":
            wanted = self._bind(value)
            return f"{seen} = ANY({wanted})" if operator == "in" else f"{seen} {_SIGNS[operator]} {wanted}"
        if comparison.field.path == LANGUAGE and operator in ("eq", "in"):
            # "es" covers "es-MX", and a member without a language has the studio's.
            patterns = [f"{tag}-%" for tag in (value if operator == "in" else [value])]
            own = f"coalesce({seen}, {self._bind(self.definitions.studio.language)})"
            return f"{own} || '-' LIKE ANY({self._bind(patterns)}::text[])"
        seen = f"lower(btrim({seen}))"
        if operator == "in":
            return f"{seen} = ANY(ARRAY(SELECT lower(unnest({self._bind(value)}::text[]))))"
        wanted = f"lower({self._bind(value)})"
        if operator == "contains":
            return f"strpos({seen}, {wanted}) > 0"
        return f"starts_with({seen}, {wanted})" if operator == "starts_with" else f"{seen} = {wanted}"

    def _holds_for_synonyms(self, comparison: Comparison, seen: str) -> Iterator[str]:
        """Yields a further test for each renamed location or reworded choice that passes under one of its names."""
        if comparison.type != "text" or comparison.operator not in TEXT_TESTS:
            return
        for synonyms in self.definitions.synonyms.get(comparison.field.path, ()):
            if any_name_passes(synonyms.names, comparison.operator, comparison.value):
                test = self._is_among(f"btrim({seen})", synonyms.names)
                if synonyms.form:
                    test += f" AND {self._given('text', _form_answered)} = {self._bind(synonyms.form)}"
                yield f"({test})"

    def _is_among(self, text: str, names: Iterable[str]) -> str:
        return f"lower({text}) IN ({', '.join(f'lower({self._bind(name)})' for name in names)})"

    def _in_period(self, comparison: Comparison, seen: str) -> str:
        operator, value = comparison.operator, comparison.value
        if comparison.field.yearly and operator in periods.RELATIVE:
            days = self._given("text[]", partial(periods.anniversaries, operator, value))
            return f"to_char({seen}, 'MM-DD') = ANY({days})"
        if comparison.type == "date":
            if comparison.field.yearly:  # a birthday without a year is neither before nor after any date
                seen = f"CASE WHEN extract(year FROM {seen}) <> {UNKNOWN_YEAR} THEN {seen} END"
            return f"{seen} <@ {self._given('daterange', partial(periods.date_range, operator, value))}"
        return f"{seen} <@ {self._given('tstzrange', partial(periods.timestamp_range, operator, value))}"

    def _aggregate(self, comparison: Comparison) -> str:
        table, filters = comparison.field.table, comparison.filters
        state = _counted_state(comparison)
        in_state = f"state = {self._bind(state)}" if state else "state IN ('booked', 'attended')"
        tests = ["member_id = m.id"]
        for name in ("class_name", "instructor", "purchase_type", "name"):
            if wanted := getattr(filters, name):
                text = f"lower({self._bind(wanted.strip())})"
                test = f"lower({name}) = {text}"
                if name == "purchase_type":  # an order of several lines has each of their types
                    listed = f"strpos({name}, '{BETWEEN_ITEMS}') > 0"
                    test += (
                        f" OR {listed} AND {text} = ANY(string_to_array(lower({name}), '{BETWEEN_ITEMS}'))"
                    )
                tests.append(f"({test})")
        if filters.time_of_day:
            own = class_times.TIME_OF_DAY.format(local_start=self._local_start("starts_at", "location"))
            tests.append(f"{own} = {self._bind(fold(filters.time_of_day))}")
        if filters.location:
            tests.append(self._is_among("location", self.definitions.names_of_location(filters.location)))
        if filters.same_location:
            tests.append(self._same_location(self._given("text", lambda facts: facts.of_record("location"))))
        moment = f"coalesce({', '.join(reached_state_at(comparison))})"
        if (within := filters.within) is not None and comparison.field.looks_ahead:
            tests.append(
                f"{moment} <= {self._given('timestamptz', lambda at: within.after(at.now, at.zone))}"
            )
        elif within is not None:
            start = self._given("timestamptz", lambda at: within.before(at.now, at.zone))
            tests.append(f"{moment} > {start} AND {moment} <= m.now")
        if filters.since_trigger:
            start = self._given("timestamptz", lambda facts: facts.trigger_at)
            trigger = self._given("text", partial(_trigger_id_in, table))
            tests.append(f"{moment} > {start} AND external_id IS DISTINCT FROM {trigger}")
        tests.append(comparison.field.counted or in_state)
        return f"(SELECT {comparison.field.sql} FROM {table} WHERE {' AND '.join(tests)})"

    def _local_start(self, starts_at: str, location: str) -> str:
        return class_times.local_start(starts_at, location, self.definitions, self._bind)

    def _same_location(self, at_hand: str) -> str:
        tests = [f"lower(location) = lower({at_hand})"]
        for synonyms in self.definitions.synonyms.get("booking.location", ()):
            tests.append(" AND ".join(self._is_among(side, synonyms.names) for side in ("location", at_hand)))
        return f"({' OR '.join(tests)})"

    def _distance_km(self, location_name: str) -> str:
        """The chord through the WGS-84 ellipsoid, bent to the mean radius: within a metre at 100 km."""
        location = self.definitions.locations_by_name[fold(location_name)]
        assert location.latitude is not None and location.longitude is not None
        self.columns |= {"latitude", "longitude", "geocoded_latitude", "geocoded_longitude"}
        x, y, z = map(self._bind, _in_space(radians(location.latitude), radians(location.longitude)))
        supplied = "m.latitude IS NOT NULL AND m.longitude IS NOT NULL"
        return f"""(
            SELECT {_MEAN_DIAMETER_KM} * asin(least(1, sqrt(
                (r * cosd(lat) * cosd(lon) - {x}) ^ 2 + (r * cosd(lat) * sind(lon) - {y}) ^ 2
                + (r * (1 - {_ECCENTRICITY_SQUARED}) * sind(lat) - {z}) ^ 2) / {_MEAN_DIAMETER_KM}))
            FROM (SELECT CASE WHEN {supplied} THEN m.latitude ELSE m.geocoded_latitude END AS lat,
                         CASE WHEN {supplied} THEN m.longitude ELSE m.geocoded_longitude END AS lon) place,
                 LATERAL (SELECT {_EQUATOR_KM} / sqrt(1 - {_ECCENTRICITY_SQUARED} * sind(lat) ^ 2) AS r) curve
            WHERE lat IS NOT NULL)"""

    def _bind(self, value: Any) -> str:
        name = f"p{len(self.params)}"
        self.params[name] = value
        return f"%({name})s"

    def _given(self, sql_type: str, read: Callable[[Any], Any]) -> str:
        name = f"g{len(self.readers)}"
        self.given_columns.append(f"{name} {sql_type}")
        self.readers.append((name, read))
        return f"m.{name}"


def compiled(condition: Json, definitions: Definitions) -> Compiled:
    """Compiles with a cache. Only for conditions that live as long as the definitions: versions' and segments'."""
    found: Compiled | None = definitions.compiled.get(id(condition))
    if found is None:
        found = definitions.compiled[id(condition)] = Compiled(condition, definitions, explained=True)
    return found


def reached_state_at(aggregate: Comparison) -> tuple[str, ...]:
    """The columns, of which the first that is set places a record in an aggregate's period."""
    if (field := aggregate.field).record_time:
        return (field.record_time, "state_at") if field.table == "bookings" else (field.record_time,)
    column = _REACHED_STATE_AT.get(_counted_state(aggregate) or "")
    # A booking first seen at its check-in was booked no later than that.
    return (column,) if column else ("booked_at", "checked_in_at", "state_at")


def _counted_state(aggregate: Comparison) -> str | None:
    state = aggregate.filters.state
    return fold(state) if state else "completed" if aggregate.field.table == "orders" else None


def _in_space(latitude: float, longitude: float) -> tuple[float, float, float]:
    radius = _EQUATOR_KM / sqrt(1 - _ECCENTRICITY_SQUARED * sin(latitude) ** 2)
    ring = radius * cos(latitude)
    return ring * cos(longitude), ring * sin(longitude), radius * (1 - _ECCENTRICITY_SQUARED) * sin(latitude)


def _form_answered(facts: Facts) -> str:
    return str(facts.data.get("page"))


def _trigger_id_in(table: str | None, facts: Facts) -> str | None:
    kind, record_id = facts.trigger_record or (None, None)
    return record_id if f"{kind}s" == table else None


def _data_as(type: str, read: Callable[[Facts], Any], facts: Facts) -> Any:
    """Reads event data as this type. A value of another type counts as empty."""
    value = read(facts)
    written = str(value).lower() if isinstance(value, bool) else value
    with suppress(ValueError):
        if type == "boolean":
            return values.one_of("true", "false")(written) == "true"
        if type == "timestamp":
            moment = values.day_or_timestamp(value)
            return moment if isinstance(moment, datetime) else start_of(moment, facts.zone)
        return values.number(value) if type == "number" else values.text(written)
    return None
