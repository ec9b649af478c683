"""Steps that put something in the outbox and wait to hear how it went."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import msgspec
from pydantic import Field

from engine.conditions.facts import Scope
from engine.errors import Problem
from engine.messages.content.text import Rendered, one_line
from engine.models.messages import Message
from engine.records.attributes import MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES
from engine.shapes import Key, filled_text
from engine.steps.base import LOGGED, Error, Go, Outcome, Park, Step, excerpt, name_of, text_problems
from engine.text import quoted
from engine.times import Duration

if TYPE_CHECKING:
    from engine.journeys.visit import Visit

MAX_SUBJECT = 500
MAX_BODY = {"email": 50_000, "sms": 1600, "push": 2000}


class Outgoing(Step):
    parks = True
    channel: ClassVar[str]

    async def run(self, visit: "Visit") -> Outcome:
        message = visit.message
        if message is None or message.status == "queued":
            try:
                # Written afresh at each visit, so that a held message follows its class and its wording.
                await self.write(visit)
            except ValueError as error:
                return Error(str(error))
            message = visit.message
            assert message
        if "settled" not in visit.memory.visit:
            if message.settled_at is None or message.settled_at > visit.now:
                return Park(message.settled_at)
            if message.status == "failed":
                return Error(message.reason or "The provider refused the message.")
            self._note_outcome(message, visit)
        return self.after(message, visit)

    def _note_outcome(self, message: Message, visit: "Visit") -> None:
        visit.memory.visit["settled"] = True
        visit.log(*message.outcome)
        if message.status == "skipped":
            return
        visit.acted()
        if self.channel == "email":
            visit.memory.last_email = message.id
        if self.channel != "webhook":
            visit.journey.reached_at = visit.journey.on_time_at = visit.now

    async def write(self, visit: "Visit") -> None:
        raise NotImplementedError

    def after(self, message: Message, visit: "Visit") -> Outcome:
        return Go(LOGGED)


class Send(Outgoing):
    family = "message"
    noun: ClassVar[str]

    template: Key | None = Field(
        None, description="The key of a saved template, instead of a subject and body."
    )
    subject: Annotated[str, filled_text(MAX_SUBJECT)] | None = Field(None, description="For email and push.")
    body: Annotated[str, filled_text(MAX_BODY["email"])] | None = Field(
        None, description="The text; Markdown in email."
    )
    wait_for: Literal["opened", "clicked"] | None = Field(
        None, description="Take `then` when this happens, or `else` after `max_wait`. Not for SMS."
    )
    max_wait: Duration | None = Field(None, description="How long to wait for that, from when it is sent.")

    @property
    def branch_labels(self) -> tuple[str, str] | None:
        return (self.wait_for.capitalize(), f"Not {self.wait_for}") if self.wait_for else None

    def describe(self, scope: Scope) -> str:
        if self.template:
            words = name_of(scope.definitions.templates, self.template)
        else:
            words = excerpt(self.subject or self.body or "", scope)
        wait = f", and wait up to {self.max_wait} for it to be {self.wait_for}" if self.wait_for else ""
        return f"Send the {self.noun} {words}{wait}"

    def check(self, scope: Scope) -> Iterator[Problem]:
        if self.wait_for and self.channel == "sms":
            yield Problem("/wait_for", "Nobody can tell whether a text message was opened or clicked.")
        elif self.wait_for and self.max_wait is None:
            yield Problem("/max_wait", f"Say how long to wait for it to be {self.wait_for}.")
        elif self.max_wait is not None and not self.wait_for:
            yield Problem("/wait_for", "Say whether to wait for it to be opened or clicked.")
        if self.template is None:
            yield from self._check_text(self.subject, self.body, scope)
        elif self.subject or self.body:
            yield Problem("/template", "Use a saved template or write the message here, not both.")
        elif saved := scope.definitions.templates.get(self.template):
            for problem in self._check_text(
                saved.subject if self.channel != "sms" else None, saved.body, scope
            ):
                yield Problem("/template", f"In the template {quoted(saved.name)}: {problem.detail}")
        else:
            yield Problem("/template", f"There is no template {quoted(self.template)}.")

    def _check_text(self, subject: str | None, body: str | None, scope: Scope) -> Iterator[Problem]:
        if self.channel == "email" and not subject:
            yield Problem("/subject", "An email needs a subject.")
        if self.channel == "sms" and subject:
            yield Problem("/subject", "A text message has no subject.")
        if not body:
            yield Problem("/body", "Write the message.")
        elif len(body) > MAX_BODY[self.channel]:
            yield Problem("/body", f"A {self.noun} can have at most {MAX_BODY[self.channel]:,} characters.")
        for name, source in (("subject", subject), ("body", body)):
            if source:
                yield from text_problems(f"/{name}", source, scope)

    @property
    def awaited_events(self) -> tuple[str, ...]:
        return ("message.opened", "message.clicked") if self.wait_for else ()

    async def write(self, visit: "Visit") -> None:
        wording = visit.definitions.templates[self.template] if self.template else self
        has_subject = wording.subject and self.channel != "sms"
        subject = (
            one_line((await visit.render(wording.subject or "")).text)[:MAX_SUBJECT] if has_subject else None
        )
        visit.queue(self.channel, subject, await visit.render(wording.body or ""))

    def after(self, message: Message, visit: "Visit") -> Outcome:
        if not self.wait_for:
            return Go(LOGGED)
        if message.status == "skipped":
            return Go("else")
        assert self.max_wait is not None
        deadline = visit.fair_deadline(self.max_wait.after(visit.journey.reached_at, visit.zone))
        assert deadline
        reported = (visit.memory.opened if self.wait_for == "opened" else visit.memory.clicked).get(
            message.id
        )
        if reported and reported <= deadline:
            return Go("then", None, visit.on_time(reported))
        return Go("else", None, visit.on_time(deadline)) if visit.has_passed(deadline) else Park(deadline)


class SendEmail(Send):
    """Sends an email, and optionally waits for it to be opened or clicked."""

    title = "Send an email"
    channel = "email"
    noun = "email"

    type: Literal["send_email"]


class SendSms(Send):
    """Sends a text message to a member who has agreed to them."""

    title = "Send a text"
    channel = "sms"
    noun = "text"

    type: Literal["send_sms"]


class SendPush(Send):
    """Sends a push notification, and optionally waits for it to be clicked."""

    title = "Send a push notification"
    channel = "push"
    noun = "push notification"

    type: Literal["send_push"]


class Webhook(Outgoing):
    """Posts the member and the record at hand to a saved endpoint, and waits for it to be taken."""

    title = "Call a webhook"
    family = "action"
    channel = "webhook"

    type: Literal["webhook"]
    endpoint: Key = Field(description="The key of a saved endpoint.")

    def describe(self, scope: Scope) -> str:
        return f"Call the webhook {name_of(scope.definitions.endpoints, self.endpoint)}"

    def check(self, scope: Scope) -> Iterator[Problem]:
        if self.endpoint not in scope.definitions.endpoints:
            yield Problem("/endpoint", f"There is no webhook endpoint {quoted(self.endpoint)}.")

    async def write(self, visit: "Visit") -> None:
        facts, member = visit.facts(), visit.member
        data = {
            "workflow": visit.workflow.key,
            "step": visit.step_id,
            "member": {
                "id": member.external_id,
                **{name: getattr(member, name) for name in MEMBER_ATTRIBUTES},
                "fields": member.fields,
                "tags": sorted(member.tags.values()),
            },
            "data": facts.data,
        }
        if kind := visit.source.kind:
            data[kind] = {
                "id": visit.source.record_id,
                **{name: facts.of_record(name) for name in RECORD_ATTRIBUTES[kind]},
            }
        body = msgspec.json.encode({"type": "journey.step", "timestamp": visit.now, "data": data})
        visit.queue(self.channel, None, Rendered(body.decode(), []), address=self.endpoint)
