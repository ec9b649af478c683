"""Tells actors whether journeys must wait for a restored installation's release."""

from threading import Event

from engine.journeys.restored import awaits_lost_events
from tasks.broker import session_for

# A restore needs the workers stopped, so one that has seen journeys free need never ask again.
_free = Event()


def journeys_wait() -> bool:
    if not _free.is_set():
        with session_for() as session:
            if not awaits_lost_events(session):
                _free.set()
    return not _free.is_set()
