"""Channels that could each keep all the slots busy take turns with them.

Three that shared them would mark groups of four, at nearly twice the cost for each message. Turns only save time:
the slots alone bound what is in flight, so senders go on without Redis, and without a turn that is slow to come.
"""

from collections.abc import Callable
from time import monotonic, sleep, time
from typing import Any
from uuid import UUID

from redis import Redis

from engine.core.redis import redis_client, try_redis
from engine.core.settings import settings

_LINE = "sending:turns"  # each queue, by when it joined
_LONGEST_WAIT_SECONDS = 1
# A wait and a turn. An older place is that of a worker that has died.
_PLACE_KEPT_SECONDS = 1.5
_POLL_WHEN_NEXT_SECONDS, _POLL_SECONDS = 0.008, 0.06


class Turn:
    """One queue's place in the line. The first has the turn."""

    def __init__(self, studio_id: UUID, queue: str) -> None:
        self._name, self._has_place = f"{studio_id}:{queue}", False
        self.is_waiting = False

    def take(self, before_waiting: Callable[[], None]) -> None:
        """Goes to the back of the line, and returns once it is at the front."""
        if has_rivals := any(name != self._name for name in _line()):
            before_waiting()
        self._has_place, ends = True, monotonic() + _LONGEST_WAIT_SECONDS
        _ask(lambda redis: redis.zadd(_LINE, {self._name: time()}))
        while has_rivals and monotonic() < ends and self._name in (line := _line())[1:]:
            self.is_waiting = True
            sleep(_POLL_WHEN_NEXT_SECONDS if line[1] == self._name else _POLL_SECONDS)
        self.is_waiting = False

    def leave(self) -> None:
        if self._has_place:
            self._has_place = False
            _ask(lambda redis: redis.zrem(_LINE, self._name))

    def is_another_workers(self) -> bool:
        """Whether another worker is sending this queue, or waiting to."""
        return not self._has_place and self._name in _line()


def _line() -> list[str]:
    now = time()
    names = _ask(lambda redis: redis.zrangebyscore(_LINE, now - _PLACE_KEPT_SECONDS, now + 1))
    return [name.decode() for name in names or ()]


def _ask(command: Callable[[Redis], Any]) -> Any:
    return (
        try_redis("take turns at sending", lambda: command(redis_client())) if settings().redis_url else None
    )
