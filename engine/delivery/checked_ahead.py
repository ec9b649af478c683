"""Messages that have passed their checks and wait for a slot, while a provider is taking a backlog at full speed.

Only a few can be marked at once, and checking so few costs more than sending them. So many are checked together,
and each is marked later only if nothing about it, its member, its journey, its address or the studio's holds
has changed.
"""

from collections import deque
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from time import monotonic
from typing import Any
from uuid import UUID

from psycopg import Cursor, RawCursor

from engine.channels.registry import CHANNELS
from engine.core import Connection, Lock, lock_key
from engine.core.adapters import ArrayOf
from engine.delivery import slots
from engine.delivery.outbox import HAS_INPUTS, MESSAGES_WITH_JOURNEYS, REACHED, Cleared, Room, mark_sending
from engine.delivery.restored import NOT_HELD
from engine.delivery.routes import Route
from engine.members.opt_outs import IS_BLOCKED
from engine.models import as_json
from engine.workflows.setup import Setup

MOST_AHEAD = 180
# A message that becomes due meanwhile waits for this long at most, however urgent it is.
_GOOD_FOR_SECONDS = 0.4

# A row's xmin changes whenever it is written. Another message to the member may have reached the daily cap.
_STATE = "concat_ws(' ', t.xmin, m.xmin, j.xmin, (SELECT max(sent_at) FROM messages WHERE member_id = m.id))"
_STATES = f"""SELECT t.id, {_STATE} FROM {MESSAGES_WITH_JOURNEYS},
    LATERAL (SELECT id, xmin FROM members WHERE (studio_id, id) = (t.studio_id, t.member_id) OFFSET 0) m"""
_HOLDS = "(SELECT concat(sum(xmin::text::bigint)) FROM message_holds WHERE studio_id = %(studio)s)"
_MARK = f"""
    UPDATE messages w SET status = 'sending', reason = NULL, provider = %(provider)s, sent_at = %(now)s,
        lease_until = clock_timestamp() + %(lease)s, attempts = w.attempts + 1,
        address = unchanged.address, campaign_id = unchanged.campaign, will_be_reported = NULL
    FROM (SELECT t.studio_id, k.*
          FROM (SELECT %(studio)s::uuid AS studio, * FROM json_to_recordset(%(wanted)s)
                k(id uuid, address text, blockable text, campaign uuid, state text) OFFSET 0) k
          JOIN messages t ON (t.studio_id, t.id) = (k.studio, k.id)
          JOIN members m ON (m.studio_id, m.id) = (t.studio_id, t.member_id),
          LATERAL (SELECT xmin FROM journeys WHERE (studio_id, id) = (t.studio_id, t.journey_id) OFFSET 0) j
          WHERE {_STATE} = k.state AND NOT {HAS_INPUTS} AND NOT {REACHED} AND {NOT_HELD}
            AND (SELECT revision FROM studios WHERE id = %(studio)s) = %(revision)s AND {_HOLDS} = %(holds)s
            AND NOT (SELECT {IS_BLOCKED} FROM (SELECT k.blockable) given(address))
          FOR NO KEY UPDATE OF m, t SKIP LOCKED) unchanged
    WHERE (w.studio_id, w.id) = (unchanged.studio_id, unchanged.id) RETURNING w.id"""
_PARAMETERS = ("studio", "revision", "provider", "now", "holds", "lease", "wanted")
# Numbered here, as psycopg would do it afresh each time for a statement of over 4 KB.
_MARK %= {name: f"${number}" for number, name in enumerate(_PARAMETERS, 1)}


def state_of_holds(db: Connection, studio_id: UUID) -> str:
    """A value that changes with the studio's holds. Nothing locks those, so read it before the check."""
    [(state,)] = db.execute(f"SELECT {_HOLDS}", {"studio": studio_id})
    return str(state)


class CheckedAhead:
    def __init__(
        self, db: Connection, setup: Setup, route: Route, cleared: Sequence[Cleared], holds: str
    ) -> None:
        """Make it in the transaction that checked them, which holds their members' locks."""
        self.setup, self.route, self._ends = setup, route, monotonic() + _GOOD_FOR_SECONDS
        self._holds, self._channel = holds, CHANNELS[cleared[0].message.channel]
        keys = [setup.definitions.studio.id, ArrayOf("uuid", [one.message.id for one in cleared])]
        self._states: dict[UUID, str] = dict(db.execute(_STATES, keys, binary=True).fetchall())
        # A personal message has no journey, and so no state. It goes after a check of its own.
        self._waiting = deque(takewhile(lambda one: one.message.journey_id, cleared))

    def has(self, count: int) -> bool:
        return len(self._waiting) >= count and monotonic() < self._ends

    def lock(self, db: Connection) -> None:
        """Keeps the set-up from changing, and other workers from marking the same channel's messages."""
        studio_id = self.setup.definitions.studio.id
        db.execute(
            "SELECT pg_advisory_xact_lock_shared(%s::int, %s::int), pg_advisory_xact_lock(%s::int, %s::int)",
            lock_key(Lock.SETUP, studio_id) + slots.queue_lock(studio_id, self._channel.key),
        )

    def take(self, count: int, now: datetime) -> list[Cleared]:
        """The next ones, as they will be if `mark` stores them."""
        taken = [self._waiting.popleft() for _ in range(count)]
        for one in taken:
            one.message.address = one.address
            mark_sending(one.message, self.route.name, Room(count), now)
        return taken

    def mark(self, db: Connection, wanted: Sequence[Cleared], now: datetime) -> Cursor[tuple[Any, ...]]:
        """Marks them, in the slots of as many that this transaction has settled. The cursor yields their ids.

        Those that have changed stay in the outbox, to be checked afresh.
        """
        studio = self.setup.definitions.studio
        given = [
            {
                "id": one.message.id,
                "address": one.address,
                "blockable": one.address.lower() if self._channel.is_suppressible else None,
                "campaign": one.message.campaign_id,
                "state": self._states[one.message.id],
            }
            for one in wanted
        ]
        params = {"studio": studio.id, "revision": studio.revision, "provider": self.route.name, "now": now}
        params |= {"holds": self._holds, "lease": slots.LEASE, "wanted": as_json(given)}
        return RawCursor(db).execute(_MARK, [params[name] for name in _PARAMETERS], binary=True)
