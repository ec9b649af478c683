"""Reads a row's cells into typed values about a member and, in a file of records, one record."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.core import fold, quoted, values
from engine.core.languages import language_tag
from engine.core.spreadsheets import EMPTY, trimmed, unguarded
from engine.events.door_entries import WALK_IN
from engine.events.record_matching import is_whole_day
from engine.imports import cells, dates, phones, words
from engine.imports.cells import read_number
from engine.imports.consent_columns import ConsentColumn
from engine.imports.currencies import FileCurrencies
from engine.imports.mapping import Mapping, columns_by_field, is_own_reference
from engine.imports.options import Options
from engine.imports.targets import KINDS, Target
from engine.imports.unit_prices import UNIT, apply_quantity
from engine.members.attributes import CUSTOM_CONVERTERS, MEMBER_ATTRIBUTES
from engine.models import Definitions, Json

_NO_VALUE = re.compile(r"(?i)nan?|none|null|never|unknown|unlimited|0+([-/.]0+){1,2}([ T][0:]+)?")
_UNLIMITED = re.compile("9{4,}")
_TEXT_TYPES = ("text", "id", "tags", "state", "consent")
# A member is worth having without a detail, but not under the wrong id or without their opt-out.
_ESSENTIAL = ("id", "member_id", "status")
_RARELY_REPEATED = ("id", "email", "phone")
_MOST_REMEMBERED = 30_000  # the birthdays of eighty years
_IN_UTC = re.compile(r"(?i)[ _(\[](utc|gmt)[)\]]?$")
_WORST_FIRST = ("unsubscribed", "bounced", "subscribed")


@dataclass(slots=True)
class ParsedRow:
    number: int
    cells: list[str]
    member: Json = field(default_factory=dict)
    record: Json = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    rejection: str | None = None
    # The ids with any invisible marks or formula. A booking system may use them so in its events too.
    raw_member_id: str = ""
    raw_record_id: str = ""
    member_id: UUID | None = None  # set where the member is matched already, as in a backfill
    is_line: bool = False  # its amount adds to those of the other rows with its order's id
    is_same_visit: bool = False  # it is a door entry for a visit that another row or record has
    has_no_mobile: bool = False  # its number is a landline
    is_about_duplicate: bool = False  # it names someone who has been merged into its member


class _Column(NamedTuple):
    name: str
    column: str
    position: int
    target: Target
    read: Callable[..., Any]
    clock_index: int | None


class RowReader:
    def __init__(
        self,
        kind: str,
        mapping: Mapping,
        targets: dict[str, Target],
        formats: dict[str, str],
        consent: dict[str, ConsentColumn],
        options: Options,
        definitions: Definitions,
        today: date,
        currencies: FileCurrencies | None = None,
    ) -> None:
        """`formats` has each column's date order or decimal mark, and `consent` the columns of consent."""
        self.consent, self._currencies = consent, currencies
        self.rows_are_lines = False  # see ParsedRow.is_line
        self.price: str | None = None  # what an amount beside a quantity is, once that is decided
        self._is_door_log = "entered" in mapping.values()
        self.record, self.formats, self.today, self.width = KINDS[kind], formats, today, len(mapping)
        self.country = definitions.studio.country
        self.zone = ZoneInfo(options.timezone or definitions.studio.timezone)
        places = {} if options.timezone else definitions.locations_by_name
        self.zones = {key: ZoneInfo(place.timezone) for key, place in places.items() if place.timezone}
        # A report whose only outcome is a no-show flag may leave it blank for those who came.
        outcomes = {"no_show", "state", "attended", "checked_in_at"} & set(mapping.values())
        self.unflagged: Json = {"no_show": False} if outcomes == {"no_show"} and not options.state else {}
        self.columns: list[_Column] = []
        index = {column: position for position, column in enumerate(mapping)}
        for name, columns in columns_by_field(mapping).items():
            if (target := targets[name]).type == "entry":
                continue  # see engine.imports.left_out_rows
            paired = target.type == "timestamp" and len(columns) == 2
            for column in columns[:1] if paired else columns:
                decisive = next((c for c in columns if c in formats), column) if paired else column
                read = self._reader(name, target, decisive)
                if target.type not in _RARELY_REPEATED:
                    read = lru_cache(_MOST_REMEMBERED)(read)
                own_name = "id" if name == "member_id" else name
                clock_index = index[columns[1]] if paired else None
                self.columns.append(_Column(own_name, column, index[column], target, read, clock_index))
        # Each phone number's column, with the kind of number in it and the column that says so for each row.
        self._phones = [
            (one, phones.kind_of_number(one.column), phones.type_position(one.column, list(mapping)))
            for one in self.columns
            if one.name == "phone"
        ]
        self.columns = [one for one in self.columns if one.name != "phone"]
        # Of a member's two ids, the preferred one is read last.
        self.columns.sort(key=lambda one: is_own_reference(one.column))
        # Times come last, since they need the location, and the class's start comes first among them.
        self.columns.sort(key=lambda one: (one.target.type == "timestamp", one.name != "starts_at"))

    def read(self, number: int, raw: list[str]) -> ParsedRow:
        row = ParsedRow(number, raw, is_line=self.rows_are_lines)
        if len(raw) > self.width and any(raw[self.width :]):
            row.rejection = "This row has more cells than there are columns. A separator may be out of place."
            return row
        for name, column, index, target, read, clock_index in self.columns:
            text = raw[index] if clock_index is None else _joined(raw[index], raw[clock_index])
            if name == "id" and ('="' in text or not text.isascii()):
                setattr(row, "raw_member_id" if target.of_member else "raw_record_id", unguarded(text))
                text = trimmed(text)
            if text in EMPTY:
                continue
            if text[0] == "'":
                text = unguarded(text)
            stated = row.member if target.of_member else row.record
            try:
                value = (
                    read(text, *self._zone_and_day(row.record)) if target.type == "timestamp" else read(text)
                )
            except ValueError as error:
                if target.type not in _TEXT_TYPES and _NO_VALUE.fullmatch(text):
                    continue
                if target.of_member and name not in _ESSENTIAL:
                    row.warnings.append(f"{column}: {error} It was left out.")
                elif name != "quantity" or self.price == UNIT:
                    row.rejection = row.rejection or f"{column}: {error}"
                continue
            if value is not None:
                stated[name] = _combined(name, stated[name], value) if name in stated else value
        if self._currencies and not row.rejection:
            row.rejection = self._currencies.rejection(raw)
        if self._phones:
            self._read_phone(row)
        if self._is_door_log or "checked_in_at" in row.record:
            self._note_door_entry(row.record)
        if self.price and "quantity" in row.record:
            apply_quantity(row.record, self.price)
        if row.member.get("latitude") == 0 == row.member.get("longitude"):
            del row.member["latitude"], row.member["longitude"]  # a mailing list's blank
        if self.unflagged:
            row.record = self.unflagged | row.record
        if "full_name" in row.member:
            first, last = cells.split_name(row.member.pop("full_name"))
            for name, part in (("first_name", first), ("last_name", last)):
                if part:
                    row.member.setdefault(name, part)
        return row

    def _note_door_entry(self, stated: Json) -> None:
        """Marks a row whose only time of day is the member's arrival."""
        start = stated.get("starts_at")
        is_only_a_day = (
            start and "class_name" not in stated and is_whole_day(start, self._zone_and_day(stated)[0])
        )
        if (at := stated.get("checked_in_at", start)) and (
            not start or is_only_a_day or "checked_in_at" not in stated
        ):
            stated |= {"starts_at": at, "checked_in_at": at, WALK_IN: True}

    def _read_phone(self, row: ParsedRow) -> None:
        """Takes the best kind of number that can be read, and warns of any better one that cannot."""
        given = [
            (kind if type_at is None else phones.kind_of_number(row.cells[type_at]), column.position, column)
            for column, kind, type_at in self._phones
            if row.cells[column.position] not in EMPTY
        ]
        for kind, position, column in sorted(given):
            if kind == phones.FAX or _NO_VALUE.fullmatch(text := unguarded(row.cells[position])):
                continue
            try:
                row.member["phone"], row.has_no_mobile = column.read(text), kind == phones.LANDLINE
                return
            except ValueError as error:
                row.warnings.append(f"{column.column}: {error} It was left out.")

    def _reader(self, name: str, target: Target, column: str) -> Callable[..., Any]:
        form = self.formats.get(column, "")
        match target.type:
            case "timestamp" if _IN_UTC.search(column):
                return lambda text, _, day: values.timestamp(dates.read_moment(text, form, UTC, day))
            case "timestamp":
                return lambda text, zone, day: values.timestamp(dates.read_moment(text, form, zone, day))
            case "ending":
                return self._ending
            case "date" if name == "birthday":
                return partial(self._birthday, form)
            case "date":
                return lambda text: values.day(dates.read_moment(text, form, self.zone).date()).isoformat()
            case "money" | "quantity":
                return lambda text: values.number("0" if text.lower() == "free" else read_number(text, form))
            case "number" if name in ("credits", "credits_left"):
                return lambda text: (
                    None if _UNLIMITED.fullmatch(text) else values.whole_number(read_number(text, form))
                )
            case "number":
                convert = CUSTOM_CONVERTERS["number"] if target.of_member else values.whole_number
                return lambda text: convert(read_number(text, form))
            case "degrees":
                in_range: Any = MEMBER_ATTRIBUTES[name].convert
                return lambda text: in_range(read_number(text.replace(",", "."), "."))
            case "boolean" if name == "late_cancel":
                return words.lateness_reader()
            case "boolean" if name == "attended":
                return words.attendance_reader()
            case "text" if name == "purchase_type":
                return lambda text: (
                    None if text == "None" else cells.read_text(text)
                )  # Square's for no category
            case "boolean":
                return words.boolean_reader()
            case "consent":
                return self.consent[column].read
            case "state":
                return words.state_reader(self.record)
            case "phone":
                return cells.phone_reader(self.country)
        simple: dict[str, Callable[[str], Any]] = {
            "id": cells.read_id,
            "email": cells.read_email,
            "zone": values.zone,
            "language": language_tag,
            "tags": cells.read_tags,
            "text": cells.read_text,
        }
        return simple[target.type]

    def _zone_and_day(self, record: Json) -> tuple[ZoneInfo, date | None]:
        """The zone of a row's times, and the day of those that give only a time of day."""
        zone = self.zone
        if self.zones and "location" in record:
            zone = self.zones.get(fold(record["location"]), zone)
        return zone, record["starts_at"].astimezone(zone).date() if "starts_at" in record else None

    def _birthday(self, order: str, text: str) -> date:
        try:
            day = dates.read_moment(dates.with_year(text), order, self.zone).date()
        except ValueError:
            raise ValueError(f"{quoted(text)} is not a birthday such as 1990-07-15 or 15 July.") from None
        if day.year == values.UNKNOWN_YEAR:
            return day
        if day > self.today and dates.has_short_year(text, day.year):
            day = day.replace(year=day.year - 100)
        if not date(1900, 1, 1) < day <= self.today:
            raise ValueError(f"{day} cannot be a birthday.")
        return day

    def _ending(self, text: str) -> datetime | bool | None:
        """Reads when a member opted out or bounced. True means that they did, at a time that is not certain."""
        with suppress(ValueError):
            if not dates.possible_orders(text):
                return values.timestamp(dates.read_moment(text, "dmy", self.zone))
        return None if words.is_no(text) or _NO_VALUE.fullmatch(text) else True


@lru_cache(_MOST_REMEMBERED)
def _joined(one: str, other: str) -> str:
    """Joins a day and a time of day, given in either order."""
    if one in EMPTY or other in EMPTY:
        return other if one in EMPTY else one
    day, clock = (other, one) if dates.is_clock(one) else (one, other)
    return f"{dates.without_midnight(day)} {clock}"


def _combined(name: str, earlier: Any, value: Any) -> Any:
    if name == "status":
        return min(earlier, value, key=_WORST_FIRST.index)
    if name == "id":
        return value
    if name == "sms_consent":
        return earlier and value
    return earlier + value if name == "tags" else f"{earlier}, {value}"
