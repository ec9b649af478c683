"""Which settings the side panel shows for a step, a trigger or the workflow, given what is filled in so far.

They come from the pydantic classes of the engine. A setting that is not named here gets an input by its type.
"""

from calendar import day_abbr
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from engine.channels.registry import CHANNELS
from engine.conditions.facts import Scope
from engine.conditions.fields import field_named
from engine.content.wording import WORDING_KEYS, Wording
from engine.core import WEEKDAYS, Duration, StrictModel
from engine.events.event_types import event_type
from engine.members.attributes import CUSTOM_PREFIX
from engine.models import Json
from engine.workflows.differences import ENTRY_RULES
from engine.workflows.steps.actions import SetField, settable_fields
from engine.workflows.steps.delays import Delay
from engine.workflows.steps.patterns import NEVER_GOALS, EventPattern, Trigger, changeable_fields, date_fields
from engine.workflows.steps.sending import Send
from engine.workflows.steps.staff_task import AssignTask
from engine.workflows.steps.wait_for import WaitFor
from webapp.pages.editor.composer.fields import wording_from
from webapp.pages.editor.composer.widget import Composer
from webapp.pages.editor.inputs import (
    Checkbox,
    Checkboxes,
    Choice,
    DurationInput,
    NumberInput,
    Posted,
    RadioButtons,
    TextInput,
    ValueInput,
)
from webapp.pages.editor.options import field_options, terms, value_input
from webapp.pages.editor.panel.special_inputs import (
    ComposerInput,
    ConditionInput,
    EventChoice,
    TemplateChoice,
    TextArea,
    TimingInput,
    TimingOptions,
    anchor_options,
)
from webapp.pages.editor.panel.task_settings import task_inputs
from webapp.pages.workflows.wording import label_of

_HINTS = {
    "weekdays": "Leave all unticked for any day.",
    "percent": "The others take B. A member always gets the same side.",
    "value": "Leave it empty to clear the field.",
    "workflow": "Only workflows triggered by “is sent here by another workflow or by staff” can be started.",
    "goal": "Name it, such as “Bought a membership”, and those who do this count as conversions, with what they "
    "paid. Leave it empty and they count as having left early.",
    "page": "Later messages can insert the link as a detail.",
    "holdout_percent": "This share of members gets no messages, so the results can show what the messages add. "
    "For marketing only.",
}
_INPUT_BY_TYPE = {Duration: DurationInput, bool: Checkbox, int: NumberInput, float: NumberInput}
_DAY_OPTIONS: TimingOptions = {
    "on": ("on the day", None, None),
    "before": ("before the date", "before", None),
    "after": ("after the date", "after", None),
}
_RADIOS = {
    "entry": (
        ENTRY_RULES,
        {
            "every_time": "Right for bookings and purchases: each gets its own journey.",
            "one_at_a_time": "Not while the member is still in this workflow.",
            "once": "Right for a welcome: never again.",
        },
    ),
    "purpose": (
        {"marketing": "Marketing", "service": "Service"},
        {
            "marketing": "Respects unsubscribes, quiet hours and the daily limit.",
            "service": "Only for what members need, such as a class reminder or a failed payment. Sent even to "
            "those who unsubscribed, at any hour.",
        },
    ),
    "if_late": (
        {"skip": "Skip the messages that follow", "send": "Send them anyway"},
        {"skip": "Someone who books at the last minute gets no “see you tomorrow”."},
    ),
}


@dataclass
class Setting:
    """One input of the panel. It edits the key `name` or, with `joined`, an object of those keys."""

    name: str
    input: ValueInput
    joined: tuple[str, ...] | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.name,) if self.joined is None else self.joined

    @property
    def hint(self) -> str | None:
        return _HINTS.get(self.name)

    def value_in(self, raw: Json) -> Any:
        return raw.get(self.name) if self.joined is None else {key: raw.get(key) for key in self.joined}

    def read(self, raw: Json, posted: Posted) -> Json:
        """The keys whose values the posted controls change."""
        value = self.input.read(self.name, self.value_in(raw), posted)
        found = {self.name: value} if self.joined is None else value
        return {key: found.get(key) for key in self.keys if found.get(key) != raw.get(key)}


# By key, the setting that takes its place in the panel. None hides the key.
_Special = dict[str, Setting | None]


def settings_of(
    model: type[StrictModel], raw: Json, scope: Scope, only: tuple[str, ...] | None = None
) -> list[Setting]:
    special = {
        **(_of_pattern(model, raw, scope) if issubclass(model, EventPattern) else {}),
        **(_of_message(model, raw, scope) if issubclass(model, Send) else {}),
        **(_of_delay(raw, scope) if model is Delay else {}),
        **(_of_set_field(raw, scope) if model is SetField else {}),
        **(_of_task(raw, scope) if model is AssignTask else {}),
    }
    found = [setting for setting in special.values() if setting]
    covered = {"id", "type", *special, *(key for setting in found for key in setting.keys)}
    for name, info in model.model_fields.items():
        key = info.alias or name
        if key not in covered and (only is None or key in only):
            found.append(Setting(key, _input_for(key, info, scope)))
    return found


