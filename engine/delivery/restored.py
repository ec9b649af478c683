"""What a restored installation may not send: anything while held, and ever what the original may have sent."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.channels.email import EMAIL
from engine.channels.rules import sending_window
from engine.core import Connection
from engine.models import Installation, Member, Message, Studio
from engine.models.members import CONFIRM_BY

NOT_HELD = "NOT EXISTS (SELECT FROM installation WHERE held_since IS NOT NULL)"
MAYBE_SENT = "It may have gone out before a backup was restored, so it was not sent again."


def maybe_sent_at(
    db: Connection, messages: Sequence[Message], members: Mapping[UUID, Member], studio: Studio
) -> dict[UUID, datetime]:
    """For each message that the original could have sent before it stopped, the time it was due."""
    moments = {}
    if until := doubtful_until(db):
        for message in messages:
            member = members[message.member_id]
            # The `send_at` of one that waits for the morning moves whenever its member is looked at.
            since = message.created_at if message.reason == "quiet_hours" else message.send_at
            if message.created_at <= until and _has_waited_for_confirmation(message, member):
                # They may have confirmed to the original too, which nothing would tell this copy.
                [(lost_since,)] = db.execute("SELECT lost_since FROM installation")
                since = max(message.created_at, lost_since or message.created_at)
            due, _ = sending_window(message, since or message.created_at, member, studio)
            if due <= until:
                moments[message.id] = due
    return moments


def _has_waited_for_confirmation(message: Message, member: Member) -> bool:
    is_untried_marketing = (message.channel, message.purpose, message.attempts) == (EMAIL.key, "marketing", 0)
    return is_untried_marketing and member.email_consent and CONFIRM_BY in member.consent_state


def sending_is_held(session: Session) -> bool:
    """Whether the installation was restored and awaits `regulars release`."""
    return session.scalar(select(Installation.held_since)) is not None


def doubtful_until(db: Connection) -> datetime | None:
    """When the original of a restored installation stopped. It may have sent anything due before that."""
    row = db.execute("SELECT doubtful_until FROM installation").fetchone()
    return row[0] if row else None
