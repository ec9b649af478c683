"""Actors that move journeys. None is retried: what a failed run leaves in PostgreSQL, `arm_timers` finds."""

from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

import dramatiq
from dramatiq import Actor
from sqlalchemy import event
from sqlalchemy.orm import Session

from engine.core import Connection, begin_keyed_work, end_frozen_work, preparing, raw, utcnow
from engine.core.redis import redis_client, try_redis
from engine.core.settings import settings
from engine.delivery.outbox import next_sending
from engine.jobs.bursts import note_burst
from engine.journeys import dispatch as engine
from engine.journeys.dispatch import MOST_STUDIOS, dispatch_together
from engine.journeys.due import next_work
from engine.journeys.due_studios import DueStudios
from engine.journeys.pacing import LONGEST_DEFERRAL_SECONDS, Pacer
from engine.journeys.runner import BATCH_SIZE, IDLE_TIMEOUT_SECONDS
from engine.journeys.segment_sweep import studios_to_sweep, sweep_segments
from engine.workflows.rollouts import continue_rollout, studios_with_rollouts
from tasks.broker import HIGH, LONGEST_DELAY, busy_threads, send_at, session_for
from tasks.delivery import deliver_at, is_sending_at_full_speed
from tasks.heartbeat import BEAT_SECONDS, periodic
from tasks.restored import journeys_wait

_pacers: dict[tuple[str, ...], Pacer] = {}


@dramatiq.actor(queue_name="default", priority=HIGH, max_retries=0, unique=True)
def dispatch_due() -> None:
    """Runs the studios that have events or timers due. A timer is a delayed message to this actor."""
    _run_paced(dispatch_due, partial(_run_shared_batch, dispatch_due))


@dramatiq.actor(queue_name="default", priority=HIGH, max_retries=0, unique=True)
def resume_journeys() -> None:
    """Runs the studios whose journeys have heard from a provider's webhook, such as of an open or a bounce."""
    _run_paced(resume_journeys, partial(_run_shared_batch, resume_journeys))


@dramatiq.actor(queue_name="default", priority=HIGH, max_retries=0, unique=True)
def dispatch(studio_id: str) -> None:
    """Runs a studio that cannot share a batch: it is busy, locked or the only one due."""
    _run_paced(dispatch, _run_batch, studio_id)


@periodic(BEAT_SECONDS, queue="default")
def arm_timers() -> None:
    """Sends, from what PostgreSQL holds, the messages for all work that is due within a minute."""
    with session_for() as session:
        _arm(raw(session))
    # The message for studios that were listed already may have died with a worker.
    for actor in (dispatch_due, resume_journeys):
        if first := _studios_of(actor).first():
            send_at(actor, first)


@periodic(BEAT_SECONDS, queue="default")
def release_frozen_locks() -> None:
    with session_for() as session:
        end_frozen_work(raw(session))


@periodic(BEAT_SECONDS)
def continue_rollouts() -> None:
    """Brings changes of set-up to the journeys that they have yet to reach. Studios take turns, a part each."""
    with session_for() as session:
        studio_ids = deque(studios_with_rollouts(raw(session)))
    while studio_ids:
        with session_for(studio_id := studio_ids.popleft()) as session:
            if continue_rollout(session, utcnow()):
                studio_ids.append(studio_id)


@periodic(30)
def sweep_timed_segments() -> None:
    if journeys_wait():
        return
    with session_for() as session:
        studio_ids = studios_to_sweep(raw(session), utcnow())
    for studio_id in studio_ids:
        with session_for(studio_id) as session:
            sweep_segments(session, utcnow())


@event.listens_for(Session, "after_commit")
def _wake_after_commit(session: Session) -> None:
    if settings().redis_url and not session.in_nested_transaction():
        actor = resume_journeys if session.info.pop("resume", False) else dispatch_due
        _schedule(actor, dict.fromkeys(session.info.pop("wake", ()), utcnow()))


def _pacer_of(actor: Actor[..., None], *args: str) -> Pacer:
    return _pacers.setdefault((actor.actor_name, *args), Pacer())


def _run_paced(actor: Actor[..., None], batch: Callable[..., bool], *args: str) -> None:
    """Works off a backlog, but gives up the thread after each batch if no other is free for what else comes."""
    if journeys_wait():
        return
    pacer = _pacer_of(actor, *args)
    call_others, redis = partial(actor.send, *args), redis_client()
    # Set while a worker that is not sending runs these batches.
    free = f"free:{actor.actor_name}:{list(args)}"

    def run_one() -> bool:
        if more := batch(*args):
            note_burst()
        if is_sending_at_full_speed():
            return False
        try_redis("mark a worker as free", partial(redis.set, free, 1, ex=LONGEST_DEFERRAL_SECONDS))
        return more and busy_threads.any_free()

    if not (is_sending_at_full_speed() and pacer.defer(call_others, partial(redis.exists, free))):
        pacer.run(run_one, call_others)


def _run_shared_batch(actor: Actor[[], None]) -> bool:
    """Runs the studios that have been due longest, together as far as it can. Returns whether more may be due."""
    studio_ids, next_at = _studios_of(actor).take(utcnow(), MOST_STUDIOS)
    if next_at:
        send_at(actor, next_at)
    if len(studio_ids) == 1:
        dispatch.send(str(studio_ids[0]))
    elif studio_ids:
        with session_for() as session:
            members, alone = dispatch_together(session, studio_ids, utcnow)
            for studio_id in alone:
                dispatch.send(str(studio_id))
            _arm(raw(session), [one for one in studio_ids if one not in alone], at_once=bool(members))
        _pacer_of(actor).note_size(members)
    return len(studio_ids) == MOST_STUDIOS


def _run_batch(studio_id: str) -> bool:
    """Runs one batch, and asks for the next behind other studios'. Returns whether the batch was full."""
    pacer, call_others = _pacer_of(dispatch, studio_id), partial(dispatch.send, studio_id)
    with session_for(studio_id) as session:
        was_full = pacer.last_size == BATCH_SIZE  # and so has called the others already
        members = engine.dispatch(session, utcnow, on_full=lambda: was_full or call_others())
        if is_full := members == BATCH_SIZE:
            call_others()
        _arm(raw(session), [UUID(studio_id)], at_once=bool(members), only_messages=is_full)
    pacer.note_size(members)
    return is_full


def _arm(
    db: Connection, studio_ids: list[UUID] | None = None, *, at_once: bool = True, only_messages: bool = False
) -> None:
    """Schedules each studio's next input, timer or message.

    Without `at_once`, work that is already due waits a little: another worker must hold its members.
    """
    begin_keyed_work(db, IDLE_TIMEOUT_SECONDS, kept_plans=True)
    with preparing(db):
        work = [] if only_messages else next_work(db, studio_ids)
        queues, now = next_sending(db, studio_ids), utcnow()
    # A whole second, so that everyone who finds the same work held asks for the same message.
    soon = now if at_once else now.replace(microsecond=0) + timedelta(seconds=1)
    _schedule(dispatch_due, {id: at if at > now else soon for id, at in work if at - now < LONGEST_DELAY})
    for studio_id, channel, at in queues:
        deliver_at(studio_id, channel, at)


def _schedule(actor: Actor[[], None], due: Mapping[UUID, datetime]) -> None:
    """Lists studios for the actor. Only the earliest needs a message: its run sends the next."""

    def add() -> None:
        if first := _studios_of(actor).add(due):
            send_at(actor, first)

    if due:
        try_redis("list studios as due", add)


def _studios_of(actor: Actor[[], None]) -> DueStudios:
    return DueStudios(redis_client(), f"studios:{actor.actor_name}")
