"""One member on their own clock. This stands in for the workers: the timers, the sweep and the sender."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from heapq import heappop, heappush
from itertools import groupby
from operator import attrgetter
from typing import Any
from uuid import UUID

from engine.insight.backtest.drift import Watch
from engine.insight.backtest.outbox import Outbox
from engine.insight.backtest.sandbox import Sandbox
from engine.journeys.applying import apply_event
from engine.journeys.memory import Sighting
from engine.journeys.state import Cause, MemberState
from engine.journeys.timeline import catch_up, fire_timers, next_timer, settle
from engine.journeys.trip import Trip
from engine.models.base import Json
from engine.models.events import Event
from engine.models.journeys import HistoryRow
from engine.models.members import Member
from engine.models.messages import Message
from engine.models.rows import plain
from engine.records.event_types import counts_as, record_kind

_ARRIVAL = attrgetter("arrived_at")
_HistoryRow = plain(HistoryRow)


class Replay(MemberState):
    """Memory holds all of the member's past, so nothing is looked up."""

    def __init__(
        self,
        batch: Sandbox,
        member: Member,
        until: datetime,
        outbox: Outbox,
        watches: Sequence[Watch] = (),
    ) -> None:
        super().__init__(batch, member)
        self.until, self.events_met = until, 0
        self.history: list[tuple[HistoryRow, Message | None]] = []
        self._outbox = outbox
        self._watches = watches
        self._sweeps: list[datetime] = []  # a heap
        self._watched: set[tuple[Any, ...]] = set()

    async def load_record(self, sighting: Sighting) -> None:
        if key := sighting.record_key:
            self.records.setdefault(key, None)

    async def past_events(self, wanted: str, since: datetime) -> list[Event]:
        recent = self.processed[bisect_left(self.processed, since, key=_ARRIVAL) :]
        return [e for e in recent if counts_as(e.type, wanted) and e.occurred_at >= since and not e.ignored]

    async def has_entered(self, workflow_id: UUID) -> bool:
        return bool(self.history)

    def log(self, trip: Trip, outcome: str, detail: Json | None = None) -> None:
        self.batch.tally.note(self, trip, outcome, detail)
        message = trip.message if outcome in ("sent", "skipped") else None
        row = _HistoryRow(at=self.now, step_id=trip.journey.step_id, outcome=outcome, detail=detail)
        self.history.append((row, message))

    async def absorb(self, events: Sequence[Event]) -> None:
        """Brings the member and their records up to date, and starts nothing."""
        for event in events:
            self.now = event.arrived_at
            await apply_event(self, event)
            self.processed.append(event)
        self.caused.clear()

    async def start(self, at: datetime) -> None:
        """As when a workflow is published: being in a segment already is not entering it."""
        self.now = at
        await self.check_segments(Cause(at, []))
        self.caused.clear()
        await settle(self)
        self._plan_sweeps(list(self.records.values()))

    async def live_through(self, events: Sequence[Event]) -> None:
        self.events_met += len(events)
        for at, group in groupby(events, _ARRIVAL):
            await self.run_to(at, inclusive=False)
            together = list(group)
            await catch_up(self, [(at, event) for event in together], None)
            if self._watches:
                self._plan_sweeps(
                    [self.records.get((record_kind(e) or "", e.subject or "")) for e in together]
                )
            await self.send()

    async def run_to(self, moment: datetime, *, inclusive: bool) -> None:
        while (due := self.next_due()) and (due < moment or (inclusive and due == moment)):
            if self._sweeps and self._sweeps[0] == due:
                while self._sweeps and self._sweeps[0] == due:
                    heappop(self._sweeps)
                await catch_up(self, [(due, None)], None)
            await fire_timers(self, due, inclusive=True)
            self.now = max(self.now, due)
            await self.send(timers=True)
            self._plan_sweeps(())

    def next_due(self) -> datetime | None:
        times = [next_timer(self), *self._sweeps[:1], *(message.send_at for message in self._queued())]
        return min(filter(None, times), default=None)

    async def send(self, *, timers: bool = False) -> None:
        """Every provider takes every message at once."""
        while self.trips and (due := [m for m in self._queued() if m.send_at and m.send_at <= self.now]):
            for message in sorted(due, key=attrgetter("send_at", "id")):
                self._outbox.hand_over(message, self.member, self.batch.definitions.studio, self.now)
            if any(message.settled_at for message in due):
                await catch_up(self, [(self.now, None)], self.now if timers else None)

    def _queued(self) -> list[Message]:
        return [trip.message for trip in self.trips if trip.message and trip.message.status == "queued"]

    def _plan_sweeps(self, records: Sequence[Any]) -> None:
        """For these records, which have just changed, and for the member's own fields."""
        for watch in self._watches:
            zone = self.zone
            if watch.record_times:
                values = [watch.value_in(record) for record in records if record]
            else:
                values = [watch.value_of(self.facts())]
            for value in values:
                if value and (watch, value, zone) not in self._watched:
                    self._watched.add((watch, value, zone))
                    for hour in watch.hours(value, zone, self.now, self.until):
                        heappush(self._sweeps, hour)
