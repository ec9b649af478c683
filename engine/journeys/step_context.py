"""The `StepContext` that a batch gives each step. The protocol says what its methods do."""

from datetime import datetime, timedelta
from typing import Any, cast

from engine.channels.email import EMAIL
from engine.channels.registry import CHANNELS
from engine.channels.rules import (
    AWAITING_DETAILS,
    UNCONFIRMED,
    expiry_after_lateness,
    is_only_an_id,
    sending_window,
)
from engine.conditions.facts import Facts
from engine.conditions.queries import Verdict
from engine.content.location_details import sender_name
from engine.content.text import Rendered, text_of
from engine.content.timetable import Timetable
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.goals import reach_goal
from engine.journeys.holds.check_in_waits import held_deadline
from engine.journeys.member_state import MemberState, Origin
from engine.journeys.teammates import find_teammates
from engine.members.updates import merge_member
from engine.models import Booking, Event, Hold, Json, Message, Record, plain
from engine.workflows.document import Node
from engine.workflows.journey_state import EventRef
from engine.workflows.steps.base import TRIGGER_TIME
from engine.workflows.steps.context import Assignee, HeldDeadline, Row


class BatchStepContext:
    def __init__(
        self,
        state: MemberState,
        active: ActiveJourney,
        node: Node,
        event: Event | None = None,
        *,
        arriving: bool = False,
        by_timer: bool = False,
    ) -> None:
        self.state, self.active, self.node, self.step_id = state, active, node, node.id
        self.journey, self.memory, self.message = active.journey, active.memory, active.message
        self.workflow_key, self.workflow_name = active.workflow.key, active.workflow.name
        self.member, self.now, self.definitions = state.member, state.now, state.definitions
        self.zone = state.zone
        self.event, self._arriving, self._by_timer = event, arriving, by_timer

    @property
    def real_now(self) -> datetime:
        return self.state.real_now

    @property
    def keeps_out(self) -> tuple[str, ...]:
        return self.active.graph.keeps_out

    def has_passed(self, deadline: datetime) -> bool:
        return deadline < self.now or (deadline == self.now and self._by_timer)

    def has_come(self, moment: datetime) -> bool:
        return self.has_passed(moment) or (moment == self.now and self._arriving)

    def postponed_deadline(self, deadline: datetime | None) -> datetime | None:
        return deadline and self.state.batch.downtime.postponed(deadline, self.state.member.studio_id)

    async def held_deadline(self, deadline: datetime, booking: EventRef | None) -> HeldDeadline | None:
        evidence, record = (
            self.state.batch.evidence,
            cast(Booking | None, booking and self.record_of(booking)),
        )
        return await held_deadline(evidence, self, deadline, record) if evidence else None

    def hold(self, hold: Hold) -> None:
        self.state.hold(self.active, hold)

    def on_time(self, moment: datetime) -> datetime:
        journey = self.journey
        moment = max(moment, journey.on_time_at)
        # A timer that an edit moved into the past makes nobody late.
        return moment if journey.held else max(moment, self.now - (journey.reached_at - journey.on_time_at))

    def anchor(self, name: str, source: EventRef | None = None) -> datetime | None:
        if name == TRIGGER_TIME:
            return self.memory.trigger.occurred_at
        return getattr(self.state.record_of(source or self.active.source_at(self.node)), name, None)

    @property
    def source(self) -> EventRef:
        return self.active.source_at(self.node)

    def source_of(self, kind: str) -> EventRef:
        return self.active.source_at(self.node, kind)

    def record_of(self, ref: EventRef) -> Record | None:
        return self.state.record_of(ref)

    async def load_record(self, ref: EventRef) -> None:
        await self.state.load_record(ref)

    async def past_events(self, wanted: str, since: datetime) -> list[Event]:
        return await self.state.past_events(wanted, since)

    async def teammate(self, email: str) -> Assignee | None:
        wanted = self.member.studio_id, email
        query: BatchedQuery[Assignee | None] = BatchedQuery(find_teammates, self.state.batch.db, wanted)
        return await query

    def facts(self) -> Facts:
        facts = self.state.facts(self.source, self.active)
        if self.node.inside:
            with_data = ((ref.data, ref.type) for ref in self.active.refs_at(self.node) if ref.data)
            facts.data, facts.event_type = next(with_data, ({}, None))
        return facts

    def evaluate(self, condition: Json, about: EventRef | None = None) -> BatchedQuery[Verdict]:
        return self.state.evaluate(condition, self.state.facts(about, self.active) if about else self.facts())

    async def render(self, source: str, language: str | None = None) -> Rendered:
        text = text_of(source)
        fetched = (await self.evaluate(text.database_condition)).saw if text.database_condition else ()
        return text.render(self.facts(), self.definitions, fetched, language)

    async def timetable(self, show: str, language: str) -> Timetable:
        topic, reader = (self.definitions, show, language), (self.member, self.now)
        query: BatchedQuery[Timetable] = BatchedQuery(self.state.batch.timetables, topic, reader)
        return await query

    def log(self, outcome: str, detail: Json | None = None) -> None:
        self.state.log(self.active, outcome, detail)

    def acted(self) -> None:
        self.memory.done.append(self.step_id)
        self.memory.fired.clear()

    def reach_goal(self, name: str, met_by: EventRef | None) -> Json:
        return reach_goal(self.state, self.active, name, met_by)

    def add(self, model: type[Row], **columns: Any) -> Row:
        row = plain(model)(
            studio_id=self.member.studio_id, member_id=self.member.id, created_at=self.now, **columns
        )
        self.state.batch.add(row)
        return row

    async def cause(
        self, event_type: str, subject: str | None, payload: Json, workflow_key: str | None = None
    ) -> None:
        self.state.cause(event_type, subject, payload, self._origin, workflow_key=workflow_key)
        await self._after_write()

    async def update_member(self, stated: Json) -> None:
        self.state.note_changes(merge_member(self.member, stated, self.now), self._origin)
        await self._after_write()

    async def _after_write(self) -> None:
        self.state.batch.touch(self.member)
        if self.state.studio.setup.watched_segments:
            await self.state.check_segments(self._origin)

    @property
    def _origin(self) -> Origin:
        return Origin(self.now, [*self.memory.ancestry, self.workflow_key])

    def queue(self, channel: str, subject: str | None, body: Rendered, address: str | None = None) -> None:
        purpose, reaches_member = self.active.graph.settings.purpose, CHANNELS[channel].reaches_members
        message = self.active.message
        if message is None:
            message = self.add(
                Message,
                journey_id=self.journey.id,
                step_id=self.step_id,
                channel=channel,
                purpose=purpose,
                send_at=self.now,
            )
            self.active.message, self.journey.message_id = message, message.id
            if reaches_member:
                self.state.studio.tally.note_message(self.member, self.now, self.active)
        elif (message.reason == UNCONFIRMED and not self.member.is_unconfirmed) or (
            message.reason == AWAITING_DETAILS and not is_only_an_id(self.member)
        ):
            message.send_at, message.reason = self.now, None
        elif message.reason == "quiet_hours":
            # The member's zone may have changed.
            message.send_at, _ = sending_window(message, self.now, self.member, self.definitions.studio)
        body = self.state.batch.to_store(body, self.definitions)
        message.language = body.language
        if channel == EMAIL.key and self.definitions.locations:
            message.sender_name = sender_name(
                self.definitions, self.member, self.facts().of_record("location")
            )
        message.design_id = body.design.id if body.design else None
        message.subject, message.body, message.inserted, message.address = (
            subject,
            body.text,
            body.inserted,
            address,
        )
        message.expires_at = self._expiry(message) if reaches_member else None
        if reaches_member and self.active.holds_out(self.member):
            message.status, message.reason = "skipped", "holdout"
            message.send_at, message.settled_at = None, self.now
        self.message = message
        self.state.batch.touch(message)

    def _expiry(self, message: Message) -> datetime | None:
        limits = []
        if countdown := self.memory.countdown:
            anchor = self.anchor(countdown.anchor, countdown.source)
            limits.append(countdown.missed_at or (anchor or self.now) + timedelta(seconds=countdown.grace))
        trigger = self.memory.trigger
        if trigger.kind == "booking" or trigger.type == "date.reached":
            limits.append(
                expiry_after_lateness(message, self.journey.on_time_at, self.member, self.definitions.studio)
            )
        elif trigger.data and "expires_at" in trigger.data and self.active.workflow.is_campaign:
            limits.append(datetime.fromisoformat(trigger.data["expires_at"]))
        return min(limits, default=None)
