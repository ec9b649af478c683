"""An owner's rule for turning a notice of any shape into an event. It only copies values: nothing is run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from secrets import token_hex
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from engine.core import Invalid, Key, Problem, StrictModel, capitalised, fold, pointer_to, quoted, values
from engine.core.currencies import currency_in
from engine.events.event_types import EventType, event_type
from engine.events.parsing import AMOUNTS, MAX_KEYS
from engine.imports import cells, dates
from engine.members.attributes import MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES, STATED
from engine.models import Definitions, Json

IGNORE = "ignore"  # in place of a type of event
_Text = Annotated[str, AfterValidator(lambda text: values.text(text, 1000) or "")]
_NAMING = ("member.email", "member.source_id", "member.id")
# Where a connector's events have the two ids.
_PLACES = {"member.source_id": "member.id", "member.id": "member.member_id"}
_PREFIXES = ("member.fields.", "data.")


@dataclass(frozen=True)
class MappingTarget:
    """Something in an event that a mapping can fill."""

    name: str
    label: str
    type: str = "text"


def targets_of(kind: EventType) -> dict[str, MappingTarget]:
    """Those of every studio. There are also `member.fields.KEY` and `data.NAME`."""
    targets = [
        MappingTarget("member.email", "Email address"),
        MappingTarget("member.source_id", "Their ID in that system"),
        MappingTarget("member.id", "Member ID, as in your imports"),
        MappingTarget("member.name", "Full name"),
        *(MappingTarget(f"member.{name}", capitalised(one.label)) for name, one in MEMBER_ATTRIBUTES.items()),
    ]
    if kind.narrowed_by == "tag":
        targets.append(MappingTarget("tag", "Tag"))
    if record := kind.record:
        targets.append(MappingTarget(f"{record}.id", f"{record.capitalize()} ID"))
        for name in STATED[record]:
            attribute = RECORD_ATTRIBUTES[record][name]
            targets.append(MappingTarget(f"{record}.{name}", capitalised(attribute.label), attribute.type))
    if record in AMOUNTS:
        targets.append(MappingTarget(f"{record}.currency", "Currency"))
    if record == "booking":
        targets.append(MappingTarget("booking.date", "Class date, if apart from its time", "date"))
    targets.append(MappingTarget("occurred_at", "When it happened", "timestamp"))
    targets.append(MappingTarget("member.birthday", "Birthday", "date"))
    targets.append(MappingTarget("member.joined_at", "Join date", "timestamp"))
    return {target.name: target for target in targets}


class Mapping(StrictModel):
    """Text that starts with a slash is a JSON Pointer into the notice. Any other is a fixed value."""

    key: Key = Field(default_factory=lambda: token_hex(4))
    when: dict[_Text, _Text] = Field({}, max_length=10)  # the value at each pointer; "" for any value
    type: str
    values: dict[_Text, _Text] = Field({}, max_length=MAX_KEYS)  # by target
    date_order: Literal["dmy", "mdy"] | None = None
    in_cents: bool = False

    @field_validator("type")
    @classmethod
    def _can_be_sent(cls, name: str) -> str:
        if name != IGNORE and ((known := event_type(name)) is None or known.internal):
            raise ValueError(f"{quoted(name)} is not a type of event that can be sent.")
        return name

    @field_validator("when")
    @classmethod
    def _has_pointers(cls, when: dict[str, str]) -> dict[str, str]:
        if wrong := [pointer for pointer in when if not pointer.startswith("/")]:
            raise ValueError(f"{quoted(wrong[0])} is not a place in the notice, such as /event.")
        return when

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if kind := event_type(self.type):
            known = targets_of(kind)
            if wrong := [
                name for name in self.values if name not in known and not name.startswith(_PREFIXES)
            ]:
                raise ValueError(f"A {self.type} event has no {quoted(wrong[0])}.")
            if not any(self.values.get(name, "").startswith("/") for name in _NAMING):
                raise ValueError("Choose the value that is the member’s email address or ID.")
            if "tag" in known and not self.values.get("tag"):
                raise ValueError("Choose or type the tag.")
        return self

    @property
    def is_for_a_door(self) -> bool:
        """Whether it gives check-ins that do not say which booking they are for."""
        return self.type == "booking.attended" and not any(
            map(self.values.get, ("booking.id", "booking.starts_at"))
        )

    def fits(self, body: Json) -> bool:
        return all(
            (found := as_text(value_at(body, pointer))) and (not wanted or fold(found) == fold(wanted))
            for pointer, wanted in self.when.items()
        )

    def event_from(self, body: Json, definitions: Definitions, made_up_id: str) -> Json:
        """What the notice lacks or leaves empty is left out, so that it wipes no detail. Raises Invalid."""
        kind = event_type(self.type)
        assert kind
        event: Json = {"type": self.type, "member": {}} | ({kind.record: {}} if kind.record else {})
        for name, value in self._read(body, targets_of(kind), definitions).items():
            *parents, last = _PLACES.get(name, name).split(".", 2 if name.startswith("member.fields.") else 1)
            place = event
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = value
        if full_name := event["member"].pop("name", None):
            first, last = cells.split_name(str(full_name))
            event["member"] = {"first_name": first} | ({"last_name": last} if last else {}) | event["member"]
        if not event["member"].keys() & {"id", "member_id", "email"}:
            raise Invalid.at(
                "", "The notice has no email address or member ID where the mapping looks for one."
            )
        if kind.record and "id" not in (record := event[kind.record]):
            if pointer := self.values.get(f"{kind.record}.id"):
                raise Invalid.at(f"/{kind.record}/id", f"The notice has nothing at {quoted(pointer)}.")
            # A member's booking, check-in and cancellation of one class must come to the same id.
            starts_at = record.get("starts_at")
            record["id"] = (
                f"class-at-{starts_at.timestamp():.0f}" if starts_at else record.get("name", made_up_id)
            )
        return event

    def _read(self, body: Json, targets: dict[str, MappingTarget], definitions: Definitions) -> Json:
        found: Json = {}
        problems = []
        # The date goes first, since the times may need it.
        for name in sorted(self.values, key=lambda name: name != "booking.date"):
            source = self.values[name]
            value = value_at(body, source) if source.startswith("/") else source
            if as_text(value):
                field = definitions.fields.get(name.removeprefix("member.fields."))
                type = (
                    targets[name].type
                    if name in targets
                    else "date"
                    if field and field.type == "date"
                    else ""
                )
                try:
                    found[name] = self._converted(value, type, definitions, found.get("booking.date"))
                    if type == "money" and (currency := currency_in(as_text(value))):
                        found.setdefault(f"{name.partition('.')[0]}.currency", currency)
                except ValueError as error:
                    if name.startswith("member."):
                        found[name] = value  # the event's reader then leaves it out, with a warning
                    else:
                        problems.append(Problem(pointer_to(*name.split(".")), str(error)))
        if problems:
            raise Invalid(problems)
        found.pop("booking.date", None)
        return found

    def _converted(self, value: Any, type: str, definitions: Definitions, day: date | None) -> Any:
        text = as_text(value)
        if type in ("timestamp", "date"):
            if len(dates.possible_orders(text)) > 1 and not self.date_order:
                raise ValueError(
                    f"{quoted(text)} could be day first or month first. Say which in the mapping."
                )
            moment: datetime = dates.read_moment(text, self.date_order or "mdy", definitions.zone_of(), day)
            return moment.date() if type == "date" else moment
        if type in ("money", "number"):
            if isinstance(value, str) and len(cells.possible_marks(text)) > 1:
                raise ValueError(f"{quoted(text)} could be a number in thousands or one with decimals.")
            number = Decimal(cells.read_number(text, ".")) if isinstance(value, str) else values.number(value)
            return number / 100 if type == "money" and self.in_cents else number
        return text if type == "text" else value


def value_at(body: Any, pointer: str) -> Any:
    """Follows a JSON Pointer. Returns None where it leads nowhere."""
    for part in pointer.split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(body, list):
            body, items = None, body
            with suppress(ValueError, IndexError):
                body = items[int(key)]
        else:
            body = body.get(key) if isinstance(body, dict) else None
    return body


def as_text(value: Any) -> str:
    """A single value as the owner sees it, and "" for any other."""
    if value is None or isinstance(value, dict | list):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def pointer_under(parent: str, key: str | int) -> str:
    return f"{parent}/{str(key).replace('~', '~0').replace('/', '~1')}"


def leaves_of(body: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each single value with its pointer."""
    if isinstance(body, dict | list):
        for key, item in body.items() if isinstance(body, dict) else enumerate(body):
            yield from leaves_of(item, pointer_under(pointer, key))
    else:
        yield pointer, body
