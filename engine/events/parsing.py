"""Checks events from outside and puts them in the form that the log keeps."""

import json
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import takewhile
from math import isfinite
from typing import Any, cast
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.core import Invalid, Problem, fold, pointer_to, quoted, start_of, suggestion, values
from engine.core.currencies import is_foreign
from engine.core.errors import MOST_PROBLEMS
from engine.core.input_limits import check_json_size
from engine.events.door_entries import entry_id
from engine.events.event_types import EVENT_TYPES, event_type
from engine.events.reply_answers import REPLIED, reply_data
from engine.members import loose_values
from engine.members.attributes import CUSTOM_CONVERTERS, MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES
from engine.members.identities import SourceId
from engine.models import Definitions, Json

MAX_EVENTS = 1000
MAX_KEYS = 200
CLOCK_SKEW = timedelta(minutes=5)
AMOUNTS = {"order": "total", "payment": "amount"}  # by kind of record
_ENVELOPE = {"id", "type", "occurred_at", "member", "data"}
_MEMBER_KEYS = {*MEMBER_ATTRIBUTES, "fields"}
# PHP writes an empty object as an empty array.
_NO_OBJECT: tuple[Any, ...] = (None, [], "")
# A detail, and another without which it would be wrong: consent must not fall to the member's old number.
_GOES_WITH = {"sms_consent": "phone", "latitude": "longitude", "longitude": "latitude"}
_LOOSE_DATES = {"birthday": loose_values.birthday, "joined_at": loose_values.timestamp}
_LOOSE_WORDS = {"sms_consent": loose_values.consent, "status": loose_values.status}

Path = tuple[str | int, ...]


@dataclass(slots=True)
class NewEvent:
    type: str
    # Our key of a member who exists, or the studio's own id or a connected system's id of one who may not.
    # With None, the email address in the payload's "member" names them.
    member: UUID | str | SourceId | None
    payload: Json = field(default_factory=dict)
    subject: str | None = None
    external_id: str | None = None
    occurred_at: datetime | None = None
    # Only Regulars sets these. They are explained on the model, `Event`.
    subject_kind: str | None = None
    workflow_key: str | None = None
    imported: bool = False
    enrolled: bool = False


def read_json(data: bytes, *, exact: bool = False, few_keys: bool = False) -> Any:
    """Parses JSON in any Unicode encoding. Raises Invalid.

    With `exact`, fractions are Decimals. `few_keys` limits objects, for a body that may have no unknown key.
    """
    try:
        if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
            data = data.decode(encoding, "surrogatepass").encode(errors="surrogatepass")
        check_json_size(data, few_keys=few_keys)
        # Other threads can run only when the parser calls back into Python.
        return json.loads(data, parse_float=Decimal if exact else None, object_hook=lambda raw: raw)
    except ArithmeticError:
        raise Invalid.at("", "This holds a number with too large an exponent.") from None
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise Invalid.at("", f"This is not valid JSON: {reason}.") from None


def parse_events(body: Any, definitions: Definitions, now: datetime) -> tuple[list[NewEvent], list[Problem]]:
    """Returns one request's events, and warnings about what was left out. Raises Invalid."""
    reader = EventReader(definitions)
    if not isinstance(body, list):
        events = [reader.event(body, (), now)]
    elif len(body) > MAX_EVENTS:
        raise Invalid.at("", f"A request can hold at most {MAX_EVENTS:,} events; this one has {len(body):,}.")
    else:
        wanted = takewhile(lambda _: len(reader.problems) < MOST_PROBLEMS, body)
        events = [reader.event(item, (index,), now) for index, item in enumerate(wanted)]
    reader.raise_problems()
    return [event for event in events if event], reader.warnings


