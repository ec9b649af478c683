"""What a restored installation may not send: anything while held, and ever what the original may have sent."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.database import Connection
from engine.messages.rules import sending_window
from engine.models.members import Member
from engine.models.messages import Message
from engine.models.studios import Studio

NOT_HELD = "NOT EXISTS (SELECT FROM installation WHERE held_since IS NOT NULL)"
MAYBE_SENT = "It may have gone out before a backup was restored, so it was not sent again."


def maybe_sent_at(
    db: Connection, messages: Sequence[Message], members: Mapping[UUID, Member], studio: Studio
) -> dict[UUID, datetime]:
    """For each message that the original could have sent before it stopped, the time it was due."""
    # An event that its sender repeats after the restore reached the original when it occurred,
    # so the original's journey ran ahead of this one by that much.
    doubtful_until = dict(
        db.execute(
            """SELECT m.id, (
                   SELECT doubtful_until + CASE WHEN e.arrived_at > doubtful_from
                                                THEN e.arrived_at - e.occurred_at ELSE '0' END
                   FROM journeys j JOIN events e ON (e.studio_id, e.id) = (j.studio_id, j.event_id)
                   WHERE (j.studio_id, j.id) = (m.studio_id, m.journey_id))
               FROM installation, messages m
               WHERE doubtful_until IS NOT NULL AND m.studio_id = %s AND m.id = ANY(%b)""",
            [studio.id, [message.id for message in messages]],
        ).fetchall()
    )
    moments = {}
    for message in messages:
        if until := doubtful_until.get(message.id):
            # The `send_at` of one that waits for the morning moves whenever its member is looked at.
            since = message.created_at if message.reason == "quiet_hours" else message.send_at
            zone = ZoneInfo(members[message.member_id].timezone or studio.timezone)
            due, _ = sending_window(message, since or message.created_at, zone, studio)
            if due <= until:
                moments[message.id] = due
    return moments
