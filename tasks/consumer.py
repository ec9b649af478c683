"""A Redis broker whose idle workers block on their queues.

Dramatiq's own consumer polls, which trades idle processor time against the delay of each wake-up.
"""

import heapq
import time

from dramatiq import MessageProxy
from dramatiq.brokers.redis import RedisBroker, _RedisConsumer
from dramatiq.errors import ConnectionClosed
from redis import RedisError

_PAUSE_MS = 5  # Dramatiq sleeps up to this long after finding nothing
_LONGEST_BLOCK = 1.0  # seconds; shorter than the client's socket time-out
_REDIS_TICK = 0.15  # Redis ends a block up to a tenth of a second late


class BlockingBroker(RedisBroker):
    @property
    def consumer_class(self) -> type[_RedisConsumer]:
        return _BlockingConsumer


class _BlockingConsumer(_RedisConsumer):
    def __init__(self, broker: RedisBroker, queue_name: str, prefetch: int, timeout: int) -> None:
        super().__init__(broker, queue_name, prefetch, _PAUSE_MS)  # type: ignore[no-untyped-call]
        self._due: list[float] = []  # a heap: when each delayed message taken is due

    def __next__(self) -> MessageProxy | None:
        message: MessageProxy | None = super().__next__()  # type: ignore[no-untyped-call]
        if message is not None:
            if eta := message.options.get("eta"):
                heapq.heappush(self._due, eta / 1000)
        elif self.outstanding_message_count < self.prefetch:
            self._wait()
        return message

    def _wait(self) -> None:
        """Until the queue has a message, or the caller has a delayed one to pass on."""
        left = self._due[0] - time.time() if self._due else _LONGEST_BLOCK + _REDIS_TICK
        if left <= 0:
            while self._due and self._due[0] <= time.time():
                heapq.heappop(self._due)
        elif left < _REDIS_TICK + 0.01:
            time.sleep(min(left, 0.03))
        else:
            key = f"{self.broker.namespace}:{self.queue_name}"
            try:
                # From a list to itself: waits for an item without taking it.
                self.broker.client.brpoplpush(key, key, round(min(left - _REDIS_TICK, _LONGEST_BLOCK), 3))
            except RedisError as error:
                raise ConnectionClosed(error) from None  # type: ignore[no-untyped-call]
