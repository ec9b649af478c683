"""Limits how often a worker process starts batches of the same work, and how long one thread runs them."""

from collections.abc import Callable
from math import inf
from threading import Lock
from time import monotonic, sleep

# A stream of single events would otherwise get a batch each, and the workers would starve the web server.
# The first few after a quiet spell start at once, so that a lone event and its message's outcome never wait.
_SPACING_SECONDS, _AT_ONCE = 0.12, 5
# A batch of this many members shows a stream so dense that fewer, larger batches save a tenth of the processor.
_DENSE, _DENSE_SPACING_SECONDS = range(10, 200), 0.25
_LONGEST_RUN_SECONDS = 2
LONGEST_DEFERRAL_SECONDS = 1
_CALLS, _SECONDS_BETWEEN_CALLS = 4, 0.015


class Pacer:
    """Runs one batch at a time, since a second would only compete with it for the interpreter and the caches."""

    def __init__(self) -> None:
        self._running, self._waiting = Lock(), Lock()
        self._last_start = self._next_start = -inf
        self.last_size = 0

    def defer(self, call_others: Callable[[], object], is_another_free: Callable[[], object]) -> bool:
        """Leaves the batch to another worker, and returns True. Now and then it does not, unless one is free."""
        if monotonic() > self._last_start + LONGEST_DEFERRAL_SECONDS and not is_another_free():
            return False
        sleep(_SECONDS_BETWEEN_CALLS)
        call_others()
        return True

    def note_size(self, members: int) -> None:
        """Call it from within a batch."""
        self.last_size = members
        if members in _DENSE:
            self._next_start = max(self._next_start, self._last_start + _DENSE_SPACING_SECONDS)

    def run(self, batch: Callable[[], bool], call_others: Callable[[], object]) -> None:
        """Makes sure that a batch starts after this call. `batch` returns whether to run another at once."""
        if not self._waiting.acquire(blocking=False):
            return
        # A wake-up goes to any worker, so another may be idle while this one is busy.
        for _ in range(_CALLS):
            if self._running.acquire(timeout=_SECONDS_BETWEEN_CALLS):
                self._running.release()
                break
            call_others()
        with self._running:
            sleep(max(0, self._next_start - monotonic()))
            self._last_start = now = monotonic()
            self._next_start = (
                max(self._next_start, now - (_AT_ONCE - 1) * _SPACING_SECONDS) + _SPACING_SECONDS
            )
            self._waiting.release()
            while batch() and monotonic() < now + _LONGEST_RUN_SECONDS:
                pass
