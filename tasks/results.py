"""Periodic jobs that keep results and lift up to date."""

from engine.database import raw
from engine.insight.counting.counts import fold_deltas
from engine.insight.counting.measuring import measure_due
from engine.models.base import utcnow
from tasks.broker import session_for, wake
from tasks.heartbeat import periodic


@periodic(4)
def fold_counts() -> None:
    with session_for() as session:
        more = fold_deltas(raw(session))
        session.commit()
    if more:
        wake("run_periodic", f"{__name__}.fold_counts", queue="chores")


@periodic(20)
def measure_trials() -> None:
    with session_for() as session:
        more = measure_due(raw(session), utcnow())
        session.commit()
    if more:
        wake("run_periodic", f"{__name__}.measure_trials", queue="chores")
