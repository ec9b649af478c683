"""Gives workers new processes that need not spend a second loading the application.

A worker cannot fork, as its child would inherit whatever locks the worker's threads hold. It asks the starter,
which only forks. A socket then joins the worker and the new process, and its closing tells each that the other
has ended.
"""

import logging
import os
import pickle
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from threading import Thread
from typing import NoReturn

from engine.core.logs import configure_logging

_LONGEST_REQUEST = 2048  # bytes
_PATIENCE_SECONDS = 20  # for a starter that has died to be replaced

log = logging.getLogger(__name__)


@cache
def request_sockets() -> tuple[socket.socket, socket.socket]:
    """Returns the workers' end and the starter's. The first call must come before they are forked."""
    return socket.socketpair(type=socket.SOCK_DGRAM)


@dataclass
class StartedProcess:
    pid: int
    _socket: socket.socket

    def wait(self) -> None:
        self._socket.recv(1)

    def kill(self) -> None:
        """Kills it, and any processes that it has started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


@contextmanager
def started(work: Callable[[], None]) -> Iterator[StartedProcess]:
    """Runs `work`, which must be small when pickled, in a process that does not outlive the block.

    Raises OSError if no process could be started.
    """
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            socket.send_fds(request_sockets()[0], [pickle.dumps(work)], [theirs.fileno()])
        ours.settimeout(_PATIENCE_SECONDS)
        if not (pid := ours.recv(20)):
            raise ChildProcessError("The starter could not start a process.")
        ours.settimeout(None)
        process = StartedProcess(int(pid), ours)
        try:
            yield process
        finally:
            process.kill()


def serve(requests: socket.socket) -> None:
    """Starts a process for each request, until SIGTERM."""
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that nobody has to wait for those that have ended
    while True:
        request, [descriptor], _, _ = socket.recv_fds(requests, _LONGEST_REQUEST, 1)
        with socket.socket(fileno=descriptor) as worker:
            if os.fork() == 0:
                _run(request, worker)


def _run(request: bytes, worker: socket.socket) -> NoReturn:
    try:
        os.setpgid(0, 0)
        for number in (signal.SIGTERM, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        # Only this process may keep the socket open, or the worker would miss its end.
        worker.set_inheritable(False)
        os.register_at_fork(after_in_child=worker.close)
        worker.sendall(b"%d" % os.getpid())
        Thread(target=_die_with, args=[worker], daemon=True).start()
        pickle.loads(request)()
    except Exception:
        log.exception("A job's process failed")
    finally:
        os._exit(0)


def _die_with(worker: socket.socket) -> None:
    with suppress(ConnectionError):
        worker.recv(1)
    os.killpg(0, signal.SIGKILL)
