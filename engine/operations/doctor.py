"""The checks behind `regulars doctor`."""

from collections.abc import Iterator
from typing import Literal
from urllib.parse import urlsplit

from redis import RedisError
from sqlalchemy import text
from sqlalchemy.orm import Session

from engine.channels.providers.hosts import is_on_the_internet, is_this_machine
from engine.core import OperatorError, utcnow
from engine.core.redis import redis_client
from engine.core.settings import settings
from engine.operations.programs import OLDEST_POSTGRES, dump_program, newest_postgres
from engine.operations.state import check_secret
from engine.operations.status import concerns, is_intake_down, read_status

Finding = tuple[Literal["ok", "note", "problem"], str]

_MOST_CLOCK_DRIFT = 2  # seconds


def examine(session: Session, is_private: bool, workers_alive: bool) -> list[Finding]:
    """Runs every check. `is_private` says whether the database is the private server's."""
    running = [*_workers(workers_alive), *_intake(session, workers_alive)]
    return [*_database(session, is_private), *running, *_work(session), *_settings(session)]


def _database(session: Session, is_private: bool) -> Iterator[Finding]:
    version, fsync, folds, clock = session.execute(
        text("""SELECT current_setting('server_version_num')::int / 10000, current_setting('fsync')::bool,
                       lower('É') = 'é', clock_timestamp()""")
    ).one()
    drift = abs((utcnow() - clock).total_seconds())
    yield "ok", f"PostgreSQL {version} answers" + (f", from {settings().data_dir}." if is_private else ".")
    if version < OLDEST_POSTGRES:
        yield "problem", f"Regulars needs PostgreSQL {OLDEST_POSTGRES} or later."
    if not fsync:
        yield "problem", "fsync is off, so a power cut can lose accepted events. Turn it on."
    if not folds:
        yield "problem", "The database lower-cases only ASCII. Restore into one with a UTF-8 LC_CTYPE."
    if drift > _MOST_CLOCK_DRIFT:
        yield "problem", f"This machine's clock and the database's differ by {drift:.0f} seconds. Run NTP."
    if is_private and (newest := newest_postgres()) > version:
        yield "note", f"To move to PostgreSQL {newest}, back up and restore into an empty directory."
    try:
        dump_program(version)
    except OperatorError as error:
        yield "problem", f"No backup can be made: {error}"


def _workers(alive: bool) -> Iterator[Finding]:
    try:
        redis_client().ping()
    except RedisError as error:
        yield "problem", f"Redis does not answer at REDIS_URL: {error}"
        return
    yield "ok", "Redis answers."
    if alive:
        yield "ok", "The workers are running."
    else:
        yield "note", "No worker is running, so no journey moves. `regulars up` starts them."


def _intake(session: Session, workers_alive: bool) -> Iterator[Finding]:
    if not is_intake_down(session, utcnow()):
        yield "ok", "Events are getting through."
    elif workers_alive:  # otherwise the whole installation is stopped, which has been said
        yield (
            "problem",
            "Events are not getting through, so deadlines are put off. Is the web server running? "
            "If so, its log gives the cause under “Events cannot be accepted”.",
        )


def _work(session: Session) -> Iterator[Finding]:
    status = read_status(session, utcnow())
    yield from (("problem", concern) for concern in concerns(status))
    if status.set_aside:
        yield "problem", f"Members set aside: {status.set_aside}. See {settings().public_url}/operator/system"
    if status.installation.held_since:
        yield "note", "Sending is held since the restore. `regulars release` lets it go on."
    due = ", ".join(f"{queue.count:,} {name}" for name, queue in status.queues.items())
    yield "ok", f"Due now: {due}."
    if backed_up_at := status.installation.backed_up_at:
        yield "ok", f"The last nightly backup is from {backed_up_at:%Y-%m-%d %H:%M %Z}."
    if not settings().backups_kept:
        yield "note", "Nightly backups are off (BACKUPS_KEPT)."


def _settings(session: Session) -> Iterator[Finding]:
    try:
        check_secret(session)
    except OperatorError as error:
        yield "problem", str(error)
    address = settings().public_url
    if not is_on_the_internet(urlsplit(address).hostname or ""):
        yield "note", f"Links in messages lead to {address}, which members cannot reach. Set PUBLIC_URL."
    if not address.startswith("https:") and not is_this_machine(urlsplit(address).hostname):
        yield (
            "problem",
            "PUBLIC_URL is not https, so passwords and keys travel in the clear. Add a TLS proxy.",
        )
    if not settings().smtp_url:
        yield "note", "SMTP_URL is not set: studios without a provider deliver to their preview inbox."
