"""Steps that put something in the outbox and wait to hear how it went."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import msgspec
from pydantic import Field, create_model

from engine.channels.base import Channel
from engine.channels.email import EMAIL
from engine.channels.registry import CHANNELS
from engine.channels.sms import SMS
from engine.channels.webhook import WEBHOOK
from engine.conditions.facts import Scope
from engine.content.edition import edition_of
from engine.content.languages import in_variant
from engine.content.text import Rendered
from engine.content.wording import WORDING_KEYS, Wording, without_keys
from engine.core import Duration, Key, Problem, quoted
from engine.members.attributes import MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES
from engine.models import Definitions, Message, Template
from engine.workflows.steps.base import (
    LOGGED,
    Error,
    Exit,
    Go,
    Park,
    Step,
    StepOutcome,
    excerpt,
    name_of,
)
from engine.workflows.steps.context import StepContext


class Outgoing(Step):
    parks = True
    channel: ClassVar[str]

    async def run(self, context: StepContext) -> StepOutcome:
        message = context.message
        if message is None or message.status == "queued":
            try:
                # Written afresh each time the step runs, so that a held message follows its class and its wording.
                await self.write(context)
            except ValueError as error:
                return Error(str(error))
            message = context.message
            assert message
            message.edition = edition_of(context.definitions, context.journey.version)
        if "settled" not in context.memory.visit:
            if message.settled_at is None or message.settled_at > context.now:
                return Park(message.settled_at)
            if message.status == "failed" and not message.bounced_at:
                return Error(message.reason or "The provider refused the message.")
            if message.status == "failed" and "bounced" in context.keeps_out:
                return Exit("bounced")
            self._note_outcome(message, context)
        return self.after(message, context)

    def _note_outcome(self, message: Message, context: StepContext) -> None:
        context.memory.visit["settled"] = True
        context.log(*message.outcome)
        if self.channel == SMS.key and (message.status != "skipped" or not context.memory.last_text):
            context.memory.last_text = message.id, message.sent_at or context.now
        if message.status in ("skipped", "failed"):
            return
        context.acted()
        if self.channel == EMAIL.key:
            context.memory.last_email = message.id
        if CHANNELS[self.channel].reaches_members:
            context.journey.reached_at = context.journey.on_time_at = context.now

    async def write(self, context: StepContext) -> None:
        raise NotImplementedError

    def after(self, message: Message, context: StepContext) -> StepOutcome:
        return Go(LOGGED)


class Send(Outgoing, Wording):
    family = "message"
    noun: ClassVar[str]

    template: Key | None = Field(
        None, description="The key of a saved template, instead of a subject and body."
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
        channel = CHANNELS[self.channel]
        if self.wait_for and not channel.tracks_engagement:
            message = f"{channel.article} {channel.full_noun}"
            yield Problem("/wait_for", f"Nobody can tell whether {message} was opened or clicked.")
        elif self.wait_for and self.max_wait is None:
            yield Problem("/max_wait", f"Say how long to wait for it to be {self.wait_for}.")
        elif self.max_wait is not None and not self.wait_for:
            yield Problem("/wait_for", "Say whether to wait for it to be opened or clicked.")
        if self.template is None:
            yield from self.check_wording(self, scope)
        elif any(getattr(self, key) for key in WORDING_KEYS):
            yield Problem("/template", "Use a saved template or write the message here, not both.")
        elif saved := scope.definitions.templates.get(self.template):
            yield from _in_template(saved, self.check_wording(self._from_template(saved), scope))
        else:
            yield Problem("/template", f"There is no template {quoted(self.template)}.")

    def check_writing(self, scope: Scope) -> Iterator[Problem]:
        if self.template is None:
            return self.link_problems()
        saved = scope.definitions.templates[self.template]
        return _in_template(saved, Wording.of(saved).link_problems())

    @classmethod
    def check_wording(cls, wording: Wording, scope: Scope) -> Iterator[Problem]:
        yield from cls._check_fit(wording)
        for key, variant in wording.read_variants().items():
            yield from (in_variant(key, problem) for problem in cls._check_fit(variant))
        if CHANNELS[cls.channel].is_markdown or not (wording.blocks or wording.preheader):
            yield from wording.problems(scope)

    @classmethod
    def _check_fit(cls, wording: Wording) -> Iterator[Problem]:
        """Checks one language's wording against what the channel can carry."""
        channel = CHANNELS[cls.channel]
        article = channel.article.capitalize()
        if channel.needs_subject and not wording.subject:
            yield Problem("/subject", f"{article} {channel.full_noun} needs a subject.")
        if wording.subject and not channel.subject_label:
            yield Problem("/subject", f"{article} {channel.full_noun} has no subject.")
        if not channel.is_markdown and (wording.blocks or wording.preheader):
            pointer = "/blocks" if wording.blocks else "/preheader"
            yield Problem(pointer, f"Only an email can have a design, so write the {cls.noun} as plain text.")
            return
        if len(wording.body or "") > channel.max_body:
            yield Problem("/body", f"{article} {cls.noun} can have at most {channel.max_body:,} characters.")

    def _from_template(self, saved: Template) -> Wording:
        """A template serves every channel, so it may hold parts that this one has no use for."""
        channel = CHANNELS[self.channel]
        unused = [
            *(() if channel.subject_label else ["subject"]),
            *(() if channel.is_markdown else ["preheader"]),
        ]
        return Wording.of(without_keys({key: getattr(saved, key) for key in WORDING_KEYS}, unused))

    @property
    def awaited_events(self) -> tuple[str, ...]:
        return ("message.opened", "message.clicked") if self.wait_for else ()

    async def write(self, context: StepContext) -> None:
        channel = CHANNELS[self.channel]
        wording, language = self.wording_for(context).for_member(context.member, context.definitions.studio)
        written = await wording.written(
            context, language, has_subject=bool(channel.subject_label), is_email=channel.is_markdown
        )
        context.queue(self.channel, *written)

    def wording_for(self, context: StepContext) -> Wording:
        return self.wording_in(context.definitions)

    def wording_in(self, definitions: Definitions) -> Wording:
        return Wording.of(definitions.templates[self.template]) if self.template else self

    def after(self, message: Message, context: StepContext) -> StepOutcome:
        if not self.wait_for:
            return Go(LOGGED)
        if message.status in ("skipped", "failed"):
            return Go("else")
        assert self.max_wait is not None
        deadline = context.postponed_deadline(self.max_wait.after(context.journey.reached_at, context.zone))
        assert deadline
        reported = (context.memory.opened if self.wait_for == "opened" else context.memory.clicked).get(
            message.id
        )
        if reported and reported <= deadline:
            return Go("then", None, context.on_time(reported))
        if not context.has_passed(deadline):
            return Park(deadline)
        return Go("else", None, context.on_time(deadline), deadline)


