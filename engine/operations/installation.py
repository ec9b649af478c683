"""Gives a command the installation's database, whether or not `regulars up` is running."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from engine.core import OperatorError, connect
from engine.core.logs import configure_logging
from engine.core.pooler import refuse_shared_sessions
from engine.core.settings import settings
from engine.models import Studio, scope_to
from engine.operations.restoring import refuse_half_restored
from engine.operations.schema import migrate
from engine.operations.servers.postgres import PrivatePostgres
from engine.operations.servers.redis import PrivateRedis
from engine.operations.servers.server import PrivateServer
from engine.operations.state import check_secret
from engine.operations.trial_restore import drop_abandoned_trial


@contextmanager
def serving() -> Iterator[list[PrivateServer]]:
    """Prepares the database for a command that goes on to fork, and leaves no connection to it open."""
    configure_logging()
    with _servers() as private:
        with open_session() as session:
            check_secret(session)
            session.commit()
            drop_abandoned_trial(session.connection().engine)
        yield private


@contextmanager
def open_session() -> Iterator[Session]:
    """Opens the migrated database, in a session of no studio. It does not commit by itself."""
    with open_database() as database, Session(database, expire_on_commit=False) as session:
        refuse_half_restored(database)
        migrate(database)
        yield session


def enter_studio(session: Session, slug: str) -> None:
    """Scopes the session to the studio that a command names."""
    if not (studio_id := session.scalar(select(Studio.id).filter_by(slug=slug))):
        raise OperatorError(f"There is no studio called “{slug}”.")
    scope_to(session, studio_id)


@contextmanager
def open_database() -> Iterator[Engine]:
    """Opens the database as it is. Meanwhile `settings()` has its URL, and that of a running Redis."""
    with _servers():
        database = connect(settings().database_url)
        try:
            refuse_shared_sessions(database)
            yield database
        finally:
            database.dispose()


@contextmanager
def _servers() -> Iterator[list[PrivateServer]]:
    """Runs a private server for each URL that the settings lack, and fills that URL in."""
    private: list[PrivateServer] = []
    with ExitStack() as stack:
        stack.callback(settings.cache_clear)
        # So that being terminated unwinds, which stops the servers and removes what is half made.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, before)
        for variable, kind in (("DATABASE_URL", PrivatePostgres), ("REDIS_URL", PrivateRedis)):
            if not getattr(settings(), variable.lower()):
                server = kind(settings().make_data_dir())
                stack.enter_context(server.running())
                private.append(server)
                os.environ[variable] = server.url
                stack.callback(os.environ.pop, variable)
        settings.cache_clear()
        yield private
