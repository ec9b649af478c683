"""The reference for triggers, steps and conditions, written from the catalogue.

`python -m engine.workflows.reference > docs/reference.md` refreshes the page.
"""

from collections.abc import Iterable
from inspect import cleandoc
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from engine.conditions.fields import FIELDS
from engine.conditions.operators import OPERATORS, OPERATORS_BY_TYPE
from engine.content.text import FILTERS
from engine.content.variables import TEXT_ONLY
from engine.events.event_types import EVENT_TYPES
from engine.members.attributes import RECORD_ATTRIBUTES
from engine.workflows.document import Document
from engine.workflows.json_schema import can_branch
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.steps.patterns import RECORD_DATES, YEARLY_DATES, ExitRule

_VALUES = {
    "none": "none",
    "one": "one value of the field's type",
    "list": "a list of such values",
    "moment": 'a date, a timestamp with an offset, or `"now"`',
    "duration": "a duration",
    "days": "a whole number of local days",
    "name": "a tag, or a segment's key",
    "distance": '`{"location": NAME, "miles": 5}`, or with `km`',
}


def reference() -> str:
    return "\n\n".join([*_document(), *_events(), *_steps(), *_conditions(), *_text()]) + "\n"


def _document() -> list[str]:
    return [
        "# Reference",
        "Generated from the engine's catalogue by `python -m engine.workflows.reference`.",
        "## Workflow document",
        _settings(Document),
        'A duration is an object of whole `months`, `weeks`, `days`, `hours`, `minutes` and `seconds`: `{"days": 2}`.',
        "The **record at hand** is the trigger's. Inside the `then` of a `wait_for` whose event has a record, it is "
        "that one. In the `if` of a `wait_for` or an `exit_on` entry, it is the arriving event's.",
    ]


def _events() -> list[str]:
    rows = []
    for name, kind in EVENT_TYPES.items():
        takes, sender = _code(filter(None, [kind.narrowed_by])), "Regulars" if kind.internal else "you"
        rows.append((_code([name]), kind.phrase, kind.record or "", takes, sender))
    rows.append(("`custom.NAME`", "does anything else", "", "", "you"))
    return [
        "## Triggers and exits",
        _settings(ExitRule),
        _table(("Event", "A member…", "Record", "Takes", "Sent by"), rows),
        f"`date.reached` counts from {_code(YEARLY_DATES)} (every year), a custom date field, or {_code(RECORD_DATES)} "
        "(that record is then at hand). `field.changed` gives `event.data.old` and `event.data.new`. "
        "`message.replied` gives `event.data.text`, and `event.data.answer`, which is `yes`, `no` or `other`.",
    ]


def _steps() -> list[str]:
    parts = [
        "## Steps",
        "Each step has a `type` and an `id`, which is generated when "
        "absent. After its `then` or `else` list, either of "
        "which may be absent, a journey goes on with the step that follows the branching step.",
    ]
    for name, kind in STEP_KINDS.items():
        branches = " Can have `then` and `else`." if can_branch(kind) else ""
        parts += [f"### `{name}`", cleandoc(kind.__doc__ or "") + branches, _settings(kind)]
    anchors = [("always", "`occurred_at`, the trigger's")]
    for record, attributes in RECORD_ATTRIBUTES.items():
        if names := [name for name, attribute in attributes.items() if attribute.moment]:
            anchors.append((record, _code(names)))
    return [*filter(None, parts), "### Anchors", _table(("At hand", "Anchors"), anchors)]


def _conditions() -> list[str]:
    fields = [
        (_code([field.path]), field.label, field.type, _code(field.choices or field.filters))
        for field in FIELDS.values()
    ]
    open_ended = [
        ("`member.fields.NAME`", "a custom field", "as declared", ""),
        ("`event.data.NAME`", "a value in the event's `data`", "any", ""),
    ]
    operands = [
        (_code(name for name, operator in OPERATORS.items() if operator.takes == kind), words)
        for kind, words in _VALUES.items()
    ]
    return [
        "## Conditions",
        '`{"and": [...]}`, `{"or": [...]}`, `{"not": ...}`, or a '
        'comparison `{"field", "operator", "value", "filters"}`.',
        _table(("Field", "Meaning", "Type", "Values or filters"), fields + open_ended),
        "The `within` filter is a duration; `same_location` and "
        "`since_trigger` are `true`; the others are text. Without "
        "`state`, `bookings.count` counts booked and attended bookings, and order fields count completed orders.",
        "`upcoming_bookings.count` looks ahead with `within`, and every other count back. "
        "`no_shows.count` counts bookings marked as no-shows, and those without a check-in an hour after the start. "
        "`name` is a membership's or a pack's whole name.",
        "Recent visits are those of the last 4 weeks, and usual visits the median of the 20 weeks before, which is "
        "empty in a member's first 4 weeks. `member.recent_visits_percent` is 50 for someone who comes half as often "
        "as usual. A streak counts weeks in a row with a visit. Favourites go by the last 50 visits.",
        "A class's hour, weekday and `time_of_day` go by its location's clock, or else the studio's. "
        "`morning` is before 12:00, `afternoon` until 17:00, and `evening` the rest.",
        _table(("Type", "Operators"), [(type, _code(names)) for type, names in OPERATORS_BY_TYPE.items()]),
        _table(("Operator", "Value"), operands),
    ]


def _text() -> list[str]:
    return [
        "## Message text",
        "`{{ member.first_name }}` inserts any field above that is at "
        "hand, other than segments, or one "
        f"of {_code(TEXT_ONLY)}.",
        "A count or sum takes its filters in brackets, with `months`, `weeks`, `days` or `hours` for `within`: "
        '`{{ bookings.count(state="attended", days=30) }}`.',
        f"The filters are {_code(FILTERS)}, as in `{{{{ "
        f'member.first_name | default("there") }}}}`. `{{% if %}}`, `{{% elif %}}` '
        "and `{% else %}` take variables, `and`, `or`, `not`, and "
        "`==`, `!=`, `<`, `<=`, `>`, `>=`. Nothing else is allowed.",
    ]


def _settings(model: type[BaseModel]) -> str:
    rows = []
    for name, field in model.model_fields.items():
        if name not in ("id", "type"):
            default = "" if field.default in (None, []) else _code([str(field.default).lower()])
            default = "required" if field.is_required() else default
            choices = f" One of {_code(found)}." if (found := _choices(field.annotation)) else ""
            rows.append((_code([field.alias or name]), default, f"{field.description}{choices}"))
    return _table(("Key", "Default", "Meaning"), rows) if rows else ""


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ("---",) * len(heads), *rows))


if __name__ == "__main__":
    print(reference(), end="")
