"""Turns a file into sheets of rows of text, whichever way it was saved."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from html.parser import HTMLParser
from itertools import chain, islice

from bs4 import UnicodeDammit

from engine.core.errors import Invalid
from engine.core.spreadsheets import MAX_COLUMNS, MEGABYTE, unreadable
from engine.core.text import quoted
from engine.core.workbooks import DAMAGED, SIGNATURES, workbook_sheets

# Each call starts again from the top.
Sheet = Callable[[], Iterator[list[str]]]

_SEPARATORS = "\t;,|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_SPAN = re.compile(r"[0-9]{1,5}")
# Any character beyond ASCII, but for the two bytes that are also É and an apostrophe in Windows-1252.
_UTF8_LETTER = re.compile(rb"(?!\xc9\x92)[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
# What other encodings look like when read as Windows-1252: “Анна” becomes “Àííà”, and a Mac's “José” “JosŽ”.
_GARBLED = re.compile(r"\b[À-ÖØ-öø-ÿ]{4,}\b|[a-z][ŠŽŸ‡ˆ]")
_END = "\ud800"  # no decoded text holds it

# Its warning about bytes that it could not decode would only repeat our refusal.
logging.getLogger("bs4.dammit").disabled = True


def sheets_of(data: bytes, encoding: str | None = None) -> dict[str, Sheet]:
    if data.startswith(SIGNATURES):
        return workbook_sheets(data)
    if b"xl/workbook." in data[-MEGABYTE:] and b"PK\x01\x02" in data[-MEGABYTE:]:
        raise unreadable(DAMAGED)  # its beginning is lost
    text = _text_of(data, encoding)
    if re.match(r"\s*<", text) and re.search(r"(?i)<table", text):
        if not re.search(r"(?i)<t[dh]", text):
            raise unreadable("This is an XML file. Open it in a spreadsheet, and save it as “CSV UTF-8”.")
        return {"": partial(_html_rows, text)}
    return {"": partial(_text_rows, text, _separator(text))}


def _text_of(data: bytes, named: str | None) -> str:
    """Decodes by the byte-order mark, else as named, else as UTF-8 or Windows-1252. Raises Invalid."""
    decoded = UnicodeDammit(data, user_encodings=[named] if named else ["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    is_binary = not decoded.detector.sniffed_encoding and text[:2000].count("\0") > len(text[:2000]) // 20 + 1
    if is_binary or data.startswith(b"%PDF"):
        raise unreadable("This is not a CSV, TSV or Excel file in a known encoding. Save it as “CSV UTF-8”.")
    for passed_over, _ in decoded.tried_encodings[:-1]:
        if named or passed_over != "utf-8" or _UTF8_LETTER.search(data):
            _refuse_damage(data, passed_over)
    if not named and decoded.original_encoding == "windows-1252" and (garbled := _GARBLED.search(text)):
        raise _garbled(text[: garbled.end()], "windows-1252")
    return text


def _refuse_damage(data: bytes, encoding: str) -> None:
    """Names the line that does not fit the encoding which the file otherwise has.

    No library does this: of 29 short UTF-8 files with one Windows-1252 name, UnicodeDammit, chardet, cchardet,
    chardetng, charset-normalizer and ftfy each garbled at least 27.
    """
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _garbled(error.object[: error.end].decode(encoding, "replace"), encoding) from None


def _garbled(read: str, encoding: str) -> Invalid:
    """The refusal of a file whose text goes wrong at the end of `read`."""
    line, place = max(map(read.count, "\r\n")) + 1, read[-30:].splitlines()[-1]
    return unreadable(
        f"Line {line:,} is not {encoding.upper()} text, at {quoted(place)}. The file is damaged or in another "
        "encoding, so names could come out garbled. Export it again, or open it in a spreadsheet, check its "
        "accents and save it as “CSV UTF-8”."
    )


def _lines(text: str) -> Iterator[str]:
    return map(re.Match.group, _LINE.finditer(text))


def _separator(text: str) -> str | None:
    """Returns the separator that splits the most lines alike. None stands for columns aligned with spaces."""
    lines = [line for line in islice(_lines(text[:500_000]), 200) if line.strip()]
    if lines and (named := _SEPARATOR_LINE.fullmatch(lines[0])) and named[1] in _SEPARATORS:
        return named[1]

    def evenness(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    best = max(_SEPARATORS, key=evenness)
    words = Counter(len(line.split()) for line in lines)
    aligned = max((count for width, count in words.items() if width > 1), default=0)
    return None if evenness(best)[0] <= len(lines) // 4 and aligned > len(lines) * 0.75 else best


def _text_rows(text: str, separator: str | None) -> Iterator[list[str]]:
    if separator is None:
        yield from map(str.split, _lines(text))
        return
    reader = csv.reader(chain(_lines(text), [_END]), delimiter=separator, skipinitialspace=True)
    line = 0
    with suppress(csv.Error):
        for cells in reader:
            if cells == [_END]:
                return
            if reader.line_num > line + 1 and _swallowed_rows(cells, separator):
                break
            line = reader.line_num
            yield cells
    raise unreadable(
        f'Line {line + 1:,} opens a quotation mark (") and does not close it, or is far too long.'
    )


def _swallowed_rows(cells: list[str], separator: str) -> bool:
    """Whether a stray quotation mark took everything up to the next one, or to the end, into its cell."""
    return cells[-1].endswith(_END) or any(
        line.count(separator) >= max(len(cells) - 1, 2) and cell.count(separator) >= 2 * len(cells) - 2
        for cell in cells
        for line in cell.splitlines()[1:-1]
    )


class _HtmlTable(HTMLParser):
    """Reads the tables of a web page, which is what several booking systems' “.xls” downloads are."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = [[]]
        self.in_cell = False
        self.row_number = 0
        self.merged_until: dict[int, int] = {}  # by column, the first row that no earlier cell covers

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.in_cell = False
            self.row_number += 1
            if self.rows[-1]:
                self.rows.append([])
        elif tag in ("td", "th"):
            self.in_cell = True
            self._add_cell({name: int(size) for name, size in attrs if size and _SPAN.fullmatch(size)})
        elif tag == "br":
            self.handle_data(" ")

    def _add_cell(self, sizes: dict[str, int]) -> None:
        """Starts a cell. As in a workbook, a merged cell's value is in its first place, and the others are blank."""
        row = self.rows[-1]
        while self.merged_until.get(len(row), 0) > self.row_number:
            row.append("")
        for column in range(len(row), min(len(row) + sizes.get("colspan", 1), MAX_COLUMNS)):
            self.merged_until[column] = self.row_number + sizes.get("rowspan", 1)
        row.append("")

    def handle_endtag(self, tag: str) -> None:
        self.in_cell = self.in_cell and tag not in ("td", "th", "tr", "table")

    def handle_data(self, data: str) -> None:
        if self.in_cell:
            self.rows[-1][-1] += re.sub(r"\s+", " ", data)


def _html_rows(text: str) -> Iterator[list[str]]:
    table, step = _HtmlTable(), 2**20
    for start in range(0, len(text), step):
        table.feed(text[start : start + step])
        yield from table.rows[:-1]
        del table.rows[:-1]
    yield from table.rows
