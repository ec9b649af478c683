"""Whether a member may have visits from before a connection that loads no history."""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from engine.core import Connection
from engine.models import Member

# These send the join date of each new client, so a client without one is from before the connection.
_KINDS_WITH_JOIN_DATES = ("mindbody",)
# These cannot say who is new, so whoever turns up while the regulars still are may be one of them.
_KINDS_WITHOUT_JOIN_DATES = ("calcom",)
_REGULARS_TURN_UP = timedelta(days=60)
_WITHOUT_HISTORY = """
    SELECT key, created_at, kind FROM connections c WHERE studio_id = %s AND kind <> 'stripe'
    AND settings->>'is_new_studio' IS DISTINCT FROM 'true'
    AND backfilled_at IS NULL AND backfill_cursor IS NULL AND NOT EXISTS (
        SELECT FROM visit_totals WHERE studio_id = c.studio_id AND first_visit_at < c.created_at - interval '2 days')"""


class FeedStart(NamedTuple):
    connected_at: datetime
    kind: str

    def is_after_joining(self, member: Member) -> bool:
        since = self.connected_at.replace(microsecond=0)
        # A join date that nobody stated is only the day on which Regulars first heard of them.
        if member.joined_at and "joined_at" in member.stamps:
            return member.joined_at < since
        if self.kind in _KINDS_WITHOUT_JOIN_DATES:
            has_signed_up = member.announced and member.joined_at and member.joined_at >= since
            return not has_signed_up and member.created_at < since + _REGULARS_TURN_UP
        return self.kind in _KINDS_WITH_JOIN_DATES


def starts_without_history(db: Connection, studio_id: UUID) -> dict[str, FeedStart]:
    """By key, the connections that can report visits, unless a backfill or a file brings earlier ones."""
    return {key: FeedStart(*start) for key, *start in db.execute(_WITHOUT_HISTORY, [studio_id])}
