"""A condition as the groups and comparisons that the builder shows, and what a posted builder says."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from engine.conditions.facts import Scope
from engine.conditions.fields import DATA_PREFIX, Field, answers_in, field_named, fields_in
from engine.conditions.operators import OPERATORS, OPERATORS_BY_TYPE, ValueKind
from engine.conditions.syntax import MAX_COMPARISONS, MAX_DEPTH
from engine.conditions.wording import negated_phrase
from engine.core import Invalid, capitalised
from engine.models import Json
from webapp.pages.editor.conditions.values import FiltersInput, input_for
from webapp.pages.editor.inputs import Choice, Control, Posted, TextInput, ValueInput
from webapp.pages.editor.options import field_options

NOT = "not:"
_JOINERS = {
    "and": "all of these",
    "or": "any of these",
    "not:or": "none of these",
    "not:and": "not all of these",
}
_DEFAULT_OPERATORS = {"date": "within_last", "timestamp": "within_last", "number": "gte", "money": "gte"}
# Operators with no opposite of their own.
_NEGATABLE = ("in", "contains", "starts_with", "within_last", "within_next", "has", "within_distance")


@dataclass
class ConditionNode:
    name: str
    pointer: str
    scope: Scope
    negated: bool

    def _option(self, key: str) -> str:
        """An operator or a joiner as the value of its <option>, which includes the negation."""
        return NOT + key if self.negated else key


@dataclass
class GroupNode(ConditionNode):
    joiner: str
    children: list["GroupNode | ComparisonNode"]

    @property
    def joiner_controls(self) -> list[Control]:
        return Choice("Match", _JOINERS).show(f"{self.name}.joiner", self._option(self.joiner))

    def read(self, posted: Posted) -> Json | None:
        act = posted.get("act")
        kept = (node.read(posted) for node in self.children if act != f"{node.name}.remove")
        children = [node for node in kept if node is not None]
        chosen = posted.get(f"{self.name}.joiner", "")
        joiner = chosen if chosen in _JOINERS else self._option(self.joiner)
        if act == f"{self.name}.add":
            children.append({"field": ""})
        elif act == f"{self.name}.group":
            children.append({"and" if joiner.endswith("or") else "or": [{"field": ""}, {"field": ""}]})
        return _negated_if(joiner, {joiner.removeprefix(NOT): children}) if children else None


@dataclass
class ComparisonNode(ConditionNode):
    raw: Json

    @property
    def path(self) -> str:
        return str(self.raw.get("field") or "")

    @property
    def field(self) -> Field | None:
        return self._field_at(self.path)

    def _field_at(self, path: str) -> Field | None:
        answer = answers_in(self.scope).get(path)
        # A document may compare an answer in a way that its question does not offer.
        if answer and (path != self.path or self.operator in ("", *OPERATORS_BY_TYPE[answer.type])):
            return answer
        return field_named(path, self.scope.definitions)

    @property
    def operator(self) -> str:
        return str(self.raw.get("operator") or "")

    @property
    def field_controls(self) -> list[Control]:
        answers = {path: capitalised(answer.label) for path, answer in answers_in(self.scope).items()}
        heading = "The form" if self.scope.forms else "This event"
        options = ({heading: answers} if answers else {}) | field_options(fields_in(self.scope))
        if self.scope.has_event:
            options["Sent with the event"] = {DATA_PREFIX: "A detail of the event…"}
        choice = Choice("What to check", options, "Choose what to check…")
        if self.path in answers or not self.path.startswith(DATA_PREFIX):
            return choice.show(f"{self.name}.field", self.path)
        detail = TextInput("Name of the detail", placeholder="Its name")
        return [
            *choice.show(f"{self.name}.field", DATA_PREFIX),
            *detail.show(f"{self.name}.detail", self.path.removeprefix(DATA_PREFIX)),
        ]

    @property
    def operator_controls(self) -> list[Control]:
        if not (field := self.field):
            return []
        operator = Choice("Comparison", self._operators(field))
        value = self._value_input(field, self.operator)
        return [
            *operator.show(f"{self.name}.operator", self._option(self.operator)),
            *(value.show(f"{self.name}.value", self._present("value")) if value else ()),
        ]

    @property
    def filter_rows(self) -> dict[str, list[Control]]:
        if not (field := self.field) or not field.filters:
            return {}
        return FiltersInput("", field, self.scope).rows(f"{self.name}.filters", self._present("filters"))

    def _present(self, part: str) -> Any:
        """Shows a renamed location or a reworded choice as it is called now."""
        return self.scope.definitions.present_name(self.path, self.raw.get(part))

    def read(self, posted: Posted) -> Json:
        path = posted.get(f"{self.name}.field", self.path)
        if path == DATA_PREFIX:
            path += posted.get(f"{self.name}.detail", "").strip()
        old, field = self.field, self._field_at(path)
        if field is None:
            return _negated_if(self._option(""), self.raw) if path == self.path else {"field": path}
        if old is None or (path != self.path and not old.type == field.type == "any"):
            return _new_comparison(field)
        option = posted.get(f"{self.name}.operator", self._option(self.operator))
        operator = option.removeprefix(NOT)
        raw = {**self.raw, "field": path, "operator": operator}
        before, after = self._value_input(field, self.operator), self._value_input(field, operator)
        if before and after:
            value = before.read(f"{self.name}.value", raw.get("value"), posted)
            raw["value"] = _carried_over(value, OPERATORS[self.operator].takes, OPERATORS[operator].takes)
        else:
            raw["value"] = None
        if field.filters:
            filters = FiltersInput("", field, self.scope)
            raw["filters"] = filters.read(f"{self.name}.filters", raw.get("filters"), posted)
        kept = {key: raw[key] for key in raw if raw[key] is not None or self.raw.get(key, "") is None}
        return _negated_if(option, kept)

    def _value_input(self, field: Field, operator: str) -> ValueInput | None:
        return input_for(field, operator, self.scope) if operator in OPERATORS_BY_TYPE[field.type] else None

    def _operators(self, field: Field) -> dict[str, str]:
        options = {}
        for operator in OPERATORS_BY_TYPE[field.type]:
            phrase = OPERATORS[operator].phrase
            options[operator] = _label(phrase, operator)
            if operator in _NEGATABLE or (self.negated and operator == self.operator):
                options[NOT + operator] = _label(negated_phrase(phrase), operator)
        return options


def top_group(condition: Any, name: str, scope: Scope) -> GroupNode:
    """The builder's outermost group for any JSON. What is not a group is a comparison, perhaps a blank one."""
    top = _node(condition, name, "", scope, 0, count(1)) if condition is not None else None
    if isinstance(top, GroupNode):
        return top
    if top:
        top.name = f"{name}.0"
    return GroupNode(name, "/and", scope, False, "and", [top] if top else [])


