"""Steps that change the member, or leave something for staff or another workflow."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from secrets import token_urlsafe
from typing import Annotated, Any, Literal, cast

from pydantic import Field

from engine.conditions.facts import Scope
from engine.conditions.fields import field_named
from engine.conditions.wording import describe_value
from engine.content.rendering import widest_scope
from engine.content.text import has_variables
from engine.core import Key, Label, Problem, filled_text, fold, quoted, suggestion
from engine.core.settings import settings
from engine.events.forms import about_class
from engine.events.parsing import EventReader
from engine.members.attributes import CUSTOM_PREFIX
from engine.members.decisions import Author, Topic, decide
from engine.members.updates import set_tag
from engine.models import Booking, Consent, Definitions, Json, Note, PageLink
from engine.workflows.journey_state import IssuedLink
from engine.workflows.steps.base import (
    Error,
    Go,
    Step,
    StepOutcome,
    excerpt,
    name_of,
    no_variables,
    text_problems,
)
from engine.workflows.steps.context import StepContext
from engine.workflows.steps.patterns import changeable_fields

# Setting one address would send every member's messages there. An opt-out has a step of its own.
_NOT_SETTABLE = ("member.email", "member.phone", "member.status")


def settable_fields(definitions: Definitions) -> list[str]:
    return [path for path in changeable_fields(definitions) if path not in _NOT_SETTABLE]


class Action(Step):
    family = "action"


class TagStep(Action):
    tag: Label = Field(description="The tag.")

    async def run(self, context: StepContext) -> StepOutcome:
        adding, label = self.type == "add_tag", self.tag.strip()
        if set_tag(context.member, fold(label), label if adding else None, context.now):
            await context.cause("tag.added" if adding else "tag.removed", fold(label), {"tag": label})
        return Go("done")


class AddTag(TagStep):
    """Gives the member a tag. Tags are also the studio's groups."""

    title = "Add a tag"

    type: Literal["add_tag"]

    def describe(self, scope: Scope) -> str:
        return f"Add the tag “{self.tag}”"

    def check_writing(self, scope: Scope) -> Iterator[Problem]:
        return no_variables("/tag", self.tag)


class RemoveTag(TagStep):
    """Takes a tag from the member."""

    title = "Remove a tag"

    type: Literal["remove_tag"]

    def describe(self, scope: Scope) -> str:
        return f"Remove the tag “{self.tag}”"


class SetField(Action):
    """Sets a custom field or an attribute of the member, other than their addresses and subscription."""

    title = "Set a field"

    type: Literal["set_field"]
    field: Label = Field(description="Such as `member.fields.plan`.")
    value: Any = Field(description="The new value; null clears the field. Text may use variables.")

    def describe(self, scope: Scope) -> str:
        field = field_named(self.field, scope.definitions)
        assert field
        if self.value in (None, ""):
            return f"Clear {field.label}"
        if self._has_variables:
            return f"Set {field.label} to {excerpt(self.value, scope)}"
        return f"Set {field.label} to {describe_value(self.value, field.type, scope.definitions)}"

    def check(self, scope: Scope) -> Iterator[Problem]:
        choices = settable_fields(scope.definitions)
        if self.field not in choices:
            hint = suggestion(self.field, choices)
            yield Problem("/field", f"{quoted(self.field)} is not a field that a workflow can set.{hint}")
        elif self.field == "member.sms_consent" and self.value:
            yield Problem("/value", "Only the member can agree to texts.")
        else:
            reader = EventReader(scope.definitions)
            self._stated(reader, self.value)
            yield from (Problem("/value", problem.detail) for problem in reader.problems)

    def check_writing(self, scope: Scope) -> Iterator[Problem]:
        return text_problems("/value", self.value, scope) if self._has_variables else iter(())

    @property
    def _has_variables(self) -> bool:
        return isinstance(self.value, str) and has_variables(self.value)

    def _stated(self, reader: EventReader, value: Any) -> Json:
        if self.field.startswith(CUSTOM_PREFIX):
            return reader.member({"fields": {self.field.removeprefix(CUSTOM_PREFIX): value}})
        return reader.member({self.field.removeprefix("member."): value})

    async def run(self, context: StepContext) -> StepOutcome:
        if self.field != "member.sms_consent":
            reader = EventReader(context.definitions)
            try:
                stated = self._stated(reader, await self._filled_value(context))
            except ValueError as error:
                return Error(str(error))
            if reader.problems:
                return Error(reader.problems[0].detail)
            await context.update_member(stated)
        elif _opt_out(context, "texts", had_it=context.member.sms_consent):
            await context.cause("field.changed", self.field, {"data": {"old": True, "new": False}})
        return Go("done")

    async def _filled_value(self, context: StepContext) -> Any:
        """Fills in any variables. Braces that name none, as an old version's may, are stored as they are."""
        if self._has_variables and not any(
            self.check_writing(widest_scope(context.definitions, context.source.kind))
        ):
            return (await context.render(self.value)).text
        return self.value


