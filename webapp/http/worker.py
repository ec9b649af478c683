"""Gunicorn's asyncio worker, which talks to all clients on one thread, with limits on those that stall.

Gunicorn's own loop lets a client stall in its first headers, or in reading, for ever, and waits for idle
connections when it stops. Ours keeps a list of connections, so that it can close those.
"""

import asyncio
import gc
import os
import resource
import time
from contextvars import ContextVar
from typing import Any

from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers.gasgi import ASGIWorker

# Longer than Caddy keeps an idle connection (120 s). If we closed first, a POST on its way would get a 502.
IDLE_SECONDS = 150
_MOST_OPEN_FILES = 10_000
_MOST_BUFFERED_BYTES = 2**30  # of unfinished requests and unread answers
_IDLE_WHEN_STOPPING = 1  # seconds

current_connection: ContextVar["ClientConnection"] = ContextVar("current_connection")


class ClientConnection(ASGIProtocol):  # type: ignore[misc]
    """Keeps track of whose turn it is, and of when the client last did its part."""

    def __init__(self, worker: "Worker") -> None:
        super().__init__(worker)
        self.working = False  # the application has the request, so it is the client that waits
        self.active_at = time.monotonic()
        self.received = 0  # bytes since the last answer
        self.sent_eof = False
        self._unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.worker.connections.add(self)
        current_connection.set(self)  # inherited by the tasks that run its requests
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.worker.connections.discard(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self.active_at = time.monotonic()
        self.received += len(data)
        super().data_received(data)

    def eof_received(self) -> bool:
        """Stays open for a client that has sent its request and does not wait, or its event would be lost."""
        self.sent_eof = True
        return self.received > 0

    def buffered_bytes(self) -> int:
        """Returns what is held for the client. If it has read some since the last call, it counts as active."""
        unsent: int = self.transport.get_write_buffer_size()
        if unsent != self._unsent:
            self._unsent, self.active_at = unsent, time.monotonic()
        return self.received + unsent


def close_stalled(connections: set[ClientConnection], idle_seconds: float, most_connections: int) -> None:
    """Closes those that have been idle too long, and while there are too many, those idle the longest."""
    waiting = {each: each.buffered_bytes() for each in connections if not each.working}
    count, buffered, now = len(connections), sum(waiting.values()), time.monotonic()
    for connection in sorted(waiting, key=lambda each: each.active_at):
        idle = now - connection.active_at
        has_left = connection.sent_eof and idle > 1 and not connection.transport.get_write_buffer_size()
        is_heavy = (
            buffered > _MOST_BUFFERED_BYTES and waiting[connection] > _MOST_BUFFERED_BYTES / most_connections
        )
        if idle > idle_seconds or has_left or is_heavy or count > most_connections:
            connection.transport.abort()
            count, buffered = count - 1, buffered - waiting[connection]


class Worker(ASGIWorker):  # type: ignore[misc]
    alive: bool

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.connections: set[ClientConnection] = set()

    def run(self) -> None:
        # By default, one long page in a few would wait 20 ms or more for a look through all that is cached.
        gc.set_threshold(20_000)
        # Each connection may also have a temporary file.
        self.loop.run_until_complete(self._serve_until_stopped(_raise_file_limit() * 2 // 5))

    async def _serve_until_stopped(self, most_connections: int) -> None:
        [listener] = self.sockets
        server = await self.loop.create_server(lambda: ClientConnection(self), sock=listener.sock)
        # asyncio listens again, with a queue as short as the number that it accepts at a time.
        listener.sock.listen(self.cfg.backlog)
        while self.alive and self.ppid == os.getppid():
            self.notify()
            close_stalled(self.connections, IDLE_SECONDS, most_connections)
            await asyncio.sleep(0.5)
        self.alive = False  # from now on, each answer closes its connection
        server.close()
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while self.connections and time.monotonic() < deadline:
            self.notify()
            close_stalled(self.connections, _IDLE_WHEN_STOPPING, most_connections)
            await asyncio.sleep(0.05)


def _raise_file_limit() -> int:
    """Returns how many files the process may open. The usual 1,024 would be used up by a few idle clients."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    return limit