def read_condition(shown: Any, name: str, scope: Scope, posted: Posted) -> Json | None:
    """The condition that the posted controls describe. They were drawn from `shown`."""
    top = top_group(shown, name, scope)
    condition = top.read(posted)
    was_group_of_one = len(top.children) == 1 and top.children[0].pointer not in ("", "/not")
    children = condition and (condition.get("and") or condition.get("or"))
    return children[0] if children and len(children) == 1 and not was_group_of_one else condition


def _node(
    raw: Any, name: str, pointer: str, scope: Scope, depth: int, numbers: Iterator[int]
) -> GroupNode | ComparisonNode:
    if depth > MAX_DEPTH + 2 or next(numbers) > MAX_COMPARISONS * MAX_DEPTH:
        raise Invalid.at("", "This condition is too large to edit.")
    raw = raw if isinstance(raw, dict) else {}
    if "not" in raw:
        node = _node(raw["not"], name, f"{pointer}/not", scope, depth + 1, numbers)
        node.negated = not node.negated
        return node
    for joiner in ("and", "or"):
        if isinstance(raw.get(joiner), list):
            children = [
                _node(each, f"{name}.{index}", f"{pointer}/{joiner}/{index}", scope, depth + 1, numbers)
                for index, each in enumerate(raw[joiner])
            ]
            return GroupNode(name, f"{pointer}/{joiner}", scope, False, joiner, children)
    return ComparisonNode(name, pointer, scope, False, raw)


def _new_comparison(field: Field) -> Json:
    operator = _DEFAULT_OPERATORS.get(field.type) or OPERATORS_BY_TYPE[field.type][0]
    raw: Json = {"field": field.path, "operator": operator}
    return raw | {"value": True} if field.type == "boolean" else raw


def _carried_over(value: Any, old: ValueKind, new: ValueKind) -> Any:
    """Keeps a value when its operator changes, as far as the new one can take it."""
    match old, new, value:
        case _ if old == new or value is None:
            return value
        case "one", "list", _:
            return [value]
        case "list", "one", list():
            return next((item for item in value if item is not None), None)
        case "days", "duration", _:
            return {"days": value}
        case "duration", "days", {"days": days} if len(value) == 1:
            return days
    return None


def _negated_if(option: str, condition: Json) -> Json:
    return {"not": condition} if option.startswith(NOT) else condition


def _label(phrase: str, operator: str) -> str:
    return phrase.format("exactly … days" if OPERATORS[operator].takes == "days" else "").strip()