class TextAction(Action):
    text: Annotated[str, filled_text(5000)] = Field(description="May use the variables of message text.")

    def check(self, scope: Scope) -> Iterator[Problem]:
        return text_problems("/text", self.text, scope)

    async def run(self, context: StepContext) -> StepOutcome:
        try:
            self.save((await context.render(self.text)).text, context)
        except ValueError as error:
            return Error(str(error))
        return Go("done")

    def save(self, text: str, context: StepContext) -> None:
        raise NotImplementedError


class AddNote(TextAction):
    """Writes a note on the member's page."""

    title = "Add a note"

    type: Literal["add_note"]

    def describe(self, scope: Scope) -> str:
        return f"Add the note {excerpt(self.text, scope)}"

    def save(self, text: str, context: StepContext) -> None:
        context.add(Note, text=text, author=context.workflow_name)


class LandingPage(Action):
    """Gives the member a personal link to a page, which later messages insert as `{{ landing_page.url }}`."""

    title = "Make a landing page link"

    type: Literal["landing_page"]
    page: Key = Field(description="The page's key.")

    def describe(self, scope: Scope) -> str:
        return f"Make a personal link to the page {name_of(scope.definitions.pages, self.page)}"

    def check(self, scope: Scope) -> Iterator[Problem]:
        if self.page not in scope.definitions.pages:
            yield Problem("/page", f"There is no page {quoted(self.page)}.")

    def scope_after(self, scope: Scope) -> Scope:
        return replace(scope, has_page=True)

    async def run(self, context: StepContext) -> StepOutcome:
        booking = context.facts().record if context.source.kind == "booking" else None
        about = about_class(cast(Booking, booking)) if booking else None
        link = context.add(PageLink, page=self.page, token=token_urlsafe(18), about=about)
        context.memory.links.append(IssuedLink(link.id, self.page, context.now))
        context.memory.page_url = f"{settings().public_url}/p/{link.token}"
        return Go("done")


class StartWorkflow(Action):
    """Enters the member into a workflow whose trigger is `workflow.started`, and goes on."""

    title = "Start another workflow"

    type: Literal["start_workflow"]
    workflow: Key = Field(description="That workflow's key.")

    def describe(self, scope: Scope) -> str:
        return f"Start the workflow “{scope.definitions.workflow_names[self.workflow]}”"

    def check(self, scope: Scope) -> Iterator[Problem]:
        name = scope.definitions.workflow_names.get(self.workflow)
        if name is None:
            yield Problem("/workflow", f"There is no workflow {quoted(self.workflow)}.")
        elif self.workflow not in scope.definitions.startable:
            yield Problem(
                "/workflow", f"“{name}” has a trigger of its own, so another workflow cannot start it."
            )

    async def run(self, context: StepContext) -> StepOutcome:
        await context.cause("workflow.started", None, {"data": context.facts().data}, self.workflow)
        return Go("done")


class Goal(Action):
    """Counts the journey as converted, with the amount of the order or payment last waited for, and goes on."""

    title = "Goal reached"

    type: Literal["goal"]
    name: Label = Field(description="What was achieved.")

    def describe(self, scope: Scope) -> str:
        return f"Count the goal “{self.name}”"

    async def run(self, context: StepContext) -> StepOutcome:
        memory = context.memory
        # What started the journey is no result of it, unless that was a payment which had yet to go through.
        owed = memory.trigger.kind == "payment" and memory.trigger.type != "payment.succeeded"
        met_by = max(
            memory.found.values(), key=lambda ref: ref.occurred_at, default=memory.trigger if owed else None
        )
        if met_by:
            await context.load_record(met_by)
        return Go("goal", context.reach_goal(self.name, met_by))


class Unsubscribe(Action):
    """Opts the member out of marketing, which ends all their marketing journeys."""

    title = "Unsubscribe"

    type: Literal["unsubscribe"]

    def describe(self, scope: Scope) -> str:
        return "Unsubscribe the member from marketing"

    async def run(self, context: StepContext) -> StepOutcome:
        if _opt_out(context, "marketing", had_it=not context.member.unsubscribed_at):
            await context.cause("member.unsubscribed", None, {})
        return Go("done")


def _opt_out(context: StepContext, topic: Topic, *, had_it: bool) -> bool:
    """Records the workflow's opt-out. Returns whether it took away something that the member had."""
    by = Author("workflow", context.now, "a step", context.workflow_name)
    return had_it and decide(context.member, topic, False, by, partial(context.add, Consent))
