"""Lets the upkeep of scores and figures give way to a burst of events or an import, which people are waiting for."""

from collections.abc import Callable
from functools import wraps
from time import time

from engine.core.redis import redis_client, try_redis
from engine.core.settings import settings

_KEY = "burst"  # holds when the current one began
_QUIET_SECONDS = 4  # without a full batch end it; a sender's requests come in waves
_LONGEST_WAIT_SECONDS = 60


def note_burst() -> None:
    """Call it after each batch that leaves a backlog, and each part of an import."""
    if not settings().redis_url:  # a command that runs without the workers
        return
    commands = redis_client().pipeline()
    commands.set(_KEY, time(), nx=True)
    commands.expire(_KEY, _QUIET_SECONDS)
    try_redis("note a burst", commands.execute)


def gives_way(task: Callable[[], None]) -> Callable[[], None]:
    """Skips a periodic task during the first minute of a burst, which would also outdate what it works out."""

    @wraps(task)
    def run() -> None:
        began = redis_client().get(_KEY)
        if not (began and 0 <= time() - float(began) < _LONGEST_WAIT_SECONDS):
            task()

    return run
