"""Dates back what a restored installation would otherwise take for new, though its original may have acted on it.

That is any event without a time that came during the hold, and any entry into a segment by time alone. Each gets
the earliest time that it can have had, and the outbox then withholds what the original may have sent.
"""

from datetime import datetime
from math import ceil

from engine.core import Connection, Lock, lock_studio
from engine.journeys.segment_sweep import HOUR, first_changes, top_of_hour
from engine.models import CONNECTION_SOURCE
from engine.workflows.setup import Setup, try_lock_setups

_MOST_SWEEPS = 24  # as each reads every member
# An event from a notice without a time is given that of the notice's arrival, if it was read late.
_QUEUED = f"""
    SELECT i.number, e.id, e.member_id, e.arrived_at, e.arrived_at > %(until)s AND NOT e.history AND (
        e.undated OR e.occurred_at IN (SELECT received_at FROM notices WHERE studio_id = %(studio)s
                                       AND occurred_at IS NULL AND received_at > %(until)s)) AS lacks_time
    FROM inputs i JOIN events e ON (e.studio_id, e.id) = (i.studio_id, i.event_id)
    WHERE i.studio_id = %(studio)s AND (e.source = 'api' OR starts_with(e.source, '{CONNECTION_SOURCE}'))"""
# It stays after the member's events that came before it, and those of one request stay together.
_DATE = f"""
    WITH placed AS (
        SELECT *, greatest(%(since)s, max(arrived_at) FILTER (WHERE NOT lacks_time) OVER earlier)
            + interval '1 microsecond' * dense_rank() OVER (PARTITION BY member_id ORDER BY arrived_at) AS at
        FROM ({_QUEUED}) queued WINDOW earlier AS (PARTITION BY member_id ORDER BY number)),
    moved AS (
        UPDATE inputs i SET at = p.at FROM placed p
        WHERE (i.studio_id, i.number) = (%(studio)s, p.number) AND p.lacks_time AND p.at < p.arrived_at
        RETURNING i.event_id, i.at)
    UPDATE events SET arrived_at = at, occurred_at = at FROM moved WHERE studio_id = %(studio)s AND id = event_id"""


def date_back(db: Connection, lost_since: datetime, lost_until: datetime) -> None:
    """Call it in the transaction that releases the installation, until when its events stay queued."""
    query = "SELECT studio_id FROM inputs UNION SELECT studio_id FROM segments ORDER BY 1"
    for (studio_id,) in db.execute(query).fetchall():
        lock_studio(db, Lock.SETUP, studio_id)  # a batch that staff run counts on its inputs not changing
        db.execute(_DATE, {"studio": studio_id, "since": lost_since, "until": lost_until})
        for setup in try_lock_setups(db, [studio_id]).values():
            _repeat_sweeps(db, setup, lost_since, lost_until)


def _repeat_sweeps(db: Connection, setup: Setup, since: datetime, until: datetime) -> None:
    """Has members rechecked as of the hours at which the original swept, in order with the events sent again."""
    last = top_of_hour(until)
    hours = [max(since, last - number * HOUR) for number in range((last - top_of_hour(since)) // HOUR + 1)]
    changes = first_changes(db, setup, hours[:: ceil(len(hours) / _MOST_SWEEPS)])
    db.execute(
        "INSERT INTO inputs (studio_id, member_id, at) SELECT %s, * FROM unnest(%b::uuid[], %b::timestamptz[])",
        [setup.definitions.studio.id, list(changes), list(changes.values())],
    )
