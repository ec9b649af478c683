"""An opt-out that is about an email address also holds for a member who gets that address later."""

from collections.abc import Sequence
from datetime import datetime

from engine.database import Connection
from engine.models.members import Member
from engine.models.rows import as_json
from engine.records.merging import set_opt_out

# That is the word of whoever reads the mailbox, or of a mailing list, which knows people only by address.
# The booking system and staff speak of one member. OFFSET keeps the look-up on the index of addresses.
_OPTED_OUT = """
    SELECT given.ordinality, min(m.unsubscribed_at)
    FROM ROWS FROM (json_to_recordset(%s) AS (studio uuid, id uuid, email text)) WITH ORDINALITY given, LATERAL (
        SELECT studio_id, id, external_id, unsubscribed_at FROM members
        WHERE lower(email) = lower(given.email) AND unsubscribed_at IS NOT NULL OFFSET 0) m
    WHERE m.studio_id = given.studio AND m.id <> given.id AND (m.external_id IS NULL OR EXISTS (
        SELECT FROM events WHERE member_id = m.id AND occurred_at >= m.unsubscribed_at
        AND type = 'member.unsubscribed' AND source = 'member' OFFSET 0))
    GROUP BY 1"""


def inherit_opt_outs(db: Connection, arrivals: Sequence[tuple[Member, datetime]]) -> list[bool]:
    """For members, each with when they got their address. Says of each whether it opted them out."""
    given = [{"studio": member.studio_id, "id": member.id, "email": member.email} for member, _ in arrivals]
    opted_out = [False] * len(arrivals)
    if any(one["email"] for one in given):
        for position, since in db.execute(_OPTED_OUT, [as_json(given)]):
            member, at = arrivals[position - 1]
            opted_out[position - 1] = since <= at and set_opt_out(member, True, since)
    return opted_out
