"""The threads that run Flask. Events and the health check have their own, which slow pages cannot take."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

INTAKE_CHECK = "/healthz/intake"
SMALL_BODY = 2**16  # bytes
_SMALL_AT_ONCE = 4  # of one sender's requests


class Share:
    """The threads of a pool that one sender may take."""

    def __init__(self, executor: ThreadPoolExecutor, threads: int) -> None:
        self._executor, self._free = executor, asyncio.Semaphore(threads)

    async def run(self, work: Callable[[], T]) -> T:
        async with self._free:
            running = self._executor.submit(work)
            try:
                return await asyncio.wrap_future(running)
            except asyncio.CancelledError:
                if not running.cancel():  # the client has gone, but its thread is still taken
                    await asyncio.wait([asyncio.wrap_future(running)])
                raise


class ThreadPool:
    """No sender gets all of its threads, so a studio whose requests are stuck holds up no other.

    A sender's large bodies queue apart from the small, since reading one keeps Python's other threads waiting.
    """

    def __init__(self, name: str, threads: int, large_at_once: int) -> None:
        self._executor, self._large_at_once = ThreadPoolExecutor(threads, name), large_at_once
        self._shares: WeakValueDictionary[object, Share] = WeakValueDictionary()

    def share_of(self, sender: object, is_large: bool) -> Share:
        if (share := self._shares.get((sender, is_large))) is None:
            threads = self._large_at_once if is_large else _SMALL_AT_ONCE
            share = self._shares[sender, is_large] = Share(self._executor, threads)
        return share


class ThreadPools:
    def __init__(self) -> None:
        # With the intake probe, they stay within the 15 database connections of SQLAlchemy's pool.
        self._intake = ThreadPool("intake", 7, large_at_once=2)
        self._health = ThreadPool("health", 1, large_at_once=1)
        self._pages = ThreadPool("pages", 6, large_at_once=1)

    def share_for(self, environ: dict[str, str]) -> Share:
        """Goes by who the request says that it is from. Nobody has been authenticated yet."""
        path, key = environ["PATH_INFO"], environ.get("HTTP_AUTHORIZATION")
        is_large = int(environ["CONTENT_LENGTH"]) > SMALL_BODY
        if path in ("/api/v1/events", INTAKE_CHECK):
            return self._intake.share_of(key, is_large)
        if path.startswith("/hooks/"):
            hook = tuple(path.split("/")[2:4])  # the connection, or the provider and studio
            return self._intake.share_of(hook, is_large)
        if path == "/healthz":
            return self._health.share_of(None, is_large)
        return self._pages.share_of(key or environ.get("HTTP_COOKIE"), is_large)
