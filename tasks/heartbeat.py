"""The self-renewing beat that replaces cron. It starts periodic jobs, which find whatever work is due."""

import logging
from collections.abc import Callable
from threading import Event, Thread
from time import time

from dramatiq import Broker, Middleware, Worker
from redis import RedisError

from tasks.broker import actor, broker, redis_client, wake

BEAT_SECONDS = 2
_ALIVE, _NEXT_BEAT = "heartbeat:alive", "heartbeat:next"

log = logging.getLogger(__name__)
JOBS: dict[str, tuple[Callable[[], None], int, str]] = {}


def periodic(seconds: int, queue: str = "chores") -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Runs a function about that often, in one worker. Put it in a module of `tasks`.

    It also runs after Redis is emptied and may overlap a slow run, so it must check what is really due.
    """

    def register(job: Callable[[], None]) -> Callable[[], None]:
        JOBS[f"{job.__module__}.{job.__name__}"] = job, seconds, queue
        return job

    return register


@actor()
def run_periodic(name: str) -> None:
    JOBS[name][0]()


@actor()
def heartbeat() -> None:
    redis = redis_client()
    redis.set(_ALIVE, 1, ex=15)
    renew()
    for name, (_, seconds, queue) in JOBS.items():
        # A little short, so that a job as frequent as the beat runs at each one.
        if redis.set(f"periodic:{name}", 1, nx=True, px=seconds * 1000 - 500):
            wake("run_periodic", name, queue=queue)


def renew() -> None:
    """Arms the beat of the next slot, once however many ask."""
    slot = (time() // BEAT_SECONDS + 1) * BEAT_SECONDS
    if redis_client().set(f"{_NEXT_BEAT}:{slot}", 1, nx=True, ex=2 * BEAT_SECONDS):
        broker().get_actor("heartbeat").send_with_options(delay=int((slot - time()) * 1000) + 20)


def workers_alive() -> bool:
    try:
        return bool(redis_client().exists(_ALIVE))
    except RedisError:
        return False


class Reseeder(Middleware):
    """Each worker renews the beat too, since a delayed message dies with Redis or with whoever held it."""

    def __init__(self) -> None:
        self._stopping = Event()

    def after_worker_boot(self, broker: Broker, worker: Worker) -> None:
        Thread(target=self._watch, daemon=True).start()

    def before_worker_shutdown(self, broker: Broker, worker: Worker) -> None:
        self._stopping.set()

    def _watch(self) -> None:
        wake_at_once = True
        while wake_at_once or not self._stopping.wait(BEAT_SECONDS):
            try:
                if wake_at_once:
                    broker().get_actor("heartbeat").send()
                renew()
            except RedisError as error:
                log.warning("Could not renew the heartbeat: %s", error)
            wake_at_once = False
