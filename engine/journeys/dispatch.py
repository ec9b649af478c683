"""Runs batches for real: one studio's, or one that several small studios share.

A member who makes a batch raise is set aside. A shared batch saves the fixed cost of many small ones, and waits
for no studio: one that is busy, locked or part of a batch that raises gets a batch of its own.
"""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from engine.core import (
    Clock,
    Connection,
    begin_keyed_work,
    end_kept_plans,
    is_outage,
    preparing,
    printable,
    raw,
)
from engine.events.intake import without_arrivals
from engine.journeys.downtime import load_downtime
from engine.journeys.due import count_due
from engine.journeys.runner import BATCH_SIZE, IDLE_TIMEOUT_SECONDS, BatchRunner, run_due
from engine.models import Member, SetAside, studio_id_of
from engine.workflows.setup import try_lock_setups

log = logging.getLogger(__name__)
MOST_STUDIOS = 40
BUSY = 200  # inputs and timers: so many that a studio would keep the others waiting


def dispatch(session: Session, clock: Clock, on_full: Callable[[], object] = lambda: None) -> int:
    """Runs one batch and returns its number of members. `on_full` can call in another worker.

    A busy batch may have left a backlog, so a second one then takes the members whose work is urgent.
    """
    batch = BatchRunner(session, clock())
    members = batch.claim_due()
    if len(members) == BATCH_SIZE:
        on_full()
    if max(len(members), _run(session, clock, batch, members)) >= BUSY:
        batch = BatchRunner(session, clock())
        _run(session, clock, batch, batch.claim_urgent())
    return len(members)


def _run(session: Session, clock: Clock, batch: BatchRunner, members: list[Member]) -> int:
    """Runs and commits the batch. Returns how many inputs it took, unless it had to be split."""
    try:
        taken = batch.run(members) if members else 0
        commit_batch(session)
    except Exception as error:
        roll_back(session, error)
        _split(session, clock, [member.id for member in members])
        return 0
    return taken


def commit_batch(session: Session) -> None:
    """Commits without waiting for the disk. A crash can only undo the whole batch, which then runs again.

    None of its messages can have gone: the commit that marks one as sending waits for all earlier commits.
    """
    raw(session).execute("SET LOCAL synchronous_commit = off")
    session.commit()


def _split(session: Session, clock: Clock, member_ids: list[UUID]) -> None:
    if len(member_ids) == 1:
        _step_through(session, clock, member_ids[0])
        return
    for half in (member_ids[: len(member_ids) // 2], member_ids[len(member_ids) // 2 :]):
        try:
            batch = BatchRunner(session, clock())
            if members := batch.claim(half):
                batch.run(members)
            session.commit()
        except Exception as error:
            roll_back(session, error)
            _split(session, clock, half)


def _step_through(session: Session, clock: Clock, member_id: UUID) -> None:
    """Runs one input at a time, so that those before the bad one take effect, then sets the member aside."""
    now = clock()
    try:
        while members := (batch := BatchRunner(session, now, size=1)).claim([member_id]):
            taken = batch.run(members)
            session.commit()
            if not taken:
                return
    except Exception as error:
        roll_back(session, error)
        log.exception("Set aside member %s", member_id)
        row = {
            "studio_id": studio_id_of(session),
            "member_id": member_id,
            "error": printable(repr(error), 2000),
        }
        session.execute(insert(SetAside).values(row).on_conflict_do_nothing())
        session.commit()


def roll_back(session: Session, error: Exception) -> None:
    """Rolls back. An outage is no member's fault, so it is raised again and the heartbeat retries."""
    if is_outage(error):
        session.invalidate()
        raise error
    session.rollback()


class SharedBatchResult(NamedTuple):
    members: int  # how many were run
    alone: list[UUID]  # the studios that need a batch of their own


def dispatch_together(session: Session, studio_ids: list[UUID], clock: Clock) -> SharedBatchResult:
    """Runs and commits one batch, in a session of no studio. Studios that find no room in it stay due."""
    db, now = raw(session), clock()
    try:
        begin_keyed_work(db, IDLE_TIMEOUT_SECONDS, kept_plans=True)
        with preparing(db):
            small, busy = _choose(db, studio_ids, now)
            downtime = load_downtime(db, now, small)
            on_time = [studio_id for studio_id in small if studio_id not in downtime.behind_since]
            setups = try_lock_setups(db, without_arrivals(db, on_time))
        end_kept_plans(db)
        members = run_due(db, setups, now, now, downtime)
        commit_batch(session)
    except Exception as error:
        roll_back(session, error)
        log.warning("A shared batch raised %s, so its studios run one by one", type(error).__name__)
        return SharedBatchResult(0, studio_ids)
    return SharedBatchResult(members, busy + [studio_id for studio_id in small if studio_id not in setups])


def _choose(db: Connection, studio_ids: list[UUID], now: datetime) -> tuple[list[UUID], list[UUID]]:
    """Returns the first small studios that fit, and the busy ones."""
    small, busy, room = [], [], BATCH_SIZE
    for studio_id, due in count_due(db, studio_ids, now, BUSY):
        if due >= BUSY:
            busy.append(studio_id)
        elif 0 < due <= room:
            small.append(studio_id)
            room -= due
    return small, busy
