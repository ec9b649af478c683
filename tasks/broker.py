"""The Dramatiq broker, and the connections that actors use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any
from uuid import UUID

import dramatiq
from dramatiq import Actor, Consumer, Message
from dramatiq.brokers.redis import RedisBroker
from dramatiq.middleware import Retries
from redis import Redis
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from engine.core import connect, utcnow
from engine.core.redis import redis_client, try_redis
from engine.core.settings import settings
from engine.models import scope_to
from tasks.consumer import BlockingConsumer
from tasks.middleware import BusyThreads, Dropped, Unique

HIGH, LOW = 0, 10  # actors' priorities
# Dramatiq keeps delayed messages in memory and stops firing new ones when it holds too many.
LONGEST_DELAY = timedelta(minutes=1)


@cache
def database() -> Engine:
    return connect(settings().database_url)


@contextmanager
def session_for(studio_id: UUID | str | None = None) -> Iterator[Session]:
    """A session, of one studio or of none, that commits unless the block raises."""
    with Session(database(), expire_on_commit=False) as session:
        if studio_id:
            scope_to(session, UUID(str(studio_id)))
        yield session
        session.commit()


def send_at(actor: Actor[..., None], at: datetime, *args: str) -> None:
    """Sends a message for that moment. One that is too far off is left for a later heartbeat to send."""
    wait = at - utcnow()
    if wait <= timedelta():
        actor.send(*args)
    elif wait <= LONGEST_DELAY:
        # Dramatiq rounds down both its clock and the delay, and an early message finds nothing due.
        actor.send_with_options(args=args, delay=wait + timedelta(milliseconds=2), due=at.isoformat())


class WakeUpBroker(RedisBroker):
    """A Redis broker whose `send` never fails: the heartbeat finds in PostgreSQL whatever a lost message meant."""

    # While this says so, the worker takes only the messages that others leave.
    is_busy: Callable[[], bool] = bool

    def enqueue(self, message: Message[Any], *, delay: int | None = None) -> Message[Any]:
        with suppress(Dropped):
            try_redis(f"send {message.actor_name}", partial(super().enqueue, message, delay=delay))
        return message

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> Consumer:
        # With a time-out, it would sleep whenever it finds nothing.
        consumer = super().consume(queue_name, prefetch, timeout=0)
        return BlockingConsumer(
            consumer, self.client, f"{self.namespace}:{queue_name}", prefetch, self.is_busy
        )


class _LazyRedis(Redis):
    """Connects on first use: actors are declared before a private Redis has started and has a URL."""

    def execute_command(self, *args: Any, **options: Any) -> Any:
        return redis_client().execute_command(*args, **options)  # type: ignore[no-untyped-call]


busy_threads = BusyThreads()
broker = WakeUpBroker(  # type: ignore[no-untyped-call]
    client=_LazyRedis(),
    middleware=[Unique(_LazyRedis()), busy_threads, Retries(max_retries=0)],
    dead_message_ttl=60 * 60 * 1000,
)
dramatiq.set_broker(broker)
