"""What a step can see and do while a journey is at it. `engine.journeys.step_context` implements it."""

from collections.abc import Awaitable
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.conditions.facts import Facts
from engine.conditions.queries import Verdict
from engine.content.text import Rendered
from engine.content.timetable import Timetable
from engine.models import Base, Definitions, Event, Hold, Journey, Json, Member, Message, Record
from engine.workflows.journey_state import EventRef, JourneyState

Row = TypeVar("Row", bound=Base)


class Assignee(NamedTuple):
    id: UUID
    name: str


class HeldDeadline(NamedTuple):
    """A deadline that a hold has put off."""

    hold: Hold
    until: datetime
    wake_at: datetime  # sooner than `until` if the journey must look again meanwhile
    exit_reason: str | None = None  # set if the journey ends at `until`, instead of timing out
    actor: str | None = None  # who released or dropped it


class StepContext(Protocol):
    definitions: Definitions
    member: Member
    journey: Journey
    memory: JourneyState
    workflow_key: str
    workflow_name: str
    step_id: str
    now: datetime  # the member's own clock, which is behind the real one in a backlog
    zone: ZoneInfo
    message: Message | None  # the one that this step has queued
    event: Event | None  # the one being processed, when it is why the step runs again

    @property
    def real_now(self) -> datetime:
        """Nothing is dated after this, unless the machine's clock was set back."""

    @property
    def keeps_out(self) -> tuple[str, ...]:
        """The statuses with which a member leaves this workflow."""

    def has_passed(self, deadline: datetime) -> bool:
        """Whether a wait is over. An event that ties with the deadline still comes in time."""

    def has_come(self, moment: datetime) -> bool:
        """Whether a delay is over. One that ends as its step is reached takes no time."""

    def postponed_deadline(self, deadline: datetime | None) -> datetime | None:
        """The deadline, moved if it fell in a time when the installation could not accept events."""

    async def held_deadline(self, deadline: datetime, booking: EventRef | None) -> HeldDeadline | None:
        """Puts off a passed deadline for a check-in, if the booking's class or the feed had no check-ins then."""

    def hold(self, hold: Hold) -> None:
        """Notes that the hold keeps the journey at this step."""

    def on_time(self, moment: datetime) -> datetime:
        """When the journey would leave this step without pauses and outages, if it then waited for `moment`."""

    def anchor(self, name: str) -> datetime | None:
        """That timestamp of the record at hand, or the time of the trigger."""

    @property
    def source(self) -> EventRef:
        """The event that brought the record at hand."""

    def source_of(self, kind: str) -> EventRef:
        """The event that brought the innermost record of that kind."""

    def record_of(self, ref: EventRef) -> Record | None: ...

    async def load_record(self, ref: EventRef) -> None: ...

    async def past_events(self, wanted: str, since: datetime) -> list[Event]: ...

    async def teammate(self, email: str) -> Assignee | None:
        """The person on the studio's team who has this address."""

    def facts(self) -> Facts: ...

    def evaluate(self, condition: Json, about: EventRef | None = None) -> Awaitable[Verdict]: ...

    async def render(self, source: str, language: str | None = None) -> Rendered: ...

    async def timetable(self, show: str, language: str) -> Timetable:
        """The classes that a design's classes block shows to the member."""

    def log(self, outcome: str, detail: Json | None = None) -> None:
        """Adds a row to the journey's history."""

    def acted(self) -> None:
        """Notes that the step's action is done, so that no later version repeats it."""

    def reach_goal(self, name: str, met_by: EventRef | None) -> Json:
        """Counts the goal, and returns the detail for the history."""

    def add(self, model: type[Row], **columns: Any) -> Row:
        """Adds a row that belongs to the member."""

    async def cause(
        self, event_type: str, subject: str | None, payload: Json, workflow_key: str | None = None
    ) -> None:
        """Emits an event about a write that the step has just made, or one addressed to a workflow."""

    async def update_member(self, stated: Json) -> None: ...

    def queue(self, channel: str, subject: str | None, body: Rendered, address: str | None = None) -> None:
        """Puts the step's message in the outbox, or rewrites it if it is still there."""
