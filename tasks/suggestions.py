"""Keeps “What to turn on next” up to date."""

from engine.core import raw, utcnow
from engine.jobs.bursts import gives_way
from engine.simulation.suggestions.jobs import request_search, studios_due
from tasks.broker import session_for
from tasks.heartbeat import periodic


@periodic(30)
@gives_way
def search_for_suggestions() -> None:
    with session_for() as session:
        due = studios_due(raw(session), utcnow())
    for studio_id in due:
        with session_for(studio_id) as session:
            request_search(session, "Regulars", utcnow())
