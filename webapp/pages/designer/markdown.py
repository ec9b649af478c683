"""The designer's HTML as text to store: Markdown for a text block, and one plain line for the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from html.parser import HTMLParser
from itertools import groupby
from textwrap import indent
from typing import NamedTuple

from webapp.pages.designer.chips import Chips

# Invisible. Markdown starts no emphasis in the middle of a word, so this stands between the two there.
JOINER = "\u2060"
_MARKS = {"b": "**", "strong": "**", "i": "_", "em": "_", "s": "~~"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_BLOCKS = {"p", "div", "ul", "ol", "li", "blockquote", "hr", "pre", *_HEADINGS}
_DEEPEST = 30
# A bare address is kept whole, since Markdown reads nothing inside it.
_SPECIAL = re.compile(r"(https?://[^\s<>()\[\]\\*`]+(?<![_~]))|[\\*_\[\]<`~]|&(?=#?\w+;)")
_LINE_START = re.compile(r"(?m)^(?=[#>+=-])|^(\d+)(?=[.)](?: |$))")
# Browsers type a no-break space at the edge of a word. French wants one by its punctuation.
_STRAY_NO_BREAK = re.compile("(?<!«)\xa0(?![:;!?»%€])")


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str | None] = field(default_factory=dict)
    children: list["_Element | str"] = field(default_factory=list)


class _Run(NamedTuple):
    text: str
    marks: frozenset[str]
    link: str | None


class _Reader(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.chips, self.open = Chips(), [_Element("div")]
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = _Element(tag, dict(attrs))
        if tag == "img":
            self.open[-1].children.append(self.chips.add(element.attributes.get("data-chip") or ""))
        elif tag == "br":
            self.open[-1].children.append("\n")
        elif len(self.open) < _DEEPEST:
            self.open[-1].children.append(element)
            self.open += [] if tag == "hr" else [element]

    def handle_endtag(self, tag: str) -> None:
        if len(self.open) > 1 and self.open[-1].tag == tag:
            self.open.pop()

    def handle_data(self, data: str) -> None:
        text = _STRAY_NO_BREAK.sub(" ", data.replace("\u200b", "").replace("\n", " "))
        self.open[-1].children.append(self.chips.taken_from(text))


def line_from(html: str) -> str:
    reader = _Reader(html.replace("</p>", " </p>"))
    words = "".join(run.text for run in _runs(reader.open[0].children)).replace("\n", " ")
    return reader.chips.restored(re.sub(" +", " ", words).strip())


@lru_cache(maxsize=256)  # each keystroke posts every block again
def markdown_from(html: str) -> str:
    reader = _Reader(html)
    return reader.chips.restored("\n\n".join(_blocks(reader.open[0])))


def _blocks(parent: _Element) -> Iterator[str]:
    for is_block, group in groupby(parent.children, lambda each: getattr(each, "tag", None) in _BLOCKS):
        if is_block:
            yield from filter(None, (_block(each) for each in group if isinstance(each, _Element)))
        elif paragraph := _paragraph(list(group)):
            yield paragraph


def _block(element: _Element) -> str:
    if element.tag in ("ul", "ol"):
        return "\n".join(_items(element))
    inside = "\n\n".join(_blocks(element))
    if element.tag == "blockquote":
        return indent(inside, "> ", lambda line: True)
    if element.tag in _HEADINGS:
        return inside and _HEADINGS[element.tag] + inside.replace("\n", " ")
    return "---" if element.tag == "hr" else inside


def _items(listing: _Element) -> Iterator[str]:
    start, marker = listing.attributes.get("start") or "", ""
    number = int(start[:6]) if start.isdecimal() else 1
    for item in (each for each in listing.children if isinstance(each, _Element)):
        if item.tag != "li":  # the editor puts a nested list beside its item
            yield indent(_block(item), " " * len(marker))
        elif text := "\n".join(_blocks(item)):
            marker, number = f"{number}. " if listing.tag == "ol" else "- ", number + 1
            yield marker + indent(text, " " * len(marker)).lstrip()


def _runs(
    children: list[_Element | str], marks: frozenset[str] = frozenset(), link: str | None = None
) -> Iterator[_Run]:
    for child in children:
        if isinstance(child, str):
            yield from [_Run(child, marks, link)] if child else []
        else:
            own = {_MARKS[child.tag]} if child.tag in _MARKS else set()
            yield from _runs(child.children, marks | own, child.attributes.get("data-link", link))


def _paragraph(children: list[_Element | str]) -> str:
    text = ""
    for link, group in groupby(_runs(children), lambda run: run.link):
        runs = list(group)
        words = _emphasised(runs, ("**", "_", "~~"))
        is_bare = link == "".join(run.text for run in runs) and str(link).startswith("http")
        if link is None or is_bare or not words.strip():
            text += words
        else:
            before, inside, after = _edges(words)
            address = f"<{link}>" if re.search(r"[\s()]", re.sub(r"\{\{.*?\}\}", "", link)) else link
            text = text[:-1] + "\\!" if text.endswith("!") and not before else text
            text += f"{before}[{inside}]({address}){after}"
    lines = "\n".join(line.strip(" ") for line in text.strip().split("\n"))
    return _LINE_START.sub(lambda found: f"{found[1] or ''}\\", lines)


def _emphasised(runs: list[_Run], marks: tuple[str, ...]) -> str:
    if not marks:
        return _SPECIAL.sub(lambda found: found[1] or f"\\{found[0]}", "".join(run.text for run in runs))
    mark, text, follows_mark = marks[0], "", False
    for is_marked, group in groupby(runs, lambda run: mark in run.marks):
        before, inside, after = _edges(_emphasised(list(group), marks[1:]))
        if is_marked and inside:
            before = before or _apart(text[-1:])
            # Emphasis cannot reach over an empty line.
            inside = "\n".join(line and f"{mark}{line.strip()}{mark}" for line in re.split(r" *\n *", inside))
        elif follows_mark:
            before = before or _apart(inside[:1])
        text, follows_mark = text + before + inside + after, bool(is_marked and inside and not after)
    return text


def _edges(text: str) -> tuple[str, str, str]:
    """Splits off the space at each end."""
    before, inside = text[: len(text) - len(text.lstrip())], text.strip()
    return before, inside, text[len(before) + len(inside) :]


def _apart(neighbour: str) -> str:
    is_clear = not neighbour or neighbour.isspace() or neighbour in ".,;:!?()\"'“”‘’-–—/"
    return "" if is_clear else f"&#{ord(JOINER)};"
