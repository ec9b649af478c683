"""Validates a document, however incomplete, and describes each of its steps."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from engine.conditions.facts import Scope
from engine.core import Invalid, Problem, quoted, suggestion
from engine.core.errors import MOST_PROBLEMS
from engine.models import Definitions
from engine.workflows.document import BRANCHES, Document, read_step
from engine.workflows.steps.base import Step
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.steps.patterns import Trigger
from engine.workflows.steps.wait_for import WaitFor

MAX_STEPS = 500
MAX_NESTING = 20


@dataclass
class CheckedStep:
    """One step of a validated document. Problem pointers start from the document."""

    raw: Any
    pointer: str
    scope: Scope
    step: Step | None = None  # None when its settings could not be read
    problems: list[Problem] = field(default_factory=list)
    branches: dict[str, list["CheckedStep"]] = field(default_factory=dict)
    can_run: bool = False  # in spite of its problems

    @property
    def sentence(self) -> str | None:
        return self.step.describe(self.scope) if self.step and (self.can_run or not self.problems) else None

    def add_problem(self, pointer: str, detail: str) -> None:
        self.problems.append(Problem(self.pointer + pointer, detail))


class _TooLarge(Invalid):
    pass


class Validation:
    """`strict` adds the problems of `Step.check_writing`, which a version that is already live may have.

    With `to_refuse`, steps are no longer checked once there are more problems than a refusal names.
    """

    def __init__(
        self, document: Any, definitions: Definitions, *, strict: bool = False, to_refuse: bool = False
    ) -> None:
        self.definitions, self._strict = definitions, strict
        self._problems_wanted = MOST_PROBLEMS if to_refuse else inf
        self.document_problems: list[Problem] = []
        self.steps: list[CheckedStep] = []  # every step, in reading order
        self.tree: list[CheckedStep] = []
        self._ids: set[str] = set()
        self.settings = self._read_settings(document)
        self.trigger = self.settings.trigger if self.settings else _readable_trigger(document)
        is_service = isinstance(document, dict) and document.get("purpose") == "service"
        scope = Scope(definitions, has_event=True, in_journey=True, is_service=is_service)
        self.scope = self.trigger.scope_of_event(scope) if self.trigger else scope
        self._check_events()
        if self.settings and self.settings.holdout_percent and self.settings.purpose == "service":
            self._add_problem(
                "/holdout_percent", "Every member needs service messages, so none can be held out."
            )
        if isinstance(document, dict) and isinstance(document.get("steps"), list):
            try:
                self.tree, _ = self._check_steps(document["steps"], "/steps", self.scope, 0)
            except _TooLarge as error:
                self.document_problems += error.problems
                return
            if all(checked.step and not checked.step.acts for checked in self.steps):
                self._add_problem(
                    "/steps", "This workflow does nothing yet. Add a message or another action."
                )

    @property
    def problems(self) -> list[Problem]:
        return [
            *self.document_problems,
            *(problem for checked in self.steps for problem in checked.problems),
        ]

    def raise_problems(self) -> None:
        if self.problems:
            raise Invalid(self.problems)

    def _read_settings(self, document: Any) -> Document | None:
        try:
            return Document.read(document)
        except Invalid as error:
            self.document_problems += error.problems
            return None

    def _add_problem(self, pointer: str, detail: str) -> None:
        self.document_problems.append(Problem(pointer, detail))

    def _check_events(self) -> None:
        if self.trigger:
            for problem in self.trigger.check(replace(self.scope, in_journey=False)):
                self._add_problem(f"/trigger{problem.pointer}", problem.detail)
            if self.trigger.kind.narrowed_by == "tag" and not self.trigger.tag:
                self._add_problem("/trigger/tag", "Choose the tag.")
        for index, rule in enumerate(self.settings.exit_on if self.settings else ()):
            for problem in rule.check(self.scope):
                self._add_problem(f"/exit_on/{index}{problem.pointer}", problem.detail)

    def _check_steps(
        self, steps: list[Any], pointer: str, scope: Scope, depth: int
    ) -> tuple[list[CheckedStep], Scope]:
        """Checks a list of steps and their branches. Returns them, and the scope that follows them."""
        if steps and depth > MAX_NESTING:
            raise _TooLarge.at(pointer, f"Branches can be nested at most {MAX_NESTING} levels deep.")
        siblings: list[CheckedStep] = []
        for index, raw in enumerate(steps):
            checked = CheckedStep(raw, f"{pointer}/{index}", scope)
            if len(self.steps) == MAX_STEPS:
                raise _TooLarge.at(checked.pointer, f"A workflow can have at most {MAX_STEPS} steps.")
            self.steps.append(checked)
            if _ends_in_exit(siblings):
                checked.add_problem("", "Nobody can reach this step: the one before it is an exit.")
            siblings.append(checked)
            if self._problems_wanted > 0:
                self._check_step(checked)
                self._problems_wanted -= len(checked.problems)
            scope = self._check_branches(checked, depth)
        return siblings, scope

    def _check_step(self, checked: CheckedStep) -> None:
        try:
            step = checked.step = _read_any_step(checked.raw)
            problems = list(step.check(checked.scope))
        except Invalid as error:
            checked.problems += error.under(checked.pointer).problems
            return
        if self._strict and not problems:
            problems = list(step.check_writing(checked.scope))
            checked.can_run = bool(problems)
        for problem in problems:
            checked.add_problem(problem.pointer, problem.detail)
        if step.id in self._ids:
            checked.add_problem("/id", f"Another step already has the id {quoted(step.id)}.")
        if step.id:
            self._ids.add(step.id)
        if self._waits_for_own_exit(step, checked.scope):
            checked.add_problem(
                "/event",
                "Cancelling this booking ends the journey, so this wait can never be met. "
                "Turn off “Leave when the booking is cancelled” (exit_on_cancel) in the settings.",
            )

    def _waits_for_own_exit(self, step: Step, scope: Scope) -> bool:
        waits = isinstance(step, WaitFor) and step.event == "booking.cancelled" and step.same_record
        return bool(waits and scope.record == "booking" and self.settings and self.settings.exit_on_cancel)

    def _check_branches(self, checked: CheckedStep, depth: int) -> Scope:
        """Checks a step's branches, and returns the scope that follows the step."""
        step, scope = checked.step, checked.scope
        branches_with_page = 0  # that make a landing page link, or that no journey comes out of
        for branch in BRANCHES:
            steps = checked.raw.get(branch) if isinstance(checked.raw, dict) else None
            if steps is not None and not isinstance(steps, list):
                checked.add_problem(f"/{branch}", f"“{branch}” must be a list of steps.")
                continue
            if steps and step and not step.branch_labels:
                problem = "This step does not branch, so the steps in its branches must be moved or deleted."
                checked.add_problem(f"/{branch}", problem)
            inner = step.scope_of_then(scope) if step and branch == "then" else scope
            children, after = self._check_steps(steps or [], f"{checked.pointer}/{branch}", inner, depth + 1)
            if steps or (step and step.branch_labels):
                checked.branches[branch] = children
            branches_with_page += after.has_page or _ends_in_exit(children)
        scope = replace(scope, has_page=True) if branches_with_page == len(BRANCHES) else scope
        return step.scope_after(scope) if step else scope


def _read_any_step(raw: Any) -> Step:
    if not isinstance(raw, dict):
        raise Invalid.at("", "A step must be an object with a “type”.")
    if not (kind := raw.get("type")):
        raise Invalid.at("/type", "“type” is required.")
    if not isinstance(kind, str) or kind not in STEP_KINDS:
        raise Invalid.at("/type", f"There is no step {quoted(kind)}.{suggestion(kind, STEP_KINDS)}")
    return read_step(raw)


def _ends_in_exit(steps: list[CheckedStep]) -> bool:
    return bool(steps and steps[-1].step and steps[-1].step.family == "end")


def _readable_trigger(document: Any) -> Trigger | None:
    """Reads the trigger alone, so that a mistake in another setting does not fault every step that needs it."""
    try:
        return Trigger.read(document.get("trigger") if isinstance(document, dict) else None)
    except Invalid:
        return None
