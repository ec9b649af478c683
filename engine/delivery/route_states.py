"""A route is delayed while its provider is down, refuses the account or is at a limit. Its messages just wait."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from engine.core import Connection
from engine.models import NO_STUDIO, OutboxRow

# An SQL condition on a message that was offered to its provider, and waits for another attempt.
AWAITS_RETRY = """status = 'queued' AND send_at IS NOT NULL
    AND reason NOT IN ('quiet_hours', 'unconfirmed', 'awaiting_details')"""

# A tenth of the time that the trouble has lasted, within these bounds, before one message tries again.
_DELAYS = {
    "unavailable": (timedelta(seconds=1), timedelta(minutes=1)),
    "blocked": (timedelta(seconds=10), timedelta(minutes=15)),
    "misconfigured": (timedelta(seconds=30), timedelta(minutes=15)),
}


def state_table(studio_id: UUID) -> str:
    return "account_route_states" if studio_id == NO_STUDIO else "route_states"


def note_trouble(
    db: Connection,
    studio_id: UUID,
    channel: str,
    trouble: str,
    detail: str | None,
    wait: float,
    now: datetime,
) -> None:
    shortest, longest = _DELAYS[trouble]
    db.execute(
        f"""INSERT INTO {state_table(studio_id)} AS r (studio_id, channel, ready_at, trouble, detail, since)
           VALUES (%s, %s, %s, %s, %s, %s)
           ON CONFLICT (studio_id, channel) DO UPDATE
           SET trouble = excluded.trouble, detail = excluded.detail, since = coalesce(r.since, excluded.since),
               ready_at = greatest(r.ready_at, excluded.ready_at,
                                   excluded.since + least(%s, coalesce((excluded.since - r.since) / 10, '0')))""",
        [studio_id, channel, now + max(shortest, timedelta(seconds=wait)), trouble, detail, now, longest],
    )


def note_failure(db: Connection, studio_id: UUID, channel: str, failure: str | None, now: datetime) -> None:
    """Notes an attempt or a test that did not go. This delays nothing, and lasts until something does go."""
    db.execute(
        f"""INSERT INTO {state_table(studio_id)} AS r (studio_id, channel, ready_at, failing_since, failure)
           VALUES (%(studio)s, %(channel)s, 'epoch', %(now)s, %(failure)s)
           ON CONFLICT (studio_id, channel) DO UPDATE
           SET failure = excluded.failure, failing_since = coalesce(r.failing_since, excluded.failing_since)""",
        {"studio": studio_id, "channel": channel, "now": now, "failure": failure or "It gave no reason."},
    )


def note_untested(db: Connection, studio_id: UUID, channel: str) -> None:
    """Clears the route's state after a change of its settings, which nothing has yet shown to work."""
    clear_route_state(db, studio_id, channel)
    db.execute(
        """INSERT INTO route_states (studio_id, channel, ready_at, untested) VALUES (%s, %s, 'epoch', true)
           ON CONFLICT (studio_id, channel) DO UPDATE SET untested = true""",
        [studio_id, channel],
    )


def note_working(db: Connection, sent: Sequence[OutboxRow]) -> None:
    """Ends the trouble and the runs of refusals of the route that these went by, and weighs its suspects.

    A message that was already on its way when the trouble began shows nothing.
    """
    db.execute(
        f"""UPDATE {state_table(sent[0].studio_id)}
           SET trouble = NULL, detail = NULL, since = NULL, runs = '{{}}', overtaken = true,
               failing_since = NULL, failure = NULL, untested = false,
               suspects = CASE WHEN suspects && %(ids)b THEN '{{}}' ELSE suspects END
           WHERE studio_id = %(studio)s AND channel = %(channel)s AND coalesce(since <= %(marked_at)s, true)
             AND (trouble IS NOT NULL OR failure IS NOT NULL OR untested OR runs <> '{{}}' OR suspects && %(ids)b)""",
        {
            "studio": sent[0].studio_id,
            "channel": sent[0].channel,
            "ids": [row.id for row in sent],
            "marked_at": max(filter(None, (row.sent_at for row in sent)), default=None),
        },
    )


def delay_route(db: Connection, studio_id: UUID, channel: str, moment: datetime) -> None:
    db.execute(
        f"""INSERT INTO {state_table(studio_id)} AS r (studio_id, channel, ready_at) VALUES (%s, %s, %s)
           ON CONFLICT (studio_id, channel) DO UPDATE SET ready_at = greatest(r.ready_at, excluded.ready_at)""",
        [studio_id, channel, moment],
    )


def is_route_delayed(db: Connection, studio_id: UUID, channel: str, now: datetime) -> bool:
    query = f"SELECT FROM {state_table(studio_id)} WHERE studio_id = %s AND channel = %s AND ready_at > %s"
    return bool(db.execute(query, [studio_id, channel, now]).rowcount)


def clear_route_state(db: Connection, studio_id: UUID, channel: str) -> None:
    """Lets the route send at once, its suspects included, which were due just after its rest."""
    db.execute(
        """WITH state AS (DELETE FROM route_states WHERE studio_id = %(studio)s AND channel = %(channel)s
                          RETURNING suspects)
           UPDATE messages SET send_at = created_at WHERE studio_id = %(studio)s AND id IN (
               SELECT id FROM messages, state WHERE studio_id = %(studio)s AND id = ANY(suspects)
                 AND status = 'queued' AND send_at IS NOT NULL FOR NO KEY UPDATE OF messages SKIP LOCKED)""",
        {"studio": studio_id, "channel": channel},
    )
