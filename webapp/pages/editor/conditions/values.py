"""The inputs for a comparison's value and for the filters of a count or sum."""

from dataclasses import dataclass
from typing import Any

from engine.conditions.class_times import TIMES_OF_DAY
from engine.conditions.facts import Scope
from engine.conditions.fields import Field
from engine.conditions.operators import OPERATORS
from engine.members.attributes import RECORD_ATTRIBUTES
from engine.models import Json
from webapp.pages.editor.inputs import (
    Choice,
    Control,
    DateInput,
    DurationInput,
    ListInput,
    NumberInput,
    Posted,
    TextInput,
    ValueInput,
    static_text,
)
from webapp.pages.editor.options import terms, value_input

_SAME = "@same"
_MILES_COUNTRIES = ("US", "GB")
_NAMED_FILTERS = {"class_name": "Class", "instructor": "Instructor", "purchase_type": "Purchase type"}
_DEFAULT_STATE = {"bookings": "booked or attended", "orders": "completed"}


def input_for(field: Field, operator: str, scope: Scope) -> ValueInput | None:
    match OPERATORS[operator].takes:
        case "one" if operator in ("contains", "starts_with"):
            return TextInput("Value", terms(field.term))
        case "one":
            return value_input(field)
        case "list":
            return ListInput("Value", value_input(field))
        case "moment":
            return _MomentInput("Date")
        case "duration":
            return DurationInput("Period")
        case "days":
            return NumberInput("Days", unit="days")
        case "name" if field.type == "segments":
            return Choice("Segment", {key: each.name for key, each in scope.definitions.segments.items()})
        case "name":
            return TextInput("Tag", terms(field.term), placeholder="Tag")
        case "distance":
            return _DistanceInput("Distance", scope)
    return None


class _MomentInput(ValueInput):
    def show(self, name: str, value: Any) -> list[Control]:
        which = Choice("Compared with", {"now": "now", "date": "a date"})
        controls = which.show(f"{name}.which", "now" if value == "now" else "date")
        return controls if value == "now" else controls + DateInput(self.label).show(name, value)

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return "now" if posted[f"{name}.which"] == "now" else posted.get(name) or None


@dataclass
class _DistanceInput(ValueInput):
    scope: Scope

    def show(self, name: str, value: Any) -> list[Control]:
        given, definitions = _object(value), self.scope.definitions
        usual = "miles" if definitions.studio.country in _MILES_COUNTRIES else "km"
        unit = next((unit for unit in ("km", "miles") if unit in given), usual)
        places = {place.name: place.name for place in definitions.locations.values()}
        return [
            *NumberInput(self.label).show(name, given.get(unit)),
            *Choice("Unit", {"miles": "miles", "km": "km"}).show(f"{name}.unit", unit),
            static_text("of"),
            *Choice("Location", places).show(f"{name}.location", given.get("location")),
        ]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        place = {"location": posted[f"{name}.location"]} if posted[f"{name}.location"] else {}
        return {**place, posted[f"{name}.unit"]: NumberInput("").parse(name, None, posted)}


@dataclass
class FiltersInput(ValueInput):
    field: Field
    scope: Scope

    def rows(self, name: str, value: Any) -> dict[str, list[Control]]:
        given = _object(value)
        period = "since_trigger" if given.get("since_trigger") else "within" if given.get("within") else None
        current = given | {"location": _SAME if given.get("same_location") else given.get("location")}
        rows = {
            each.label: each.show(f"{name}.{key}", period if key == "period" else current.get(key))
            for key, each in self._inputs(given).items()
        }
        if period == "within" and "When" in rows:  # an imported file may give a period where none applies
            rows["When"] += DurationInput("Period").show(f"{name}.within", given["within"])
        return rows

    def show(self, name: str, value: Any) -> list[Control]:
        return [control for row in self.rows(name, value).values() for control in row]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        given = _object(value)
        found = {key: each.parse(f"{name}.{key}", None, posted) for key, each in self._inputs(given).items()}
        if found.get("location") == _SAME:
            found |= {"location": None, "same_location": True}
        if (period := found.pop("period", None)) == "within":
            shown = given.get("within") or {"days": 30}
            found["within"] = DurationInput("").read(f"{name}.within", shown, posted)
        elif period:
            found["since_trigger"] = True
        return {key: each for key, each in found.items() if each is not None} or None

    def _inputs(self, given: Json) -> dict[str, ValueInput]:
        table, filters = self.field.table or "", self.field.filters
        attributes = RECORD_ATTRIBUTES[table.removesuffix("s")]
        periods = {"within": "in the next" if self.field.looks_ahead else "in the last"}
        if self.scope.has_event and "since_trigger" in filters:
            periods["since_trigger"] = "since the journey began"
        period = Choice("When", periods, "any time" if self.field.looks_ahead else "ever", optional=True)
        when = {"period": period} if "within" in filters else {}
        if "name" in filters:
            return {"name": TextInput("Name", terms(attributes["name"].term), placeholder="any"), **when}
        states = {each: each for each in attributes["state"].choices}
        places = {place: place for place in (*terms("location"), str(given.get("location") or "")) if place}
        if self.scope.record in ("booking", "order"):
            places = {_SAME: f"the same as this {self.scope.record}"} | places
        times = Choice("Time of day", {each: each for each in TIMES_OF_DAY}, "any", optional=True)
        inputs: dict[str, ValueInput] = {
            "state": Choice("State", states, _DEFAULT_STATE[table], optional=True),
            **{
                key: TextInput(label, terms(key), placeholder="any")
                for key, label in _NAMED_FILTERS.items()
                if key in filters
            },
            "time_of_day": times,
            "location": Choice("Location", places, "any", optional=True),
        }
        return {key: each for key, each in inputs.items() if key in filters} | when


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
