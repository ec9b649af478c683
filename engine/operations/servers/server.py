"""A private server: one directory, one Unix socket, shared by every command that needs it."""

import fcntl
import hashlib
import logging
import os
import re
import signal
import stat
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from engine.core import OperatorError
from engine.core.disk import is_full
from engine.operations.failures import full_disk

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 120  # to start or stop, which includes recovering from a crash
_LOG_LIMIT = 10_000_000
# Bytes of the lock file: one is held alone to start or stop the server, one shared while using it.
_START_STOP, _USERS = 0, 1


class PrivateServer(ABC):
    """The first process that needs it starts it, and the last one to leave stops it.

    The server inherits a lock on its directory. So "the lock is held" means exactly that one of
    its processes lives, whoever started it and however the others died.
    """

    name: str
    stop_signal: signal.Signals

    def __init__(self, data_dir: Path) -> None:
        self.directory = data_dir / self.name
        self.log_file = data_dir / f"{self.name}.log"
        self._pid_file = data_dir / f"{self.name}.pid"
        self._lock_file = data_dir / f"{self.name}.lock"
        self._locks = -1
        self._awaits_room = False
        self._child: subprocess.Popen[bytes] | None = None

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def answers(self) -> bool: ...

    @abstractmethod
    def _prepare(self) -> None:
        """Creates the directory, or checks that it can be used."""

    @abstractmethod
    def _launch(self, directory_fd: int, **options: Any) -> subprocess.Popen[bytes]: ...

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.in_use():
            with self._start_stop_lock():
                if not self.answers():
                    self._require_own()
                    self._prepare()
                    self._start()
            yield

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps other processes from stopping the server. A forked process does not inherit this."""
        self._locks = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            with self._start_stop_lock():
                fcntl.lockf(self._locks, fcntl.LOCK_SH, 1, _USERS)
            yield
        finally:
            with self._start_stop_lock():
                if self._is_last_user():
                    self._stop()
                fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, _USERS)
            os.close(self._locks)

    def restart_if_dead(self) -> None:
        """Starts the server again if it died and its disk has room, without waiting for it."""
        self.short_path()
        if self.alive():
            self._awaits_room = False
        elif not is_full(self.directory):
            log.warning("Restarting a server that died", extra={"server": self.name})
            with self._start_stop_lock():
                self._spawn()
        elif not self._awaits_room:
            self._awaits_room = True
            log.error(
                "The disk is full. The server starts again once there is room", extra={"server": self.name}
            )

    def alive(self) -> bool:
        if self._child:
            self._child.poll()
        with self._directory_lock() as free:
            return free is None

    def short_path(self) -> Path:
        """Returns the directory by a name that fits a socket address (about 100 bytes) and needs no quoting."""
        if re.fullmatch(r"[\w/.-]{1,80}", str(self.directory), re.ASCII):
            return self.directory
        links = Path(f"/tmp/regulars-{os.geteuid()}")
        links.mkdir(mode=0o700, exist_ok=True)
        found = links.lstat()
        if found.st_uid != os.geteuid() or found.st_mode != stat.S_IFDIR | 0o700:
            raise OperatorError(f"{links} is not private. Remove it, or use a shorter REGULARS_DATA_DIR.")
        link = links / hashlib.sha256(bytes(self.directory)).hexdigest()[:20]
        with suppress(FileExistsError):
            link.symlink_to(self.directory)
        return link

    def _require_own(self) -> None:
        """Refuses another user's server: root could start it, but would leave files its owner cannot replace."""
        if self._lock_file.stat().st_uid != os.geteuid():
            owner = self._lock_file.owner()
            raise OperatorError(
                f"{self.directory.parent} belongs to the user {owner}. Run this as that user."
            )

    def _start(self) -> None:
        deadline, spawned = time.monotonic() + _TIMEOUT_SECONDS, 0
        while not self.answers():
            if time.monotonic() > deadline or (spawned == 2 and not self.alive()):
                raise self._failure_to_start()
            spawned += self._spawn()
            time.sleep(0.02)

    def _failure_to_start(self) -> OperatorError:
        last_lines = " ".join(self.log_file.read_text(errors="replace").splitlines()[-3:])
        # On a full disk the log may not have got the reason.
        if is_full(self.directory):
            return full_disk(self.directory.parent)
        return OperatorError(f"{self.name} did not start. {self.log_file} ends with: {last_lines}")

    def _spawn(self) -> bool:
        with self._directory_lock() as directory_fd:
            if directory_fd is None:
                return False
            if self._child:
                self._child.poll()
            if self.log_file.exists() and self.log_file.stat().st_size > _LOG_LIMIT:
                self.log_file.replace(f"{self.log_file}.old")
            self.log_file.touch(0o600)
            with self.log_file.open("ab") as output:
                # In its own session, so that Ctrl-C stops the workers before their database.
                self._child = self._launch(
                    directory_fd,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[directory_fd],
                    start_new_session=True,
                )
            try:
                self._pid_file.write_text(str(self._child.pid))
            except OSError:
                self._child.send_signal(self.stop_signal)  # no later command could find it to stop it
                raise
            return True

    def _stop(self) -> None:
        if self.directory.exists() and self.alive():
            with suppress(ProcessLookupError, FileNotFoundError, ValueError):  # see `_spawn`
                os.kill(int(self._pid_file.read_text()), self.stop_signal)
            deadline = time.monotonic() + _TIMEOUT_SECONDS
            while self.alive() and time.monotonic() < deadline:
                time.sleep(0.02)
        if self._child:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)

    def _is_last_user(self) -> bool:
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _USERS)
        except (BlockingIOError, PermissionError):
            return False
        return True

    @contextmanager
    def _start_stop_lock(self) -> Iterator[None]:
        fcntl.lockf(self._locks, fcntl.LOCK_EX, 1, _START_STOP)
        try:
            yield
        finally:
            fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, _START_STOP)

    @contextmanager
    def _directory_lock(self) -> Iterator[int | None]:
        """Yields the locked directory, or None while the server has it."""
        directory_fd = os.open(self.directory, os.O_RDONLY)
        try:
            try:
                fcntl.flock(directory_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield directory_fd
        finally:
            os.close(directory_fd)