class EventReader:
    """Reads events, and collects each problem and warning with its place. Forms that edit members use it too."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []

    def raise_problems(self) -> None:
        if self.problems:
            raise Invalid(self.problems)

    def event(self, raw: Any, path: Path, now: datetime) -> NewEvent | None:
        if not self._is_object(raw, path):
            return None
        external_id = self._required(raw, "id", values.identifier, path)
        name = self._required(raw, "type", _sendable_type, path)
        event = NewEvent(name, "", external_id=external_id)
        if raw.get("occurred_at") is not None:
            event.occurred_at = self._required(raw, "occurred_at", values.timestamp, path)
            if event.occurred_at and event.occurred_at > now + CLOCK_SKEW:
                self._refuse((*path, "occurred_at"), "This is more than five minutes in the future.")
        if type(raw.get("member")) is dict or self._is_object(raw.get("member"), (*path, "member")):
            event.member = self._member_id(raw["member"], (*path, "member"))
            if attributes := self.details(raw["member"], (*path, "member")):
                event.payload["member"] = attributes
        if raw.get("data") not in _NO_OBJECT:
            event.payload["data"] = self.data(raw["data"], (*path, "data"))
        if name == REPLIED:
            data = event.payload.get("data") or {}
            event.payload["data"] = data | reply_data(str(data.get("text") or ""))
        if name is not None:
            own_key = self._subject(raw, event, path)
            for key in raw.keys() - _ENVELOPE - {own_key}:
                self._unknown(path, f"A {name} event has no", key)
        return event

    def _member_id(self, raw: Json, path: Path) -> str | None:
        """Reads the member's id. Without one, a valid email address must say who they are."""
        if not _is_blank(member_id := raw.get("id")) or (
            member_id is not None and _is_blank(raw.get("email"))
        ):
            return cast(str | None, self._required(raw, "id", values.identifier, path))
        if _is_blank(raw.get("email")):
            self._refuse((*path, "id"), "“id” is required, unless “email” names the member.")
        else:
            self._required(raw, "email", values.email, path)
        return None

    def _subject(self, raw: Json, event: NewEvent, path: Path) -> str | None:
        """Reads what the event is about, and returns the key that held it."""
        if event.type.startswith("tag."):
            tag = self._required(raw, "tag", values.identifier, path) or ""
            event.subject, event.payload["tag"] = fold(tag), tag.strip()
            return "tag"
        kind = EVENT_TYPES[event.type].record if event.type in EVENT_TYPES else None
        if kind and self._is_object(raw.get(kind), (*path, kind)):
            stated = raw[kind]
            if event.type == "booking.attended" and "door" in stated:
                stated = self._door_entry(stated, event, (*path, kind))
            event.subject = self._required(stated, "id", values.identifier, (*path, kind))
            event.payload[kind] = self.record(kind, stated, (*path, kind))
        return kind

    def _door_entry(self, raw: Json, event: NewEvent, path: Path) -> Json:
        """Gives a check-in at a door an id by which the engine knows to look for its class."""
        stated = {name: value for name, value in raw.items() if name != "door"}
        if raw["door"] is None or not self._required(raw, "door", values.boolean, path):
            return stated
        if stated.get("starts_at"):
            self._refuse(
                (*path, "starts_at"), "An entry at a door has no start. Give its time as “occurred_at”."
            )
        return stated | {"id": entry_id(event.external_id or "")}

    def details(self, raw: Json, path: Path) -> Json:
        """Reads the `member` of an event. A bad detail is left out with a warning, so that the event counts."""
        if len(raw) == 1 and "id" in raw:
            return {}
        return _DetailsReader(self, raw).read(path)

    def member(self, raw: Json, path: Path = ()) -> Json:
        """Reads details that a person typed, or that a call about one member gave. A bad one is a problem."""
        result: Json = {}
        for name, value in raw.items():
            if name == "fields":
                if value is not None and self._is_object(value, (*path, name)):
                    result[name] = self._custom_fields(value, (*path, name))
            elif name in ("email", "phone"):
                self._contact(result, name, value, path)
            elif name in MEMBER_ATTRIBUTES:
                self._attribute(result, name, value, self._converter(name), path)
            elif name != "id":
                self._unknown(path, "A member has no attribute", name, MEMBER_ATTRIBUTES)
        if type(result.get("joined_at")) is date:
            zone = ZoneInfo(result.get("timezone") or self.definitions.studio.timezone)
            result["joined_at"] = start_of(result["joined_at"], zone)
        return result

    def _converter(self, attribute: str) -> Callable[[Any], Any] | None:
        return MEMBER_ATTRIBUTES[attribute].convert

    def _custom_converter(self, field_type: str) -> Callable[[Any], Any]:
        return CUSTOM_CONVERTERS[field_type]

    def _contact(self, result: Json, name: str, value: Any, path: Path) -> None:
        """Reads an email address or phone number. A bad one is left out, so that the event still counts."""
        country = self.definitions.studio.country
        convert = values.email if name == "email" else partial(values.phone, country=country)
        try:
            result[name] = None if _is_blank(value) else convert(value)
        except ValueError as error:
            self._leave_out((*path, name), str(error))

    def _custom_fields(self, raw: Json, path: Path) -> Json:
        result: Json = {}
        for name, value in raw.items():
            if declared := self.definitions.fields.get(name):
                self._attribute(result, name, value, self._custom_converter(declared.type), path)
            else:
                self._unknown(path, "The studio has no custom field", name)
        return result

    def record(self, kind: str, raw: Json, path: Path = ()) -> Json:
        result: Json = {}
        attributes = RECORD_ATTRIBUTES[kind]
        for name, value in raw.items():
            if name in attributes:
                self._attribute(result, name, value, attributes[name].convert, path)
            elif name != "id" and (name != "currency" or kind not in AMOUNTS):
                self._unknown(path, f"A {kind} has no attribute", name, attributes)
        if "currency" in raw and kind in AMOUNTS:
            self._check_currency(result, AMOUNTS[kind], str(raw["currency"]).strip(), path)
        return result

    def _check_currency(self, result: Json, amount: str, currency: str, path: Path) -> None:
        """An amount in another currency would be shown and added up as the studio's, so its record goes without."""
        own = self.definitions.studio.currency
        if is_foreign(currency, own) and result.pop(amount, None) is not None:
            self._leave_out((*path, amount), f"This is in {currency}, and the studio’s currency is {own}.")

    def data(self, raw: Any, path: Path = ()) -> Json:
        result: Json = {}
        if self._is_object(raw, path):
            for name in raw:
                try:
                    result[values.identifier(name)] = _flat_value(raw[name])
                except ValueError as error:
                    self._refuse((*path, name), str(error))
        return result

    def _attribute(
        self, result: Json, name: str, value: Any, convert: Callable[[Any], Any] | None, path: Path
    ) -> None:
        if convert is None:
            self._leave_out((*path, name), f"{quoted(name)} is set by the type and time of events.")
            return
        try:
            result[name] = None if _is_blank(value) else convert(value)
        except ValueError as error:
            self._refuse((*path, name), str(error))

    def _required(self, raw: Json, name: str, convert: Callable[[Any], Any], path: Path) -> Any:
        try:
            if raw.get(name) is None:
                raise ValueError(f"{quoted(name)} is required.")
            return convert(raw[name])
        except ValueError as error:
            self._refuse((*path, name), str(error))
            return None

    def _is_object(self, raw: Any, path: Path) -> bool:
        if type(raw) is dict and len(raw) <= MAX_KEYS:
            return True
        too_many = f"An object can have at most {MAX_KEYS} keys."
        self._refuse(path, too_many if type(raw) is dict else "An object is required here.")
        return False

    def _refuse(self, path: Path, detail: str) -> None:
        self.problems.append(Problem(pointer_to(*path), detail))

    def _unknown(self, path: Path, words: str, name: str, known: Iterable[str] = ()) -> None:
        if len(self.warnings) < MAX_EVENTS:  # a suggestion is slow to find
            self._leave_out((*path, name), f"{words} {quoted(name)}.{suggestion(name, known)}")

    def _leave_out(self, path: Path, detail: str) -> None:
        if len(self.warnings) < MAX_EVENTS:
            self.warnings.append(Problem(pointer_to(*path), f"{detail} It was left out."))


