"""The workflow that an address names, and a document as the cards that `templates/workflows/tree.html` draws."""

from dataclasses import dataclass, field

from engine.core import Problem
from engine.models import Definitions, Json, Workflow, get_row
from engine.workflows.differences import ENTRY_RULES, event_sentence
from engine.workflows.document import BRANCHES, own_settings
from engine.workflows.drafts import validate_document
from engine.workflows.setup import definitions_of
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.validation import CheckedStep, Validation
from webapp.extensions import session
from webapp.pages.workflows.wording import icon_of, in_owners_words

# The parts of a document that are not steps. No step's id can start like these.
TRIGGER, SETTINGS, EXIT_RULE = "@trigger", "@settings", "@exit-"


@dataclass
class Card:
    id: str
    title: str
    icon: str
    tone: str
    sentence: str | None
    problems: list[str]
    arms: list["Branch"] = field(default_factory=list)

    @property
    def ends(self) -> bool:
        """Whether nobody comes out below it."""
        return self.tone == "end" or (bool(self.arms) and all(arm.ends for arm in self.arms))

    @property
    def inside(self) -> list["Card"]:
        return [card for arm in self.arms for child in arm.cards for card in (child, *child.inside)]


@dataclass
class Branch:
    branch: str
    label: str
    cards: list[Card]
    is_yes: bool  # neither side of an A/B test is

    @property
    def ends(self) -> bool:
        return bool(self.cards) and self.cards[-1].ends


@dataclass
class Tree:
    validation: Validation
    trigger: Card
    settings: Card
    exit_rules: list[Card]
    cards: list[Card]

    @property
    def steps(self) -> list[Card]:
        return [card for top in self.cards for card in (top, *top.inside)]

    @property
    def problems(self) -> list[str]:
        """Those of the steps as a whole."""
        return _worded(problems_under("/steps", self.validation))

    @property
    def parts(self) -> dict[str, Card]:
        return {card.id: card for card in (self.trigger, self.settings, *self.exit_rules, *self.steps)}


def tree_of(document: Json, key: str, definitions: Definitions) -> Tree:
    """For a version or a draft of the workflow `key`. A step without an id is known by its pointer."""
    validation = validate_document(document, key, definitions)
    trigger = _event_card(
        TRIGGER, "Trigger", "zap", "trigger", document.get("trigger"), "/trigger", validation
    )
    exit_rules = [
        _exit_card(index, raw, validation) for index, raw in enumerate(document.get("exit_on") or ())
    ]
    others = [
        p
        for p in validation.document_problems
        if not p.pointer.startswith(("/trigger", "/exit_on/", "/steps"))
    ]
    settings = Card(
        SETTINGS, "Settings", "sliders-horizontal", "end", _rules(document, validation), _worded(others)
    )
    return Tree(validation, trigger, settings, exit_rules, _cards(validation.tree))


def problems_under(pointer: str, validation: Validation) -> list[Problem]:
    return [
        problem for problem in validation.document_problems if f"{problem.pointer}/".startswith(f"{pointer}/")
    ]


def _exit_card(index: int, raw: object, validation: Validation) -> Card:
    is_goal = isinstance(raw, dict) and raw.get("goal")
    title, icon = ("Exit rule and goal", "target") if is_goal else ("Exit rule", "log-out")
    return _event_card(f"{EXIT_RULE}{index}", title, icon, "end", raw, f"/exit_on/{index}", validation)


def _event_card(
    id: str, title: str, icon: str, tone: str, raw: object, pointer: str, validation: Validation
) -> Card:
    problems = _worded(problems_under(pointer, validation))
    return Card(
        id, title, icon, tone, None if problems else event_sentence(raw, validation.definitions), problems
    )


def _rules(document: Json, validation: Validation) -> str:
    rules = [
        ENTRY_RULES.get(str(document.get("entry")), ""),
        str(document.get("purpose", "marketing")).title(),
    ]
    if validation.scope.record == "booking" and document.get("exit_on_cancel", True):
        rules.append("Ends if the booking is cancelled")
    if held_back := document.get("holdout_percent"):
        rules.append(f"{held_back}% held back")
    return " · ".join(filter(None, rules))


def _cards(steps: list[CheckedStep]) -> list[Card]:
    return [_card(checked) for checked in steps if isinstance(checked.raw, dict)]


def _card(checked: CheckedStep) -> Card:
    step_type, step_id = str(checked.raw.get("type")), checked.raw.get("id") or checked.pointer
    kind = STEP_KINDS.get(step_type)
    if kind is None:
        return Card(
            step_id, "Unknown step", "circle-question-mark", "danger", None, _worded(checked.problems)
        )
    labels = _branch_labels(checked) or (("Yes", "No") if checked.branches else None)
    arms = [
        Branch(
            branch,
            label,
            _cards(checked.branches.get(branch, [])),
            branch == "then" and step_type != "ab_split",
        )
        for branch, label in zip(BRANCHES, labels or (), strict=False)
    ]
    return Card(
        step_id,
        kind.title,
        icon_of(step_type),
        kind.family,
        checked.sentence,
        _worded(checked.problems),
        arms,
    )


def _branch_labels(checked: CheckedStep) -> tuple[str, str] | None:
    """An unfinished step shows its branches too."""
    step = checked.step or STEP_KINDS[checked.raw["type"]].model_construct(**own_settings(checked.raw))
    try:
        return step.branch_labels
    except (AttributeError, TypeError, ValueError):
        return "A", "B"


def _worded(problems: list[Problem]) -> list[str]:
    return list(dict.fromkeys(map(in_owners_words, problems)))


def workflow_or_404(key: str) -> Workflow:
    return get_row(session(), Workflow, key=key, is_campaign=False)


def tree_for(workflow: Workflow, document: Json) -> Tree:
    return tree_of(document, workflow.key, definitions_of(session()))
