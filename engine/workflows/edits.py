"""Changes to the tree of a draft, made in place. Steps are known by their ids."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import msgspec

from engine.core import Conflict, Invalid, StrictModel, quoted, values
from engine.models import Json
from engine.workflows.document import BRANCHES, Document, own_settings, random_step_id, walk
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.steps.patterns import ExitRule, Trigger
from engine.workflows.validation import MAX_NESTING, MAX_STEPS

MAX_DRAFT_BYTES = 2 * 2**20


@dataclass(frozen=True)
class Gap:
    """A place between steps: in a step's branch or at the top level, and before a step or at the end."""

    parent: str | None = None
    branch: str | None = None
    before: str | None = None


def find_step(document: Json, step_id: str) -> Json:
    steps, index = _locate(document, step_id)
    return steps[index]


def insert(document: Json, gap: Gap, step: Json) -> None:
    steps = document["steps"]
    if gap.parent:
        if gap.branch not in BRANCHES:
            raise Invalid.at("/branch", f"A step has no branch {quoted(gap.branch)}.")
        parent = find_step(document, gap.parent)
        steps = parent[gap.branch] = parent.get(gap.branch) or []
    ids = [*(each["id"] for each in steps), None]
    if gap.before not in ids:
        raise Conflict("That place is no longer in the draft.")
    steps.insert(ids.index(gap.before), step)


def remove(document: Json, step_id: str) -> Json:
    """Takes the step out, with everything in its branches."""
    steps, index = _locate(document, step_id)
    step = steps.pop(index)
    for parent in walk(document["steps"]):
        for branch in BRANCHES:
            if parent.get(branch) is steps and not steps:
                del parent[branch]
    return step


def move(document: Json, step_id: str, gap: Gap) -> None:
    if gap.parent in (step["id"] for step in walk([find_step(document, step_id)])):
        raise Conflict("A step cannot be moved into its own branches.")
    if gap.before != step_id:
        insert(document, gap, remove(document, step_id))


def duplicate(document: Json, step_id: str) -> Json:
    """Puts a copy, with its branches and new ids, right after the step."""
    steps, index = _locate(document, step_id)
    copy = deepcopy(steps[index])
    for step in walk([copy]):
        step["id"] = random_step_id()
    steps.insert(index + 1, copy)
    return copy


def clear_branch(document: Json, step_id: str, branch: str) -> None:
    if branch in BRANCHES:
        find_step(document, step_id).pop(branch, None)


def check_outline(document: Any) -> None:
    """Raises Invalid unless the draft, however unfinished, is a tree of known steps that can be stored."""
    if not isinstance(document, dict) or not isinstance(document.get("steps"), list):
        raise Invalid.at("", "This is not a workflow: it has no list of steps.")
    if not isinstance(document.get("name") or "", str) or len(document.get("name") or "") > values.MAX_ID:
        raise Invalid.at("/name", f"A workflow’s name is text of at most {values.MAX_ID} characters.")
    rules = document.get("exit_on", [])
    if not isinstance(rules, list) or not all(isinstance(e, dict) for e in [document.get("trigger"), *rules]):
        raise Invalid.at("", "This is not a workflow: its trigger or its exit rules cannot be read.")
    _check_keys(document, Document)
    _check_keys(document["trigger"], Trigger)
    for rule in rules:
        _check_keys(rule, ExitRule)
    _check_steps(document["steps"], 0, [])
    written = msgspec.json.encode(document)
    if len(written) > MAX_DRAFT_BYTES:
        raise Invalid.at("", f"A workflow can hold at most {MAX_DRAFT_BYTES // 2**20} MB.")
    if b"\\u0000" in written.replace(b"\\\\", b""):
        raise Invalid.at("", "This holds a character that is not text (a NUL).")


def _check_steps(steps: Any, depth: int, ids: list[str | None]) -> None:
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise Invalid.at("/steps", "This is not a workflow: one of its branches is not a list of steps.")
    if steps and depth > MAX_NESTING:
        raise Invalid.at("/steps", f"Branches can be nested at most {MAX_NESTING} levels deep.")
    for step in steps:
        if not isinstance(step.get("type"), str) or step["type"] not in STEP_KINDS:
            raise Invalid.at("/steps", f"There is no step {quoted(step.get('type'))}.")
        _check_keys(own_settings(step), STEP_KINDS[step["type"]])
        step_id = step.get("id")
        if step_id is not None and (
            step_id in ids or not isinstance(step_id, str) or not values.KEY.fullmatch(step_id)
        ):
            raise Invalid.at("/steps", f"The step id {quoted(step_id)} is repeated or is not a key.")
        ids.append(step_id)
        if len(ids) > MAX_STEPS:
            raise Invalid.at("/steps", f"A workflow can have at most {MAX_STEPS} steps.")
        for branch in BRANCHES:
            if step.get(branch) is not None:
                _check_steps(step[branch], depth + 1, ids)


def _check_keys(raw: Json, model: type[StrictModel]) -> None:
    """Refuses unknown settings, since the editor would have no control with which to remove them."""
    for key in raw.keys() - {field.alias or name for name, field in model.model_fields.items()}:
        raise Invalid.at("", f"A workflow has no setting {quoted(key)}.")


def _locate(document: Json, step_id: str) -> tuple[list[Json], int]:
    branches = (step.get(branch) or [] for step in walk(document["steps"]) for branch in BRANCHES)
    for steps in (document["steps"], *branches):
        for index, step in enumerate(steps):
            if step["id"] == step_id:
                return steps, index
    raise Conflict("That step is no longer in the draft.")
