"""The step that waits for an event."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from engine.conditions.facts import Scope
from engine.errors import Problem
from engine.journeys.memory import Sighting
from engine.models.events import Event
from engine.steps.anchors import anchors_in, check_anchor, describe_offset, empty_anchor
from engine.steps.base import Go, Outcome, Park, Step
from engine.steps.patterns import EventPattern
from engine.times import Duration

if TYPE_CHECKING:
    from engine.journeys.visit import Visit


class WaitFor(EventPattern, Step):
    """Takes `then` when the member has the event, counting any since the trigger, or `else` at the deadline."""

    title = "Wait for something to happen"
    family = "wait"
    parks = True

    type: Literal["wait_for"]
    same_record: bool | None = Field(
        None,
        description="Whether it must concern the same booking, order and so on. "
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
        event = self.describe_event(scope.definitions) + (
            f" (this {self.record})" if self.same_record else ""
        )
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
        return replace(scope, records=records, forms=self.forms_in(scope.definitions) or scope.forms)

    @property
    def awaited_events(self) -> tuple[str, ...]:
        return () if self.same_record else (self.event,)

    async def run(self, visit: "Visit") -> Outcome:
        journey, memory = visit.journey, visit.memory
        memory.countdown = None
        anchor = visit.anchor(self.anchor) if self.anchor else None
        deadline = visit.fair_deadline(self._deadline(anchor, journey.reached_at, visit))
        # The deadline passed during a pause and has moved on since, so events that were too late now count.
        reopened = journey.held and visit.step_id not in memory.found and deadline and deadline > visit.now
        if reopened or "searched" not in memory.visit:
            memory.found.pop(visit.step_id, None)
            memory.visit["searched"] = True
            await self._look_back(visit, deadline)
        elif visit.event and visit.step_id not in memory.found:
            await self._consider([visit.event], visit, deadline)
        # Of the event that met the wait, or else of the last one that came close.
        saw = {"saw": memory.visit["saw"]} if "saw" in memory.visit else {}
        if found := memory.found.get(visit.step_id):
            arrived_at = datetime.fromisoformat(memory.visit["arrived_at"])
            return Go(
                "then", {"event": found.type, "event_id": found.event_id, **saw}, visit.on_time(arrived_at)
            )
        if self.anchor and anchor is None:
            return empty_anchor(self.anchor, visit.source.kind)
        if deadline is None or not visit.has_passed(deadline):
            return Park(deadline)
        return Go(
            "else", saw or None, visit.on_time(self._deadline(anchor, journey.on_time_at, visit) or deadline)
        )

    def _deadline(self, anchor: datetime | None, reached_at: datetime, visit: "Visit") -> datetime | None:
        if self.anchor is None:
            return None if self.max_wait is None else self.max_wait.after(reached_at, visit.zone)
        if anchor is None:
            return None
        if self.before is not None:
            return max(reached_at, self.before.before(anchor, visit.zone))
        return max(reached_at, self.max_wait.after(anchor, visit.zone) if self.max_wait else anchor)

    @property
    def _is_own_check_in(self) -> bool:
        return bool(self.same_record) and self.event == "booking.attended"

    async def _look_back(self, visit: "Visit", deadline: datetime | None) -> None:
        since = visit.memory.trigger.occurred_at
        if not self._is_own_check_in:
            await self._consider(await visit.state.past_events(self.event, since), visit, deadline)
            return
        source = visit.source_of("booking")
        checked_in_at = getattr(visit.record_of(source), "checked_in_at", None)
        if checked_in_at is None:
            return
        events = await visit.state.past_events(self.event, min(since, checked_in_at))
        if any(event.subject == source.record_id for event in events):
            await self._consider(events, visit, deadline)
            return
        # An imported check-in has no event.
        imported = Sighting(self.event, checked_in_at, None, source.kind, source.record_id)
        if imported not in visit.memory.found.values():
            await self._take(imported, checked_in_at, visit)

    async def _consider(self, events: list[Event], visit: "Visit", deadline: datetime | None) -> None:
        trigger = visit.memory.trigger
        used = {trigger.event_id, *(found.event_id for found in visit.memory.found.values())}
        record_id = visit.source_of(self.record).record_id if self.same_record and self.record else None
        for event in events:
            if (
                self.fits(event)
                and not event.ignored
                and event.id not in used
                and (record_id is None or event.subject == record_id)
                and (event.occurred_at >= trigger.occurred_at or self._is_own_check_in)
                and (deadline is None or event.arrived_at <= deadline)
                and await self._take(Sighting.of(event), event.arrived_at, visit)
            ):
                return

    async def _take(self, sighting: Sighting, arrived_at: datetime, visit: "Visit") -> bool:
        await visit.state.load_record(sighting)
        if self.condition:
            holds, visit.memory.visit["saw"] = await visit.test(self.condition, about=sighting)
            if not holds:
                return False
        visit.memory.found[visit.step_id] = sighting
        visit.memory.visit["arrived_at"] = arrived_at.isoformat()
        return True
