"""Periodic actors that keep members' lapse risk current."""

from time import monotonic

from engine.core import raw, utcnow
from engine.jobs.bursts import gives_way
from engine.risk.announcing import announce_at_risk, studios_with_news
from engine.risk.schedule import queue_refreshes, recent_visitors, rescore
from tasks.broker import session_for
from tasks.heartbeat import periodic
from tasks.restored import journeys_wait

_LONGEST_RUN_SECONDS = 2  # then other actors get the thread


@periodic(10)
@gives_way
def refresh_risks() -> None:
    with session_for() as session:
        queue_refreshes(session, utcnow())


@periodic(20)
def rescore_visitors() -> None:
    with session_for() as session:
        visitors = recent_visitors(raw(session), utcnow())
    deadline = monotonic() + _LONGEST_RUN_SECONDS
    for studio_id, member_ids in visitors:
        if monotonic() > deadline:
            rescore_visitors.send()
            return
        with session_for(studio_id) as session:
            rescore(session, member_ids, utcnow())


@periodic(30)
def announce_risks() -> None:
    if journeys_wait():  # a check-in that the backup lacks may be about to come again
        return
    with session_for() as session:
        studio_ids = studios_with_news(raw(session), utcnow())
    for studio_id in studio_ids:
        with session_for(studio_id) as session:
            announce_at_risk(session, utcnow())
