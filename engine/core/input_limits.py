"""Refuses JSON and forms with too many parts before they are parsed, which takes many times their size."""

from itertools import accumulate

from engine.core.errors import Invalid

# Room for 1,000 events with every attribute, or 500 steps with 200 comparisons each.
MAX_VALUES = 1_000_000
MAX_OBJECT_KEYS = 1000  # where every unknown key is a fault
MAX_JSON_DEPTH = 150
MAX_FORM_FIELDS = 10_000
# Even where unknown keys are let through. Parsing one object cannot be interrupted, so other threads would wait.
_MOST_KEYS_PARSED = 20_000
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{},:"'))
_COLON, _OPENING = b":{"
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes


def check_json_size(data: bytes, *, few_keys: bool = False) -> None:
    """Raises Invalid if UTF-8 JSON has too many values, levels or keys. Malformed JSON is left to its parser."""
    marks = _without_escapes(data).translate(None, _NOT_MARKS)
    # A value has at most four quotes: its key's and its own.
    if marks.count(b'"') > 4 * MAX_VALUES:
        raise _too_many_values()
    # Leaves out what is in strings. Most are now just two quotes, and it is quicker to drop those first.
    outline = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    opened = outline.count(b"[") + outline.count(b"{")
    if opened + outline.count(b",") > MAX_VALUES:
        raise _too_many_values()
    if opened > MAX_JSON_DEPTH:
        changes = memoryview(outline.translate(_DEPTH_CHANGES, b",:")[: 2 * opened]).cast("b")
        if max(accumulate(changes)) > MAX_JSON_DEPTH:
            raise Invalid.at("", f"This is nested too deeply. JSON can have at most {MAX_JSON_DEPTH} levels.")
    most_keys = MAX_OBJECT_KEYS if few_keys else _MOST_KEYS_PARSED
    if outline.count(b":") > most_keys and _has_more_keys(outline.translate(None, b"[],"), most_keys):
        raise Invalid.at("", f"An object can have at most {most_keys:,} keys.")


def _without_escapes(data: bytes) -> bytes:
    """Drops escaped quotes, so that each quote that is left starts or ends a string."""
    return data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data


def _has_more_keys(outline: bytes, most: int) -> bool:
    """Whether an object has more than `most` keys, given only the braces and colons of the JSON."""
    keys, outer = 0, []
    for mark in outline:
        if mark == _COLON:
            keys += 1
            if keys > most:
                return True
        elif mark == _OPENING:
            outer.append(keys)
            keys = 0
        elif outer:
            keys = outer.pop()
        else:
            break  # malformed, and the parser will stop here too
    return False


def _too_many_values() -> Invalid:
    return Invalid.at("", f"This is too large. JSON can have at most {MAX_VALUES:,} values.")


def check_form_size(data: bytes) -> None:
    """Raises Invalid if a URL-encoded form has too many fields."""
    if data.count(b"&") >= MAX_FORM_FIELDS:
        raise Invalid.at("", f"A form can have at most {MAX_FORM_FIELDS:,} fields.")
