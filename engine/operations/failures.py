"""Words for the operator about an error of the database or the disk."""

import os
from pathlib import Path

from engine.core import OperatorError
from engine.core.disk import is_full, is_out_of_space
from engine.core.settings import settings


def first_line(error: BaseException) -> str:
    """Returns the error's cause, without the statement and the rows that PostgreSQL quotes after it."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]


def full_disk(directory: Path) -> OperatorError:
    return OperatorError(f"The disk of {directory} is full. Make room there, then try again.")


def blame_full_disk(error: Exception) -> OperatorError | None:
    """Returns the error to show in its place, if a full disk has caused this one."""
    temporary = Path(os.environ.get("TMPDIR", "/tmp"))
    # Python reports it so when it can write in none of the usual places.
    if not is_out_of_space(error) and "No usable temporary directory" not in str(error):
        return None
    is_ours = isinstance(error, OSError) or not settings().database_url
    full = next(filter(is_full, (settings().data_dir, temporary)), None) if is_ours else None
    # What failed may have given its space back, or the disk may be the database server's.
    return full_disk(full) if full else OperatorError(f"A disk ran out of room: {first_line(error)}")
