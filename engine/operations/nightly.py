"""A backup every night, of which the latest few are kept."""

import logging
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Engine, exists, select
from sqlalchemy.orm import Session

from engine.core import MAYBE_OUTAGE, OperatorError
from engine.core.settings import settings
from engine.models import Installation, Studio
from engine.operations.archive import write_backup
from engine.operations.failures import first_line
from engine.operations.status import database_bytes
from engine.operations.trial_restore import drop_abandoned_trial

log = logging.getLogger(__name__)

_HOUR = 3  # on the machine's clock
_RETRY = timedelta(hours=2)
_SPARE_BYTES = 500_000_000


def back_up_if_due(database: Engine, now: datetime) -> None:
    with Session(database) as session, session.begin():
        # `backup_tried_at`, not a lock, keeps other workers away: a backup can take long.
        row = session.get(Installation, 1, with_for_update=True)
        if not row or not _is_due(row, now) or not session.scalar(select(exists(Studio))):
            return
        row.backup_tried_at = now
        size = database_bytes(session)
    error = None
    try:
        _back_up(database, size, now)
        drop_abandoned_trial(database)
    except (OperatorError, *MAYBE_OUTAGE) as failure:
        error = first_line(failure)
        log.error("The nightly backup failed", extra={"error": error})
    with Session(database) as session, session.begin():
        row = session.get_one(Installation, 1)
        row.backup_error = error
        if not error:
            row.backed_up_at = now


def backup_dir() -> Path:
    return settings().backup_dir or settings().data_dir / "backups"


def nightly_backups() -> list[Path]:
    """Lists them, the oldest first."""
    return sorted(backup_dir().glob("nightly-????-??-??.zip"))


def _is_due(row: Installation, now: datetime) -> bool:
    # A rehearsal of a restore must not rotate the real backups away.
    if row.held_since or not settings().backups_kept:
        return False
    last_night = (now.astimezone() - timedelta(hours=_HOUR)).replace(hour=_HOUR, minute=0, second=0)
    may_retry = not row.backup_tried_at or now - row.backup_tried_at >= _RETRY
    return may_retry and (row.backed_up_at or row.created_at) < last_night.replace(microsecond=0)


def _back_up(database: Engine, database_size: int, now: datetime) -> None:
    directory = backup_dir()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for interrupted in directory.glob(".nightly-*"):
        shutil.rmtree(interrupted)
    # A backup that filled the disk would stop the database. It has no indexes, and is compressed.
    if shutil.disk_usage(directory).free < database_size // 4 + _SPARE_BYTES:
        raise OperatorError(f"There is too little free space in {directory}.")
    target = directory / f"nightly-{now.astimezone():%Y-%m-%d}.zip"
    write_backup(database, target)
    log.info("Made the nightly backup", extra={"file": target})
    for old in nightly_backups()[: -settings().backups_kept]:
        old.unlink()
