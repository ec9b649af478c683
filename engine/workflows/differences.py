"""What changed between two documents of a workflow, in words."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from engine.content.wording import WORDING_KEYS, Wording
from engine.core import Invalid
from engine.models import Definitions, Json
from engine.workflows.document import BRANCHES, Document, own_settings, walk
from engine.workflows.drafts import validate_document
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.steps.patterns import ExitRule
from engine.workflows.validation import CheckedStep

ENTRY_RULES = {
    "every_time": "Every time it happens",
    "one_at_a_time": "One journey at a time",
    "once": "Only once per member",
}
SETTING_LABELS = {
    "entry": "How often a member can enter",
    "exit_on_cancel": "Leave when the booking is cancelled",
    "description": "Note for staff",
    "holdout_percent": "Comparison group (%)",
}


_TEXT_LABELS = {
    "subject": "Subject",
    "preheader": "Preview text",
    "body": "Message",
    "blocks": "Message",
    "variants": "Other languages",
    "text": "Text",
}


@dataclass(frozen=True)
class Rewording:
    label: str
    was: str
    now: str


@dataclass(frozen=True)
class Difference:
    kind: Literal["added", "removed", "changed", "moved"]
    now: str  # or, for what was removed, what it was
    was: str | None = None
    step_id: str | None = None
    wording: tuple[Rewording, ...] = ()


def differences(old: Json, new: Json, key: str, definitions: Definitions) -> list[Difference]:
    """Lists what changed. Both documents need step ids, and either may be unfinished."""
    before, after = (
        {checked.raw["id"]: checked for checked in validate_document(document, key, definitions).steps}
        for document in (old, new)
    )
    found = list(_settings_differences(old, new, definitions))
    moved = moved_steps(old, new)
    for step_id, checked in after.items():
        words, earlier = _sentence(checked), before.get(step_id)
        if earlier is None:
            found.append(Difference("added", words, None, step_id, _rewordings({}, checked.raw)))
            continue
        if own_settings(earlier.raw) != own_settings(checked.raw):
            found.append(_step_change(earlier, checked))
        if step_id in moved:
            found.append(Difference("moved", words, step_id=step_id))
    removed = (Difference("removed", _sentence(before[id]), step_id=id) for id in before if id not in after)
    return [*found, *removed]


def _step_change(old: CheckedStep, new: CheckedStep) -> Difference:
    words, step_id = _sentence(new), new.raw["id"]
    wording = _rewordings(old.raw, new.raw)
    if words != _sentence(old):
        return Difference("changed", words, _sentence(old), step_id, wording)
    return Difference(
        "changed", f"{words} (new {'wording' if wording else 'options'})", None, step_id, wording
    )


def _rewordings(old: Json, new: Json) -> tuple[Rewording, ...]:
    was, now = _texts_of(old), _texts_of(new)
    found = (Rewording(label, "\n".join(was[label]), "\n".join(now[label])) for label in was)
    return tuple(each for each in found if each.was != each.now)


def _texts_of(step: Json) -> dict[str, list[str]]:
    """A step's words and addresses, in reading order under each label."""
    texts: dict[str, list[str]] = {label: [] for label in _TEXT_LABELS.values()}
    with suppress(Invalid):  # an unfinished step may have none that can be read
        for pointer, _, text in Wording.read({key: step.get(key) for key in WORDING_KEYS}).texts():
            texts[_TEXT_LABELS[pointer.split("/")[1]]].append(text)
    if isinstance(step.get("text"), str):
        texts[_TEXT_LABELS["text"]].append(step["text"])
    return texts


def event_sentence(raw: object, definitions: Definitions) -> str | None:
    """Describes a trigger or an exit rule. Returns None if it is too unfinished for that."""
    try:
        return ExitRule.read(raw).describe(definitions)
    except (Invalid, LookupError, TypeError, ValueError):
        return None


def _settings_differences(old: Json, new: Json, definitions: Definitions) -> Iterator[Difference]:
    def event(raw: object) -> str:
        return event_sentence(raw, definitions) or "not finished"

    if old.get("trigger") != new.get("trigger"):
        yield Difference("changed", f"Trigger: {event(new.get('trigger'))}", event(old.get("trigger")))
    for name, field in Document.model_fields.items():
        default: Any = None if field.is_required() else field.default
        was, now = old.get(name, default), new.get(name, default)
        if name == "exit_on":
            yield from (Difference("added", f"Exit rule: {event(rule)}") for rule in now if rule not in was)
            yield from (Difference("removed", f"Exit rule: {event(rule)}") for rule in was if rule not in now)
        elif name not in ("trigger", "steps") and was != now:
            label = SETTING_LABELS.get(name) or name.replace("_", " ").capitalize()
            yield Difference("changed", f"{label}: {_shown(now)}", _shown(was))


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "nothing" if value is None else ENTRY_RULES.get(str(value), str(value))


def _sentence(checked: CheckedStep) -> str:
    return checked.sentence or STEP_KINDS[checked.raw["type"]].title


def moved_steps(old: Json, new: Json) -> set[str]:
    """Returns the ids of the steps of `new` that did not stay in the same list and order."""
    old_lists, moved = id_lists(old), set()
    for owner, ids in id_lists(new).items():
        earlier = old_lists.get(owner, [])
        shared = set(ids) & set(earlier)
        a, b = [id for id in ids if id in shared], [id for id in earlier if id in shared]
        blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
        moved |= set(ids) - {id for start, _, size in blocks for id in a[start : start + size]}
    return moved


def id_lists(document: Json) -> dict[tuple[str, str], list[str]]:
    """The ids in each branch, by its step's id and its name. The top level is ("", "then")."""
    top_level = {"id": "", "then": document["steps"]}
    return {
        (parent["id"], branch): [step["id"] for step in parent.get(branch) or []]
        for parent in walk([top_level])
        for branch in BRANCHES
    }
