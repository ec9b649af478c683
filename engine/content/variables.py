"""The variables that message text can use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from engine.conditions.facts import Facts, Scope
from engine.conditions.fields import FIELDS, TASK_OUTCOME, Field, field_named, fields_in, find_field
from engine.content.location_details import booking_link, location_of_message
from engine.core import quoted, suggestion
from engine.models import Definitions, Location
from engine.models.synonyms import Named

Reader = Callable[[Facts, Definitions], Any]


def _location_name(facts: Facts) -> str | None:
    return facts.of_record("location") or facts.member.home_location


def _location(facts: Facts, definitions: Definitions) -> Location | None:
    return location_of_message(definitions, facts.member, facts.of_record("location"))


def _of_home(name: str) -> Reader:
    def read(facts: Facts, definitions: Definitions) -> Any:
        return getattr(_location(replace(facts, record=None), definitions), name, None)

    return read


def _of_studio(name: str) -> Reader:
    return lambda facts, definitions: getattr(definitions.studio, name)


def _of_location(name: str) -> Reader:
    return lambda facts, definitions: getattr(_location(facts, definitions), name, None)


TEXT_ONLY: dict[str, tuple[str, Reader]] = {
    "member.name": ("full name", lambda facts, _: facts.member.full_name),
    "member.booking_link": ("booking link", lambda f, d: booking_link(d, f.member, f.of_record("location"))),
    "member.tags": ("tags", lambda facts, _: ", ".join(sorted(facts.member.tags.values()))),
    **{
        f"studio.{name}": (f"studio {name}", _of_studio(name))
        for name in ("name", "address", "phone", "website", "timezone", "currency")
    },
    "location.name": ("location name", lambda f, d: _of_location("name")(f, d) or _location_name(f)),
    **{f"location.{name}": (f"location {name}", _of_location(name)) for name in ("address", "phone", "link")},
    **{
        f"home_location.{name}": (f"home location {name}", _of_home(name))
        for name in ("address", "phone", "link")
    },
    "landing_page.url": ("landing page link", lambda facts, _: facts.page_url),
}


def variables_in(scope: Scope) -> list[Field]:
    """What a variable picker offers at a place."""
    fields = {field.path: field for field in fields_in(scope) if _is_printable(field)}
    extras = {path: Field(path, label, "text") for path, (label, _) in TEXT_ONLY.items()}
    return [field for path, field in (fields | extras).items() if not _missing(path, scope)]


def check_variable(path: str, scope: Scope) -> Field:
    """Returns the variable's field. Raises ValueError with a sentence if it cannot be used here."""
    if missing := _missing(path, scope):
        raise ValueError(f"{quoted(path)} cannot be used here: {missing}.")
    if path in TEXT_ONLY:
        return Field(path, TEXT_ONLY[path][0], "text")
    field = field_named(path, scope.definitions)
    if field is None or not _is_printable(field):
        hint = suggestion(path, (variable.path for variable in variables_in(scope)))
        raise ValueError(f"There is no variable {quoted(path)}.{hint}")
    return find_field(path, scope)


def _missing(path: str, scope: Scope) -> str | None:
    if path == "landing_page.url" and not scope.has_page:
        return "no landing page step comes before it on every path"
    if path.startswith("location.") and scope.record not in ("booking", "order"):
        return "there is no booking or order at hand"
    return None


def _is_printable(field: Field) -> bool:
    return field.type != "segments"


def needs_database(path: str) -> bool:
    return path in FIELDS and FIELDS[path].read is None


def read_variable(path: str, facts: Facts, definitions: Definitions) -> Any:
    """Reads a variable that does not need the database."""
    if path in TEXT_ONLY:
        return TEXT_ONLY[path][1](facts, definitions)
    field = field_named(path, definitions)
    value = field.read(facts) if field and field.read else None
    if facts.event_type == "task.completed" and path == TASK_OUTCOME.path:
        field = TASK_OUTCOME
    if field and field.choice_labels and value in field.choices:
        labelled = Named(field.labels[value])
        labelled.names = (value,)  # so that an `if` can still compare it with the choice
        return labelled
    if field and field.type == "date" and isinstance(value, str):
        with suppress(ValueError):
            return date.fromisoformat(value)
    if isinstance(value, datetime) and path.startswith("booking."):
        location = _location(facts, definitions) if facts.of_record("location") else None
        # A class starts when the clock on its wall says so, wherever the member lives.
        return value.astimezone(ZoneInfo((location and location.timezone) or definitions.studio.timezone))
    return value.astimezone(facts.zone) if isinstance(value, datetime) else value
