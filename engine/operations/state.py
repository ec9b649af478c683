"""The installation's own row."""

from sqlalchemy import Engine, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from engine.core import OperatorError, raw
from engine.core.settings import SECRET_FILE, settings
from engine.models import Installation
from engine.operations.dating_back import date_back


def installation(session: Session) -> Installation:
    if row := session.get(Installation, 1):
        return row
    session.execute(insert(Installation).values(secret_digest=_digest()).on_conflict_do_nothing())
    return session.get_one(Installation, 1)


def release_sending(session: Session) -> bool:
    """Ends the hold, and returns whether there was one. The next heartbeat finds the messages."""
    row = installation(session)
    was_held, row.held_since = row.held_since is not None, None
    if was_held and row.lost_since and row.doubtful_until:
        date_back(raw(session), row.lost_since, row.doubtful_until)
    return was_held


def check_secret(session: Session) -> None:
    # Only this column, since a backup checks before migrating.
    digest = session.scalar(select(Installation.secret_digest)) or installation(session).secret_digest
    if digest != _digest():
        raise OperatorError(
            "This database was set up with another secret. Set SECRET_KEY to the one in use, which is in "
            f"the file `{SECRET_FILE}` of the first machine's data directory. If it is lost or leaked, "
            "`regulars migrate --new-secret` accepts this one: stored credentials must then be entered "
            "again, and links in messages already sent stop working."
        )


def accept_secret(session: Session) -> None:
    installation(session).secret_digest = _digest()


def check_can_back_up(database: Engine) -> None:
    with Session(database) as session:
        if not table_exists(session, "installation"):
            raise OperatorError(f"There is nothing to back up in {settings().data_dir}.")
        check_secret(session)


def table_exists(session: Session, name: str) -> bool:
    return session.scalar(select(func.to_regclass(name))) is not None


def _digest() -> str:
    return settings().key_for("installation").hex()
