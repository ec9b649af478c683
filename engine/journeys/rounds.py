"""Claims members who have something due, and runs them as one batch in one transaction."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from datetime import datetime
from uuid import UUID

from sqlalchemy.orm import Session

from engine.database import Connection, begin_keyed_work, raw
from engine.journeys.batch import Batch
from engine.journeys.downtime import load_downtime
from engine.journeys.loading import load_states, save_states
from engine.journeys.questions import run_together
from engine.journeys.state import MemberState
from engine.journeys.timeline import Arrival, catch_up, settle
from engine.models.events import Event
from engine.models.members import Member
from engine.models.rows import columns_of, fetch, plain
from engine.models.tenancy import studio_id_of
from engine.records.intake import wait_for_arrivals
from engine.workflows.setup import hold_setup

BATCH_SIZE = 500
# With few members each may bring more inputs, but none may keep a batch open for long.
_INPUTS_PER_SLOT, _MOST_INPUTS_OF_ONE = 8, 250

NOT_SET_ASIDE = (
    "NOT EXISTS (SELECT FROM set_asides s WHERE (s.studio_id, s.member_id) = ({0}.studio_id, {0}.{1}))"
)
_DUE_MEMBERS = f"""
    JOIN (
        SELECT member_id, min(at) AS at FROM (
            (SELECT member_id, at FROM inputs i WHERE studio_id = %(studio)s AND at <= %(now)s
             AND {NOT_SET_ASIDE.format("i", "member_id")} ORDER BY number LIMIT %(candidates)s)
            UNION ALL
            (SELECT member_id, wake_at FROM journeys j WHERE studio_id = %(studio)s AND wake_at <= %(timers)s
             AND {NOT_SET_ASIDE.format("j", "member_id")} ORDER BY wake_at LIMIT %(candidates)s)
            UNION ALL
            (SELECT id, wake_at FROM members m WHERE studio_id = %(studio)s AND wake_at <= %(timers)s
             AND {NOT_SET_ASIDE.format("m", "id")} ORDER BY wake_at LIMIT %(candidates)s)
        ) due GROUP BY member_id ORDER BY at
    ) due ON t.studio_id = %(studio)s AND t.id = due.member_id
    ORDER BY due.at LIMIT %(size)s FOR NO KEY UPDATE OF t SKIP LOCKED"""


class Round:
    """One batch. `timers_until` is normally `now`; a simulation holds back timers that tie with a later entry."""

    def __init__(
        self, session: Session, now: datetime, size: int = BATCH_SIZE, timers_until: datetime | None = None
    ) -> None:
        self.db, self.studio_id = raw(session), studio_id_of(session)
        self.now, self.size, self.timers_until = now, size, timers_until or now
        begin_keyed_work(self.db, patience=8)
        wait_for_arrivals(self.db, self.studio_id)
        self.batch = Batch(self.db, hold_setup(session), load_downtime(self.db, now))

    def claim_due(self) -> list[Member]:
        params = {
            "studio": self.studio_id,
            "now": self.now,
            "timers": self.timers_until,
            "size": self.size,
            "candidates": self.size * 4,
        }
        return fetch(self.db, Member, _DUE_MEMBERS, params)

    def claim(self, member_ids: list[UUID]) -> list[Member]:
        """Waits for these members."""
        query = "WHERE studio_id = %s AND id = ANY(%b) ORDER BY id FOR NO KEY UPDATE"
        return fetch(self.db, Member, query, [self.studio_id, member_ids])

    def run(self, members: list[Member], then: Callable[[MemberState], Awaitable[None]] | None = None) -> int:
        """Returns how many inputs it took. With `then`, takes them all and does that for each member after."""
        most = (
            None
            if then
            else 1
            if self.size == 1
            else min(_MOST_INPUTS_OF_ONE, self.size * _INPUTS_PER_SLOT // len(members))
        )
        arrivals, numbers, unfinished = _take_inputs(
            self.db, [member.id for member in members], self.now, most
        )
        states = load_states(self.batch, members, (e for taken in arrivals.values() for _, e in taken if e))

        async def run_member(state: MemberState) -> None:
            member_id = state.member.id
            await catch_up(
                state, arrivals.get(member_id, ()), None if member_id in unfinished else self.timers_until
            )
            if then:
                state.now = max(state.now, self.now)
                await then(state)
                await settle(state)

        run_together(run_member(state) for state in states.values())
        save_states(self.batch, states.values())
        if numbers:
            self.db.execute(
                "DELETE FROM inputs WHERE studio_id = %s AND number = ANY(%b::bigint[])",
                [self.studio_id, numbers],
            )
        return len(numbers)


def _take_inputs(
    db: Connection, member_ids: list[UUID], now: datetime, most: int | None
) -> tuple[dict[UUID, list[Arrival]], list[int], set[UUID]]:
    """Each member's arrivals in order, the numbers of those inputs, and the members who have more."""
    arrivals: dict[UUID, list[Arrival]] = defaultdict(list)
    numbers, unfinished, event_row = [], set(), plain(Event)
    for member_id, number, at, *event in db.execute(
        f"""SELECT i.member_id, i.number, i.at, {columns_of(Event)}
            FROM unnest(%b::uuid[]) m(id), LATERAL (
                SELECT * FROM inputs WHERE member_id = m.id AND at <= %s ORDER BY at, number LIMIT %s) i
            LEFT JOIN events t ON t.studio_id = i.studio_id AND t.id = i.event_id
            ORDER BY i.at, i.number""",
        [member_ids, now, most and most + 1],
        binary=True,
    ).fetchall():
        if len(arrivals[member_id]) == most:
            unfinished.add(member_id)
        else:
            arrivals[member_id].append((at, event_row(*event) if event[0] else None))
            numbers.append(number)
    return arrivals, numbers, unfinished
