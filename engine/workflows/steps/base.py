"""The base class of steps, and the outcomes that running one can have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal
from zoneinfo import ZoneInfo

from engine.conditions.facts import Scope
from engine.content.counts import describe_count
from engine.content.link_checks import link_mistakes
from engine.content.text import has_variables, one_line, text_of
from engine.content.variables import check_variable
from engine.core import Duration, Key, Problem, StrictModel, listed, quoted
from engine.members.attributes import RECORD_ATTRIBUTES
from engine.models import Json
from engine.workflows.steps.context import StepContext

Family = Literal["wait", "branch", "message", "action", "end"]
# The result of a step that has written its own history row.
LOGGED = ""
TRIGGER_TIME = "occurred_at"


@dataclass(slots=True)
class Go:
    """Moves the journey on: along the fail edge if `result` is "else", otherwise along the next edge."""

    result: str
    detail: Json | None = None
    # When the next step would have been reached without pauses and outages, if this step changes that.
    on_time_at: datetime | None = None
    # For a wait that timed out: an event that had occurred by then may still be reported.
    deadline: datetime | None = None


@dataclass(slots=True)
class Park:
    """Keeps the journey at the step, until an event concerns it or `until` comes."""

    until: datetime | None = None


@dataclass(slots=True)
class Exit:
    reason: str
    detail: Json | None = None


@dataclass(slots=True)
class Error:
    reason: str


StepOutcome = Go | Park | Exit | Error


class Step(StrictModel):
    """A kind of step: its settings, its description, its checks and its `run` method.

    A parked step runs again whenever something may have changed, and during a pause its outcome is discarded.
    `run` must therefore work from the journey's state, never from why it was woken.
    """

    title: ClassVar[str]
    family: ClassVar[Family]
    parks: ClassVar[bool] = False

    id: Key | None = None
    type: str

    @property
    def acts(self) -> bool:
        return self.family in ("message", "action")

    @property
    def branch_labels(self) -> tuple[str, str] | None:
        """What `then` and `else` mean, for a step that has them."""
        return None

    def describe(self, scope: Scope) -> str:
        raise NotImplementedError

    def check(self, scope: Scope) -> Iterator[Problem]:
        """Yields the problems that depend on the studio or the step's position, with pointers from the step."""
        return iter(())

    def check_writing(self, scope: Scope) -> Iterator[Problem]:
        """Yields the problems that stop a document from being saved or published, but not from running."""
        return iter(())

    def scope_of_then(self, scope: Scope) -> Scope:
        return scope

    def scope_after(self, scope: Scope) -> Scope:
        return scope

    @property
    def awaited_events(self) -> tuple[str, ...]:
        """The event types that wake the parked step, besides any event about a record at hand."""
        return ()

    async def run(self, context: StepContext) -> StepOutcome:
        raise NotImplementedError


def text_problems(pointer: str, source: str, scope: Scope) -> Iterator[Problem]:
    try:
        text_of(source).check(scope)
    except ValueError as error:
        yield Problem(pointer, str(error))


def link_problems(pointer: str, source: str) -> Iterator[Problem]:
    return (Problem(pointer, mistake) for mistake in link_mistakes(source))


def no_variables(pointer: str, source: str) -> Iterator[Problem]:
    if has_variables(source):
        yield Problem(pointer, "Variables are not filled in here, so the curly braces would show.")


def name_of(things: dict[str, Any], key: str) -> str:
    return f"“{things[key].name if key in things else key}”"


def excerpt(source: str, scope: Scope) -> str:
    """Returns the start of message text, in quotes, with each variable as its name: “Hi [first name]”."""

    def named(found: re.Match[str]) -> str:
        try:
            if found[2]:
                [filters] = text_of(f"{{{{ {found[1]}{found[2]} }}}}").count_filters
                return f"[{describe_count(found[1], filters, scope)}]"
            return f"[{check_variable(found[1], scope).label}]" if found[1] else ""
        except ValueError:
            return "[…]"

    text = one_line(
        re.sub(r"\{\{-?\s*([\w.]+)(\([^(){}]*\))?.*?\}\}|\{%.*?%\}", named, source[:1000], flags=re.DOTALL)
    )
    return f"“{text if len(text) <= 80 else text[:79] + '…'}”"


def anchors_in(scope: Scope) -> dict[str, str]:
    """Returns the anchors that a step can use, each with the words that name it in a sentence."""
    attributes = RECORD_ATTRIBUTES.get(scope.record or "", {})
    return {**{name: a.moment for name, a in attributes.items() if a.moment}, TRIGGER_TIME: "the trigger"}


def shifted(moment: datetime, before: Duration | None, after: Duration | None, zone: ZoneInfo) -> datetime:
    return before.before(moment, zone) if before else after.after(moment, zone) if after else moment


def describe_offset(before: Duration | None, after: Duration | None) -> str:
    """Returns the words that go in front of the moment, such as "2 days before "."""
    return f"{before} before " if before else f"{after} after " if after else ""


def check_anchor(anchor: str, scope: Scope) -> Iterator[Problem]:
    if anchor not in anchors_in(scope):
        at_hand = f"the {scope.record} at hand has no such time" if scope.record else "no record is at hand"
        yield Problem(
            "/anchor", f"{quoted(anchor)} cannot be used here: {at_hand}. Use {listed(anchors_in(scope))}."
        )


def empty_anchor(anchor: str, kind: str | None) -> Error:
    return Error(f"The {kind} has no {RECORD_ATTRIBUTES[kind or ''][anchor].label} to count from.")
