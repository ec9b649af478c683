"""Which events a trigger, an exit or a wait is about."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from engine.conditions.facts import Scope
from engine.conditions.fields import field_named
from engine.conditions.syntax import check_condition
from engine.conditions.wording import describe_condition
from engine.core import ClockTime, Duration, Key, Label, Problem, StrictModel, fold, quoted, suggestion
from engine.events.event_types import EVENT_TYPES, EventType, counts_as, event_type
from engine.events.reply_answers import REPLIED
from engine.members.attributes import CUSTOM_PREFIX, MEMBER_ATTRIBUTES
from engine.models import Definitions, Event
from engine.workflows.steps.base import describe_offset, name_of

# The dates of records that a trigger can count from, and the state in which each still matters.
RECORD_DATES = {
    "package.expires_at": "active",
    "membership.renews_at": "active",
    "membership.ends_at": None,
    "payment.due_at": "failed",
}
YEARLY_DATES = ("member.birthday", "member.joined_at")
# A date comes whatever the member does, and the others end marketing journeys before any exit rule is tried.
NEVER_GOALS = ("date.reached", "member.unsubscribed", "message.bounced")


def _known_event(name: str) -> str:
    if event_type(name) is None:
        raise ValueError(f"There is no event {quoted(name)}.{suggestion(name, EVENT_TYPES)}")
    return name


def changeable_fields(definitions: Definitions) -> list[str]:
    return [
        *(f"member.{name}" for name in MEMBER_ATTRIBUTES),
        *(CUSTOM_PREFIX + key for key in definitions.fields),
    ]


def date_fields(definitions: Definitions) -> list[str]:
    custom = (CUSTOM_PREFIX + field.key for field in definitions.fields.values() if field.type == "date")
    return [*YEARLY_DATES, *custom, *RECORD_DATES]


class EventPattern(StrictModel):
    event: Annotated[str, AfterValidator(_known_event)] = Field(description="The event's type.")
    condition: dict[str, Any] | None = Field(
        None, alias="if", description="Must hold for the event to count."
    )
    tag: Label | None = Field(None, description="For `tag.added` and `tag.removed`: the tag.")
    field: Label | None = Field(None, description="For `field.changed` and `date.reached`: the field.")
    segment: Key | None = Field(None, description="For `segment.entered`: the segment's key.")
    form: Key | None = Field(
        None, description="For `form.submitted`: a sign-up form's or landing page's key."
    )

    @property
    def kind(self) -> EventType:
        known = event_type(self.event)
        assert known
        return known

    @property
    def record(self) -> str | None:
        if self.event == "date.reached" and self.field in RECORD_DATES:
            return self.field.partition(".")[0]
        return self.kind.record

    @property
    def event_subject(self) -> str | None:
        """The subject that an event must have, if the pattern names one."""
        return fold(self.tag) if self.tag else self.field or self.segment or self.form

    @property
    def is_reply(self) -> bool:
        return self.event == REPLIED

    def fits(self, event: Event) -> bool:
        """Whether the event has the pattern's type and subject. The caller tests the condition."""
        return counts_as(event.type, self.event) and self.event_subject in (None, event.subject)

    def forms_in(self, definitions: Definitions) -> tuple[str, ...]:
        """Returns the keys of the forms whose submission fits the pattern."""
        forms = definitions.forms if self.event == "form.submitted" else {}
        return tuple(key for key in forms if self.form in (None, key))

    def scope_of_event(self, scope: Scope) -> Scope:
        forms = self.forms_in(scope.definitions)
        scope = replace(scope, has_task=self.event == "task.completed")
        return replace(scope, records=(self.record,), has_event=True, forms=forms, has_reply=self.is_reply)

    def check_pattern(self, scope: Scope) -> Iterator[Problem]:
        narrowed_by, definitions = self.kind.narrowed_by, scope.definitions
        for name in ("tag", "field", "segment", "form"):
            if getattr(self, name) is not None and name != narrowed_by:
                yield Problem(f"/{name}", f"The event {self.event} has no “{name}”.")
        if narrowed_by == "segment" and self.segment not in definitions.segments:
            unknown = f"There is no segment {quoted(self.segment)}."
            yield Problem("/segment", unknown if self.segment else "Choose a segment.")
        if narrowed_by == "form" and self.form and self.form not in definitions.forms:
            yield Problem("/form", f"There is no form {quoted(self.form)}.")
        if narrowed_by == "field":
            is_date = self.event == "date.reached"
            choices = date_fields(definitions) if is_date else changeable_fields(definitions)
            if not self.field:
                yield Problem("/field", "Choose a field.")
            elif self.field not in choices:
                wanted = "a date to count from" if is_date else "a field of a member"
                yield Problem(
                    "/field", f"{quoted(self.field)} is not {wanted}.{suggestion(self.field, choices)}"
                )
        if self.condition is not None:
            yield from check_condition(self.condition, self.scope_of_event(scope), "/if")

    def describe_event(self, definitions: Definitions) -> str:
        """Returns the words that complete "When a member ..."."""
        if self.tag:
            return self.kind.phrase.replace("a tag", f"the tag “{self.tag}”")
        if self.segment:
            return f"enters the segment {name_of(definitions.segments, self.segment)}"
        if self.form:
            return f"submits the form {name_of(definitions.forms, self.form)}"
        if self.field and (field := field_named(self.field, definitions)):
            is_date = self.event == "date.reached"
            return f"reaches their {field.label}" if is_date else f"has their {field.label} change"
        return self.kind.phrase

    def describe_if(self, definitions: Definitions) -> str:
        scope = self.scope_of_event(Scope(definitions))
        return f", if {describe_condition(self.condition, scope)}" if self.condition else ""


class Trigger(EventPattern):
    """An event that starts a journey."""

    time: ClockTime | None = Field(None, description="For `date.reached`: the local time of day.")
    before: Duration | None = Field(None, description="For `date.reached`: how long before the date.")
    after: Duration | None = Field(None, description="For `date.reached`: how long after the date.")

    def check(self, scope: Scope) -> Iterator[Problem]:
        yield from self.check_pattern(scope)
        if self.event != "date.reached":
            for name in ("time", "before", "after"):
                if getattr(self, name) is not None:
                    yield Problem(f"/{name}", f"Only a date trigger has “{name}”.")
        elif self.time is None:
            yield Problem("/time", "Choose the time of day.")
        elif self.before is not None and self.after is not None:
            yield Problem("/after", "Choose before or after the date, not both.")

    def describe(self, definitions: Definitions) -> str:
        lead = describe_offset(self.before, self.after) or "When "
        at = f", at {self.time}" if self.time else ""
        return f"{lead}a member {self.describe_event(definitions)}{at}{self.describe_if(definitions)}"


class ExitRule(Trigger):
    """An event that ends a journey."""

    goal: Label | None = Field(
        None,
        description="Only in `exit_on`: the journey completes with this goal, and the order's or payment's amount.",
    )

    def is_same_event(self, trigger: Trigger) -> bool:
        return self.model_dump(exclude={"goal"}) == trigger.model_dump()

    def check(self, scope: Scope) -> Iterator[Problem]:
        yield from super().check(scope)
        if self.goal and self.event in NEVER_GOALS:
            yield Problem("/goal", f"It cannot be a goal that a member {self.kind.phrase}.")

    def describe(self, definitions: Definitions) -> str:
        sentence = super().describe(definitions)
        return f"{sentence}, count the goal “{self.goal}”" if self.goal else sentence
