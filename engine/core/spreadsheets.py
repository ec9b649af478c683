"""CSV that is safe to open in a spreadsheet, and that reads back as it was written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from itertools import groupby
from types import NoneType
from typing import Any

from more_itertools import chunked
from msgspec import json

from engine.core.errors import Invalid

MEGABYTE = 2**20
MAX_COLUMNS = 500
_ROWS_IN_PART = 2500
_OFFSETS_IN_MINUTES = datetime(1973, 1, 1, tzinfo=UTC)  # before, some zones' offsets had seconds too
# Takes the place of a row in an upload when its member is erased.
ERASED_ROW = "# Erased with its member"
# How reports write a blank.
EMPTY = {"", "-", "--", "–", "—", "N/A", "n/a", "#N/A", "NULL", "null", "(blank)", "#REF!", "#VALUE!"}
# What a spreadsheet would run as a formula, or turn into another number.
_ACTIVE = r"\s*[=+\-@＝＋－＠]|[\t\r\n]|0\d+$|\d{12,}$|\d+(\.\d+)?[eE][-+]?\d+$"
_NEEDS_GUARD = re.compile(rf"'*(?:{_ACTIVE})|'+\d")
_GUARDED = re.compile(rf"'+(?:{_ACTIVE}|\d)")
# Invisible, and left behind by pasting text and joining files.
_INVISIBLE = "\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff"
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + _INVISIBLE
_AS_TEXT = re.compile(r'="([^"]*)"')


def unreadable(reason: str) -> Invalid:
    return Invalid.at("/file", reason)


def guarded(value: Any) -> Any:
    """Returns the value as a cell, with an apostrophe before text that a spreadsheet or an import would misread."""
    if type(value) is str:
        return _guarded_text(value)
    if type(value) is float:
        return Decimal(with_clear_decimals(repr(value)))
    if type(value) is bool:
        return "yes" if value else "no"
    return value.isoformat() if isinstance(value, date) else value


def _guarded_text(text: str) -> str:
    return f"'{text}" if _NEEDS_GUARD.match(text) or (text and text.lstrip("'") in EMPTY) else text


def unguarded(cell: str) -> str:
    """Takes off the apostrophe of `guarded`. Shopify and others guard ids and phone numbers with it too."""
    return cell[1:] if _GUARDED.match(cell) or (cell[:1] == "'" and cell.lstrip("'") in EMPTY) else cell


def with_clear_decimals(number: str) -> str:
    """Adds a fourth decimal to exactly three, which could be taken for thousands."""
    return f"{number}0" if number[-4:-3] == "." else number


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Any]], zone: tzinfo = UTC) -> Iterator[str]:
    """Yields a CSV file in parts, with its times in the zone."""
    # Without the byte-order mark, Excel misreads accents.
    yield "\ufeff" + _written([header], zone)
    for some in chunked(rows, _ROWS_IN_PART):
        yield _written(some, zone)


def _written(rows: Iterable[Sequence[Any]], zone: tzinfo) -> str:
    """Writes what `csv.writer` would with QUOTE_NONNUMERIC, but a column at a time, which is much quicker."""
    lines: list[str] = []
    for _, alike in groupby(rows, len):
        columns = [_column(values, zone) for values in zip(*alike, strict=True)]
        lines += map(",".join, zip(*columns, strict=True))
    return "\r\n".join([*lines, ""])


def _column(values: Sequence[Any], zone: tzinfo) -> Iterable[str]:
    """Returns the `_cell` of each value. Most columns hold one type, and few of their values need its checks."""
    types = set(map(type, values)) - {NoneType}
    if types == {datetime} and min(filter(None, values)) > _OFFSETS_IN_MINUTES:
        return _in_iso([moment.astimezone(zone) if moment else "" for moment in values])
    if types == {date}:
        return _in_iso([day or "" for day in values])
    # Equal values of one of these types are written alike, which is not so for 1.0 and 1.00, or 1 and True.
    if len(types) > 1 or not types <= {str, int, bool}:
        return [_cell(value, zone) for value in values]
    distinct = set(values)
    if types == {str} and len(distinct) > len(values) / 2:
        return map(_text_cell, values)
    return map({value: _cell(value, zone) for value in distinct}.__getitem__, values)


def _in_iso(values: list[Any]) -> list[str]:
    """Quotes dates or times as `isoformat` writes them, in a third of its time."""
    return json.encode(values)[1:-1].decode().replace("Z", "+00:00").split(",")


def _text_cell(text: str | None) -> str:
    # Text that starts with a letter is neither a formula nor a number.
    if text and text[0].isalpha() and '"' not in text and text not in EMPTY:
        return f'"{text}"'
    return _quoted(_guarded_text(text) if text else "")


def _cell(value: Any, zone: tzinfo) -> str:
    value = guarded(value.astimezone(zone) if isinstance(value, datetime) else value)
    text = "" if value is None else str(value)
    return text if type(value) is not str and isinstance(value, int | Decimal) else _quoted(text)


def _quoted(text: str) -> str:
    """Text is always quoted: where Excel splits at semicolons, one could otherwise start a formula."""
    return '"' + text.replace('"', '""') + '"'


def trimmed(cell: str) -> str:
    """Strips blanks, and the formula in `="00004"`, with which exports keep a spreadsheet from making a number."""
    cell = cell.strip(BLANKS)
    return found[1].strip(BLANKS) if (found := _AS_TEXT.fullmatch(cell)) else cell
