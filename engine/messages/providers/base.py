"""What every provider is given, and the ways a hand-over can end."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol
from uuid import UUID

from engine.definitions import Definitions
from engine.messages.content.text import Rendered
from engine.models.base import new_id, utcnow

_TIME_TO_DELIVER = 10


@dataclass(frozen=True)
class Parcel:
    definitions: Definitions
    address: str
    subject: str | None
    body: Rendered
    id: UUID = field(default_factory=new_id)
    marketing: bool = False
    # Empty for a test or a confirmation, which is not in the outbox and is not tracked.
    member_id: UUID | None = None
    # The end of the sending hours, or when it becomes too late.
    useless_after: datetime | None = None

    def seconds_of_use(self, most: int) -> int:
        """How long a provider may keep it waiting."""
        left = (self.useless_after - utcnow()).total_seconds() if self.useless_after else most
        return int(max(_TIME_TO_DELIVER, min(left, most)))


@dataclass(frozen=True)
class Outcome:
    """
    sent           The provider has it.
    unknown        It may have it, and would not notice a repeat.
    refused        It will never take this message.
    skipped        It knows that the member cannot or may not get it. The reason is a skip reason.
    deferred       It did not take this one, or would notice a repeat. This uses up an attempt.
    held           This one cannot be offered yet.
    unavailable    It takes nothing for the moment.
    misconfigured  It takes nothing until somebody mends the settings.
    """

    kind: Literal["sent", "unknown", "refused", "skipped", "deferred", "held", "unavailable", "misconfigured"]
    reason: str | None = None
    provider_id: str | None = None
    wait: float = 0  # seconds that the provider asked for
    # What a refusal says about the recipient.
    recipient: Literal["bounced", "stopped", "gone"] | None = None


class Sender(Protocol):
    """Unless its provider deduplicates, it writes a message only if `hand_over.may_leave()`."""

    def send(self, parcel: Parcel) -> Outcome: ...
