"""Variables as an owner reads and types them: `{{ First name or "there" }}`.

Documents always hold the real thing, `{{ member.first_name | default("there") }}`. Anything else between
braces passes through both ways as it is.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from flask import g

from engine.conditions.facts import Scope
from engine.conditions.fields import Field
from engine.content.rendering import widest_scope
from engine.content.variables import variables_in
from engine.core import capitalised, fold
from engine.members.attributes import CUSTOM_PREFIX, RECORD_ATTRIBUTES
from engine.workflows.setup import definitions_of
from webapp.extensions import session
from webapp.pages.editor.options import field_options

_FALLBACKS = {
    "first name": "there",
    "full name": "there",
    "class": "class",
    "favourite class": "class",
    "favourite instructor": "your instructor",
}
# The picker offers each count over these days, and the owner can then type another number.
_DAYS_BACK, _DAYS_AHEAD = 30, 7
_DAYS_IN_EXPRESSION = re.compile(r"(?<=\bdays=)\d{1,4}(?=\))")
_DAYS_IN_LABEL = re.compile(r"(?i)(?<=in the (?:last|next) )\d{1,4}(?= days$)")
_BRACES = re.compile(r"\{\{([^{}]{1,300})\}\}")
_WITH_DEFAULT = re.compile(r'(.+) \| default\(("[^"]*")\)')
_WITH_OR = re.compile(r'(.+) or ["“]([^"“”]*)["”]')
_EVENT_PATH = re.compile(r'event\.data(?:\.([A-Za-z_]\w*)|\["([^"|.]+)"\])')
_EVENT_LABEL = re.compile(r'(?i)event: *([^"“”|.]+)')


def with_labels(source: str) -> str:
    def label_of(expression: str) -> str | None:
        detail = _EVENT_PATH.fullmatch(expression)
        return _with_any_days(expression, _labels(), _DAYS_IN_EXPRESSION, _DAYS_IN_LABEL) or (
            detail and f"Event: {detail[1] or detail[2]}"
        )

    def named(found: re.Match[str]) -> str:
        inside = found[1].strip()
        if (parts := _WITH_DEFAULT.fullmatch(inside)) and (label := label_of(parts[1])):
            return f"{{{{ {label} or {parts[2]} }}}}"
        return f"{{{{ {label} }}}}" if (label := label_of(inside)) else found[0]

    return _BRACES.sub(named, source)


def with_paths(typed: str) -> str:
    if "detail_expressions" not in g:
        g.detail_expressions = {fold(label): expression for expression, label in _labels().items()}
    expressions: dict[str, str] = g.detail_expressions

    def expression_of(label: str) -> str | None:
        if fold(label) in expressions or not (detail := _EVENT_LABEL.fullmatch(label)):
            return _with_any_days(fold(label), expressions, _DAYS_IN_LABEL, _DAYS_IN_EXPRESSION)
        return f"event.data.{detail[1]}" if detail[1].isidentifier() else f'event.data["{detail[1]}"]'

    def stored(found: re.Match[str]) -> str:
        inside = found[1].strip()
        if (parts := _WITH_OR.fullmatch(inside)) and (expression := expression_of(parts[1])):
            return f'{{{{ {expression} | default("{parts[2]}") }}}}'
        return f"{{{{ {expression} }}}}" if (expression := expression_of(inside)) else found[0]

    return _BRACES.sub(stored, typed.replace("\r\n", "\n"))


def _with_any_days(
    key: str, known: dict[str, str], in_key: re.Pattern[str], in_value: re.Pattern[str]
) -> str | None:
    """Looks the key up. A count over some days is found under the days that the picker offers."""
    if key in known or not (days := in_key.search(key)):
        return known.get(key)
    found = (known.get(in_key.sub(str(offered), key)) for offered in (_DAYS_BACK, _DAYS_AHEAD))
    return next((in_value.sub(days[0], value) for value in found if value), None)


def detail_options(scope: Scope | None) -> dict[str, dict[str, str]]:
    """Under headings, each piece of text that the picker can insert, with its label. No scope means any."""
    options = field_options(sorted(_details(scope), key=lambda each: not each.path.endswith("name")))
    usual = {heading: options.pop(heading) for heading in ("Member", "Custom fields") if heading in options}
    named = _labels()

    def insertion(path: str, label: str) -> str:
        fallback = f' or "{_FALLBACKS[fold(label)]}"' if fold(label) in _FALLBACKS else ""
        return f"{{{{ {named.get(_expression(path), _expression(path))}{fallback} }}}}"

    found = {
        heading: {insertion(path, label): label for path, label in labels.items()}
        for heading, labels in (usual | options).items()
    }
    if not scope or scope.has_event:
        found.setdefault("This event", {})["{{ Event: … }}"] = "A detail of the event…"
    return found


def _labels() -> dict[str, str]:
    """By expression. A custom field keeps its path if its name could be taken for something else."""
    if "detail_labels" not in g:
        by_label: dict[str, Field] = {}
        for detail in sorted(_details(None), key=lambda each: each.path.startswith(CUSTOM_PREFIX)):
            if not re.search(r'[{}"“”.|]', detail.label):
                by_label.setdefault(fold(detail.label), detail)
        g.detail_labels = {_expression(each.path): capitalised(each.label) for each in by_label.values()}
    labels: dict[str, str] = g.detail_labels
    return labels


def _expression(path: str) -> str:
    key, bar, rest = path.removeprefix(CUSTOM_PREFIX).partition(" | ")
    is_odd = path.startswith(CUSTOM_PREFIX) and not key.isidentifier()
    return f'member.fields["{key}"]{bar}{rest}' if is_odd else path


def _details(scope: Scope | None) -> Iterator[Field]:
    """The variables, with each way of showing one as a path of its own."""
    scopes = (
        [scope] if scope else [widest_scope(definitions_of(session()), kind) for kind in RECORD_ATTRIBUTES]
    )
    for variable in {each.path: each for one in scopes for each in variables_in(one)}.values():
        path, label = variable.path, variable.label
        if variable.filters:
            yield from _count_details(variable)
        elif variable.type == "timestamp":
            yield replace(variable, path=f"{path} | date", label=f"{label} (day)")
            if variable.needs:
                yield replace(variable, path=f"{path} | time", label=f"{label} (time)")
        elif variable.type == "money":
            yield replace(variable, path=f"{path} | money")
        elif variable.type != "boolean":
            yield variable


def _count_details(count: Field) -> Iterator[Field]:
    """A count or sum over all time, and over some days."""
    shown = " | money" if count.type == "money" else ""
    yield replace(count, path=count.path + shown)
    if "within" in count.filters:
        side, days = ("next", _DAYS_AHEAD) if count.looks_ahead else ("last", _DAYS_BACK)
        period = f"in the {side} {days} days"
        yield replace(count, path=f"{count.path}(days={days}){shown}", label=f"{count.label} {period}")
        if count.table == "bookings" and "state" in count.filters:
            yield replace(
                count, path=f'{count.path}(state="attended", days={days})', label=f"visits {period}"
            )
