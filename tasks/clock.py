"""Has each worker deal with a jump of the clock before it runs another actor."""

import logging
from datetime import timedelta
from threading import Lock
from time import monotonic

from dramatiq import Broker, MessageProxy, Middleware, Worker

from engine.core import raw, utcnow
from engine.core.redis import redis_client
from engine.operations.clock_jumps import ClockWatch, mend_installation, rewind_studio, studios_to_rewind
from tasks.broker import broker, session_for

# By then a process that was frozen has lost its locks, and what was skipped is free.
_SECOND_ROUND_SECONDS = 10
_RETRY_SECONDS = 2

log = logging.getLogger(__name__)


def recover_from(jump: timedelta) -> None:
    with session_for() as session:
        mend_installation(session, utcnow())
        studio_ids = studios_to_rewind(raw(session)) if jump < timedelta() else []
    for studio_id in studio_ids:
        with session_for() as session:
            rewind_studio(session, studio_id, jump, utcnow())
    if jump < timedelta():
        # These keep an actor from being sent again, and Redis expires them by the clock.
        redis = redis_client()
        for pattern in ("periodic:*", "queued:*"):
            if keys := list(redis.scan_iter(pattern, 1000)):
                redis.delete(*keys)


class ClockRecovery(Middleware):
    """The heartbeat brings every worker here within seconds, since it is sent by the new clock."""

    def __init__(self) -> None:
        self._lock, self._watch = Lock(), ClockWatch()
        self._rounds: list[tuple[float, timedelta]] = []  # when each is due, and its jump

    def before_worker_boot(self, broker: Broker, worker: Worker) -> None:
        self._watch = ClockWatch()  # the first was made by the supervisor, perhaps long ago

    def before_process_message(self, broker: Broker, message: MessageProxy) -> None:
        with self._lock:
            if jump := self._watch.jump():
                log.warning("The clock has jumped", extra={"seconds": round(jump.total_seconds())})
                waits = (0, _SECOND_ROUND_SECONDS) if jump < timedelta() else (0,)
                self._rounds += [(monotonic() + wait, jump) for wait in waits]
            for due in [one for one in self._rounds if one[0] <= monotonic()]:
                self._rounds.remove(due)
                try:
                    recover_from(due[1])
                except Exception as error:
                    log.warning("Could not recover from the clock's jump yet: %s", error)
                    self._rounds.append((monotonic() + _RETRY_SECONDS, due[1]))


broker.add_middleware(ClockRecovery())
