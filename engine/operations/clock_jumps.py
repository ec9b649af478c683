"""Notices that the machine's clock has jumped, and mends what that would stall or put out of order.

After a jump back, whatever was stamped "now" just before lies in the future. Queued work would wait for the clock
to catch up, and older news would outrank newer. So the times that schedule or order things are moved back with
the clock. The log, histories and what was sent keep theirs.
"""

import time
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import DAY, Connection, Lock, lock_studio, raw, wake_after_commit
from engine.delivery.slots import LEASE
from engine.events.intake import wait_for_arrivals
from engine.jobs.lifecycle import SILENCE
from engine.journeys.downtime import forget_future_intake
from engine.models import RECORD_MODELS

SMALLEST_JUMP = timedelta(seconds=20)
# What others stamp while this runs is a little later than its own `now`.
_MARGIN = timedelta(seconds=5)
# Retries, rests and postponed deadlines were set up to this far ahead of the old clock.
_HORIZON = timedelta(minutes=16)


def _is_ahead(column: str) -> str:
    return f"{column} BETWEEN %(after)s AND %(until)s"


def _moved(*columns: str) -> str:
    return ", ".join(f"{c} = CASE WHEN {_is_ahead(c)} THEN {c} + %(jump)s ELSE {c} END" for c in columns)


def _update(table: str, changes: str, condition: str) -> str:
    """Skips locked rows, since waiting under the set-up's lock could deadlock. A second round gets those."""
    return f"""UPDATE {table} t SET {changes} WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM {table} t WHERE studio_id = %(studio)s AND ({condition}) FOR NO KEY UPDATE SKIP LOCKED))"""


def _move(table: str, *columns: str, only: str = "true") -> str:
    return _update(table, _moved(*columns), f"{only} AND ({' OR '.join(map(_is_ahead, columns))})")


# Stamps say, in seconds since 1970, when each attribute was last stated.
_STAMPS = "jsonb_each(stamps)"
_STAMP_IS_AHEAD = (
    "value BETWEEN to_jsonb(extract(epoch FROM %(after)s)) AND to_jsonb(extract(epoch FROM %(until)s))"
)
_MOVED_STAMPS = f"""stamps = stamps || coalesce((
    SELECT jsonb_object_agg(key, value::numeric + extract(epoch FROM %(jump)s)) FROM {_STAMPS}
    WHERE {_STAMP_IS_AHEAD}), '{{}}')"""
# As a path, since it is tried on every member and record.
_HAS_STAMP_AHEAD = """stamps @? (SELECT concat(
    'strict $.* ? (@ >= ', extract(epoch FROM %(after)s), ' && @ <= ', extract(epoch FROM %(until)s), ')')::jsonpath)"""
# An input or a status goes back no further than the one before it, which may be too old to be moved.
_MOVE_INPUTS = f"""
    WITH moved AS (
        UPDATE inputs t SET at = greatest(at + %(jump)s, (
            SELECT max(at) FROM inputs WHERE member_id = t.member_id AND number < t.number AND at < %(after)s))
        WHERE studio_id = %(studio)s AND {_is_ahead("at")} RETURNING event_id, at)
    UPDATE events SET arrived_at = at, occurred_at = least(occurred_at, at)
    FROM moved WHERE studio_id = %(studio)s AND id = event_id"""
_MOVE_STATUSES = f"""
    UPDATE status_changes t SET at = greatest(at + %(jump)s, (
        SELECT max(at) FROM status_changes
        WHERE (studio_id, workflow_id) = (t.studio_id, t.workflow_id) AND id < t.id AND at < %(after)s))
    WHERE studio_id = %(studio)s AND {_is_ahead("at")}"""
_IS_AWAITED = """id = ANY(ARRAY(
    SELECT message_id FROM journeys WHERE studio_id = %(studio)s AND ended_at IS NULL AND message_id IS NOT NULL))"""
# A part that waits for a time in its members' zone must go by the clock.
_IS_DUE_AT_ONCE = """EXISTS (SELECT FROM campaigns c WHERE (c.studio_id, c.id) = (t.studio_id, t.campaign_id)
    AND (NOT c.local_time OR t.due_at <= c.started_at))"""
