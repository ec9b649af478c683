"""Tells when a full disk is the cause of a failure."""

import errno
import shutil
from pathlib import Path

from psycopg.errors import DiskFull

from engine.core.database import is_outage
from engine.core.settings import settings

_WAL_FILE_BYTES = 16 * 2**20  # PostgreSQL stops when it cannot add one file to its write-ahead log


def is_full(path: Path) -> bool:
    """Whether the disk that holds the path, or would hold it, has too little room to work with."""
    existing = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    return shutil.disk_usage(existing).free < _WAL_FILE_BYTES


def is_out_of_space(error: BaseException) -> bool:
    error = getattr(error, "orig", None) or error
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # A database that has run out of room may have stopped, and then only refuses connections.
    return isinstance(error, DiskFull) or (is_outage(error) and is_full(settings().data_dir))
