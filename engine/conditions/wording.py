"""Conditions in plain words."""

from engine.conditions.operators import OPERATORS
from engine.conditions.syntax import Comparison
from engine.definitions import Definitions
from engine.formats import show
from engine.models.base import Json
from engine.text import counted, fold, listed

_BOOKINGS = {
    "attended": "classes attended",
    "cancelled": "cancelled bookings",
    "waitlisted": "waitlist places",
}


def describe_condition(condition: Json, definitions: Definitions, *, nested: bool = False) -> str:
    """For a condition that has been checked."""
    if "field" in condition:
        comparison = Comparison.of(condition, definitions)
        return f"{describe_field(comparison)} {describe_test(comparison, definitions)}"
    if "not" in condition:
        return f"not ({describe_condition(condition['not'], definitions)})"
    [(joiner, parts)] = condition.items()
    words = f" {joiner} ".join(describe_condition(part, definitions, nested=True) for part in parts)
    return f"({words})" if nested and len(parts) > 1 else words


def describe_field(comparison: Comparison) -> str:
    """Such as "classes attended at Downtown in the last 30 days"."""
    field, filters = comparison.field, comparison.filters
    state = fold(filters.state or "")
    words = [_BOOKINGS.get(state, field.label) if field.table == "bookings" else field.label]
    if state in ("booked", "refunded"):
        words.append("not yet attended" if state == "booked" else "that was refunded")
    for lead, value in (
        ("of", filters.class_name),
        ("on", filters.purchase_type),
        ("with", filters.instructor),
        ("at", filters.location),
    ):
        if value:
            words.append(f"{lead} {value}")
    if filters.same_location:
        words.append("at the same location")
    if filters.within is not None:
        words.append(f"in the last {filters.within}")
    if filters.since_trigger:
        words.append("since the journey began")
    return " ".join(words)


def describe_test(comparison: Comparison, definitions: Definitions) -> str:
    """Such as "is at least 25"."""
    operator, value = OPERATORS[comparison.operator], comparison.value
    match operator.takes:
        case "list":
            words = listed(describe_value(item, comparison.type, definitions) for item in value)
        case "duration":
            words = str(value)
        case "days":
            if value == 0:
                return "is today"
            words = counted(value, "day")
        case "distance":
            length = f"{value.km:g} km" if value.km is not None else f"{value.miles:g} miles"
            words = f"{length} of {value.location}"
        case "name" if comparison.type == "segments":
            words = f"“{definitions.segments[value].name if value in definitions.segments else value}”"
        case _:
            words = "now" if value is None else describe_value(value, comparison.type, definitions)
    return operator.phrase.format(words)


def describe_value(value: object, type: str, definitions: Definitions) -> str:
    if isinstance(value, str) and type != "money":
        return f"“{value}”"
    return show(value, definitions.zone_of(), definitions.studio, as_money=type == "money")
