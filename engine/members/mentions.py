"""Finds people in a notice's JSON: by a pattern that decides, and by hashes that rule most notices out quickly."""

import re
from collections.abc import Iterator
from zlib import crc32

from msgspec import json

from engine.models import Json

_PEOPLE = "client|customer|member|user|contact|person|previous"
# In PostgreSQL's JSON text, what comes before a person's id: `"clientId": ` or `"customer": {"id": `.
_PERSON_KEY = rf'({_PEOPLE})(_?(unique)?_?id)?": (\{{"id": )?'
_ID = rb"[\w.@-]{0,40}"
_KEYED_IDS = re.compile(rb'(?:id|%b)":"?(%b)' % (_PEOPLE.encode(), _ID))
_EMAILS = re.compile(rb"(?<![a-z0-9])(?=([a-z0-9]*+@[a-z0-9]*))")
_NUMBERS = re.compile(rb"\d[\d ().-]{5,}")
_DIGITS = re.compile(rb"\d+")
_LAST_DIGITS = 6


def mentions(ids: list[str], addresses: list[str]) -> str | None:
    """A pattern for JSON text with one of the addresses, or with one of the ids under a key that names a person."""
    emails = [rf"(?<![\w.+-]){re.escape(one)}(?![\w-]|\.\w)" for one in addresses if "@" in one]
    numbers = ["[ ().-]*".join(one[-9:].lstrip("+")) + r"(?!\d)" for one in addresses if "@" not in one]
    keyed = [rf'{_PERSON_KEY}"?{re.escape(one)}"?[,}}]' for one in ids]
    return "|".join([*emails, *numbers, *keyed]) or None


def hashes_of(ids: list[str], addresses: list[str]) -> list[int]:
    """Any body that `mentions` matches has one of these among its `hashes_in`."""
    return hashes_in({"addresses": addresses, "ids": [{"id": one} for one in ids]})


def hashes_in(body: Json) -> list[int]:
    """Hashes a part of everything in it that could be an id, an email address or a phone number."""
    text = json.encode(body).lower()
    parts = {*_KEYED_IDS.findall(text), *_EMAILS.findall(text), *_number_endings(text)}
    return [crc32(part) >> 1 for part in parts]  # 31 bits fit an integer column


def _number_endings(text: bytes) -> Iterator[bytes]:
    """A number may end after any group of digits, as another can follow it."""
    for run in _NUMBERS.findall(text):
        last = b""
        for group in _DIGITS.findall(run):
            if len(last := (last + group)[-_LAST_DIGITS:]) == _LAST_DIGITS:
                yield last