_REWINDS = [
    _MOVE_INPUTS,
    # Nobody enters a workflow that seems not to have been published yet. Workers reload it at a new revision.
    _MOVE_STATUSES,
    f"UPDATE studios SET revision = gen_random_uuid(), {_moved('segments_swept_at')} WHERE id = %(studio)s",
    _move("rollouts", "at"),
    _move("notices", "due_at", "received_at", only="due_at IS NOT NULL"),
    _move("connections", "resting_until"),
    # A step that is woken works out its own time afresh.
    _update(
        "journeys",
        "wake_at = %(now)s",
        f"wake_at > %(now)s AND ({_is_ahead('wake_at')} OR {_is_ahead('reached_at')})",
    ),
    _move("journeys", "reached_at", "on_time_at", only="ended_at IS NULL"),
    # A journey goes on from its message once the time of the outcome has come.
    _move("messages", "settled_at", only=_IS_AWAITED),
    _move("campaigns", "wake_at", only="status = 'sending'"),
    _move("campaign_parts", "due_at", only=_IS_DUE_AT_ONCE),
    # Scores are refreshed for as long as an import seems to have ended after them.
    _move("jobs", "finished_at"),
    _move("risk_models", "refreshed_at", "rests_until"),
    # Sending hours are checked again when a message is due.
    *(_move(table, "send_at", only="status = 'queued'") for table in ("messages", "system_emails")),
    *(
        _move(table, "ready_at", "since", "failing_since")
        for table in ("route_states", "account_route_states")
    ),
    # Leases go by the database's clock, which may be another machine's.
    *(
        _update(
            table,
            "lease_until = clock_timestamp() + %(lease)s",
            "status = 'sending' AND lease_until > clock_timestamp() + 2 * %(lease)s",
        )
        for table in ("messages", "system_emails")
    ),
    *(
        _update(table, f"{_moved(column)}, {_MOVED_STAMPS}", f"{_is_ahead(column)} OR {_HAS_STAMP_AHEAD}")
        for table, column in (
            ("members", "created_at"),
            *((model.__tablename__, "state_at") for model in RECORD_MODELS.values()),
        )
    ),
]


class ClockWatch:
    """Compares the clock with the time that has really elapsed. A machine's sleep counts as a jump forward."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def jump(self) -> timedelta | None:
        """How far the clock has jumped since the last call, if enough to matter. Negative for a jump back."""
        before, self._offset = self._offset, time.time() - time.monotonic()
        jump = timedelta(seconds=self._offset - before)
        return jump if abs(jump) >= SMALLEST_JUMP else None


def mend_installation(session: Session, now: datetime) -> None:
    """After a jump either way, gives running jobs a few seconds to show life, and corrects the record of intake."""
    db = raw(session)
    db.execute(
        """UPDATE jobs SET seen_at = %(oldest)s WHERE (studio_id, id) IN (
               SELECT studio_id, id FROM jobs WHERE finished_at IS NULL AND status = 'running'
               AND seen_at NOT BETWEEN %(oldest)s AND %(newest)s FOR NO KEY UPDATE SKIP LOCKED)""",
        {"oldest": now - SILENCE + _MARGIN, "newest": now + _MARGIN},
    )
    forget_future_intake(db, now)


def studios_to_rewind(db: Connection) -> list[UUID]:
    """Every studio, and the one that stands for the installation if it has account mail."""
    query = "SELECT id FROM studios UNION SELECT studio_id FROM system_emails WHERE status IN ('queued', 'sending')"
    return [studio_id for (studio_id,) in db.execute(query)]


def rewind_studio(session: Session, studio_id: UUID, jump: timedelta, now: datetime) -> None:
    """Moves a studio's pending times back with the clock. It can be repeated, and the caller commits.

    Only the old clock's last day is moved, so that setting a wrong year does little harm.
    """
    db, old_now = raw(session), now - jump
    db.execute("SET LOCAL lock_timeout = '4s'; SET LOCAL idle_in_transaction_session_timeout = '8s'")
    # Lets those finish who read the clock before it jumped.
    wait_for_arrivals(db, studio_id)
    lock_studio(db, Lock.SETUP, studio_id)
    window = {"after": max(now + _MARGIN, old_now - DAY), "until": old_now + _HORIZON}
    for statement in _REWINDS:
        db.execute(statement, window | {"studio": studio_id, "jump": jump, "now": now, "lease": LEASE})
    wake_after_commit(session, studio_id)