def _input_for(key: str, info: FieldInfo, scope: Scope) -> ValueInput:
    label, definitions = label_of(key), scope.definitions
    if saved := {"page": "pages", "endpoint": "endpoints", "segment": "segments"}.get(key):
        things = {key: thing.name for key, thing in getattr(definitions, saved).items()}
        return Choice(label, things, "Choose…" if things else "Your studio has none yet")
    if key in _RADIOS:
        return RadioButtons(label, *_RADIOS[key])
    match key:
        case "if":
            return ConditionInput(label, scope)
        case "tag":
            return TextInput(label, terms("tag"))
        case "form":
            forms = {key: form.name for key, form in definitions.forms.items()}
            return Choice(label, forms, "Any form", optional=True)
        case "time":
            return TextInput(label, kind="time")
        case "weekdays":
            return Checkboxes(label, dict(zip(WEEKDAYS, day_abbr, strict=True)))
        case "text" | "description":
            return TextArea(label, scope if key == "text" else None)
        case "workflow":
            names = definitions.workflow_names
            return Choice(label, {key: names[key] for key in names if key in definitions.startable})
    for kind in _types_in(info.annotation):
        if get_origin(kind) is Literal:
            options = {each: label_of(each) for each in get_args(kind)}
            return Choice(label, options, optional=info.default is None)
        if kind in _INPUT_BY_TYPE:
            return _INPUT_BY_TYPE[kind](label)
    return TextInput(label)


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _of_pattern(model: type[EventPattern], raw: Json, scope: Scope) -> _Special:
    event, waits = str(raw.get("event")), model is WaitFor
    kind = event_type(event)
    chooser = EventChoice("Wait until the member", ("date.reached", "workflow.started"))
    settings: _Special = dict.fromkeys(
        ("event", "tag", "field", "segment", "form", "same_record", "before", "after", "time", "if")
    )
    settings["event"] = Setting("event", chooser if waits else EventChoice(label_of("event")))
    if kind and kind.narrowed_by == "field":
        paths = (date_fields if event == "date.reached" else changeable_fields)(scope.definitions)
        settings["field"] = _field_choice(paths, scope, "Which date" if event == "date.reached" else "Field")
    elif kind and (key := kind.narrowed_by):
        settings[key] = Setting(key, _input_for(key, model.model_fields[key], scope))
    if waits:
        if kind and ((kind.record and kind.record in scope.records) or raw.get("same_record")):
            noun = kind.record or "one"
            options = {"true": f"Only this same {noun}", "false": f"Any {noun}"}
            settings["same_record"] = Setting("same_record", RadioButtons(label_of("same_record"), options))
        limits = anchor_options(scope, "max_wait", "max_wait", raw.get("anchor"))
        limits["never"] = "never: wait for as long as it takes", None, None
        settings["before"] = Setting(
            "timing", TimingInput("Give up", limits), ("max_wait", "before", "anchor")
        )
    elif event == "date.reached":
        settings["before"] = Setting("timing", TimingInput("Which day", _DAY_OPTIONS), ("before", "after"))
        settings["time"] = Setting("time", _input_for("time", Trigger.model_fields["time"], scope))
    if event in NEVER_GOALS:
        settings["goal"] = None
    if kind or raw.get("if"):
        pattern = EventPattern.model_construct(event=event, field=str(raw.get("field")), form=raw.get("form"))
        event_scope = pattern.scope_of_event(scope) if kind else scope
        settings["if"] = Setting("if", ConditionInput("Only if", event_scope))
    return settings


def _of_delay(raw: Json, scope: Scope) -> _Special:
    timing = TimingInput("How long", anchor_options(scope, "for", "after", raw.get("anchor")))
    hidden = {} if raw.get("before") is not None else {"if_late": None}
    return {"for": Setting("timing", timing, ("for", "before", "after", "anchor")), **hidden}


def _of_message(model: type[Send], raw: Json, scope: Scope) -> _Special:
    settings: _Special = dict.fromkeys(("template", *WORDING_KEYS, "wait_for", "max_wait"))
    templates = scope.definitions.templates
    if templates or raw.get("template"):
        names = {key: template.name for key, template in templates.items()}
        is_written = not raw.get("template") and any(map(raw.get, WORDING_KEYS))
        chooser = TemplateChoice("Template", names, "None: write it here", True, replaces_writing=is_written)
        settings["template"] = Setting("template", chooser)
    channel = CHANNELS[model.channel]
    composer = Composer(wording_from(raw), channel, scope, in_panel=True)
    if not raw.get("template"):
        plain_keys = ("subject", "body") if channel.subject_label else ("body",)
        keys = WORDING_KEYS if channel.is_markdown else (*plain_keys, "variants")
        settings["body"] = Setting("wording", ComposerInput("", composer), keys)
    elif saved := templates.get(str(raw["template"])):
        shown = replace(composer, wording=Wording.of(saved), editable=False)
        settings["body"] = Setting("wording", ComposerInput("", shown), ())
    if channel.tracks_engagement:
        options = {event: f"Branch on whether it is {event}" for event in ("opened", "clicked")}
        choice = Choice("After sending", options, "Go straight on", optional=True)
        settings["wait_for"] = Setting("wait_for", choice)
        if raw.get("wait_for"):
            settings["max_wait"] = Setting("max_wait", DurationInput(label_of("max_wait")))
    return settings


def _of_task(raw: Json, scope: Scope) -> _Special:
    inputs = {"text": TextArea("What to do", scope), **task_inputs(raw)}
    return {key: Setting(key, widget) if widget else None for key, widget in inputs.items()}


def _of_set_field(raw: Json, scope: Scope) -> _Special:
    field = field_named(str(raw.get("field")), scope.definitions)
    widget = value_input(field, "New value") if field else None
    if field and field.type == "text" and field.path.startswith(CUSTOM_PREFIX):
        widget = TextArea("New value", scope)
    elif isinstance(widget, Choice):
        widget = replace(widget, blank="empty", optional=True)
    return {
        "field": _field_choice(settable_fields(scope.definitions), scope, "Field"),
        "value": Setting("value", widget) if widget else None,
    }


def _field_choice(paths: list[str], scope: Scope, label: str) -> Setting:
    fields = (field for path in paths if (field := field_named(path, scope.definitions)))
    return Setting("field", Choice(label, field_options(fields)))
