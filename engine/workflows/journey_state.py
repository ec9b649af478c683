"""What a journey remembers between steps. It is stored as JSON on the journey's row."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from msgspec import Struct

from engine.events.event_types import record_kind
from engine.events.reply_answers import REPLIED
from engine.models import Event

ANSWER_PREFIX = "page:"
_RECENTLY = timedelta(minutes=1)


class EventRef(Struct, omit_defaults=True):
    """An event that started the journey or met one of its waits."""

    type: str
    occurred_at: datetime
    event_id: UUID | None = None  # empty for a check-in that was imported
    kind: str | None = None
    record_id: str | None = None
    data: dict[str, Any] | None = None
    enrolled: bool = False  # staff entered the member with many others

    @classmethod
    def of(cls, event: Event) -> "EventRef":
        kind = record_kind(event)
        record_id = event.subject if kind else None
        data = event.payload.get("data")
        return cls(event.type, event.occurred_at, event.id, kind, record_id, data, event.enrolled)

    def came_before(self, moment: datetime, now: datetime) -> bool:
        """Whether it occurred by then. If it is dated after `now` the clock was set back, and fresh news is later."""
        return self.occurred_at <= moment or (self.occurred_at > now + _RECENTLY and moment > now - _RECENTLY)

    @property
    def record_key(self) -> tuple[str, str] | None:
        return (self.kind, self.record_id) if self.kind and self.record_id else None


class Countdown(Struct, omit_defaults=True):
    """The time limit that a delay *before* an anchor puts on the messages up to the next waiting step."""

    source: EventRef
    anchor: str
    # The delay's moment, if that had already passed when the step was reached.
    missed_at: datetime | None = None
    # Seconds past the anchor in which a message due right at the anchor can still go.
    grace: int = 0


class IssuedLink(Struct):
    """A personal link to a landing page, made by the journey."""

    id: UUID
    page: str
    made_at: datetime


def answer_id(link_id: UUID) -> str:
    """The external id of the event that holds the answer given through a link."""
    return f"{ANSWER_PREFIX}{link_id}"


class ActionEffect(Struct, omit_defaults=True):
    """Something that an action did, with what is needed to undo it."""

    kind: str  # the type of the event that it caused, or the table of the row that it added
    id: UUID  # of that event or row
    at: datetime
    subject: str | None = None
    payload: dict[str, Any] = {}


class Timeout(Struct, omit_defaults=True):
    """A wait that took `else`. Until something goes out, an event that is reported late can overturn it."""

    step_id: str
    deadline: datetime
    # Its row in the history.
    number: int
    at: datetime
    version: int
    # The journey as it left the wait: its own values, the keys of `found` and `fired`, and the length of `done`.
    on_time_at: datetime
    found: list[str] = []
    fired: list[str] = []
    done: int = 0
    page_url: str | None = None
    message_id: UUID | None = None  # for a wait for an open or a click
    # What the journey has done since, up to its next timeout, and the journeys that this started.
    effects: list[ActionEffect] = []
    started: list[UUID] = []


class JourneyState(Struct, omit_defaults=True):
    trigger: EventRef
    # Keys of the workflows that led to this journey.
    ancestry: list[str] = []
    # By step id: what met each wait, and which actions have been taken.
    found: dict[str, EventRef] = {}
    done: list[str] = []
    goals: list[str] = []  # the names of those reached
    # Anchored delays passed since the last action, each with the waits that had been met by then.
    fired: list[tuple[str, list[str]]] = []
    countdown: Countdown | None = None
    last_email: UUID | None = None
    task_outcome: str | None = None  # of its latest task, if it waited for that
    # The id and the time of its latest text. One that was skipped counts only if none went before it.
    last_text: tuple[UUID, datetime] | None = None
    # By message id: when that first happened.
    opened: dict[UUID, datetime] = {}
    clicked: dict[UUID, datetime] = {}
    page_url: str | None = None  # of the latest link
    links: list[IssuedLink] = []
    timeouts: list[Timeout] = []  # since anything last went out, oldest first
    has_kept_email: bool = False  # see engine.journeys.kept_emails
    # The current step's own notes, cleared on leaving it.
    visit: dict[str, Any] = {}

    def is_anothers_answer(self, event: Event) -> bool:
        """Whether the event is an answer to a landing page, given through a link that this journey did not make."""
        if event.type != "form.submitted" or not (event.external_id or "").startswith(ANSWER_PREFIX):
            return False
        return all(answer_id(link.id) != event.external_id for link in self.links)

    def awaits_own_answer(self, event: Event) -> bool:
        """Whether the event came through another link to a page for which this journey has made its own."""
        return self.is_anothers_answer(event) and any(link.page == event.subject for link in self.links)

    def answers_another_text(self, event: Event, sending: UUID | None = None) -> bool:
        """Whether the event is a reply to something other than the journey's latest text, or the one it is `sending`.

        A journey that has sent no text takes any reply. One that names no text answers whatever came before it.
        """
        if event.type != REPLIED or not self.last_text:
            return False
        message_id, sent_at = self.last_text
        if event.subject is None:
            return event.occurred_at < sent_at
        return event.subject not in (str(message_id), str(sending))
