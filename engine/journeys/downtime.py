"""Times when events could not be accepted, or notices wait to be translated. Deadlines in them are put off."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import Connection, raw

NOTE_INTAKE_SECONDS = 5  # between a web server's trial requests
_POSSIBLY_DOWN = timedelta(seconds=3 * NOTE_INTAKE_SECONDS)
_SHORTEST_OUTAGE = timedelta(minutes=1)
_GRACE = timedelta(minutes=15)
_LONGEST_LOOK_UP = timedelta(hours=1)  # after this, a notice whose look-up keeps failing holds no deadline
_RECHECK_NOTICES = {"waiting": timedelta(seconds=2), "retrying": timedelta(seconds=30)}
# The gaps between periods of intake, when each connection's oldest untranslated notices were received, and the
# first backfills that are unfinished or have only just ended.
_GAPS = """
    SELECT seen_at, lead(started_at) OVER (ORDER BY started_at), NULL::uuid, NULL FROM intake_periods
    UNION ALL
    SELECT first.received_at, NULL, c.studio_id, s.status
    FROM unnest(%(studios)b::uuid[]) studio(id), LATERAL (SELECT * FROM connections WHERE studio_id = studio.id) c,
        (VALUES ('waiting', '-infinity'::timestamptz), ('retrying', %(recent)s)) s(status, since), LATERAL (
        SELECT received_at FROM notices WHERE (studio_id, connection, status) = (c.studio_id, c.key, s.status)
        AND received_at > s.since ORDER BY id LIMIT 1) first
    UNION ALL
    SELECT created_at, backfilled_at, studio_id, 'backfill' FROM connections WHERE studio_id = ANY(%(studios)b::uuid[])
        AND coalesce(backfilled_at > %(recent)s, backfill_cursor IS NOT NULL)
    ORDER BY 1"""


def note_intake(session: Session, now: datetime) -> None:
    """Records that the installation can accept events at this moment."""
    db = raw(session)
    forget_future_intake(db, now)
    continued = db.execute(
        "UPDATE intake_periods SET seen_at = greatest(seen_at, %s) WHERE seen_at >= %s",
        [now, now - _SHORTEST_OUTAGE],
    )
    if not continued.rowcount:
        db.execute("INSERT INTO intake_periods VALUES (%s, %s) ON CONFLICT DO NOTHING", [now, now])


def forget_future_intake(db: Connection, now: datetime) -> None:
    """Takes back what was noted before the clock was set back, which would hide an outage or stand for one."""
    db.execute(
        """WITH later AS (DELETE FROM intake_periods WHERE started_at > %(ahead)s)
           UPDATE intake_periods SET seen_at = greatest(started_at, %(now)s)
           WHERE seen_at > %(ahead)s AND started_at <= %(ahead)s""",
        {"now": now, "ahead": now + _SHORTEST_OUTAGE},
    )


@dataclass
class Downtime:
    # Deadlines after the first moment, up to the second, move to the third.
    gaps: list[tuple[datetime, datetime, datetime]] = field(default_factory=list)

    # The same, for each studio that has notices from a connection still to be turned into events.
    untranslated: dict[UUID | None, list[tuple[datetime, datetime, datetime]]] = field(default_factory=dict)
    # For each studio whose notices are being read late, as after a restart: when the first was received.
    # Later timers wait, so that no reminder overtakes the cancellation of its class.
    behind_since: dict[UUID, datetime] = field(default_factory=dict)
    # By studio: when each connection whose history is loading was made, and when the loading ended.
    backfills: dict[UUID, list[tuple[datetime, datetime | None]]] = field(default_factory=dict)

    def postponed(self, deadline: datetime, studio_id: UUID | None = None) -> datetime:
        for start, end, moved in (*self.gaps, *self.untranslated.get(studio_id, ())):
            if start < deadline <= end:
                deadline = moved
        return deadline


def load_downtime(db: Connection, now: datetime, studio_ids: Collection[UUID]) -> Downtime:
    downtime = Downtime()
    params = {"studios": list(studio_ids), "recent": now - _LONGEST_LOOK_UP}
    for seen_at, back_at, studio_id, status in db.execute(_GAPS, params):
        if status == "backfill":
            downtime.backfills.setdefault(studio_id, []).append((seen_at, back_at))
        elif studio_id:
            gap = seen_at, now, now + _RECHECK_NOTICES[status]
            downtime.untranslated.setdefault(studio_id, []).append(gap)
            if status == "waiting" and now - seen_at > _RECHECK_NOTICES[status]:
                downtime.behind_since.setdefault(studio_id, seen_at)
        elif back_at and back_at - seen_at > _SHORTEST_OUTAGE:
            downtime.gaps.append((seen_at, back_at, back_at + _GRACE))
        elif not back_at and now - seen_at > _POSSIBLY_DOWN:
            # Still down. The journey wakes again later, when it is known for how long.
            is_outage = now - seen_at > _SHORTEST_OUTAGE
            recheck_in = _GRACE if is_outage else timedelta(seconds=NOTE_INTAKE_SECONDS)
            downtime.gaps.append((seen_at, now, now + recheck_in))
    return downtime
