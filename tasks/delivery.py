"""The actor that sends a studio's messages."""

import sys
from datetime import datetime
from functools import cache
from uuid import UUID

import dramatiq
from dramatiq import Broker, Middleware, Worker

from engine.core.settings import settings
from engine.delivery.pool import DeliveryPool
from tasks.broker import LOW, broker, send_at


@dramatiq.actor(queue_name="sending", priority=LOW, max_retries=0, unique=True)
def deliver(studio_id: str, channel: str) -> None:
    """Starts sending what is due on a channel. The pool has its own threads, so no provider holds an actor's."""
    pool().ask((UUID(studio_id), channel))


def deliver_at(studio_id: UUID, channel: str, at: datetime) -> None:
    send_at(deliver, at, str(studio_id), channel)


@cache
def pool() -> DeliveryPool:
    return DeliveryPool(deliver_at)


def is_sending_at_full_speed() -> bool:
    """Whether this worker should leave other work to the others. Its sender needs the interpreter after every reply."""
    return settings().workers > 1 and bool(pool.cache_info().currsize) and pool().is_at_full_speed


class PoolLifecycle(Middleware):
    def before_worker_boot(self, broker: Broker, worker: Worker) -> None:
        # A sending thread needs the interpreter after each reply, and would wait 5 ms for it behind a batch.
        sys.setswitchinterval(0.001)
        pool()

    def before_worker_shutdown(self, broker: Broker, worker: Worker) -> None:
        pool().stop()


broker.add_middleware(PoolLifecycle())
broker.is_busy = is_sending_at_full_speed