def _in_template(saved: Template, problems: Iterator[Problem]) -> Iterator[Problem]:
    return (Problem("/template", f"In the template {quoted(saved.name)}: {each.detail}") for each in problems)


def send_step(channel: Channel) -> type[Send]:
    """Makes the channel's step, `send_<key>`."""
    step_type: Any = Literal[f"send_{channel.key}"]
    kind = create_model(
        f"Send{channel.key.title()}", __base__=Send, __doc__=channel.step_description, type=step_type
    )
    kind.title, kind.channel, kind.noun = f"Send {channel.article} {channel.noun}", channel.key, channel.noun
    return kind


class Webhook(Outgoing):
    """Posts the member and the record at hand to a saved endpoint, and waits for it to be taken."""

    title = "Call a webhook"
    family = "action"
    channel = WEBHOOK.key

    type: Literal["webhook"]
    endpoint: Key = Field(description="The key of a saved endpoint.")

    def describe(self, scope: Scope) -> str:
        return f"Call the webhook {name_of(scope.definitions.endpoints, self.endpoint)}"

    def check(self, scope: Scope) -> Iterator[Problem]:
        if self.endpoint not in scope.definitions.endpoints:
            yield Problem("/endpoint", f"There is no webhook endpoint {quoted(self.endpoint)}.")

    async def write(self, context: StepContext) -> None:
        facts, member = context.facts(), context.member
        data = {
            "workflow": context.workflow_key,
            "step": context.step_id,
            "member": {
                "id": member.external_id,
                **{name: getattr(member, name) for name in MEMBER_ATTRIBUTES},
                "email_consent": member.email_consent,
                "fields": member.fields,
                "tags": sorted(member.tags.values()),
            },
            "data": facts.data,
        }
        if kind := context.source.kind:
            data[kind] = {
                "id": context.source.record_id,
                **{name: facts.of_record(name) for name in RECORD_ATTRIBUTES[kind]},
            }
        body = msgspec.json.encode({"type": "journey.step", "timestamp": context.now, "data": data})
        context.queue(self.channel, None, Rendered(body.decode(), []), address=self.endpoint)