class _DetailsReader(EventReader):
    """Reads one member as booking systems write them, and warns where its parent would refuse."""

    def __init__(self, parent: EventReader, raw: Json) -> None:
        self.definitions, self.warnings, self.raw = parent.definitions, parent.warnings, raw

    def read(self, path: Path) -> Json:
        raw = self._known_if_too_many(self.raw, _MEMBER_KEYS, path)
        if "fields" in raw:
            fields = None if raw["fields"] in _NO_OBJECT else raw["fields"]
            if type(fields) is dict:
                fields = self._known_if_too_many(fields, self.definitions.fields, (*path, "fields"))
            raw = raw | {"fields": fields}
        result = self.member(raw, path)
        if not result.get("status"):
            result.pop("status", None)
        for name, needed in _GOES_WITH.items():
            if result.get(name) and needed in raw and needed not in result:
                del result[name]
                self._leave_out((*path, name), f"This goes with {quoted(needed)}, which could not be read.")
        return result

    def _known_if_too_many(self, raw: Json, known: Container[str], path: Path) -> Json:
        if len(raw) <= MAX_KEYS:
            return raw
        self._leave_out(path, f"This has over {MAX_KEYS} keys, so what is unknown is not listed.")
        return {name: value for name, value in raw.items() if name in known}

    def _converter(self, attribute: str) -> Callable[[Any], Any] | None:
        if attribute in _LOOSE_DATES:
            return partial(_LOOSE_DATES[attribute], zone=self._zone)
        return _LOOSE_WORDS.get(attribute) or MEMBER_ATTRIBUTES[attribute].convert

    def _custom_converter(self, field_type: str) -> Callable[[Any], Any]:
        if field_type == "date":
            return lambda value: loose_values.day(value, self._zone).isoformat()
        return loose_values.boolean if field_type == "boolean" else CUSTOM_CONVERTERS[field_type]

    def _zone(self) -> ZoneInfo:
        with suppress(ValueError):
            if self.raw.get("timezone"):
                return ZoneInfo(values.zone(self.raw["timezone"]))
        return ZoneInfo(self.definitions.studio.timezone)

    def _refuse(self, path: Path, detail: str) -> None:
        self._leave_out(path, detail)


def _sendable_type(value: Any) -> str:
    known = event_type(value) if type(value) is str else None
    if known is None:
        hint = suggestion(value, EVENT_TYPES) or " Your own types start with “custom.”."
        raise ValueError(f"{quoted(value)} is not an event type.{hint}")
    if known.internal:
        raise ValueError(f"Regulars writes {value} events itself; they cannot be sent.")
    return str(value)


def _is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def _flat_value(value: Any) -> Any:
    if type(value) in (dict, list):
        raise ValueError("Data is flat: a value is text, a number, true, false or null.")
    if type(value) in (float, Decimal, int):
        if not isfinite(float(Decimal(value))):
            raise ValueError("This must be a finite number.")
        return value if type(value) is int and abs(value) < 2**63 else float(value)
    return values.text(value) if type(value) is str else value
