"""Empties the outbox on threads of its own, so that no provider can occupy those that move journeys."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from threading import Event, Lock, Semaphore, Thread
from time import monotonic, sleep
from uuid import UUID

from sqlalchemy.orm import Session

from engine.channels.providers import http, smtp_pool
from engine.core import begin_keyed_work, connect, raw, utcnow
from engine.core.settings import settings
from engine.delivery.channel_sender import ChannelSender
from engine.delivery.deferred_rechecks import release_overdue_rechecks
from engine.delivery.lease_watch import LeaseWatch
from engine.delivery.outbox import next_sending, next_system_emails
from engine.delivery.slots import REPORTED_PER_SLOT, give_up_abandoned, renew_leases
from engine.delivery.stalling import LONGEST_ATTEMPT
from engine.delivery.system_emails import SystemEmailSender
from engine.models import SYSTEM_QUEUE, scope_to

# With more queues due than threads, each sender gives way after a time slice.
_SENDER_THREADS, _TIME_SLICE_SECONDS = 24, 0.5

log = logging.getLogger(__name__)

# A studio, and a channel's key or SYSTEM_QUEUE.
QueueKey = tuple[UUID, str]


class DeliveryPool:
    """One for each worker process. It runs a sender for each studio and channel that has messages due."""

    def __init__(self, wake_at: Callable[[UUID, str, datetime], None]) -> None:
        self._wake_at = wake_at
        self._database = connect(settings().database_url)
        self._connections = Semaphore(4)  # of the pool's five, leaving one for the leases
        self._sender_threads = ThreadPoolExecutor(_SENDER_THREADS, "sender")
        # Each sender has its own, which start as they are needed and end with it.
        self._attempt_threads: dict[QueueKey, ThreadPoolExecutor] = {}
        self._lock, self._stopping = Lock(), Event()
        self._senders: dict[QueueKey, ChannelSender] = {}
        self._asked_again: set[QueueKey] = set()
        Thread(target=self._keep_leases, name="leases", daemon=True).start()

    def ask(self, key: QueueKey) -> None:
        with self._lock:
            if key in self._senders:
                self._asked_again.add(key)
            elif not self._stopping.is_set():
                kind = SystemEmailSender if key[1] == SYSTEM_QUEUE else ChannelSender
                # Twice what can be in flight, as an abandoned attempt keeps its thread until it times out.
                threads = ThreadPoolExecutor(2 * REPORTED_PER_SLOT * settings().max_in_flight, "send")
                self._attempt_threads[key] = threads
                self._senders[key] = kind(*key, partial(self._session, key[0]), threads)
                self._sender_threads.submit(self._run_sender, key)

    @property
    def is_at_full_speed(self) -> bool:
        return any(sender.is_at_full_speed for sender in self._senders.copy().values())

    def stop(self) -> None:
        """Marks no more messages. The process ends once those in flight are recorded."""
        with self._lock:
            self._stopping.set()
        self._sender_threads.shutdown(cancel_futures=True)

    def _run_sender(self, key: QueueKey) -> None:
        more, ends = False, monotonic() + _TIME_SLICE_SECONDS
        self._asked_again.discard(key)
        try:
            more = self._senders[key].run(
                lambda: (
                    self._stopping.is_set() or (len(self._senders) > _SENDER_THREADS and monotonic() > ends)
                )
            )
            if not more:
                self._arm(*key)
        except Exception:
            log.exception("Could not send the %s of studio %s", key[1], key[0])
        with self._lock:
            if (more or key in self._asked_again) and not self._stopping.is_set():
                self._sender_threads.submit(self._run_sender, key)
            else:
                del self._senders[key]
                self._attempt_threads.pop(key).shutdown(wait=False)

    def _arm(self, studio_id: UUID, channel: str) -> None:
        """Asks to be woken for the queue's next message. One that is due already is another worker's for now."""
        with self._session(studio_id) as session:
            db = raw(session)
            upcoming = next_system_emails(db) if channel == SYSTEM_QUEUE else next_sending(db, [studio_id])
            session.commit()  # a rollback would have the connection forget its plans
        for *key, at in upcoming:
            if key == [studio_id, channel]:
                soon = utcnow().replace(microsecond=0) + timedelta(seconds=1)
                self._wake_at(studio_id, channel, at if at > utcnow() else soon)

    @contextmanager
    def _session(self, studio_id: UUID) -> Iterator[Session]:
        with self._connections, Session(self._database, expire_on_commit=False) as session:
            scope_to(session, studio_id)
            yield session

    def _keep_leases(self) -> None:
        """Renews and expires leases. Unlike an actor, it goes on without Redis and while every thread is busy."""
        watch = LeaseWatch()
        while True:
            sleep(1)
            try:
                marked = [m for one in self._senders.copy().values() for m in one.in_flight.copy().values()]
                with Session(self._database) as session:
                    begin_keyed_work(raw(session), 4)
                    oldest = utcnow() - LONGEST_ATTEMPT
                    renew_leases(raw(session), [m for m in marked if m.sent_at and m.sent_at > oldest])
                    if watch.may_judge(utcnow()) and (count := give_up_abandoned(session, utcnow())):
                        log.warning("%d messages were left in flight, and are now unknown", count)
                    release_overdue_rechecks(session, utcnow())
                    session.commit()
                smtp_pool.close_idle()
                http.close_idle()
            except Exception as error:
                log.warning("Could not renew the leases of messages in flight: %s", error)
