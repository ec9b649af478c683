"""What a restored installation may not send: anything while held, and ever what the original may have sent."""

from collections.abc import Iterator, Mapping, Sequence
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

# For each message of a journey that the original had too: the earliest that staff could have let it go there, and
# whether it follows a message withheld for that reason by less time than the original ran on after the backup.
_WAITED_FOR_STAFF = """
    SELECT t.id, greatest(i.lost_since, least(t.created_at, j.on_time_at, stopped.at)),
           t.created_at <= withheld.at + (i.doubtful_until - i.lost_since)
    FROM installation i, unnest(%(ids)b::uuid[]) k(id)
    JOIN messages t ON (t.studio_id, t.id) = (%(studio)s, k.id)
    JOIN journeys j ON (j.studio_id, j.id) = (t.studio_id, t.journey_id),
    LATERAL (SELECT min(settled_at) AS at FROM messages
             WHERE journey_id = j.id AND reason = %(reason)s AND settled_at > i.doubtful_until) withheld
    LEFT JOIN LATERAL (
        SELECT at, outcome FROM history WHERE (studio_id, journey_id) = (j.studio_id, j.id)
        AND at <= i.doubtful_until ORDER BY number DESC LIMIT 1
    ) stopped ON stopped.outcome IN ('held', 'errored') AND withheld.at IS NULL
    WHERE j.started_at <= i.doubtful_until"""


def maybe_sent_at(
    db: Connection, messages: Sequence[Message], members: Mapping[UUID, Member], studio: Studio, now: datetime
) -> dict[UUID, datetime]:
    """For each message that the original could have sent before it stopped, the time to count it as sent."""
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
        others = [message for message in messages if message.id not in moments]
        moments |= dict.fromkeys(_maybe_let_go(db, others, members, studio, until), now)
    return moments


def _maybe_let_go(
    db: Connection,
    messages: Sequence[Message],
    members: Mapping[UUID, Member],
    studio: Studio,
    until: datetime,
) -> Iterator[UUID]:
    """Yields those that waited on a pause, a hold or an error, which staff may have ended in the original too."""
    by_id = {message.id: message for message in messages}
    params = {"studio": studio.id, "ids": list(by_id), "reason": MAYBE_SENT}
    for message_id, since, follows_closely in db.execute(_WAITED_FOR_STAFF, params).fetchall():
        message = by_id[message_id]
        if follows_closely or sending_window(message, since, members[message.member_id], studio)[0] <= until:
            yield message_id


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
