"""What a condition or a message is about, when it is used and when it is checked."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from engine.models import Definitions, Json, Member, Record


@dataclass(slots=True)
class Moment:
    now: datetime
    zone: ZoneInfo


@dataclass(slots=True)
class Facts(Moment):
    member: Member
    record: Record | None = None  # the record at hand
    data: Json = field(default_factory=dict)
    trigger_at: datetime | None = None
    trigger_record: tuple[str, str] | None = None  # kind and id
    last_email_opened: bool = False
    last_email_clicked: bool = False
    page_url: str | None = None
    task_outcome: str | None = None
    event_type: str | None = None  # of the event that `data` is from

    def of_record(self, attribute: str) -> Any:
        return getattr(self.record, attribute, None)


@dataclass(frozen=True)
class Scope:
    """What will be at hand at one place in a document. The default is a segment's: only the member."""

    definitions: Definitions
    # Kinds of record, from the trigger's to the one at hand. None stands for a trigger without one.
    records: tuple[str | None, ...] = (None,)
    has_event: bool = False
    in_journey: bool = False
    has_page: bool = False
    # The keys of the forms whose submission the event data can be.
    forms: tuple[str, ...] = ()
    has_reply: bool = False  # the event data is that of a reply by text
    has_task: bool = False  # the event data is that of a finished task
    is_service: bool = False  # its emails have no link to unsubscribe

    @property
    def record(self) -> str | None:
        return self.records[-1]
