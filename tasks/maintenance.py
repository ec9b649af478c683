"""Periodic actors that look after the installation, its counts and its event feeds."""

from collections.abc import Callable

from dramatiq import Actor

from engine.core import Connection, raw, utcnow
from engine.delivery.system_emails import forget_expired_emails
from engine.journeys.counters.measuring import measure_due
from engine.journeys.counters.results import roll_up_deltas
from engine.journeys.late_outcomes import record_late_outcomes
from engine.operations.nightly import back_up_if_due
from engine.operations.retention import apply_retention
from engine.reports.feed_silence import alert_owners, studios_to_watch
from engine.services.accounts.tokens import forget_expired_tokens
from engine.services.brake_alerts import announce_brakes, studios_with_new_brakes
from engine.services.geocoding import geocode_pending
from engine.services.holds import forget_finished_holds
from engine.services.signups import forget_expired
from engine.services.task_alerts import announce_tasks, studios_with_new_tasks
from tasks.broker import database, session_for
from tasks.heartbeat import periodic


@periodic(10 * 60)
def nightly_backup() -> None:
    back_up_if_due(database(), utcnow())


@periodic(24 * 60 * 60)
def retention() -> None:
    apply_retention(database(), utcnow())


@periodic(10)
def geocode() -> None:
    geocode_pending(database(), seconds=8)


@periodic(600)
def watch_feeds() -> None:
    with session_for() as session:
        studios = studios_to_watch(session)
    for studio in studios:
        with session_for(studio.id) as session:
            alert_owners(session, studio, utcnow())


@periodic(10)
def announce_new_brakes() -> None:
    with session_for() as session:
        studio_ids = studios_with_new_brakes(session)
    for studio_id in studio_ids:
        with session_for(studio_id) as session:
            announce_brakes(session, utcnow())


@periodic(30)
def announce_new_tasks() -> None:
    with session_for() as session:
        studio_ids = studios_with_new_tasks(session)
    for studio_id in studio_ids:
        with session_for(studio_id) as session:
            announce_tasks(session)


@periodic(3600)
def forget_expired_links() -> None:
    with session_for() as session:
        forget_expired(session, utcnow())
        forget_expired_emails(session, utcnow())
        forget_expired_tokens(session, utcnow())


@periodic(3600)
def tidy_holds() -> None:
    with session_for() as session:
        forget_finished_holds(session, utcnow())


@periodic(4)
def fold_counts() -> None:
    _run_chunk(fold_counts, roll_up_deltas)


@periodic(20)
def measure_experiments() -> None:
    _run_chunk(measure_experiments, lambda db: measure_due(db, utcnow()))


@periodic(20)
def count_late_outcomes() -> None:
    _run_chunk(count_late_outcomes, record_late_outcomes)


def _run_chunk(actor: Actor[[], None], work: Callable[[Connection], bool]) -> None:
    """Commits one chunk of work, and sends the actor again if `work` says that more remains."""
    with session_for() as session:
        more = work(raw(session))
    if more:
        actor.send()
