"""The step that waits for an event."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Literal

import msgspec
from pydantic import Field

from engine.conditions.facts import Scope
from engine.core import Duration, Problem
from engine.models import Event
from engine.workflows.journey_state import EventRef
from engine.workflows.steps.base import (
    Exit,
    Go,
    Park,
    Step,
    StepOutcome,
    anchors_in,
    check_anchor,
    describe_offset,
    empty_anchor,
    shifted,
)
from engine.workflows.steps.context import HeldDeadline, StepContext
from engine.workflows.steps.patterns import EventPattern


class WaitFor(EventPattern, Step):
    """Takes `then` on the event, or `else` at the deadline. Any since the trigger counts, but not the trigger."""

    title = "Wait for something to happen"
    family = "wait"
    parks = True

    type: Literal["wait_for"]
    same_record: bool | None = Field(
        None,
        description="With `true`, only an event about the booking, order and so on at hand counts. "
        "With `false`, any of the member's does, that one included. "
        "Required when the trigger has that kind of record.",
    )
    max_wait: Duration | None = Field(
        None,
        description="The deadline, from the anchor or from when the step is reached. Without one it waits for ever.",
    )
    anchor: str | None = Field(None, description="A timestamp of the record at hand, or `occurred_at`.")
    before: Duration | None = Field(None, description="Ends the wait this long before the anchor.")

    @property
    def branch_labels(self) -> tuple[str, str]:
        return "It happened", "It did not happen"

    def describe(self, scope: Scope) -> str:
        event = self.describe_event(scope.definitions)
        event += f" (this {self.record})" if self.same_record else ""
        if self.anchor:
            offset = describe_offset(self.before, self.max_wait)
            limit = f", at the latest {offset}{anchors_in(scope)[self.anchor]}"
        elif self.max_wait is None:
            limit = ""
        else:
            limit = f", for up to {self.max_wait}" if self.max_wait else ", giving up at once"
        return f"Wait until the member {event}{self.describe_if(scope.definitions)}{limit}"

    def check(self, scope: Scope) -> Iterator[Problem]:
        if self.event in ("date.reached", "workflow.started"):
            yield Problem("/event", f"{self.event} can start a workflow, but a journey cannot wait for it.")
            return
        yield from self.check_pattern(scope)
        if self.same_record is None and self.record and self.record == scope.records[0]:
            yield Problem("/same_record", f"Say whether this must be the same {self.record} or can be any.")
        elif self.same_record and self.record and self.record not in scope.records:
            yield Problem("/same_record", f"There is no {self.record} at hand for this to be the same as.")
        elif self.same_record and not self.record:
            yield Problem(
                "/same_record", f"The event {self.event} is not about a booking, order or other record."
            )
        if self.anchor is not None:
            yield from check_anchor(self.anchor, scope)
            if (self.max_wait is None) == (self.before is None):
                yield Problem("/max_wait", "Say how long after or how long before that moment the wait ends.")
        elif self.before is not None:
            yield Problem("/anchor", "Choose the moment to count from.")

    def scope_of_then(self, scope: Scope) -> Scope:
        records = (*scope.records, self.record) if self.record else scope.records
        forms = self.forms_in(scope.definitions)
        scope = replace(scope, has_task=scope.has_task or self.event == "task.completed")
        has_reply = self.is_reply or (scope.has_reply and not forms)
        return replace(scope, records=records, forms=forms or scope.forms, has_reply=has_reply)

    @property
    def awaited_events(self) -> tuple[str, ...]:
        return () if self.same_record else (self.event,)

    async def run(self, context: StepContext) -> StepOutcome:
        journey, memory = context.journey, context.memory
        memory.countdown = None
        anchor = context.anchor(self.anchor) if self.anchor else None
        deadline = context.postponed_deadline(self._deadline(anchor, journey.reached_at, context))
        held = await self._held(deadline, context) if deadline and context.has_passed(deadline) else None
        deadline = held.until if held else deadline
        # The deadline passed during a pause and has moved on since, so events that were too late now count.
        reopened = (
            journey.held and context.step_id not in memory.found and deadline and deadline > context.now
        )
        if reopened or "searched" not in memory.visit:
            memory.found.pop(context.step_id, None)
            memory.visit["searched"] = True
            await self._look_back(context, deadline)
        elif context.event and context.step_id not in memory.found:
            await self._match_first([context.event], context, deadline)
        # The values that the condition saw in the event that met the wait, or else in the last that failed it.
        saw = {"saw": memory.visit["saw"]} if "saw" in memory.visit else {}
        if found := memory.found.get(context.step_id):
            journey.hold_id, arrived_at = None, datetime.fromisoformat(memory.visit["arrived_at"])
            detail = {"event": found.type, "event_id": found.event_id, **saw}
            return Go("then", detail, context.on_time(arrived_at))
        if self.anchor and anchor is None:
            return empty_anchor(self.anchor, context.source.kind)
        if held and not context.has_passed(held.until):
            context.hold(held.hold)
            return Park(held.wake_at)
        journey.hold_id = None
        if deadline is None or not context.has_passed(deadline):
            return Park(deadline)
        by = {"actor": held.actor} if held and held.actor else {}
        if held and held.exit_reason:
            return Exit(held.exit_reason, by)
        on_time_deadline = self._deadline(anchor, journey.on_time_at, context) or deadline
        return Go("else", saw | by or None, context.on_time(on_time_deadline), deadline)

    async def _held(self, deadline: datetime, context: StepContext) -> HeldDeadline | None:
        """A missing check-in is no evidence of absence while nobody else's has come either."""
        if self.event != "booking.attended" or context.step_id in context.memory.found:
            return None
        has_booking = self.same_record or context.source.kind == "booking"
        return await context.held_deadline(deadline, context.source_of("booking") if has_booking else None)

    def _deadline(
        self, anchor: datetime | None, reached_at: datetime, context: StepContext
    ) -> datetime | None:
        if self.anchor is None:
            return None if self.max_wait is None else self.max_wait.after(reached_at, context.zone)
        return anchor and max(reached_at, shifted(anchor, self.before, self.max_wait, context.zone))

    @property
    def _is_own_check_in(self) -> bool:
        return bool(self.same_record) and self.event == "booking.attended"

    async def _look_back(self, context: StepContext, deadline: datetime | None) -> None:
        """Looks for an event that met the wait before the journey reached it."""
        since = context.memory.trigger.occurred_at
        if not self._is_own_check_in:
            await self._match_first(await context.past_events(self.event, since), context, deadline)
            return
        source = context.source_of("booking")
        checked_in_at = getattr(context.record_of(source), "checked_in_at", None)
        if checked_in_at is None:
            return
        events = await context.past_events(self.event, min(since, checked_in_at))
        if any(event.subject == source.record_id for event in events):
            await self._match_first(events, context, deadline)
            return
        # An imported check-in has no event.
        imported = EventRef(self.event, checked_in_at, None, source.kind, source.record_id)
        if imported not in context.memory.found.values():
            await self._match(imported, checked_in_at, context)

    async def is_met_by(self, event: Event, deadline: datetime, context: StepContext) -> bool:
        """Tries an event on a wait that has timed out, and stores it if it meets the wait."""
        await self._match_first([event], context, deadline)
        return context.step_id in context.memory.found

    async def _match_first(
        self, events: list[Event], context: StepContext, deadline: datetime | None
    ) -> None:
        trigger, kind = context.memory.trigger, self.same_record and self.record
        used = [ref.event_id for ref in (trigger, *context.memory.found.values())]
        record_id = context.source_of(kind).record_id if kind else None
        for event in events:
            # An event is dated in the future only if the clock was set back.
            occurred_at = context.now if event.occurred_at > context.real_now else event.occurred_at
            if (
                (record_id is None or event.subject == record_id)
                and self.fits(event)
                and not event.ignored
                and event.id not in used
                and (trigger.came_before(event.occurred_at, context.real_now) or self._is_own_check_in)
                and (deadline is None or occurred_at <= deadline)
                and not context.memory.awaits_own_answer(event)
                and not context.memory.answers_another_text(event)
                and await self._match(EventRef.of(event), event.arrived_at, context)
            ):
                return

    async def _match(self, ref: EventRef, arrived_at: datetime, context: StepContext) -> bool:
        """Stores the event as the one that met the wait, unless it fails the wait's condition."""
        await context.load_record(ref)
        if self.condition:
            holds, context.memory.visit["saw"] = await context.evaluate(self.condition, about=ref)
            if not holds:
                return False
        context.memory.found[context.step_id] = ref
        context.memory.visit["arrived_at"] = msgspec.to_builtins(arrived_at)  # as ISO text
        return True
