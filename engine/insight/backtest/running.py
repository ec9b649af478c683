"""Replays a studio's history through one document, a set of members at a time. It takes no lock."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from datetime import datetime
from operator import attrgetter
from uuid import UUID

from sqlalchemy.orm import Session

from engine.database import Connection, raw
from engine.insight.backtest.outbox import load_outboxes
from engine.insight.backtest.past import Past, load_pasts
from engine.insight.backtest.replay import Replay
from engine.insight.backtest.report import Findings
from engine.insight.backtest.sandbox import Sandbox, sandbox
from engine.insight.backtest.sweeps import SweepRules
from engine.journeys.questions import run_together
from engine.workflows.setup import Setup

_MOST_MEMBERS, _MOST_EVENTS = 2000, 25_000  # in memory at once
_ARRIVAL = attrgetter("arrived_at")


def backtest(
    session: Session, setup: Setup, start: datetime, end: datetime, on_progress: Callable[[float], None]
) -> Findings:
    findings = Findings()
    for replays, batch, share in replay_studio(session, setup, start, end):
        session.rollback()  # so that no transaction stays open for long
        findings.add(replays, batch)
        on_progress(share)
    return findings


def replay_studio(
    session: Session, setup: Setup, start: datetime, end: datetime
) -> Iterator[tuple[list[Replay], Sandbox, float]]:
    """Each set of members at the end of the period, with the share of the work that is done."""
    [workflow], studio_id, rules = setup.running, setup.definitions.studio.id, SweepRules(setup)
    for member_ids, share in _sets_of_members(raw(session), studio_id):
        db = raw(session)
        pasts = load_pasts(db, studio_id, member_ids, workflow.key)
        outboxes = load_outboxes(db, studio_id, member_ids, workflow.id, start)
        with sandbox(db, setup) as batch:
            replays = [Replay(batch, p.member, end, outboxes[p.member.id], rules) for p in pasts]
            splits = [bisect_left(past.events, start, key=_ARRIVAL) for past in pasts]
            batch.setup = Setup(setup.definitions, {})  # nothing was listening yet
            run_together(
                r.absorb(p.events[:split]) for r, p, split in zip(replays, pasts, splits, strict=True)
            )
            batch.setup = setup
            run_together(_run(*run, start) for run in zip(replays, pasts, splits, strict=True))
        yield replays, batch, share


async def _run(replay: Replay, past: Past, split: int, start: datetime) -> None:
    if split or (past.since and past.since < start):
        await replay.start(start)
    await replay.live_through(past.events[split : bisect_right(past.events, replay.until, key=_ARRIVAL)])
    await replay.run_to(replay.until, inclusive=True)


def _sets_of_members(db: Connection, studio_id: UUID) -> Iterator[tuple[list[UUID], float]]:
    """Members with pasts of like length go together, since a set asks as many questions as its busiest."""
    members = db.execute(
        """SELECT id, 1 + greatest((SELECT count(*) FROM events WHERE member_id = m.id),
                                   2 * (SELECT count(*) FROM bookings WHERE member_id = m.id)) AS size
           FROM members m WHERE studio_id = %s ORDER BY size DESC, id""",
        [studio_id],
        binary=True,
    ).fetchall()
    total, done, size = sum(size for _, size in members), 0, 0
    member_ids: list[UUID] = []
    for member_id, own_size in members:
        member_ids.append(member_id)
        done, size = done + own_size, size + own_size
        if size >= _MOST_EVENTS or len(member_ids) == _MOST_MEMBERS or done == total:
            yield member_ids, done / total
            member_ids, size = [], 0
