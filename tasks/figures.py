"""Periodic actors that recount Home's figures and send the Monday email."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import is_outage, raw, utcnow
from engine.jobs.bursts import gives_way
from engine.reports.figures.storing import recount, studios_to_recount
from engine.reports.summary.sending import send_summaries, studios_to_summarise
from tasks.broker import session_for
from tasks.heartbeat import periodic

# No further studio is started after this, so that many busy studios take little from the engine.
_SECONDS_A_ROUND = 1

log = logging.getLogger(__name__)


@periodic(10)
@gives_way
def recount_figures() -> None:
    with session_for() as session:
        studio_ids = studios_to_recount(raw(session), utcnow())
    spent = 0.0
    for studio_id in studio_ids:
        with _apart(studio_id) as session:
            began = monotonic()
            recount(session, utcnow())
            spent += monotonic() - began
        if spent > _SECONDS_A_ROUND:
            return


@periodic(60)
def send_monday_emails() -> None:
    with session_for() as session:
        studio_ids = studios_to_summarise(session, utcnow())
    for studio_id in studio_ids:
        with _apart(studio_id) as session:
            send_summaries(session, utcnow())


@contextmanager
def _apart(studio_id: UUID) -> Iterator[Session]:
    """A studio's session, whose fault is logged and does not keep the other studios from their turn."""
    try:
        with session_for(studio_id) as session:
            yield session
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("Could not work out the figures of studio %s", studio_id)
