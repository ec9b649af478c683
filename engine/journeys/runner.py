"""Claims members who have something due, and runs them as one batch in one transaction."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from time import sleep
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import (
    INSTANT,
    Conflict,
    Connection,
    begin_keyed_work,
    end_kept_plans,
    end_keyed_work,
    preparing,
    raw,
)
from engine.core.adapters import ArrayOf
from engine.events.intake import wait_for_arrivals
from engine.journeys.batch import Batch
from engine.journeys.batched_queries import run_together
from engine.journeys.downtime import Downtime, load_downtime
from engine.journeys.due import claim_due, claim_urgent, count_due
from engine.journeys.loading import load_states, save_states, unfinished_journeys
from engine.journeys.member_state import MemberState
from engine.journeys.timeline import Arrival, catch_up, finish_effects
from engine.models import Event, Member, as_json, columns_of, fetch, plain, studio_id_of
from engine.models.location_limits import require_no_limit
from engine.workflows.rollouts import move_if_pending
from engine.workflows.setup import Setup, lock_setup

BATCH_SIZE = 1000
# With few members each may bring more inputs, but none may keep a batch open for long.
_INPUTS_PER_MEMBER, _MOST_INPUTS_OF_ONE = 4, 250
IDLE_TIMEOUT_SECONDS = 8  # how long a frozen process keeps a batch's locks

Then = Callable[[MemberState], Awaitable[None]]
MOST_BACKLOG = 20_000  # inputs and timers: a few seconds' work
# OFFSET 0 keeps the look-up of each event to its key.
_INPUTS = f"""
    SELECT m.place, i.ctid::text, i.at, t.id IS NOT NULL, {columns_of(Event)}
    FROM unnest(%b::uuid[]) WITH ORDINALITY m(id, place), LATERAL (
        SELECT *, ctid FROM inputs WHERE member_id = m.id AND at <= %s ORDER BY at, number LIMIT %s) i
    LEFT JOIN LATERAL (SELECT * FROM events WHERE (studio_id, id) = (i.studio_id, i.event_id) OFFSET 0) t ON true
    ORDER BY m.place, i.at, i.number"""


@dataclass(slots=True)
class _Queue:
    """The inputs that a batch takes of one member, in order."""

    member: Member
    arrivals: list[Arrival]
    has_more: bool = False


class BatchRunner:
    """One batch of one studio.

    `timers_until` is normally `now`; a simulation holds back timers that tie with a later entry.
    """

    def __init__(
        self, session: Session, now: datetime, size: int = BATCH_SIZE, timers_until: datetime | None = None
    ) -> None:
        require_no_limit(session)
        self.db, self.studio_id = raw(session), studio_id_of(session)
        self.now, self.size = now, size
        begin_keyed_work(self.db, IDLE_TIMEOUT_SECONDS, kept_plans=True)
        with preparing(self.db):
            wait_for_arrivals(self.db, self.studio_id)
            self.setup = lock_setup(session)
            downtime = load_downtime(self.db, now, [self.studio_id])
        end_kept_plans(self.db)
        self.timers_until = timers_until or downtime.behind_since.get(self.studio_id, now)
        self.batch = Batch(self.db, [self.setup], downtime)

    def claim_due(self) -> list[Member]:
        return claim_due(self.db, [self.studio_id], self.now, self.timers_until, self.size)

    def claim_urgent(self) -> list[Member]:
        return claim_urgent(self.db, self.studio_id, self.now, self.size)

    def claim(self, member_ids: list[UUID]) -> list[Member]:
        """Locks these members, waiting for any that another transaction holds."""
        query = "WHERE studio_id = %s AND id = ANY(%b) ORDER BY id FOR NO KEY UPDATE"
        return fetch(self.db, Member, query, [self.studio_id, member_ids])

    def run(self, members: list[Member], then: Then | None = None) -> int:
        """Runs the members, and returns how many inputs it took. With `then`, takes all and then calls it for each."""
        most = None if then else _inputs_each(self.size, len(members))
        return _run_batch(self.batch, members, self.now, self.timers_until, most, then)


def run_due(
    db: Connection, setups: Mapping[UUID, Setup], now: datetime, timers_until: datetime, downtime: Downtime
) -> int:
    """Runs one batch of the studios whose set-ups the caller holds. Returns its number of members."""
    if members := claim_due(db, list(setups), now, timers_until, BATCH_SIZE):
        batch = Batch(db, setups.values(), downtime)
        _run_batch(batch, members, now, timers_until, _inputs_each(BATCH_SIZE, len(members)))
    return len(members)


def _inputs_each(size: int, members: int) -> int:
    return 1 if size == 1 else min(_MOST_INPUTS_OF_ONE, size * _INPUTS_PER_MEMBER // members)


def _run_batch(
    batch: Batch,
    members: list[Member],
    now: datetime,
    timers_until: datetime,
    most_inputs: int | None,
    then: Then | None = None,
) -> int:
    batch.now = now
    queues, taken = _take_inputs(batch.db, members, now, most_inputs)
    journeys = unfinished_journeys(batch.db, members)
    if move_if_pending(batch.db, {key: studio.setup for key, studio in batch.studios.items()}, journeys):
        journeys = unfinished_journeys(batch.db, members)
    if not then and not all(queue.arrivals for queue in queues):
        # Another worker may have finished with some between their being found due and being locked.
        due = {j.member_id for j in journeys if j.wake_at and j.wake_at <= timers_until}
        due.update(queue.member.id for queue in queues if queue.arrivals)
        due.update(member.id for member in members if member.wake_at and member.wake_at <= timers_until)
        queues = [queue for queue in queues if queue.member.id in due]
        members, journeys = [queue.member for queue in queues], [j for j in journeys if j.member_id in due]
    # A step keeps an urgent journey's two timers the same. What moves one alone has woken many journeys.
    woken_in_bulk = {j for j in journeys if j.held or j.urgent_at != j.wake_at}
    events = (event for queue in queues for _, event in queue.arrivals if event)
    states = load_states(batch, members, journeys, events)

    async def run_member(state: MemberState, queue: _Queue) -> None:
        await catch_up(state, queue.arrivals, None if queue.has_more else timers_until, in_step=True)
        if then:
            state.now = max(state.now, now)
            await then(state)
            await finish_effects(state)

    run_together(map(run_member, states, queues), batch.keep_alive)
    save_states(batch, states, woken_in_bulk)
    if taken:
        # A row's ctid holds until the end of the transaction that read it, as inputs are never updated.
        query = "DELETE FROM inputs WHERE ctid = ANY(ARRAY(SELECT json_array_elements_text(%s)::tid))"
        batch.db.execute(query, [as_json(taken)])
    return len(taken)


def _take_inputs(
    db: Connection, members: list[Member], now: datetime, most: int | None
) -> tuple[list[_Queue], list[str]]:
    """Returns each member's queue, and the ctids of the inputs in them."""
    queues, taken, event_row = [_Queue(member, []) for member in members], [], plain(Event)
    ids = ArrayOf("uuid", [member.id for member in members])
    for row in db.execute(_INPUTS, [ids, now, most and most + 1], binary=True).fetchall():
        place, ctid, at, has_event = row[:4]
        queue = queues[place - 1]
        if len(queue.arrivals) == most:
            queue.has_more = True
        else:
            queue.arrivals.append((at, event_row(*row[4:]) if has_event else None))
            taken.append(ctid)
    return queues, taken


def wait_for_workers(db: Connection, studio_id: UUID, now: datetime) -> None:
    """Waits while the workers shrink what was due at `now`. Unlike `work_off_backlog`, they keep sending."""
    before = MOST_BACKLOG + 1
    while BATCH_SIZE < (due := count_due(db, [studio_id], now, before)[0][1]) < before:
        before = due
        sleep(1)


def work_off_backlog(db: Connection, setup: Setup, now: datetime) -> None:
    """Runs all that is due, or raises Conflict if that is too much. The caller holds the set-up's exclusive lock."""
    studio_id = setup.definitions.studio.id
    begin_keyed_work(db, IDLE_TIMEOUT_SECONDS)
    [(_, due)] = count_due(db, [studio_id], now, MOST_BACKLOG + 1)
    if due > MOST_BACKLOG:
        raise Conflict(
            f"Over {MOST_BACKLOG:,} events and timers have yet to meet the live version. Try again in a minute."
        )
    # Like an event, the change comes before the timers of the same moment.
    downtime = load_downtime(db, now, [studio_id])
    while due and run_due(db, {studio_id: setup}, now, now - INSTANT, downtime):
        pass
    end_keyed_work(db)
