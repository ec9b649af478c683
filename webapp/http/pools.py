"""The threads that run Flask. Events and the health check have their own, which slow pages cannot take."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

INTAKE_CHECK = "/healthz/intake"


class ThreadPool:
    """Threads of which one sender gets only some, so that a studio whose events are stuck holds up no other."""

    def __init__(self, name: str, threads: int, for_each_sender: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._for_each_sender = for_each_sender
        self._shares: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, sender: object, work: Callable[[], T]) -> T:
        if (share := self._shares.get(sender)) is None:
            share = self._shares[sender] = asyncio.Semaphore(self._for_each_sender)
        async with share:
            running = asyncio.get_running_loop().run_in_executor(self._executor, work)
            try:
                return await asyncio.shield(running)
            except asyncio.CancelledError:
                await asyncio.wait([running])  # the client has gone, but its thread is still taken
                raise


class ThreadPools:
    def __init__(self) -> None:
        # Together they stay within the 15 database connections of SQLAlchemy's pool.
        self._intake = ThreadPool("intake", 6, for_each_sender=4)
        self._health = ThreadPool("health", 1, for_each_sender=1)
        self._pages = ThreadPool("pages", 6, for_each_sender=4)

    def choose(self, environ: dict[str, str]) -> tuple[ThreadPool, object]:
        """Returns the pool for a request, and who it is from. Nobody has been authenticated yet."""
        path, key = environ["PATH_INFO"], environ.get("HTTP_AUTHORIZATION")
        if path in ("/api/v1/events", INTAKE_CHECK):
            return self._intake, key
        if path.startswith("/hooks/"):
            return self._intake, tuple(path.split("/")[2:4])  # the connection, or the provider and studio
        if path == "/healthz":
            return self._health, None
        return self._pages, key or environ.get("HTTP_COOKIE")
