"""Actors that move journeys."""

from datetime import timedelta
from uuid import UUID

from engine.database import Connection, raw
from engine.journeys import dispatch as engine
from engine.journeys.segment_sweep import studios_to_sweep, sweep_segments
from engine.messages.delivery.outbox import next_sending
from engine.models.base import utcnow
from tasks.broker import actor, session_for, wake
from tasks.heartbeat import BEAT_SECONDS, periodic


# A stream of single events would otherwise get a batch each, and the workers would starve the web server.
@actor(spacing=0.08)
def dispatch(studio_id: str) -> None:
    """One batch, then to the back of the queue, so that studios take turns."""
    with session_for(studio_id) as session:
        worked = engine.dispatch(session, utcnow, on_full=lambda: wake("dispatch", studio_id))
        arm(raw(session), UUID(studio_id), overdue=bool(worked))


@periodic(BEAT_SECONDS, queue="default")
def arm_timers() -> None:
    with session_for() as session:
        arm(raw(session))


def arm(db: Connection, studio_id: UUID | None = None, *, overdue: bool = True) -> None:
    """Wakes each studio for its next input, timer or message. What is due but could not be claimed is
    in other hands for the moment, so without `overdue` it is looked at a little later."""
    # A whole second, so that everyone who finds the same work held asks for the same wake-up.
    soon = None if overdue else utcnow().replace(microsecond=0) + timedelta(seconds=1)
    for studio, at in engine.next_work(db, studio_id):
        wake("dispatch", studio, at=at if at > utcnow() else soon)
    for studio, channel, at in next_sending(db, studio_id):
        wake("deliver", studio, channel, queue="sending", at=at)


@periodic(30)
def sweep_timed_segments() -> None:
    with session_for() as session:
        studio_ids = studios_to_sweep(raw(session), utcnow())
    for studio_id in studio_ids:
        with session_for(studio_id) as session:
            sweep_segments(session, utcnow())
            session.commit()
