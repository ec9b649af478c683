"""Message text: a small whitelist of Jinja, checked on save and rendered in the sandbox."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from jinja2 import TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from engine.conditions.facts import Facts, Scope
from engine.conditions.fields import FIELDS
from engine.conditions.syntax import MAX_COMPARISONS
from engine.content.counts import check_filters, filters_of
from engine.content.languages import comparable_language
from engine.content.variables import check_variable, needs_database, read_variable
from engine.core import listed, quoted, values
from engine.members.attributes import LANGUAGE
from engine.models import Definitions, Json, show, show_date, show_money, show_time
from engine.models.formats import show_number
from engine.models.synonyms import comparable

MAX_RENDERED = 100_000
FILTERS = ("default", "date", "time", "money", "upper", "lower", "title")
_FILTER_TYPES = {"date": ("date", "timestamp"), "time": ("timestamp",), "money": ("money", "number")}
_COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
}
_STRUCTURE = (
    nodes.Template,
    nodes.TemplateData,
    nodes.Const,
    nodes.If,
    nodes.And,
    nodes.Or,
    nodes.Not,
    nodes.CondExpr,
)
# Marks the start of a value in the output. Neither a template nor a value can hold it.
_INSERTED = "\0"
# A design's texts are joined by a Unicode noncharacter.
_BETWEEN_WORDS = re.compile(r"[\s\ufdd0-\ufdef]")
_OF_AN_ADDRESS = re.compile(r"\?.*=|[^\W\d]/|://|^/")


@dataclass(frozen=True)
class Design:
    """A preheader and blocks, with a placeholder for each value."""

    id: UUID
    content: Json = field(compare=False)


class Rendered(NamedTuple):
    text: str
    inserted: list[int]  # start and end offset of each value, which must stay plain in any markup
    design: Design | None = None  # if there is one, the text holds only its values
    language: str | None = None  # of a message's body; the studio's if empty


class MessageText:
    """A compiled subject or body. Raises ValueError, with a sentence, for anything outside the whitelist."""

    def __init__(self, source: str) -> None:
        whitelist = _Whitelist()
        try:
            tree = whitelist.visit(_sandbox.parse(source)).set_environment(_sandbox)
            self._template = _sandbox.from_string(tree.set_lineno(1))
            self._template.globals = {}  # it has none, and copying Jinja's empty ChainMap slows each rendering
        except TemplateSyntaxError as error:
            raise ValueError(
                f"Line {error.lineno} has a mistake between its curly braces: {error.message}."
            ) from None
        except (RecursionError, SyntaxError, MemoryError):
            raise ValueError("The text is nested too deeply.") from None
        self.variables, self._filtered = whitelist.variables, whitelist.filtered
        self.count_filters = whitelist.count_filters

    def check(self, scope: Scope) -> None:
        fields = {path: check_variable(path, scope) for path in self.variables}
        if sum(map(needs_database, self.variables)) > MAX_COMPARISONS:
            raise ValueError(f"A text can use at most {MAX_COMPARISONS} different counts.")
        for path, filters in zip(self.variables, self.count_filters, strict=True):
            if filters:
                check_filters(path, filters, scope)
        for path, name in self._filtered:
            if fields[path].type not in (*_FILTER_TYPES[name], "any"):
                raise ValueError(f"“{name}” does not fit {quoted(path)}.")

    @cached_property
    def database_condition(self) -> Json | None:
        """A condition whose evaluation sees the values that are not in memory; pass them to `render`."""
        is_true: Json = {"operator": "eq", "value": True}  # the only operator of a boolean
        parts = [
            {"field": path, "filters": filters}
            | (is_true if FIELDS[path].type == "boolean" else {"operator": "not_empty"})
            for path, filters in zip(self.variables, self.count_filters, strict=True)
            if needs_database(path)
        ]
        return {"and": parts} if parts else None

    def render(
        self,
        facts: Facts,
        definitions: Definitions,
        from_database: tuple[Any, ...] = (),
        language: str | None = None,
    ) -> Rendered:
        """Dates and money are written in `language`, or else the studio's.

        Numbers take the decimal mark of `language`. Without one they keep their point, as a field's value must.
        """
        answers = iter(from_database)
        context: dict[str, Any] = {"studio": definitions.studio, "zone": facts.zone}
        context["language"] = language or definitions.studio.language
        context["language_of_numbers"] = language or "en"
        for index, path in enumerate(self.variables):
            fetched = from_database and needs_database(path)
            value = next(answers) if fetched else read_variable(path, facts, definitions)
            if path == LANGUAGE:
                value = comparable_language(value, definitions.studio.language)
            elif path in definitions.synonyms:
                value = definitions.with_synonyms(path, value, facts.data)
            context[f"v{index}"] = (
                value.astimezone(facts.zone) if fetched and isinstance(value, datetime) else value
            )
        parts, inserted, length = [], [], 0
        for part in self._template.generate(context):
            if part.startswith(_INSERTED):
                part = part[1:]
                inserted += [length, length + len(part)] if part else []
            parts.append(part)
            length += len(part)
            if length > MAX_RENDERED:
                raise ValueError(f"The message grew past {MAX_RENDERED:,} characters.")
        return Rendered("".join(parts), inserted)


@lru_cache(maxsize=8192)
def text_of(source: str) -> MessageText:
    return MessageText(source)


def has_variables(source: str) -> bool:
    return "{{" in source or "{%" in source


def one_line(text: str) -> str:
    """Joins text into one line, so that no value in a subject can start a new header."""
    if text.isprintable() and "  " not in text:
        return text.strip()
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


class _Whitelist(NodeTransformer):
    """Refuses other syntax, and turns each dotted path into a flat name so no attribute is ever looked up."""

    def __init__(self) -> None:
        # A count is listed once for each set of filters that it is used with.
        self.variables: list[str] = []
        self.count_filters: list[Json] = []
        self._places: dict[tuple[str, str], int] = {}
        self.filtered: list[tuple[str, str]] = []
        self._word = ""  # the end of the text so far, from its last space

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if not isinstance(node, _STRUCTURE):
            raise ValueError(
                f"Line {node.lineno}: message text can only insert variables, apply filters and use {{% if %}}."
            )
        if isinstance(node, nodes.Const) and isinstance(node.value, str):
            values.text(node.value)
        return super().generic_visit(node, *args, **kwargs)

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        parts: list[nodes.Node] = []
        for part in node.nodes:
            if isinstance(part, nodes.TemplateData):
                self._word = _BETWEEN_WORDS.split(self._word + part.data)[-1][-500:]
                parts.append(part)
            else:
                in_address = nodes.Const(bool(_OF_AN_ADDRESS.search(self._word)))
                parts.append(_call("insert", self.visit(part), in_address))
        return nodes.Output(parts)

    def visit_Name(self, node: nodes.Node) -> nodes.Node:
        return self._variable(variable_path(node), {})

    visit_Getattr = visit_Getitem = visit_Name

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        path = variable_path(node.node)
        return self._variable(path, filters_of(node, path))

    def _variable(self, path: str, filters: Json) -> nodes.Name:
        place = self._places.setdefault((path, repr(filters)), len(self.variables))
        if place == len(self.variables):
            self.variables.append(path)
            self.count_filters.append(filters)
        return nodes.Name(f"v{place}", "load")

    def visit_Neg(self, node: nodes.Neg) -> nodes.Node:
        if isinstance(node.node, nodes.Const) and isinstance(node.node.value, int | float):
            return nodes.Const(-node.node.value)
        return self.generic_visit(node)

    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        if node.name not in FILTERS or node.node is None:
            raise ValueError(f"There is no filter {quoted(node.name)}. Use {listed(FILTERS)}.")
        # Jinja's own `default` takes a second argument, to cover empty text; ours always does.
        counts = (1, 2) if node.name == "default" else (0,)
        if len(node.args) not in counts or node.kwargs or node.dyn_args or node.dyn_kwargs:
            example = 'default("there")' if node.name == "default" else node.name
            raise ValueError(f"Write this filter as “| {example}”.")
        variable = node.node.node if isinstance(node.node, nodes.Call) else node.node
        if node.name in _FILTER_TYPES and isinstance(variable, nodes.Getattr):
            self.filtered.append((variable_path(variable), node.name))
        return _call(node.name, self.visit(node.node), *map(self.visit, node.args[:1]))

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        if len(node.ops) != 1 or node.ops[0].op not in _COMPARISONS:
            raise ValueError(f"Line {node.lineno}: compare two things with ==, !=, <, <=, > or >=.")
        return _call(
            "compare", self.visit(node.expr), nodes.Const(node.ops[0].op), self.visit(node.ops[0].expr)
        )


def variable_path(node: nodes.Node) -> str:
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr):
        return f"{variable_path(node.node)}.{node.attr}"
    if (
        isinstance(node, nodes.Getitem)
        and isinstance(node.arg, nodes.Const)
        and isinstance(node.arg.value, str)
    ):
        return f"{variable_path(node.node)}.{node.arg.value}"
    raise ValueError(f"Line {node.lineno}: write a variable as in member.first_name.")


def _call(name: str, value: nodes.Node, *args: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, list(args), [], None, None)


def _compare(left: Any, sign: str, right: Any) -> bool:
    """Compares as conditions do: text ignores case, and an empty or unlike value is only ever unequal."""
    if isinstance(left, str) and isinstance(right, str):
        left, right = comparable(left, right)
    else:
        with suppress(ValueError):
            left, right = values.number(left), values.number(right)
    try:
        return bool(_COMPARISONS[sign](left, right))
    except TypeError:
        return False


def _local(context: Context, value: Any) -> Any:
    """Reads a date that event data holds as text, in the reader's zone."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = values.day_or_timestamp(value)
            if isinstance(value, datetime):
                return value.astimezone(context["zone"])
    return value


