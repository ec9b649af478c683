"""One member in memory: their clock, records and unfinished journeys."""

from datetime import date, datetime
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.conditions.facts import Facts
from engine.conditions.queries import Verdict
from engine.conditions.sql import compiled
from engine.core.values import END_OF_TIME, START_OF_TIME
from engine.events.event_types import counts_as, types_counting_as
from engine.journeys.active_journey import ActiveJourney, OpenJourneys
from engine.journeys.batch import Batch
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.holds.lapses import lapse_holds
from engine.journeys.turns import is_turn_taken
from engine.members.attributes import TERMS
from engine.members.updates import Changes
from engine.models import Event, HistoryRow, Hold, Json, Member, Record, plain
from engine.workflows.journey_state import EventRef

_EventRow, _HistoryRow = plain(Event), plain(HistoryRow)


class Origin(NamedTuple):
    """What an event that the engine writes inherits from the event or step that led to it."""

    occurred_at: datetime
    ancestry: list[str]
    history: bool = False


class MemberState:
    def __init__(self, batch: Batch, member: Member) -> None:
        self.batch, self.studio = batch, batch.studios[member.studio_id]
        self.member, self.definitions = member, self.studio.setup.definitions
        self.now = START_OF_TIME
        self.journeys = OpenJourneys()
        self.touched: set[ActiveJourney] = set()
        # By kind and id; None for one that is known not to exist yet.
        self.records: dict[tuple[str, str], Record | None] = {}
        # Events that steps have caused, which come before the member's next outside event.
        self.caused: list[Event] = []
        self.processed: list[Event] = []
        # The member's own setting when `zone` was last read, and the zone that it gave.
        self._zone: tuple[str | None, ZoneInfo] = None, self.studio.tally.zone
        self._earlier: dict[str, tuple[datetime, list[Event]]] = {}
        self._turns: dict[UUID, list[UUID]] = {}  # by workflow, the stored journeys that use up the turn

    @property
    def zone(self) -> ZoneInfo:
        if self._zone[0] != self.member.timezone:
            self._zone = self.member.timezone, self.definitions.zone_of(self.member)
        return self._zone[1]

    @property
    def real_now(self) -> datetime:
        """Later than `now` in a backlog, and for events that are sent again after a restore."""
        return max(self.now, self.batch.now)

    def record_of(self, ref: EventRef) -> Record | None:
        return self.records[ref.kind, ref.record_id] if ref.kind and ref.record_id else None

    async def load_record(self, ref: EventRef) -> None:
        if (key := ref.record_key) and key not in self.records:
            self.records[key] = await self.stored_record(*key)

    async def stored_record(self, kind: str, record_id: str) -> Record | None:
        query: BatchedQuery[Record | None] = BatchedQuery(
            self.batch.records, kind, (self.member.id, record_id)
        )
        return await query

    def note_terms(self, event: Event) -> None:
        """Notes the class names, locations and so on that the event uses."""
        terms = self.studio.terms
        for kind, stated in event.payload.items():
            for name, term in TERMS.get(kind, ()):
                if label := stated.get(name):
                    terms.add((term, label))
        if event.type.startswith("custom."):
            terms.add(("event", event.type))

    def facts(self, about: EventRef | None = None, active: ActiveJourney | None = None) -> Facts:
        facts = Facts(self.now, self.zone, self.member)
        if about:
            trigger = active.memory.trigger if active else about
            facts.record, facts.data, facts.event_type = self.record_of(about), about.data or {}, about.type
            facts.trigger_at, facts.trigger_record = trigger.occurred_at, trigger.record_key
        if active:
            memory = active.memory
            facts.page_url = memory.page_url
            facts.task_outcome = memory.task_outcome
            facts.last_email_opened = memory.last_email in memory.opened
            facts.last_email_clicked = memory.last_email in memory.clicked
        return facts

    def evaluate(self, condition: Json, facts: Facts) -> BatchedQuery[Verdict]:
        return BatchedQuery(self.batch.evaluate, compiled(condition, self.definitions), facts)

    async def past_events(self, wanted: str, since: datetime) -> list[Event]:
        """The member's processed events of a type that occurred at or after `since`, in order of arrival."""
        if wanted not in self._earlier or since < self._earlier[wanted][0]:
            query = BatchedQuery(
                self.batch.earlier_events, types_counting_as(wanted), (self.member.id, since)
            )
            self._earlier[wanted] = since, await query
        events = self._earlier[wanted][1] + [e for e in self.processed if counts_as(e.type, wanted)]
        return [event for event in events if event.occurred_at >= since and not event.ignored]

    async def has_had_turn(self, workflow_id: UUID) -> bool:
        if workflow_id not in self._turns:
            wanted = self.member.id, workflow_id
            self._turns[workflow_id] = await BatchedQuery(self.batch.turns, None, wanted)
        changed = (active for active in self.touched if active.workflow.id == workflow_id)
        return is_turn_taken(self._turns[workflow_id], changed)

    def begin(self, active: ActiveJourney) -> None:
        self.journeys.add(active)
        self.batch.add(active.journey)

    def log(self, active: ActiveJourney, outcome: str, detail: Json | None = None) -> None:
        journey = active.journey
        journey.history_length += 1
        self.touched.add(active)
        self.studio.tally.note(self.member, self.now, active, outcome, detail)
        self.batch.add(
            _HistoryRow(
                studio_id=journey.studio_id,
                journey_id=journey.id,
                number=journey.history_length,
                at=self.now,
                version=journey.version,
                step_id=journey.step_id,
                outcome=outcome,
                detail=detail,
            )
        )

    def hold(self, active: ActiveJourney, hold: Hold) -> None:
        """Marks the journey as kept at its step by the hold, and says so in its history once."""
        self.batch.holds.setdefault(hold.id, hold)
        if active.journey.hold_id != hold.id:
            active.journey.hold_id = hold.id
            self.log(active, "held", {"kind": hold.kind, "about": hold.detail})

    def cause(
        self, type: str, subject: str | None, payload: Json, origin: Origin, workflow_key: str | None = None
    ) -> Event:
        """Logs an event of the engine's own, which journeys meet before the member's next input."""
        event = _EventRow(
            studio_id=self.member.studio_id,
            member_id=self.member.id,
            type=type,
            subject=subject,
            occurred_at=origin.occurred_at,
            arrived_at=self.now,
            payload=payload,
            source="engine",
            history=origin.history,
            ancestry=origin.ancestry,
            workflow_key=workflow_key,
        )
        self.batch.add(event)
        self.caused.append(event)
        return event

    async def check_segments(self, origin: Origin) -> None:
        """Updates the member's segments. Called after each write, so that an entry inherits that write's origin."""
        member = self.member
        for key, condition in self.studio.setup.watched_segments.items():
            inside = (await self.evaluate(condition, self.facts())).holds
            if inside and key not in member.segments:
                if not origin.history and await self.lapse_held_until(key):
                    continue
                member.segments = [*member.segments, key]
                self.batch.touch(member)
                self.cause("segment.entered", key, {}, origin)
            elif not inside and key in member.segments:
                self._leave_segment(key)

    async def lapse_held_until(self, key: str) -> datetime | None:
        """If a silent feed keeps the member from entering the segment, returns until when, or END_OF_TIME."""
        if not (evidence := self.batch.evidence) or not (types := self.studio.absences.get(key)):
            return None
        if not (holds := await lapse_holds(evidence, self.definitions, types, self.now)):
            return None
        self.batch.holds.update({hold.id: hold for hold, _ in holds})
        if (until := max(until for _, until in holds)) == END_OF_TIME:
            evidence.held_segments.add(key)
        return until

    async def leave_lapsed_segments(self) -> None:
        """Leaves the segments that time has ended since the last sweep, so that the next event can enter them again."""
        timed = self.studio.setup.timed_segments
        for key in self.member.segments:
            if key in timed and not (await self.evaluate(timed[key], self.facts())).holds:
                self._leave_segment(key)

    def _leave_segment(self, key: str) -> None:
        self.member.segments = [other for other in self.member.segments if other != key]
        self.batch.touch(self.member)

    def note_changes(self, changes: Changes, origin: Origin) -> None:
        for path, (old, new) in changes.items():
            self.cause("field.changed", path, {"data": {"old": _flat(old), "new": _flat(new)}}, origin)


def _flat(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value
