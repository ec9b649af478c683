"""A workflow document: its settings, its steps as nodes with a next and a fail edge, and their ids."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from secrets import token_hex
from typing import Annotated, Any, Literal

import msgspec
from pydantic import Field

from engine.channels.email import EMAIL
from engine.core import Label, StrictModel, filled_text
from engine.models import Json
from engine.workflows.steps.base import Step
from engine.workflows.steps.catalogue import STEP_KINDS
from engine.workflows.steps.patterns import ExitRule, Trigger
from engine.workflows.steps.sending import Send
from engine.workflows.steps.staff_task import AssignTask
from engine.workflows.steps.wait_for import WaitFor

BRANCHES = ("then", "else")
MAX_EXIT_RULES = 20


class Document(StrictModel):
    name: Label | None = Field(None, description="Shown to staff. The key if absent.")
    description: Annotated[str, filled_text(2000)] | None = Field(None, description="A note for staff.")
    entry: Literal["once", "one_at_a_time", "every_time"] = Field(description="How often a member can enter.")
    purpose: Literal["marketing", "service"] = Field(
        "marketing", description="Service messages ignore opt-outs, quiet hours and the daily cap."
    )
    trigger: Trigger = Field(description="What starts a journey.")
    exit_on: list[ExitRule] = Field([], max_length=MAX_EXIT_RULES, description="Events that end a journey.")
    exit_on_cancel: bool = Field(True, description="Whether cancelling the booking at hand ends the journey.")
    holdout_percent: float = Field(
        0,
        ge=0,
        le=50,
        description="The share of members who go through the steps but get no messages, to measure lift. "
        "For marketing only.",
    )
    steps: list[Any] = Field(description="The steps, in order.")


@dataclass(eq=False, slots=True)
class Node:
    id: str
    step: Step
    # The `wait_for` steps in whose `then` it is nested, outermost first. They decide the record at hand.
    inside: tuple["Node", ...]
    next: "Node | None" = None
    fail: "Node | None" = None

    @property
    def record_sources(self) -> list[tuple[str, str]]:
        """The id and the kind of record of each enclosing wait that puts a record at hand."""
        return [(w.id, w.step.record) for w in self.inside if isinstance(w.step, WaitFor) and w.step.record]


class Graph:
    """A document's steps, linked for running. The document must be valid and its steps must have ids."""

    def __init__(self, document: Json) -> None:
        self.settings = Document.read(document)
        self.nodes: dict[str, Node] = {}
        self.first = self._link(document["steps"], None, ())

    @cached_property
    def exit_rules(self) -> list[tuple[int, ExitRule]]:
        """Each with its place in `exit_on`. Goals come first, so an event that meets several rules converts."""
        return sorted(enumerate(self.settings.exit_on), key=lambda placed: not placed[1].goal)

    @cached_property
    def keeps_out(self) -> tuple[str, ...]:
        """The values of `Member.status` with which nobody enters or stays.

        A bounce says nothing against marketing, so it counts only where email is the one way to reach a member.
        """
        if self.settings.purpose != "marketing":
            return ()
        steps = [node.step for node in self.nodes.values()]
        channels = {step.channel for step in steps if isinstance(step, Send)}
        only_emails = channels == {EMAIL.key} and not any(isinstance(step, AssignTask) for step in steps)
        return ("unsubscribed", "bounced") if only_emails else ("unsubscribed",)

    def _link(self, steps: list[Json], following: Node | None, inside: tuple[Node, ...]) -> Node | None:
        for raw in reversed(steps):
            node = self.nodes[raw["id"]] = Node(raw["id"], read_step(raw), inside)
            inside_then = (*inside, node) if isinstance(node.step, WaitFor) else inside
            node.next = self._link(raw.get("then") or [], following, inside_then)
            node.fail = self._link(raw.get("else") or [], following, inside)
            following = node
        return following


def read_step(raw: Json) -> Step:
    return STEP_KINDS[raw["type"]].read(own_settings(raw))


def own_settings(raw: Json) -> Json:
    return {key: value for key, value in raw.items() if key not in BRANCHES}


def trigger_event(document: Any) -> Any:
    """Returns the trigger's event from a document that may be malformed."""
    trigger = document.get("trigger") if isinstance(document, dict) else None
    return trigger.get("event") if isinstance(trigger, dict) else None


def walk(steps: Any) -> Iterator[Json]:
    """Yields every step in reading order, skipping whatever in a draft is not a step."""
    for raw in steps if isinstance(steps, list) else ():
        if isinstance(raw, dict):
            yield raw
            for branch in BRANCHES:
                yield from walk(raw.get(branch))


def random_step_id() -> str:
    return token_hex(4)


def with_step_ids(document: Json, previous: Json | None, new_id: Callable[[], str] = random_step_id) -> Json:
    """Returns a copy in which every step has an id, reusing that of a step with the same settings in `previous`."""
    # Copied through JSON: a deep copy would keep a step that is listed twice as one object, with one id.
    document = dict(msgspec.json.decode(msgspec.json.encode(document)))
    steps, old_steps = list(walk(document.get("steps"))), list(walk((previous or {}).get("steps")))
    taken = {step["id"] for step in steps if step.get("id")}
    signatures, old_signatures = [_signature(s) for s in steps], [_signature(s) for s in old_steps]
    # Aligning the two first tells identical steps apart by their neighbours.
    blocks = SequenceMatcher(None, signatures, old_signatures, autojunk=False).get_matching_blocks()
    aligned = [(new + offset, old + offset) for new, old, size in blocks for offset in range(size)]
    elsewhere = [(i, j) for i, a in enumerate(signatures) for j, b in enumerate(old_signatures) if a == b]
    for new, old in aligned + elsewhere:
        old_id = old_steps[old].get("id")
        if old_id and not steps[new].get("id") and old_id not in taken:
            steps[new]["id"] = old_id
            taken.add(old_id)
    unused = (step_id for step_id in iter(new_id, None) if step_id not in taken)
    for step in steps:
        step["id"] = step.get("id") or next(unused)
    return document


def _signature(step: Json) -> bytes:
    return msgspec.json.encode({**own_settings(step), "id": None}, order="sorted")
