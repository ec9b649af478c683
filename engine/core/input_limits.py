"""Refuses JSON and forms with too many parts before they are parsed, which takes many times their size."""

from itertools import accumulate

from engine.core.errors import Invalid

# Room for 1,000 events with every attribute, or 500 steps with 200 comparisons each.
MAX_VALUES = 1_000_000
MAX_OBJECT_KEYS = 1000
MAX_JSON_DEPTH = 150
MAX_FORM_FIELDS = 10_000
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{},"'))
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes


def check_json_size(data: bytes) -> None:
    """Raises Invalid if UTF-8 JSON has too many values or levels. Malformed JSON is left to its parser."""
    # Counts that include what is inside strings are quick, and enough for most bodies.
    opened = data.count(b"[") + data.count(b"{")
    if opened <= MAX_JSON_DEPTH and len(data) <= MAX_VALUES:
        return
    data = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    # A value has at most four quotes: its key's and its own.
    if data.count(b'"') > 4 * MAX_VALUES:
        raise _too_many_values()
    outline = _outside_strings(data)
    if outline.count(b",") + outline.count(b"[") + outline.count(b"{") > MAX_VALUES:
        raise _too_many_values()
    changes = memoryview(outline.translate(_DEPTH_CHANGES, b",")[: 2 * MAX_VALUES]).cast("b")
    if max(accumulate(changes), default=0) > MAX_JSON_DEPTH:
        raise Invalid.at("", f"This is nested too deeply. JSON can have at most {MAX_JSON_DEPTH} levels.")


def _outside_strings(data: bytes) -> bytes:
    """Returns the commas and brackets that are not in a string. No quote may be escaped."""
    marks = data.translate(None, _NOT_MARKS)
    # Two quotes in a row put nothing inside a string or outside one, and most strings are now such a pair.
    return b"".join(marks.replace(b'""', b"").split(b'"')[::2])


def _too_many_values() -> Invalid:
    return Invalid.at("", f"This is too large. JSON can have at most {MAX_VALUES:,} values.")


def check_keys(raw: dict[str, object]) -> dict[str, object]:
    """An `object_hook` for bodies in which every unknown key is a fault."""
    if len(raw) > MAX_OBJECT_KEYS:
        raise Invalid.at(
            "", f"An object can have at most {MAX_OBJECT_KEYS:,} keys; one here has {len(raw):,}."
        )
    return raw


def check_form_size(data: bytes) -> None:
    """Raises Invalid if a URL-encoded form has too many fields."""
    if data.count(b"&") >= MAX_FORM_FIELDS:
        raise Invalid.at("", f"A form can have at most {MAX_FORM_FIELDS:,} fields.")
