"""Conditions in plain words, and tested ones with the value that each comparison saw."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from engine.conditions.facts import Scope
from engine.conditions.fields import TASK_OUTCOME, Field, answers_in
from engine.conditions.operators import KM_PER_MILE, OPERATORS
from engine.conditions.syntax import Comparison
from engine.core import capitalised, counted, fold, listed
from engine.core.languages import language_name
from engine.members.attributes import LANGUAGE
from engine.models import Definitions, Json, show

_BOOKINGS = {
    "attended": "classes attended",
    "cancelled": "cancelled bookings",
    "waitlisted": "waitlist places",
}
_FILTER_LEADS = {"class_name": "of", "purchase_type": "on", "instructor": "with", "location": "at"}
_OPPOSITE_VERBS = {
    "is not": "is",
    "is": "is not",
    "was": "was not",
    "contains": "does not contain",
    "starts": "does not start",
    "include": "do not include",
}
_OPPOSITE_OPERATORS = {"eq": "ne", "gt": "lte", "gte": "lt", "empty": "not_empty"}
_OPPOSITE_OPERATORS |= {second: first for first, second in _OPPOSITE_OPERATORS.items()}
_NEEDS = {
    "is not empty": "a value",
    "is empty": "none",
    "is not ": "anything but ",
    "is ": "",
    "was ": "",
    "contains ": "to contain ",
    "starts with ": "to start with ",
}
_FROM_JSON: dict[str, Any] = {
    "timestamp": datetime.fromisoformat,
    "date": date.fromisoformat,
    "number": lambda value: Decimal(str(value)),
}


def describe_condition(condition: Json, scope: Scope, *, nested: bool = False) -> str:
    """Describes a condition that has been checked."""
    if "field" in condition:
        return _describe_comparison(condition, scope, negated=False)
    if words := _describe_any_contained(condition.get("not", condition), scope, negated="not" in condition):
        return f"({words})" if nested else words
    if "not" in condition:
        if "field" in condition["not"]:
            return _describe_comparison(condition["not"], scope, negated=True)
        return f"not ({describe_condition(condition['not'], scope)})"
    [(joiner, parts)] = condition.items()
    words = f" {joiner} ".join(describe_condition(part, scope, nested=True) for part in parts)
    return f"({words})" if nested and len(parts) > 1 else words


def _describe_any_contained(condition: Json, scope: Scope, *, negated: bool) -> str | None:
    """Names the field once, if the condition only seeks one of several words in it."""
    parts = condition.get("or", ())
    if len(parts) < 2 or any(
        part != parts[0] | {"operator": "contains", "value": part.get("value")} for part in parts
    ):
        return None
    *first, last = (f"“{part['value']}”" for part in parts)
    opening = _describe_comparison(parts[0], scope, negated=negated)
    return f"{', '.join([opening, *first[1:]])} or {last}"


def _describe_comparison(raw: Json, scope: Scope, *, negated: bool) -> str:
    comparison = Comparison.of(raw, scope.definitions)
    if comparison.field.type == "any" and (answer := answers_in(scope).get(comparison.field.path)):
        comparison = replace(comparison, field=answer)
    if phrases := comparison.field.phrases:
        return f"the member {phrases[comparison.value == negated]}"
    test = describe_test(comparison, scope.definitions)
    return f"{describe_field(comparison)} {negated_phrase(test) if negated else test}"


def negated_phrase(phrase: str) -> str:
    """Turns "contains {}" into "does not contain {}"."""
    verb = next(verb for verb in _OPPOSITE_VERBS if phrase.startswith(verb))
    return _OPPOSITE_VERBS[verb] + phrase.removeprefix(verb)


def describe_field(comparison: Comparison) -> str:
    """Describes what is compared, such as "classes attended at Downtown in the last 30 days"."""
    field, filters = comparison.field, comparison.filters
    state = fold(filters.state or "")
    words = [_BOOKINGS.get(state, field.label) if field.table == "bookings" else field.label]
    if state in ("booked", "refunded"):
        words.append("not yet attended" if state == "booked" else "that was refunded")
    words += [f"{lead} {value}" for name, lead in _FILTER_LEADS.items() if (value := getattr(filters, name))]
    if filters.name:
        words.append(f"named “{filters.name}”")
    if filters.time_of_day:
        words.append(f"in the {fold(filters.time_of_day)}")
    if filters.same_location:
        words.append("at the same location")
    if filters.within is not None:
        words.append(f"in the {'next' if field.looks_ahead else 'last'} {filters.within}")
    if filters.since_trigger:
        words.append("since the journey began")
    return " ".join(words)


def describe_test(comparison: Comparison, definitions: Definitions) -> str:
    """Describes the operator and the value, such as "is at least 25"."""
    operator, value = OPERATORS[comparison.operator], comparison.value
    present = partial(_as_shown, comparison.field, definitions)
    if comparison.field.path == LANGUAGE and comparison.operator in ("eq", "ne", "in"):
        return operator.phrase.format(
            listed(map(language_name, value if operator.takes == "list" else [value]))
        )
    match operator.takes:
        case "list":
            words = listed(describe_value(present(item), comparison.type, definitions) for item in value)
        case "duration":
            words = str(value)
        case "days":
            if value == 0:
                return "is today"
            words = counted(value, "day")
        case "distance":
            length = f"{value.km:g} km" if value.km is not None else f"{value.miles:g} miles"
            words = f"{length} of {definitions.present_name('location.name', value.location)}"
        case "name" if comparison.type == "segments":
            words = f"“{definitions.segments[value].name if value in definitions.segments else value}”"
        case _:
            words = "now" if value is None else describe_value(present(value), comparison.type, definitions)
    return operator.phrase.format(words)


def _as_shown(field: Field, definitions: Definitions, value: Any) -> Any:
    """A choice by its label, and a renamed thing by its present name."""
    return (
        field.labels.get(value, value) if field.choice_labels else definitions.present_name(field.path, value)
    )


def describe_value(value: object, type: str, definitions: Definitions) -> str:
    if isinstance(value, str) and type != "money":
        return f"“{value}”"
    return show(value, definitions.zone_of(), definitions.studio, as_money=type == "money")


@dataclass(frozen=True)
class Check:
    label: str
    saw: str
    needed: str

    def __str__(self) -> str:
        return f"{self.label}: {self.saw}, needed {self.needed}"


def checks_of(
    condition: Json | None,
    saw: Sequence[Any] | None,
    definitions: Definitions,
    *,
    negated: bool = False,
    event: str | None = None,
) -> list[Check]:
    """Pairs each comparison with the value it saw, if that is kept. With `negated`, it had to be false.

    `event` is the type of the event whose data it read.
    """
    if not condition or not saw:
        return []
    return [
        _check(raw, value, definitions, opposite, event)
        for (raw, opposite), value in zip(_with_negation(condition, negated), saw, strict=False)
    ]


def _with_negation(condition: Json, negated: bool) -> Iterator[tuple[Json, bool]]:
    if "field" in condition:
        yield condition, negated
    elif "not" in condition:
        yield from _with_negation(condition["not"], not negated)
    else:
        for part in condition.get("and") or condition["or"]:
            yield from _with_negation(part, negated)


def _check(raw: Json, value: Any, definitions: Definitions, negated: bool, event: str | None) -> Check:
    try:
        comparison = Comparison.of(raw, definitions)
    except (LookupError, ValueError):
        label = f"“{raw['field'].rpartition('.')[2]}” (changed or deleted since)"
        return Check(label, "none" if value is None else str(value), str(raw.get("value", "something else")))
    if event == "task.completed" and comparison.field.path == TASK_OUTCOME.path:
        comparison = replace(comparison, field=TASK_OUTCOME)
    label = capitalised(describe_field(comparison))
    if comparison.operator == "has":
        label = f"{label} {describe_test(comparison, definitions)}"
        return Check(label, "yes" if value else "no", "no" if negated else "yes")
    return Check(label, _seen(comparison, value, definitions), _needed(comparison, definitions, negated))


def _seen(comparison: Comparison, value: Any, definitions: Definitions) -> str:
    if comparison.type == "address":
        if value is None:
            return "not on the map"
        in_km = comparison.value.km is not None
        return f"{value:.1f} km away" if in_km else f"{value / KM_PER_MILE:.1f} miles away"
    if value is None:
        return "none"
    if comparison.field.choice_labels:
        value = comparison.field.labels.get(value, value)
    with suppress(KeyError, TypeError, ValueError, ArithmeticError):
        value = _FROM_JSON["number" if comparison.type == "money" else comparison.type](value)
    return describe_value(value, comparison.type, definitions) if value != "" else "none"


def _needed(comparison: Comparison, definitions: Definitions, negated: bool) -> str:
    if negated and comparison.operator in _OPPOSITE_OPERATORS:
        comparison, negated = replace(comparison, operator=_OPPOSITE_OPERATORS[comparison.operator]), False
    test = describe_test(comparison, definitions)
    lead = next((lead for lead in _NEEDS if test.startswith(lead)), "")
    return "not " * negated + _NEEDS.get(lead, "") + test.removeprefix(lead)
