"""Inputs for single values. Each shows a JSON value as controls, and reads those controls back.

A value that is half filled in stays in the draft as it is, so the draft alone decides what a form shows.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from engine.core import Duration, Invalid, values
from engine.core.input_limits import check_json_size

Posted = Mapping[str, str]
Options = dict[str, str] | dict[str, dict[str, str]]  # labels by value, or such options by heading
UNITS = tuple(Duration.model_fields)


@dataclass
class Control:
    """One element of a form, drawn by `templates/editor/controls.html`."""

    # An <input>'s type, "select", "textarea", "static", "markup", or "button" with an icon as its value.
    kind: str
    name: str = ""
    label: str = ""
    value: str = ""
    options: Options = field(default_factory=dict)
    suggestions: Iterable[str] = ()
    placeholder: str = ""
    hints: Mapping[str, str] = field(default_factory=dict)  # for a radio's options

    @property
    def is_input(self) -> bool:
        return self.kind not in ("button", "static", "markup")


def static_text(text: str) -> Control:
    return Control("static", label=text)


def plain_json(text: str | bytes) -> Any:
    try:
        check_json_size(data := text.encode() if isinstance(text, str) else text)
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Invalid.at("", f"That could not be read: {error}.") from None


def _as_text(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _flattened(options: Options) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, entry in options.items():
        flat.update(entry if isinstance(entry, dict) else {key: entry})
    return flat


@dataclass
class ValueInput:
    label: str

    def show(self, name: str, value: Any) -> list[Control]:
        raise NotImplementedError

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        """The value that the posted controls describe. They were drawn from `value`."""
        raise NotImplementedError

    def read(self, name: str, value: Any, posted: Posted) -> Any:
        """Like `parse`, but gives back exactly `value` if nobody touched the controls."""
        controls = self.show(name, value)
        pressed = any(control.name == posted.get("act") for control in controls if control.kind == "button")
        shown = {control.name: control.value for control in controls if control.is_input}
        if not pressed and all(posted.get(key, text) == text for key, text in shown.items()):
            return value
        return self.parse(name, value, shown | {key: posted[key] for key in (*shown, "act") if key in posted})


@dataclass
class TextInput(ValueInput):
    suggestions: Iterable[str] = ()
    kind: str = "text"
    placeholder: str = ""

    def show(self, name: str, value: Any) -> list[Control]:
        return [Control(self.kind, name, self.label, _as_text(value), {}, self.suggestions, self.placeholder)]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return posted[name].strip() or None


@dataclass
class NumberInput(TextInput):
    kind: str = "number"
    unit: str = ""

    def show(self, name: str, value: Any) -> list[Control]:
        return [*super().show(name, value), *([static_text(self.unit)] if self.unit else [])]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        with suppress(ValueError):
            return values.plain_number(posted[name])
        return super().parse(name, value, posted)


class UntypedInput(TextInput):
    """For event data: what looks like a number, true or false is one."""

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        text = super().parse(name, value, posted)
        with suppress(ValueError):
            if str(number := values.plain_number(text)) == text:
                return number
        return {"true": True, "false": False}.get(text, text)


@dataclass
class Choice(ValueInput):
    options: Options
    blank: str | None = "Choose…"
    # Whether the blank option stays on offer once something is chosen.
    optional: bool = False

    def show(self, name: str, value: Any) -> list[Control]:
        text = _as_text(value)
        first = {"": self.blank} if self.blank and (self.optional or not text) else {}
        if text and text not in _flattened(self.options):
            first[text] = f"{text.rpartition('.')[2].replace('_', ' ')} (not available)"
        options: Any = first | self.options
        return [Control("select", name, self.label, text or next(iter(_flattened(options)), ""), options)]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return posted[name] or None


@dataclass
class YesNo(Choice):
    options: Options = field(default_factory=lambda: {"true": "yes", "false": "no"})

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return {"true": True, "false": False}.get(posted[name])


@dataclass
class RadioButtons(ValueInput):
    options: dict[str, str]
    hints: Mapping[str, str] = field(default_factory=dict)

    def show(self, name: str, value: Any) -> list[Control]:
        return [Control("radio", name, self.label, _as_text(value), self.options, hints=self.hints)]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return {"true": True, "false": False}.get(posted[name], posted[name])


class Checkbox(ValueInput):
    def show(self, name: str, value: Any) -> list[Control]:
        return [Control("checkbox", name, self.label, "true" if value else "")]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return bool(posted[name])


@dataclass
class Checkboxes(ValueInput):
    """Any of the options, as a list."""

    options: dict[str, str]

    def show(self, name: str, value: Any) -> list[Control]:
        chosen = value if isinstance(value, list) else []
        return [Checkbox(self.options[key]).show(f"{name}.{key}", key in chosen)[0] for key in self.options]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        return [key for key in self.options if posted[f"{name}.{key}"]] or None


class DurationInput(ValueInput):
    """A duration: a number and a unit for each of its parts."""

    def show(self, name: str, value: Any) -> list[Control]:
        parts, controls = self._parts(value), []
        for index, (unit, count) in enumerate(parts.items()):
            free = {u: u.removesuffix("s") if count == 1 else u for u in UNITS if u == unit or u not in parts}
            [amount] = NumberInput(self.label).show(f"{name}.{index}", count)
            controls += [amount, Control("select", f"{name}.{index}.unit", f"{self.label}: unit", unit, free)]
            if index:
                controls.append(Control("button", f"{name}.{index}.remove", f"Remove the {unit}", "x"))
        if UNITS[-1] not in parts:
            controls.append(Control("button", f"{name}.more", "Add a smaller unit", "plus"))
        return controls

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        parts = {
            posted[f"{name}.{index}.unit"]: NumberInput("").parse(f"{name}.{index}", None, posted)
            for index in range(len(self._parts(value)))
            if posted.get("act") != f"{name}.{index}.remove"
        }
        smallest = UNITS.index(list(self._parts(parts))[-1])
        if posted.get("act") == f"{name}.more":
            parts.update(dict.fromkeys(UNITS[smallest + 1 :][:1], 0))
        return parts

    def _parts(self, value: Any) -> dict[str, Any]:
        given = value if isinstance(value, dict) else {}
        return {unit: given[unit] for unit in UNITS if unit in given} or {"days": None}


@dataclass
class ListInput(ValueInput):
    one: ValueInput

    def show(self, name: str, value: Any) -> list[Control]:
        items, controls = self._items(value), []
        for index, item in enumerate(items):
            controls += replace(self.one, label=f"{self.label} {index + 1}").show(f"{name}.{index}", item)
            if len(items) > 1:
                controls.append(Control("button", f"{name}.{index}.remove", f"Remove value {index + 1}", "x"))
        return [*controls, Control("button", f"{name}.more", "Add another value", "plus")]

    def parse(self, name: str, value: Any, posted: Posted) -> Any:
        items = [
            self.one.read(f"{name}.{index}", item, posted)
            for index, item in enumerate(self._items(value))
            if posted.get("act") != f"{name}.{index}.remove"
        ]
        return [*items, None] if posted.get("act") == f"{name}.more" else items

    def _items(self, value: Any) -> list[Any]:
        return value if isinstance(value, list) and value else [None]


class DateInput(TextInput):
    def show(self, name: str, value: Any) -> list[Control]:
        # A date picker would drop the time of day from a value that came through the API.
        return TextInput(self.label, kind="text" if len(str(value or "")) > 10 else "date").show(name, value)
