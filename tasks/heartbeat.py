"""The heartbeat, which replaces cron: a delayed message that sends itself again and starts periodic actors."""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import compress
from threading import Thread
from time import sleep, time

import dramatiq
from dramatiq import Actor, Broker, Middleware, Worker
from redis import RedisError

from engine.core.redis import redis_client
from tasks.broker import HIGH, LOW, broker, send_at

BEAT_SECONDS = 2
_ALIVE = "heartbeat:alive"


def periodic(seconds: int, queue: str = "maintenance") -> Callable[[Callable[[], None]], Actor[[], None]]:
    """Declares an actor that the heartbeat sends about that often. Its `send` asks for a run sooner.

    It also runs after Redis is emptied and may overlap a slow run, so it must check what is really due.
    """
    priority = HIGH if queue == "default" else LOW
    return dramatiq.actor(queue_name=queue, priority=priority, max_retries=0, unique=True, every=seconds)


@dramatiq.actor(queue_name="default", priority=HIGH, max_retries=0, unique=True)
def heartbeat() -> None:
    redis = redis_client()
    redis.set(_ALIVE, 1, ex=15)
    _send_next_beat()
    actors, marks = [actor for actor in broker.actors.values() if "every" in actor.options], redis.pipeline()
    for actor in actors:
        # A little short, so that an actor as frequent as the beat runs at each one.
        marks.set(f"periodic:{actor.actor_name}", 1, nx=True, px=actor.options["every"] * 1000 - 500)
    for actor in compress(actors, marks.execute()):
        actor.send()


def _send_next_beat() -> None:
    """Sends it for the next multiple of the interval, so that all who ask share one message."""
    send_at(heartbeat, datetime.fromtimestamp((time() // BEAT_SECONDS + 1) * BEAT_SECONDS, UTC))


def workers_alive() -> bool:
    try:
        return bool(redis_client().exists(_ALIVE))
    except RedisError:
        return False


class Heartbeat(Middleware):
    """Has every worker send the next beat too, since a delayed message dies with Redis or with its holder."""

    @property
    def actor_options(self) -> set[str]:
        return {"every"}

    def after_worker_boot(self, broker: Broker, worker: Worker) -> None:
        heartbeat.send()
        Thread(target=self._keep_beating, name="heartbeat", daemon=True).start()

    def _keep_beating(self) -> None:
        while True:
            sleep(BEAT_SECONDS)
            _send_next_beat()


broker.add_middleware(Heartbeat())
