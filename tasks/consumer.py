"""Lets an idle worker block on its queue, where Dramatiq would poll it."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from dramatiq import ConnectionClosed, Consumer, MessageProxy
from redis import Redis, RedisError

_LONGEST_BLOCK = 1.0  # seconds; shorter than the client's socket time-out
_PAUSE = 0.005  # seconds, while there is nothing to block on
_HEAD_START = 0.1  # seconds that a busy worker gives the others
_REDIS_TICK = 0.15  # Redis ends a block up to a tenth of a second late


class BlockingConsumer(Consumer):
    """Wraps the stock consumer, and waits for the queue's list whenever that finds nothing.

    Polling loses on both counts. With a single queue and a time-out of 100 ms, an idle installation used
    4.5% of a core against 2.5% with this, and an event's email took 102 ms against 69 ms (p95).
    It relies on the stock broker keeping each queue in a Redis list of that name, which a test checks.
    """

    def __init__(
        self, consumer: Consumer, redis: Redis, key: str, prefetch: int, is_busy: Callable[[], bool]
    ) -> None:
        self._is_busy = is_busy
        self._consumer, self._redis, self._key, self._prefetch = consumer, redis, key, prefetch
        self._held: dict[str, float] = {}  # unacknowledged messages, and when each delayed one is due

    def __next__(self) -> MessageProxy | None:
        if self._is_busy():
            time.sleep(_HEAD_START)
        try:
            if message := next(self._consumer):
                self._held[message.message_id] = message.options.get("eta", math.inf) / 1000
            elif len(self._held) < self._prefetch:
                self._wait()
            else:
                time.sleep(_PAUSE)
        except RedisError as error:
            raise ConnectionClosed(error) from None  # type: ignore[no-untyped-call]
        return message

    def ack(self, message: MessageProxy) -> None:
        self._held.pop(message.message_id, None)
        self._consumer.ack(message)

    def nack(self, message: MessageProxy) -> None:
        self._held.pop(message.message_id, None)
        self._consumer.nack(message)

    def requeue(self, messages: Iterable[MessageProxy]) -> None:
        with suppress(RedisError):  # it would end the consumer's thread for good
            self._consumer.requeue(messages)

    def _wait(self) -> None:
        """Returns when the queue has a message, when a delayed one is due, or after a second."""
        left = min(self._held.copy().values(), default=math.inf) - time.time()
        if left > _REDIS_TICK + 0.01:
            # From a list to itself: waits for an item without taking it.
            self._redis.brpoplpush(self._key, self._key, round(min(left - _REDIS_TICK, _LONGEST_BLOCK), 3))
        else:
            time.sleep(min(left, 0.03) if left > 0 else _PAUSE)
