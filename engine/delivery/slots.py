"""The installation's few slots for messages in flight, and the leases that free those of a dead worker.

A slot holds one message that a crash would leave unknown for good, or several that their provider will report on.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID
from zlib import crc32

from sqlalchemy.orm import Session

from engine.channels.providers.registry import PROVIDERS
from engine.core import Connection, Lock, lock_key, raw
from engine.core.settings import settings
from engine.delivery.outbox import Room
from engine.delivery.route_states import state_table
from engine.events.intake import recheck_members
from engine.models import SYSTEM_QUEUE, OutboxRow, as_json, scope_to

LEASE = timedelta(seconds=5)
# After this, an attempt may have to give up its slot.
STALLED = timedelta(seconds=5)
REPORTED_PER_SLOT = 12
# A queue is left to its worker for this long after a mark. Were a provider slower, two would take it from each other.
_BUSY = timedelta(seconds=2)
INTERRUPTED = "Sending was interrupted, so it may or may not have gone out. It was not sent again."
SHARED_ROUTE = "installation"
# Each queue that has messages in flight, with the parts of slots and the whole slots that they take.
_IN_FLIGHT = f"""(
    SELECT studio_id, queue, sum(parts) AS parts, ceil(sum(parts) / {REPORTED_PER_SLOT}.0)::int AS slots,
           array_agg(provider) AS providers, max(sent_at) AS last_marked
    FROM (SELECT studio_id, channel AS queue, provider, sent_at,
                 CASE WHEN will_be_reported THEN 1 ELSE {REPORTED_PER_SLOT} END AS parts
          FROM messages WHERE status = 'sending' UNION ALL
          SELECT studio_id, '{SYSTEM_QUEUE}', provider, sent_at, {REPORTED_PER_SLOT}
          FROM system_emails WHERE status = 'sending') marked
    GROUP BY 1, 2) in_flight"""
# Nobody could renew a lease while the database was down. Its start lies in the future if the clock was set back.
_GIVE_UP = """UPDATE {0} SET status = 'unknown', reason = %s, send_at = NULL, lease_until = NULL, settled_at = %s {1}
    WHERE (studio_id, id) IN (
        SELECT studio_id, id FROM {0} WHERE status = 'sending'
          AND lease_until < clock_timestamp()
          AND clock_timestamp() - pg_postmaster_start_time() NOT BETWEEN '0' AND %s
        FOR NO KEY UPDATE SKIP LOCKED)"""


class Usage(NamedTuple):
    is_full: bool
    stalled_queues: int


def find_room(
    db: Connection,
    studio_id: UUID,
    channel: str,
    provider: str,
    now: datetime,
    queue: str | None = None,
    *,
    joining: bool = False,
    reported: bool = False,
) -> Room:
    """Counts the messages that a sender may mark, and keeps every other sender waiting until this transaction ends.

    A `joining` sender has nothing in flight. With `reported`, the provider will report on each message.
    """
    db.execute(
        f"SELECT pg_advisory_xact_lock(%s::int, %s::int), pg_advisory_xact_lock({Lock.SLOTS:d}, 0)",
        queue_lock(studio_id, queue or channel),
    )
    [(taken, own, own_parts, others, same_provider, last_marked, is_delayed, lease_until)] = db.execute(
        f"""SELECT coalesce(sum(slots), 0), coalesce(max(slots) FILTER (WHERE is_own), 0),
                  coalesce(max(parts) FILTER (WHERE is_own), 0),
                  count(*) FILTER (WHERE NOT is_own AND last_marked > %(stalled)s),
                  bool_or(%(provider)s = ANY(providers)),
                  max(last_marked) FILTER (WHERE is_own),
                  EXISTS (SELECT FROM {state_table(studio_id)}
                          WHERE studio_id = %(studio)s AND channel = %(channel)s AND ready_at > %(now)s),
                  clock_timestamp() + %(lease)s
           FROM (SELECT *, (studio_id, queue) = (%(studio)s, %(queue)s) AS is_own FROM {_IN_FLIGHT}) queues""",
        {"studio": studio_id, "channel": channel, "queue": queue or channel, "provider": provider}
        | {"now": now, "lease": LEASE, "stalled": now - STALLED},
    )
    most = settings().max_in_flight
    free = most - taken
    # The last quarter is for channels with nothing in flight, one slot each. Half of that is kept from
    # a service that already has some, which would otherwise hang once for every studio.
    is_shared = PROVIDERS[provider].is_shared_service if provider in PROVIDERS else provider == SHARED_ROUTE
    kept = most // 8 if is_shared and same_provider else 0
    fair_share = most_per_sender() // (others + 1)
    allowed = max(min(own + free - most // 4, fair_share), int(own > 0 or free > kept))
    size = max(0, allowed * REPORTED_PER_SLOT - own_parts) // (1 if reported else REPORTED_PER_SLOT)
    # Two workers on one channel would halve its groups, and nearly double the cost of each message.
    has_other_worker = joining and own and last_marked > now - _BUSY
    return Room(0 if is_delayed or has_other_worker else size, lease_until, reported)


def queue_lock(studio_id: UUID, queue: str) -> tuple[int, int]:
    """The key of the lock that is held while a queue's messages are marked. The slots' own lock is number 0."""
    lock, key = lock_key(Lock.SLOTS, studio_id)
    return lock, crc32(queue.encode(), key) & 0x7FFFFFFF | 1


def is_being_sent(db: Connection, studio_id: UUID, queue: str, now: datetime) -> bool:
    """Whether a worker has just marked some of the queue's messages, and so will come back for more."""
    query = f"SELECT FROM {_IN_FLIGHT} WHERE (studio_id::text, queue) = (%s, %s) AND last_marked > %s"
    return bool(db.execute(query, [str(studio_id), queue, now - _BUSY]).rowcount)


