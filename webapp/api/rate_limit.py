"""Counts each key's requests by the minute, in Redis. Without Redis nothing is counted and nothing refused."""

import logging
import time
from uuid import UUID

from redis import RedisError
from werkzeug.exceptions import TooManyRequests

from engine.settings import settings
from tasks.broker import redis_client

log = logging.getLogger(__name__)

# Events are counted apart, so that a runaway report cannot cost the studio its bookings.
EVENTS_FACTOR = 10
_REST_AFTER_FAILURE = 10  # seconds, so that a hung Redis does not slow every request
_resting_until = 0.0


def count_request(key_id: UUID, *, events: bool) -> None:
    global _resting_until
    limit = settings().api_rate_limit * (EVENTS_FACTOR if events else 1)
    if not limit or time.monotonic() < _resting_until:
        return
    minute, second = divmod(int(time.time()), 60)
    counter = f"requests:{key_id}:{events}:{minute}"
    try:
        count = redis_client().incr(counter)
        if count == 1:
            redis_client().expire(counter, 120)
    except RedisError as error:
        log.warning("API requests cannot be counted", extra={"error": error})
        _resting_until = time.monotonic() + _REST_AFTER_FAILURE
        return
    if count > limit:
        raise TooManyRequests(f"This key may make {limit:,} such requests a minute.", retry_after=60 - second)
