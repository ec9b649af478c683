"""Conditions stay plain JSON. This checks them, and reads one comparison into its typed parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine.conditions.class_times import TIMES_OF_DAY
from engine.conditions.facts import Scope
from engine.conditions.fields import Field, field_named, find_field
from engine.conditions.operators import OPERATORS_BY_TYPE, compared_as, read_value
from engine.conditions.periods import RELATIVE
from engine.core import Duration, Invalid, Label, Problem, StrictModel, fold, listed, pointer_to, quoted
from engine.core.errors import MOST_PROBLEMS
from engine.core.text import quoted_label
from engine.members.attributes import RECORD_ATTRIBUTES
from engine.models import Definitions, Json

MAX_COMPARISONS = 200
MAX_DEPTH = 20
# Counting those inside the segments that a condition names.
_MAX_EXPANDED = 1000


class Filters(StrictModel):
    state: Label | None = None
    class_name: Label | None = None
    instructor: Label | None = None
    time_of_day: Label | None = None
    purchase_type: Label | None = None
    name: Label | None = None
    location: Label | None = None
    same_location: bool = False
    within: Duration | None = None
    since_trigger: bool = False


@dataclass(frozen=True)
class Comparison:
    field: Field
    type: str
    operator: str
    value: Any
    filters: Filters

    @classmethod
    def of(cls, raw: Json, definitions: Definitions) -> "Comparison":
        """Reads a comparison that has been checked. Raises LookupError if its field has since been deleted."""
        field = field_named(raw["field"], definitions)
        if field is None:
            raise LookupError(f"The field {quoted(raw['field'])} no longer exists.")
        operator, value = raw["operator"], raw.get("value")
        filters = Filters.read(raw.get("filters") or {})
        type = compared_as(field, operator, value)
        return cls(field, type, operator, read_value(field, operator, value), filters)

    @property
    def changes_with_time(self) -> bool:
        """Whether its answer can change while the member and their records stay the same."""
        is_against_now = self.operator in RELATIVE or (
            self.operator in ("before", "after") and self.value is None
        )
        return is_against_now or self.field.changes_with_time or self.filters.within is not None


def comparisons_in(condition: Json) -> Iterator[Json]:
    """Yields them in reading order, which is also the order of the values that an evaluation saw."""
    if "field" in condition:
        yield condition
    else:
        for part in [condition["not"]] if "not" in condition else condition.get("and") or condition["or"]:
            yield from comparisons_in(part)


def check_condition(condition: Any, scope: Scope, pointer: str = "") -> list[Problem]:
    checker = _Checker(scope)
    try:
        checker.check(condition, pointer, 1)
        if not checker.problems:
            checker.expand(condition, ())
    except ValueError as error:
        return [Problem(pointer, str(error))]
    return checker.problems


class _Checker:
    """Collects problems. Raises ValueError past a limit, so that a huge condition is not read to its end."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.problems: list[Problem] = []
        self.comparisons = self.expanded = 0

    def check(self, raw: Any, pointer: str, depth: int) -> None:
        if len(self.problems) >= MOST_PROBLEMS and isinstance(raw, dict) and len(raw) > 4:
            return  # it has unknown keys, and enough problems have been named
        if depth > MAX_DEPTH + 1:
            raise ValueError(f"A condition can be nested at most {MAX_DEPTH} levels deep.")
        joiner = next(iter(raw)) if isinstance(raw, dict) and len(raw) == 1 else None
        if joiner == "not":
            self.check(raw["not"], f"{pointer}/not", depth + 1)
        elif joiner in ("and", "or") and isinstance(raw[joiner], list) and raw[joiner]:
            for index, part in enumerate(raw[joiner]):
                self.check(part, f"{pointer}/{joiner}/{index}", depth + 1)
        else:
            self.comparisons += 1
            if self.comparisons > MAX_COMPARISONS:
                raise ValueError(f"A condition can have at most {MAX_COMPARISONS} comparisons.")
            if joiner in ("and", "or"):
                self._refuse(f"{pointer}/{joiner}", "This group needs at least one condition.")
            elif isinstance(raw, dict) and not raw.keys() & {"and", "or", "not"}:
                self._comparison(raw, pointer)
            else:
                self._refuse(pointer, "A condition is one comparison, or one of “and”, “or” and “not”.")

    def expand(self, condition: Json, inside: tuple[str, ...]) -> None:
        segments = self.scope.definitions.segments
        for raw in comparisons_in(condition):
            self.expanded += 1
            if self.expanded > _MAX_EXPANDED or len(inside) > 5:
                raise ValueError("With the segments it names, this condition is too large.")
            if raw["field"] == "member.segments" and (segment := segments.get(raw["value"])):
                if segment.key in inside:
                    raise ValueError(f"The segment {quoted(segment.name)} cannot depend on itself.")
                self.expand(segment.condition, (*inside, segment.key))

    def _comparison(self, raw: Json, pointer: str) -> None:
        for key in raw.keys() - {"field", "operator", "value", "filters"}:
            self._refuse(pointer + pointer_to(key), f"{quoted(key)} is not part of a comparison.")
        place = "field"
        try:
            if not raw.get("field"):
                raise ValueError("Choose what to compare.")
            field = find_field(raw["field"], self.scope)
            place, fitting = "operator", OPERATORS_BY_TYPE[field.type]
            if raw.get("operator") not in fitting:
                raise ValueError(f"{quoted_label(field.label)} can be compared with {listed(fitting)}.")
            place = "value"
            self._check_references(field, raw, read_value(field, raw["operator"], raw.get("value")))
        except ValueError as error:
            self._refuse(f"{pointer}/{place}", str(error))
            return
        if raw.get("filters") is not None:
            self._filters(field, raw["filters"], f"{pointer}/filters")

    def _check_references(self, field: Field, raw: Json, value: Any) -> None:
        definitions = self.scope.definitions
        if field.type == "segments" and raw["value"] not in definitions.segments:
            raise ValueError(f"There is no segment {quoted(raw['value'])}.")
        if field.type == "address":
            location = definitions.location_named(value.location)
            if location is None:
                raise ValueError(f"There is no location {quoted(value.location)}.")
            if location.latitude is None or location.longitude is None:
                raise ValueError(f"The location {quoted(location.name)} has no latitude and longitude.")

    def _filters(self, field: Field, raw: Any, pointer: str) -> None:
        try:
            filters = Filters.read(raw)
        except Invalid as error:
            self.problems += error.under(pointer).problems
            return
        for key in raw.keys() - set(field.filters):
            self._refuse(f"{pointer}/{key}", f"{quoted_label(field.label)} has no filter {quoted(key)}.")
        if filters.state and "state" in field.filters and field.table:
            states = RECORD_ATTRIBUTES[field.table.removesuffix("s")]["state"].choices
            if fold(filters.state) not in states:
                self._refuse(f"{pointer}/state", f"The state must be {listed(states)}.")
        if filters.time_of_day and fold(filters.time_of_day) not in TIMES_OF_DAY:
            self._refuse(f"{pointer}/time_of_day", f"The time of day must be {listed(TIMES_OF_DAY)}.")
        if filters.same_location and filters.location:
            self._refuse(f"{pointer}/same_location", "Choose a location or the same location, not both.")
        elif filters.same_location and self.scope.record not in ("booking", "order"):
            self._refuse(
                f"{pointer}/same_location", "There is no booking or order at hand to take a location from."
            )
        if filters.since_trigger and filters.within is not None:
            self._refuse(f"{pointer}/since_trigger", "Choose a period or “since the trigger”, not both.")
        elif filters.since_trigger and not self.scope.has_event:
            self._refuse(f"{pointer}/since_trigger", "There is no trigger here to count from.")

    def _refuse(self, pointer: str, detail: str) -> None:
        self.problems.append(Problem(pointer, detail))
