"""How often a worker process starts batches of the same work, and how long one thread keeps at it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Semaphore, get_ident
from time import monotonic, sleep

from engine.settings import settings

# A stream of single events would otherwise get a batch each, and the workers would starve the web server.
_SPACING = 0.08
_STINT = 2  # seconds

_busy_threads: set[int] = set()


@contextmanager
def thread_in_use() -> Iterator[None]:
    _busy_threads.add(get_ident())
    try:
        yield
    finally:
        _busy_threads.discard(get_ident())


class Pace:
    def __init__(self) -> None:
        # One computes while the other waits for the database. The remaining threads are for other studios.
        self._places = Semaphore(2)
        self._next_start = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._places:
            sleep(max(0, self._next_start - monotonic()))
            self._next_start = monotonic() + _SPACING
            yield

    def repeat(self, batch: Callable[[], bool]) -> None:
        """Goes on with a backlog only while a thread is free for whatever else comes."""
        ends = monotonic() + _STINT
        while batch() and monotonic() < ends and len(_busy_threads) < settings().worker_threads:
            pass
