"""Keeps the figures of what followed messages up to date."""

from engine.core import raw, utcnow
from engine.jobs.bursts import gives_way
from engine.journeys.attribution.updating import studios_to_update, update_some
from tasks.broker import session_for
from tasks.heartbeat import periodic


@periodic(30)
@gives_way
def update_attributions() -> None:
    """Gives each studio one chunk, so that a long history in one holds up no other."""
    with session_for() as session:
        studio_ids = studios_to_update(raw(session), utcnow())
    more = False
    for studio_id in studio_ids:
        with session_for(studio_id) as session:
            more |= update_some(raw(session), studio_id)
    if more:
        update_attributions.send()