def usage(db: Connection, now: datetime) -> Usage:
    query = f"SELECT coalesce(sum(slots), 0), count(*) FILTER (WHERE last_marked <= %s) FROM {_IN_FLIGHT}"
    [(taken, stalled)] = db.execute(query, [now - STALLED])
    return Usage(taken >= settings().max_in_flight, stalled)


def most_per_sender() -> int:
    """The most slots that one studio's channel can have."""
    return settings().max_in_flight - settings().max_in_flight // 4


def renew_leases(db: Connection, rows: Sequence[OutboxRow]) -> None:
    for table in {row.__table__ for row in rows}:
        own = [{"id": row.id, "sent_at": row.sent_at} for row in rows if row.__table__ is table]
        db.execute(
            f"""UPDATE {table} SET lease_until = clock_timestamp() + %s WHERE (studio_id, id) IN (
                   SELECT studio_id, id FROM {table}
                   JOIN json_to_recordset(%s) own(id uuid, sent_at timestamptz) USING (id, sent_at)
                   WHERE status = 'sending' FOR NO KEY UPDATE OF {table} SKIP LOCKED)""",
            [LEASE, as_json(own)],
        )


def give_up_abandoned(session: Session, now: datetime) -> int:
    """Marks as unknown, in every studio, the messages whose worker has died or frozen. Returns how many."""
    db, values = raw(session), [INTERRUPTED, now, LEASE]
    emails = db.execute(_GIVE_UP.format("system_emails", ", encrypted_body = NULL"), values)
    abandoned = db.execute(_GIVE_UP.format("messages", "") + " RETURNING studio_id, member_id", values)
    by_studio = defaultdict(set)
    for studio_id, member_id in abandoned:
        by_studio[studio_id].add(member_id)
    for studio_id, member_ids in by_studio.items():
        scope_to(session, studio_id)
        recheck_members(session, member_ids, now)
    return abandoned.rowcount + emails.rowcount
