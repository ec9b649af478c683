"""Runs one member on their own clock, doing the workers' part too: timers, segment sweeps and sending."""

from bisect import bisect_left
from collections.abc import Generator, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from engine.conditions.facts import Facts
from engine.conditions.queries import Verdict
from engine.core.values import END_OF_TIME, START_OF_TIME
from engine.events.event_types import counts_as, record_kind
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.applying import apply_event
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState, Origin
from engine.journeys.timeline import catch_up, finish_effects, fire_timers, next_timer
from engine.journeys.turns import is_turn_taken
from engine.models import Event, HistoryRow, Json, Member, Message, Record, plain
from engine.simulation.backtest.answers import assign_answer
from engine.simulation.backtest.outbox import SimulatedOutbox
from engine.simulation.backtest.required_counts import RequiredCount, Shortfall
from engine.simulation.backtest.sandbox import Sandbox
from engine.simulation.backtest.sweeps import SweepRules, Sweeps

_ARRIVAL = attrgetter("arrived_at")
_HistoryRow = plain(HistoryRow)


class TriggerRules(NamedTuple):
    condition: Json
    counts: list[RequiredCount]


class _FailedQuery(BatchedQuery[Verdict]):
    """Answers at once, without the values that the condition would have seen. A report shows none."""

    def __init__(self) -> None:
        self._verdict = Verdict(False, ())

    def __await__(self) -> Generator[BatchedQuery[Verdict], Verdict, Verdict]:
        yield from ()
        return self._verdict


_FAILS = _FailedQuery()


class Replay(MemberState):
    """A member whose whole past is in memory, so that nothing is looked up in the database."""

    def __init__(
        self,
        batch: Sandbox,
        member: Member,
        until: datetime,
        outbox: SimulatedOutbox,
        rules: SweepRules | None = None,
        trigger: TriggerRules | None = None,
    ) -> None:
        super().__init__(batch, member)
        self.until, self.event_count = until, 0
        self.history: list[tuple[HistoryRow, Message | None]] = []
        self._outbox, self._messages = outbox, batch.messages[member.id]
        self._sweeps = Sweeps(rules) if rules and rules.absences else None
        self._no_sweep_before = START_OF_TIME if self._sweeps else END_OF_TIME  # as of the latest check
        self._trigger = trigger
        self._shortfall = Shortfall(trigger.counts if trigger else [])

    def evaluate(self, condition: Json, facts: Facts) -> BatchedQuery[Verdict]:
        if self._trigger and condition is self._trigger.condition and self._shortfall.rules_out(self):
            return _FAILS
        return super().evaluate(condition, facts)

    async def stored_record(self, kind: str, record_id: str) -> Record | None:
        return None

    def note_terms(self, event: Event) -> None:
        pass

    async def past_events(self, wanted: str, since: datetime) -> list[Event]:
        recent = self.processed[bisect_left(self.processed, since, key=_ARRIVAL) :]
        return [e for e in recent if counts_as(e.type, wanted) and e.occurred_at >= since and not e.ignored]

    async def has_had_turn(self, workflow_id: UUID) -> bool:
        return is_turn_taken((), self.touched)

    def log(self, active: ActiveJourney, outcome: str, detail: Json | None = None) -> None:
        self.studio.tally.note(self.member, self.now, active, outcome, detail)
        message = active.message if outcome in ("sent", "skipped") else None
        row = _HistoryRow(at=self.now, step_id=active.journey.step_id, outcome=outcome, detail=detail)
        self.history.append((row, message))

    async def apply_past(self, events: Sequence[Event]) -> None:
        """Brings the member and their records up to date, and starts nothing."""
        for event in events:
            self.now = event.arrived_at
            await apply_event(self, event)
            self.processed.append(event)
        self.caused.clear()

    async def start(self, at: datetime) -> None:
        """Makes the workflow go live. As in publishing, being in a segment already is not entering it."""
        self.now = at
        await self.check_segments(Origin(at, [], history=True))
        self.caused.clear()
        await finish_effects(self)
        if self._sweeps:
            for record in filter(None, self.records.values()):
                self._sweeps.note(record)

    async def check_segments(self, origin: Origin) -> None:
        if self._sweeps:
            self._no_sweep_before = self._sweeps.outside_until(self)
            if self._no_sweep_before <= self.now:
                await super().check_segments(origin)

    async def lapse_held_until(self, key: str) -> datetime | None:
        if (until := await super().lapse_held_until(key)) and self._sweeps:
            self._sweeps.check_again(until)
        return until

    async def play(self, events: Sequence[Event]) -> None:
        self.event_count += len(events)
        for at, group in groupby(events, _ARRIVAL):
            if self._no_sweep_before <= at or self._messages or ((due := next_timer(self)) and due < at):
                await self.run_to(at, inclusive=False)
            arrivals = []
            for event in group:
                arrivals.append((at, event))
                if event.type == "form.submitted":
                    await assign_answer(self, event)
            await catch_up(self, arrivals, None)
            if self._sweeps:
                for _, event in arrivals:
                    if record := self.records.get((record_kind(event) or "", event.subject or "")):
                        self._sweeps.note(record)
            if self._messages:
                await self._send_due()

    async def run_to(self, moment: datetime, *, inclusive: bool) -> None:
        while True:
            sweep = self._sweeps.next_due(self, moment, self.until) if self._sweeps else None
            due = self.next_due()
            due = sweep if sweep and (not due or sweep < due) else due
            if not due or due > moment or (due == moment and not inclusive):
                return
            if due == sweep:
                await catch_up(self, [(due, None)], None)
            await fire_timers(self, due, inclusive=True)
            self.now = max(self.now, due)
            if self._messages:
                await self._send_due(timers=True)

    def next_due(self) -> datetime | None:
        """Returns when the next timer fires or the next held message may go."""
        due = next_timer(self)
        if queued := self._queued():
            return min(filter(None, [due, *(message.send_at for message in queued)]), default=None)
        return due

    def _queued(self) -> list[Message]:
        if messages := self._messages:
            messages[:] = [message for message in messages if message.status == "queued"]
        return messages

    async def _send_due(self, *, timers: bool = False) -> None:
        while due := [m for m in self._queued() if m.send_at and m.send_at <= self.now]:
            for message in sorted(due, key=attrgetter("send_at", "id")):
                self._outbox.send(message, self.member, self.definitions.studio, self.now)
            if any(message.settled_at for message in due):
                await catch_up(self, [(self.now, None)], self.now if timers else None)
