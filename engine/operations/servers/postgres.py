"""The private PostgreSQL. Its socket lies in its own directory, which no other user can enter."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from psycopg.pq import PGconn, Ping

from engine.core import OperatorError
from engine.operations.failures import full_disk
from engine.operations.programs import SystemPackage, newest_postgres, postgres_programs
from engine.operations.servers.server import PrivateServer

_PORT = 5432  # only names the socket
# Written once, so that an operator's changes to postgresql.conf, or ALTER SYSTEM, stay.
_TUNING = """
max_connections = 200
shared_buffers = 256MB
work_mem = 16MB
maintenance_work_mem = 128MB
max_wal_size = 2GB
random_page_cost = 1.1
# Queues such as `inputs` turn over in seconds, and their dead rows slow each claim until vacuumed.
autovacuum_naptime = 10s
autovacuum_vacuum_scale_factor = 0.05
autovacuum_vacuum_insert_scale_factor = 0.05
autovacuum_analyze_scale_factor = 0.05
autovacuum_vacuum_cost_limit = 1000
# Statements and their details hold members' data.
log_min_error_statement = panic
log_error_verbosity = terse
log_checkpoints = off
"""


class PrivatePostgres(PrivateServer):
    name = "postgres"
    stop_signal = signal.SIGINT  # PostgreSQL's "fast" shutdown

    def __init__(self, data_dir: Path, *, durable: bool = True) -> None:
        super().__init__(data_dir)
        self._durable = durable

    @property
    def url(self) -> str:
        return f"postgresql://regulars@/postgres?host={self.short_path()}&port={_PORT}"

    @property
    def version(self) -> int:
        return int((self.directory / "PG_VERSION").read_text())

    def answers(self) -> bool:
        return PGconn.ping(f"{self.url}&connect_timeout=2".encode()) == Ping.OK

    def _prepare(self) -> None:
        if not self.directory.exists():
            self._create()
        if self.version not in postgres_programs():
            install = SystemPackage(
                f"postgresql-{self.version}", f"postgresql@{self.version}"
            ).install_command
            raise OperatorError(
                f"The data in {self.directory} needs PostgreSQL {self.version}, which is not installed. "
                f"Install it with: {install}. To move to a newer version, then run `regulars backup` and "
                "`regulars restore` into an empty data directory, or restore the latest nightly backup."
            )

    def _create(self) -> None:
        """Creates the cluster under another name until it is whole, so that an interruption leaves nothing."""
        initdb, owner = postgres_programs()[newest_postgres()].resolve().with_name("initdb"), _owner()
        draft = self.directory.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if owner:
            os.chown(draft, owner["user"], owner["group"])
        # Sorting by bytes is fast and survives upgrades of the C library; lower() still knows Unicode.
        letters = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        arguments = ["--username=regulars", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        arguments += [f"--lc-ctype={letters}", *([] if self._durable else ["--no-sync"])]
        draft_fd = os.open(draft, os.O_RDONLY)
        try:
            done = subprocess.run(
                [initdb, *arguments, "--pgdata", _reachable_path(draft, draft_fd)],
                capture_output=True,
                text=True,
                pass_fds=[draft_fd],
                **_isolated(),
            )
        finally:
            os.close(draft_fd)
        if done.returncode:
            shutil.rmtree(draft, ignore_errors=True)
            if "No space left on device" in done.stderr:
                raise full_disk(self.directory.parent)
            raise OperatorError(f"Could not create a database in {draft}: {done.stderr.strip()}")
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(_TUNING)
        draft.rename(self.directory)

    def _launch(self, directory_fd: int, **options: Any) -> subprocess.Popen[bytes]:
        self._remove_stale_locks()
        path = _reachable_path(self.short_path(), directory_fd)
        arguments = ["-D", path, "-k", path, "-h", "", "-p", str(_PORT), *([] if self._durable else ["-F"])]
        return subprocess.Popen([postgres_programs()[self.version], *arguments], **options, **_isolated())

    def _remove_stale_locks(self) -> None:
        """Removes stale lock files, since PostgreSQL refuses to start while any process has its old pid."""
        for lock in (self.directory / "postmaster.pid", self.directory / f".s.PGSQL.{_PORT}.lock"):
            with suppress(FileNotFoundError, ValueError, psutil.Error):
                holder = psutil.Process(int(lock.read_text().partition("\n")[0]))
                if holder.status() != psutil.STATUS_ZOMBIE and holder.name() == "postgres":
                    continue
            lock.unlink(missing_ok=True)


def _owner() -> dict[str, Any]:
    """Returns the process options that switch to `postgres` under root, which PostgreSQL refuses to run as."""
    if os.geteuid() != 0:
        return {}
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        raise OperatorError(
            "PostgreSQL cannot run as root, and there is no `postgres` user. Run Regulars as another user."
        ) from None
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _isolated() -> dict[str, Any]:
    """Returns process options that pass on neither our secrets nor stray PG* variables."""
    return {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}, **_owner()}


def _reachable_path(directory: Path, directory_fd: int) -> str:
    """Returns a path that the `postgres` user can open even when the directories above are closed to it."""
    if os.geteuid() == 0 and sys.platform == "linux":
        return f"/proc/self/fd/{directory_fd}/."
    return str(directory)
