"""Stores events in the log and queues them for their members, or notes a refused request. The caller commits."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import defstruct
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.core import (
    Clock,
    Connection,
    Invalid,
    Lock,
    lock_key,
    raw,
    try_lock_studios,
    utcnow,
    wake_after_commit,
)
from engine.events.member_matching import Doubt, find_named, match_events
from engine.events.member_matching import new_member as new_member
from engine.events.parsing import NewEvent
from engine.events.same_sale import lock_sales
from engine.events.unmatched import keep_unmatched, opt_outs_for_all
from engine.models import Event, RefusedRequest, as_json, columns_of, plain, studio_id_of

TOO_OLD_TO_START = timedelta(hours=48)

# Sent without the columns that have their defaults, which the statement takes from one row of defaults.
_EventRow: Any = defstruct("Event", [], bases=(plain(Event),), omit_defaults=True)
# Inserts by external id, so that overlapping requests cannot deadlock, and queues in the request's order.
_STORE = f"""
    WITH stored AS (
        INSERT INTO events ({columns_of(Event).replace("t.", "")})
        SELECT {columns_of(Event)} FROM json_populate_recordset(json_populate_record(NULL::events, %s), %s) t
        ORDER BY external_id COLLATE "C"
        ON CONFLICT (external_id, studio_id) WHERE external_id IS NOT NULL DO NOTHING
        RETURNING studio_id, member_id, arrived_at, id,
            CASE WHEN NOT (enrolled OR imported OR history) THEN type END)
    INSERT INTO inputs (studio_id, member_id, at, event_id, priority_group) SELECT * FROM stored ORDER BY id"""
_FREE = "CASE WHEN pg_try_advisory_lock({0}) THEN pg_advisory_unlock({0}) END"
KEPT = 100


class IntakeResult(NamedTuple):
    accepted: int
    duplicates: int


def accept(
    session: Session,
    events: Sequence[NewEvent],
    *,
    source: str = "api",
    history: bool = False,
    clock: Clock = utcnow,
    screen: Callable[[Sequence[NewEvent], bool], Sequence[NewEvent]] | None = None,
) -> IntakeResult:
    """Logs and queues the events whose ids are new, and creates the members that they name.

    An event whose member is in doubt waits for staff, and counts as accepted. `screen` is given the events and
    whether all their members exist, and returns those to store. The others count as duplicates.
    """
    db, studio_id = raw(session), studio_id_of(session)
    # The studio's batches wait for this lock, so a frozen web process must lose it.
    [(restored_at, *_)] = db.execute(
        """SELECT (SELECT doubtful_until FROM installation),
                  set_config('idle_in_transaction_session_timeout', '8s', true),
                  pg_advisory_xact_lock_shared(%s::int, %s::int)""",
        lock_key(Lock.INTAKE, studio_id),
        prepare=True,
    )
    now = clock()
    fresh: Sequence[NewEvent] = _without_repeated_ids(events)
    sales = lock_sales(db, studio_id, fresh)
    keys = find_named(db, studio_id, {event.member for event in fresh})
    doubts: list[Doubt] = []
    copies: list[tuple[NewEvent, UUID]] = []
    all_known = all(event.member in keys for event in fresh)
    if screen:
        fresh = screen(fresh, all_known)
    if all_known:
        matched = [(event, keys[event.member]) for event in fresh]
    else:
        matched, doubts = match_events(db, studio_id, fresh, keys, now)
        keep_unmatched(db, studio_id, doubts, source, history, now)
        copies = [copy for doubt in doubts for copy in opt_outs_for_all(doubt)]
    if sales:
        sales.pair(matched, source, now)
    # After a restore, senders repeat the events that the backup lacks. Each counts as having arrived on time.
    resent_until = None if history else restored_at
    rows = [
        _EventRow(
            external_id=event.external_id,
            member_id=member_id,
            type=event.type,
            subject=event.subject,
            occurred_at=min(event.occurred_at or now, now),
            arrived_at=event.occurred_at
            if resent_until and event.occurred_at and event.occurred_at <= resent_until
            else now,
            undated=event.occurred_at is None,
            payload=event.payload,
            source=source,
            history=history or (event.occurred_at or now) < now - TOO_OLD_TO_START,
            subject_kind=event.subject_kind,
            workflow_key=event.workflow_key,
            imported=event.imported,
            enrolled=event.enrolled,
        )
        for event, member_id in (*matched, *copies)
    ]
    defaults = as_json(plain(Event)(studio_id=studio_id))
    stored = db.execute(_STORE, [defaults, as_json(rows)], prepare=True).rowcount if rows else 0
    if stored:
        wake_after_commit(session, studio_id)
    accepted = stored - len(copies) + len(doubts)
    return IntakeResult(accepted, len(events) - accepted)


def wait_for_arrivals(db: Connection, studio_id: UUID) -> None:
    """Returns once every event stamped before this call is committed, so that no deadline misses one."""
    key = lock_key(Lock.INTAKE, studio_id)
    db.execute("SELECT pg_advisory_lock(%s::int, %s::int), pg_advisory_unlock(%s::int, %s::int)", key + key)


def without_arrivals(db: Connection, studio_ids: list[UUID]) -> list[UUID]:
    """Returns the studios for which `wait_for_arrivals` would not have had to wait."""
    return try_lock_studios(db, Lock.INTAKE, studio_ids, _FREE)


def recheck_members(
    session: Session, member_ids: Collection[UUID], at: datetime, priority_group: str | None = None
) -> None:
    """Has the engine recheck these members' segments, dates and message outcomes."""
    if member_ids:
        studio_id = studio_id_of(session)
        raw(session).execute(
            """INSERT INTO inputs (studio_id, member_id, at, priority_group)
               SELECT %s, unnest(%b::uuid[]), %s, %s""",
            [studio_id, list(member_ids), at, priority_group],
        )
        wake_after_commit(session, studio_id)


def _without_repeated_ids(events: Sequence[NewEvent]) -> list[NewEvent]:
    first: dict[str | int, NewEvent] = {}
    for index, event in enumerate(events):
        first.setdefault(event.external_id or index, event)
    return list(first.values())


def note_refusal(session: Session, error: Invalid) -> None:
    session.add(RefusedRequest(detail={"errors": [asdict(problem) for problem in error.problems]}))
    newest = select(RefusedRequest.id).order_by(RefusedRequest.id.desc())
    old = select(RefusedRequest.id).where(RefusedRequest.id <= newest.offset(KEPT).limit(1).scalar_subquery())
    session.execute(
        delete(RefusedRequest).where(RefusedRequest.id.in_(old.with_for_update(skip_locked=True)))
    )