@pass_context
def _insert(context: Context, value: Any, in_address: bool) -> str:
    if type(value) in (Decimal, float) and not in_address:
        return _INSERTED + show_number(value, context["studio"], context["language_of_numbers"])
    zone = getattr(value, "tzinfo", context["zone"])
    return _INSERTED + show(value, zone, context["studio"], language=context["language"])


@pass_context
def _date(context: Context, value: Any) -> Any:
    local = _local(context, value)
    return show_date(local, context["studio"], context["language"]) if isinstance(local, date) else value


@pass_context
def _time(context: Context, value: Any) -> Any:
    local = _local(context, value)
    return show_time(local, context["studio"], context["language"]) if isinstance(local, datetime) else value


@pass_context
def _money(context: Context, value: Any) -> Any:
    with suppress(ValueError):
        return show_money(values.number(value), context["studio"], context["language"])
    return value


def _recased(change: Callable[[str], str]) -> Callable[[Any], Any]:
    return lambda value: change(value) if isinstance(value, str) else value


_FILTERS: Mapping[str, Callable[..., Any]] = {
    "insert": _insert,
    "compare": _compare,
    "default": lambda value, fallback: fallback if value is None or value == "" else value,
    "date": _date,
    "time": _time,
    "money": _money,
    "upper": _recased(str.upper),
    "lower": _recased(str.lower),
    "title": _recased(str.title),
}
_sandbox = SandboxedEnvironment(keep_trailing_newline=True, optimized=False)
_sandbox.filters, _sandbox.globals = dict(_FILTERS), {}
