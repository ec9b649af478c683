"""The part of a draft that the side panel edits: a step, the trigger, an exit rule or the settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from engine.conditions.facts import Scope
from engine.core import Conflict, Problem, StrictModel
from engine.models import Json
from engine.workflows.document import BRANCHES, Document, random_step_id
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.steps.patterns import ExitRule, Trigger
from engine.workflows.validation import Validation
from webapp.pages.editor.inputs import Control, Posted
from webapp.pages.editor.panel.settings import Setting, settings_of
from webapp.pages.editor.panel.special_inputs import ComposerInput
from webapp.pages.workflows.tree import EXIT_RULE, SETTINGS, TRIGGER
from webapp.pages.workflows.wording import in_owners_words

_NEW_STEPS: dict[str, Json] = {
    "delay": {"for": {"days": 1}},
    "wait_until": {"time": "09:00"},
    "wait_for": {"max_wait": {"days": 1}},
    "ab_split": {"percent": 50},
    "set_field": {"value": None},
}
# For a setting that appears when another one changes.
_INITIAL_VALUES: Json = {"max_wait": {"days": 2}, "time": "09:00"}
# The keys to clear when a key changes.
_DEPENDENTS = {"event": ("field", "same_record"), "field": ("value",)}
_STRUCTURE = ("id", "type", *BRANCHES)


@dataclass
class Section:
    """The settings of one object of the document, which is changed in place."""

    model: type[StrictModel]
    raw: Json
    scope: Scope
    pointer: str
    problems: list[Problem]
    only: tuple[str, ...] | None = None

    @property
    def settings(self) -> list[Setting]:
        return settings_of(self.model, self.raw, self.scope, self.only)

    def rows(self) -> Iterator[tuple[Setting, list[Control], list[str]]]:
        """Each setting with its controls and its problems."""
        values = self._with_defaults()
        for setting in self.settings:
            problems = {key: self._problems_of(key) for key in setting.keys if key != "if"}
            if isinstance(setting.input, ComposerInput):
                # An empty field shows no error here; its card says that it is missing.
                setting.input.composer.errors = {key: problems[key] for key in problems if values.get(key)}
                problems = {}
            controls = setting.input.show(setting.name, setting.value_in(values))
            yield setting, controls, list(chain(*problems.values()))

    def read(self, posted: Posted) -> list[str]:
        """Writes the posted values into the document, and returns the keys that they changed."""
        before, values = self.settings, self._with_defaults()
        changes = {key: value for setting in before for key, value in setting.read(values, posted).items()}
        if not changes:
            return []
        stale = {key: None for cause in changes for key in _DEPENDENTS.get(cause, ()) if key in self.raw}
        self._write(changes | stale)
        if self.only is None:
            had, has = ({key for each in found for key in each.keys} for found in (before, self.settings))
            appeared = has - had - self.raw.keys()
            self._write({key: value for key, value in _INITIAL_VALUES.items() if key in appeared})
            self._write(dict.fromkeys(self.raw.keys() - has - set(_STRUCTURE)))
        return sorted(changes)

    def _write(self, changes: Json) -> None:
        for key, value in changes.items():
            # Only a `value` means something by being null: that the field is cleared.
            if value is None and not (key == "value" and key in self.model.model_fields):
                self.raw.pop(key, None)
            else:
                self.raw[key] = value

    def _with_defaults(self) -> Json:
        fields = self.model.model_fields.items()
        defaults = {info.alias or name: info.default for name, info in fields if not info.is_required()}
        return defaults | self.raw

    def _problems_of(self, key: str) -> list[str]:
        under = f"{self.pointer}/{key}/"
        return [in_owners_words(each) for each in self.problems if f"{each.pointer}/".startswith(under)]


def new_step(step_type: str) -> Json:
    return {"id": random_step_id(), "type": step_type, **_NEW_STEPS.get(step_type, {})}


def sections_of(part: str, document: Json, validation: Validation) -> list[Section]:
    """What the panel shows for the card `part`. `validation` must be of this very `document`."""
    scope, problems = validation.scope, validation.document_problems
    if part == SETTINGS:
        own = tuple(Document.model_fields.keys() - {"trigger", "entry", "exit_on", "steps"})
        return [Section(Document, document, scope, "", problems, own)]
    if part == TRIGGER:
        return [
            Section(Trigger, document["trigger"], replace(scope, in_journey=False), "/trigger", problems),
            Section(Document, document, scope, "", problems, ("entry",)),
        ]
    for index, rule in enumerate(document.get("exit_on", ())):
        if part == f"{EXIT_RULE}{index}":
            return [Section(ExitRule, rule, scope, f"/exit_on/{index}", problems)]
    for place in validation.steps:
        if place.raw["id"] == part:
            kind = STEP_KINDS[place.raw["type"]]
            return [Section(kind, place.raw, place.scope, place.pointer, place.problems)]
    raise Conflict("That step is no longer in the draft.")
