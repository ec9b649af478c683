"""A member is unsubscribed on getting an email address whose reader has unsubscribed.

Any other opt-out stops marketing to the address, but leaves its other holders subscribed: see `opt_outs`.
"""

from collections.abc import Sequence
from datetime import datetime

from engine.core import Connection
from engine.members.decisions import NEVER_SUBSCRIBED, Author, History, decide
from engine.models import Member, as_json

_UNPROCESSED = (
    "inputs i JOIN events e ON (e.studio_id, e.id) = (i.studio_id, i.event_id) WHERE i.member_id = m.id"
)
# An opt-out is the reader's if it came from the mailbox, or from a mailing list, whose members have no id.
# A box that was left unticked is none, since anyone can type an address into a form.
# It counts from when it is accepted, even if unprocessed. One accepted after the member got the address counts
# only while that change is unprocessed, since it could not find them then. A replay must not see later ones.
# OFFSET keeps the look-up on the index of addresses.
_OPTED_OUT = f"""
    SELECT given.ordinality, min(opt_out.since)
    FROM ROWS FROM (json_to_recordset(%s) AS (studio uuid, id uuid, email text, at timestamptz))
        WITH ORDINALITY given,
    LATERAL (
        SELECT studio_id, id, external_id, unsubscribed_at, stamps, consent_state FROM members
        WHERE lower(email) = lower(given.email) OFFSET 0) m,
    LATERAL (
        SELECT m.unsubscribed_at WHERE m.unsubscribed_at IS NOT NULL AND NOT m.consent_state ? '{NEVER_SUBSCRIBED}'
        AND (m.external_id IS NULL OR EXISTS (
            SELECT FROM events WHERE member_id = m.id AND occurred_at >= m.unsubscribed_at
            AND type = 'member.unsubscribed' AND source = 'member' OFFSET 0))
        UNION ALL
        SELECT e.occurred_at FROM {_UNPROCESSED} AND e.type = 'member.unsubscribed'
        AND (e.source = 'member' OR m.external_id IS NULL)
        AND e.occurred_at >= to_timestamp(coalesce((m.stamps ->> 'status')::float8, 0)) OFFSET 0) opt_out(since)
    WHERE m.studio_id = given.studio AND m.id <> given.id
      AND (opt_out.since <= given.at OR EXISTS (
          SELECT FROM inputs WHERE member_id = given.id AND at <= given.at OFFSET 0))
      AND NOT EXISTS (SELECT FROM {_UNPROCESSED} AND e.type = 'member.resubscribed'
                      AND e.occurred_at > opt_out.since AND i.at <= given.at OFFSET 0)
    GROUP BY 1"""


def readers_opt_outs(db: Connection, arrivals: Sequence[tuple[Member, datetime]]) -> list[datetime | None]:
    """Takes members, each with when they got their address. Returns when its reader unsubscribed, if they have."""
    given = [
        {"studio": member.studio_id, "id": member.id, "email": member.email, "at": at}
        for member, at in arrivals
    ]
    opted_out: list[datetime | None] = [None] * len(arrivals)
    if any(one["email"] for one in given):
        for position, since in db.execute(_OPTED_OUT, [as_json(given)]):
            opted_out[position - 1] = since
    return opted_out


def inherit_opt_out(member: Member, since: datetime | None, history: History) -> None:
    if since and not member.unsubscribed_at:
        by = Author("regulars", since, "passed on from another member with this address")
        decide(member, "email", False, by, history)
