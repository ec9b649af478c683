"""Small helpers for comparing text, making keys from names and writing sentences."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import count
from unicodedata import normalize

# Control characters: a terminal would obey them, and PostgreSQL refuses NUL.
_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - set(b"\t\n\r"))


def fold(text: str) -> str:
    """Returns the form in which tags and names compare: without case or outer spaces."""
    return text.strip().lower()


def unaccented(text: str) -> str:
    """Removes accents and apostrophes."""
    return re.sub("['’\u0300-\u036f]", "", normalize("NFKD", text))


def capitalised(text: str) -> str:
    """Capitalises the first letter. Unlike `str.capitalize`, it leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def listed(words: Iterable[str], joiner: str = "or") -> str:
    *most, last = words
    return f"{', '.join(most)} {joiner} {last}" if most else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def printable(value: object, longest: int) -> str:
    """Shortens a value and removes control characters, so that an error message can show and store it."""
    return str(value)[:longest].encode(errors="replace").decode().translate(_CONTROLS)


def quoted(value: object) -> str:
    return f"“{printable(value, 80)}”"


def quoted_label(label: str) -> str:
    """Quotes a label to start a sentence, unless it has quotes of its own, as in: The answer to “Why?”"""
    return capitalised(label) if "“" in label else f"“{capitalised(label)}”"


def suggestion(word: object, choices: Iterable[str]) -> str:
    close = get_close_matches(str(word)[:80], list(choices), n=1, cutoff=0.7)
    return f" Did you mean “{close[0]}”?" if close else ""


def key_from(name: str, taken: Iterable[str], fallback: str, joiner: str = "-") -> str:
    """Makes a key: “Café Flow” gives cafe-flow, or cafe-flow-2 if taken. A non-Latin name gives `fallback`."""
    stem = joiner.join(re.findall(r"[a-z0-9]+", unaccented(name).lower()))[:50].rstrip(joiner) or fallback
    used = set(taken)
    return next(key for n in count(1) if (key := f"{stem}{joiner}{n}" if n > 1 else stem) not in used)
