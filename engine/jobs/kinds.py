"""The base class of every kind of job. `tasks/jobs.py` lists the kinds."""

from datetime import datetime, timedelta
from typing import ClassVar, Self

import msgspec
from sqlalchemy.orm import Session

from engine.core import Connection
from engine.models import Job, Json


class JobKind(msgspec.Struct):
    """A subclass's fields hold what was asked and what was found. They are stored in `Job.data`."""

    name: ClassVar[str]  # stored in `Job.kind`; completes "The ... was cancelled."
    most_running: ClassVar[int] = 2  # in the installation, and never two of one studio
    most_attempts: ClassVar[int] = 1  # raise it only if `run` can safely follow an interrupted run
    own_process: ClassVar[bool] = False  # otherwise it gets a thread in a worker's process
    low_priority: ClassVar[bool] = False  # its own process gives way to all others
    longest_wait: ClassVar[timedelta | None] = None  # in the queue; then it fails
    kept: ClassVar[timedelta | None] = timedelta(days=30)  # once it has ended
    role: ClassVar[str] = "admin"  # the lowest that may watch it; cancelling always takes an admin
    after_interruption: ClassVar[str] = "Run it again."

    @classmethod
    def of(cls, job: Job) -> Self:
        return msgspec.convert(job.data, cls, str_keys=True)

    def as_data(self) -> Json:
        data: Json = msgspec.to_builtins(self, str_keys=True)
        return data

    def run(self, session: Session, job: Job) -> None:
        """Does the work. Raises Invalid or Conflict to fail the job with that message.

        Call `running.update_job` before each commit, so that nothing is written after a cancel. What is
        left uncommitted is committed together with this object's fields and the status `done`.
        """
        raise NotImplementedError

    def progress_text(self, job: Job) -> str:
        """What staff read while it runs."""
        return "Working…"

    @classmethod
    def clean_up(cls, session: Session, job: Job) -> None:
        """Runs in the transaction that ends the job, however it ends."""

    @classmethod
    def delete_old(cls, db: Connection, now: datetime) -> None:
        """Deletes every studio's expired jobs of this kind."""
        if cls.kept:
            db.execute("DELETE FROM jobs WHERE kind = %s AND finished_at < %s", [cls.name, now - cls.kept])
