"""Periodic jobs that keep results and lift up to date."""

from collections.abc import Callable

from engine.database import Connection, raw
from engine.insight.counting.counts import fold_deltas
from engine.insight.counting.measuring import measure_due
from engine.journeys.stragglers import note_stragglers
from engine.models.base import utcnow
from tasks.broker import session_for, wake
from tasks.heartbeat import periodic


@periodic(4)
def fold_counts() -> None:
    _take_a_turn("fold_counts", fold_deltas)


@periodic(20)
def measure_trials() -> None:
    _take_a_turn("measure_trials", lambda db: measure_due(db, utcnow()))


@periodic(20)
def count_stragglers() -> None:
    _take_a_turn("count_stragglers", note_stragglers)


def _take_a_turn(job: str, work: Callable[[Connection], bool]) -> None:
    """Queues the job again if `work` says that more remains."""
    with session_for() as session:
        more = work(raw(session))
        session.commit()
    if more:
        wake("run_periodic", f"{__name__}.{job}", queue="chores")
