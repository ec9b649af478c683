"""What `regulars doctor` says about a backup, from restoring it where that is safe."""

from contextlib import suppress
from pathlib import Path

import psycopg
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from engine.core import OperatorError
from engine.core.settings import settings
from engine.operations.archive import read_manifest
from engine.operations.doctor import Finding
from engine.operations.failures import first_line
from engine.operations.loading import inspect_dump
from engine.operations.schema import head_revision
from engine.operations.status import free_bytes
from engine.operations.trial_restore import NoScratchDatabase, try_restoring

_PROOF_FILE = "backup_proof"  # what was last restored, so that a frequent `doctor` does it once a night
_SPARE_BYTES = 10**9
_MOST_UNSEEN_BYTES = 10**9  # that a trial takes, unasked, from a disk whose free space it cannot see
_GROWTH = 20  # of a database over its backup, for one whose manifest gives no size


def check_backup(database: Engine, file: Path, *, is_private: bool, asked_for: bool) -> Finding:
    """Restores the file, unless that has been done. One that was `asked_for` is always restored again."""
    try:
        manifest, dump = read_manifest(file), inspect_dump(file)
        facts = manifest.taken_at, head_revision(), dump.reader, database.dialect.server_version_info
        proof, proof_file = " ".join(map(str, facts)), settings().data_dir / _PROOF_FILE
        if not asked_for and proof_file.exists() and proof_file.read_text() == proof:
            return "ok", f"{file.name} is undamaged, and an earlier trial restored it."
        # The tables, and as much again for the write-ahead log and for sorting.
        needed = 2 * (manifest.database_bytes or _GROWTH * file.stat().st_size)
        if is_private and free_bytes() < needed + _SPARE_BYTES:
            raise NoScratchDatabase(
                f"that needs {_gigabytes(needed + _SPARE_BYTES)} free in {settings().data_dir}."
            )
        if not is_private and not asked_for and needed > _MOST_UNSEEN_BYTES:
            raise NoScratchDatabase(
                f"that needs {_gigabytes(needed)} on the database's server, whose disk Regulars cannot see. "
                f"If it has the room, run: regulars doctor --backup {file}"
            )
        studios, members = try_restoring(database, file)
    except NoScratchDatabase as reason:
        sentence = f"{file.name} is undamaged, but restoring it was not tried: {reason}"
        return "problem" if asked_for else "note", sentence
    except (OperatorError, OSError, DBAPIError, psycopg.Error) as error:
        return "problem", f"{file.name} did not restore: {first_line(error)}"
    if not asked_for:
        with suppress(OSError):
            proof_file.write_text(proof)
    return "ok", f"{file.name} restores. Studios: {studios:,}; members: {members:,}."


def _gigabytes(size: int) -> str:
    return f"{size / 10**9:,.1f} GB"
