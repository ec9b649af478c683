"""Text with numbered gaps, which is formatted once and then filled in for each member.

Values are taken out before Markdown or MJML reads the text, so nothing in them is ever markup.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from html import escape
from typing import NamedTuple
from urllib.parse import quote

from engine.content.addresses import link_address
from engine.content.text import Rendered

# Unicode noncharacters, which Markdown treats as letters and which no entity can produce.
OPEN, CLOSE = "\ufdd0", "\ufdd1"
# V is a value, and L a value that is itself a link.
VALUE = re.compile(f"{OPEN}([VL])(\\d+){CLOSE}")
# A is an address. Its gap takes in the attribute or the brackets, which are left out if it would not open.
_GAP = re.compile(f'((?: href="| src="| \\()(?={OPEN}A))?{OPEN}([VLA])(\\d+){CLOSE}(?(1)[")])')
_ONLY_SCHEME = re.compile(f"(?i)https?://(?={VALUE.pattern}$)")
_NO_MARKS = str.maketrans("", "", OPEN + CLOSE)

Tracker = Callable[[str], str]


def placeholder(kind: str, index: int) -> str:
    return f"{OPEN}{kind}{index}{CLOSE}"


def values_of(body: Rendered) -> list[str]:
    return [body.text[start:end] for start, end in zip(body.inserted[::2], body.inserted[1::2], strict=True)]


def without_values(body: Rendered, is_link: Callable[[str], bool] = lambda value: False) -> str:
    """Returns the text with a placeholder for each value."""
    parts, done = [], 0
    for index, (start, end) in enumerate(zip(body.inserted[::2], body.inserted[1::2], strict=True)):
        kind = "L" if is_link(body.text[start:end]) else "V"
        parts += [without_marks(body.text[done:start]), placeholder(kind, index)]
        done = end
    return "".join([*parts, without_marks(body.text[done:])])


def without_marks(text: str) -> str:
    return text.translate(_NO_MARKS) if OPEN in text or CLOSE in text else text


def filled_address(written: str, values: Sequence[str]) -> str:
    """Puts values into a link's address. One may start it, but further in cannot change where it leads.

    Raises ValueError with a sentence if the result would not open.
    """

    def inserted(found: re.Match[str]) -> str:
        value = values[int(found[2])]
        return quote(value, safe="@+" if is_mailbox_or_phone else "") if found.start() else value

    is_mailbox_or_phone = written.lower().startswith(("mailto:", "tel:", "sms:")) and "?" not in written
    return link_address(VALUE.sub(inserted, written))


def may_open(written: str) -> bool:
    return OPEN in written or bool(_or_nothing(written, ()))


class Addresses:
    """The addresses of the links and images in one text."""

    def __init__(self) -> None:
        self.written: list[str] = []

    def add(self, written: str) -> str:
        """Returns the address's placeholder."""
        # In "https://{{ studio.website }}" the value brings its own scheme.
        written = written[found.end() :] if (found := _ONLY_SCHEME.match(written)) else written
        self.written.append(written)
        return placeholder("A", len(self.written) - 1)


class _Gap(NamedTuple):
    value: int | None  # its index, or None for an address
    opening: str = ""  # what stands before an address, such as ` href="`
    written: str = ""
    fixed: str | None = None  # the finished address, if it holds no value


class Fillable:
    """HTML or plain text, split at its placeholders."""

    def __init__(self, text: str, addresses: Addresses, *, is_html: bool) -> None:
        pieces = _GAP.split(text)
        self._is_html, self._gaps, self._shared = is_html, list[_Gap](), [pieces[0]]
        for opening, kind, number, after in zip(*(pieces[n::4] for n in (1, 2, 3, 4)), strict=True):
            gap = _gap(opening or "", kind, int(number), addresses)
            if gap.fixed is None or _is_tracked(gap.opening, gap.fixed):
                self._gaps.append(gap)
                self._shared.append(after)
            else:
                self._shared[-1] += self._written(gap.opening, gap.fixed, None) + after

    def fill(
        self, values: Sequence[str], track: Tracker | None = None, known: dict[str, str] | None = None
    ) -> str:
        return "".join(self.pieces(values, track, known))

    def pieces(
        self, values: Sequence[str], track: Tracker | None = None, known: dict[str, str] | None = None
    ) -> list[str]:
        """The filled text, as what is the same for everyone and what is not, in turn.

        `known` keeps the addresses that are worked out, for another text with the same values.
        """
        parts, known = [self._shared[0]], {} if known is None else known
        for gap, after in zip(self._gaps, self._shared[1:], strict=True):
            if gap.value is None:
                if (address := known.get(gap.written, gap.fixed)) is None:
                    address = known[gap.written] = _or_nothing(gap.written, values)
                parts += self._written(gap.opening, address, track), after
            elif self._is_html:
                parts += escape(values[gap.value]).replace("\n", "<br>"), after
            else:
                parts += values[gap.value], after
        return parts

    def _written(self, opening: str, address: str, track: Tracker | None) -> str:
        if not address:
            return ""
        if not self._is_html:
            shown = address.removeprefix("mailto:").removeprefix("tel:") if "?" not in address else address
            return f"{opening}{shown})" if opening else shown
        if track and _is_tracked(opening, address):
            address = track(address)
        return f'{opening}{escape(address)}"'


def _is_tracked(opening: str, address: str) -> bool:
    return opening == ' href="' and address.startswith("http")


def _gap(opening: str, kind: str, number: int, addresses: Addresses) -> _Gap:
    if kind != "A":
        return _Gap(number)
    written = addresses.written[number]
    return _Gap(None, opening, written, None if OPEN in written else _or_nothing(written, ()))


def _or_nothing(written: str, values: Sequence[str]) -> str:
    with suppress(ValueError):
        return filled_address(written, values)
    return ""
