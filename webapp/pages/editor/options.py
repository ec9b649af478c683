"""What pickers offer: the studio's own classes, tags and so on, and fields under headings."""

from collections.abc import Iterable

from flask import g

from engine.conditions.fields import Field
from engine.core import capitalised, fold
from engine.members.attributes import CUSTOM_PREFIX, LANGUAGE
from engine.members.terms import location_names, used_terms
from webapp.choices import language_labels
from webapp.extensions import session
from webapp.pages.editor.inputs import (
    Choice,
    DateInput,
    NumberInput,
    TextInput,
    UntypedInput,
    ValueInput,
    YesNo,
)

_HEADINGS = {
    "bookings": "Visits and spending",
    "order": "This purchase",
    "package": "This class pack",
    "last_email": "This journey",
    "last_task": "This journey",
    "member": "Member",
    "studio": "Studio",
    "location": "Location",
    "home_location": "Home location",
    "landing_page": "Landing page",
}


def terms(kind: str | None) -> list[str]:
    """The names of that kind that the studio has used. Read once in a request."""
    known: dict[str | None, list[str]] = g.setdefault("terms", {None: []})
    if kind and kind not in known:
        names = location_names(session()) if kind == "location" else used_terms(session(), kind)
        known[kind] = sorted(names, key=fold)
    return known[kind]


def field_options(fields: Iterable[Field]) -> dict[str, dict[str, str]]:
    """Fields' labels under headings. The journey's record comes first, as the likeliest choice."""
    groups: dict[str, dict[str, str]] = {}
    for field in sorted(fields, key=lambda field: (field.needs is None, field.path.endswith(".id"))):
        is_about_visits = field.record_state == "attended" or field.filters
        owner = "bookings" if is_about_visits else field.path.partition(".")[0]
        heading = "Custom fields" if field.path.startswith(CUSTOM_PREFIX) else _HEADINGS.get(owner)
        groups.setdefault(heading or f"This {owner}", {})[field.path] = capitalised(field.label)
    return groups


def value_input(field: Field, label: str = "Value") -> ValueInput:
    if field.choices:
        return Choice(label, field.labels)
    if field.path == LANGUAGE:
        return Choice(label, language_labels())
    match field.type:
        case "boolean":
            return YesNo(label)
        case "number":
            return NumberInput(label)
        case "money":
            return NumberInput(label, unit=g.studio.currency)
        case "date" | "timestamp":
            return DateInput(label)
        case "any":
            return UntypedInput(label)
    return TextInput(label, terms(field.term))
