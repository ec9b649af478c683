"""The things that break, and how to tell that work has resumed."""

import time
from contextlib import suppress
from threading import Timer

import psutil
from redis import Redis

from tests.support import shifted_clock
from tests.support.chaos.bookings import probe

_FREEZE_SECONDS, _HOUR = 12, 3600
# A minute on a wrong clock counts as downtime, which would postpone the run's deadlines by a quarter of an hour.
_MOST_SECONDS_AHEAD = 35
_IN_ANY_ORDER = ("kill_worker", "freeze_worker", "kill_web", "restart_postgres", "lose_redis", "drop_smtp")
_CLOCK = ("clock_forward", "clock_back") if shifted_clock.IS_POSSIBLE else ()
FAULTS = ("kill_all_workers", *_IN_ANY_ORDER, *_CLOCK)


def in_random_order(random):
    """One round. The clock is put right at its end, since a jump forward postpones deadlines by 15 minutes."""
    middle = random.sample(_IN_ANY_ORDER, len(_IN_ANY_ORDER))
    return ["kill_all_workers", *middle[:-3], *_CLOCK[:1], *middle[-3:], *_CLOCK[1:]]


class Faults:
    def __init__(self, world, backfills, campaigns, jobs, random):
        self.world, self.backfills, self.campaigns, self.jobs = world, backfills, campaigns, jobs
        self.random, self._thaw = random, None

    def strike(self, name, begin_work):
        """Begins more work, breaks something, and returns the seconds until work has resumed in every studio."""
        if name == "kill_all_workers":
            self._kill_all_workers_in_mid_work(begin_work)
        else:
            begin_work()
            time.sleep(self.random.uniform(0.1, 0.6))
            getattr(self, name)()
        started, number = time.monotonic(), self.world.faults
        for studio in self.world.studios:
            probe(self.world, studio, number)
        self.world.wait_until(lambda: self._has_resumed(number), pause=0.15)
        return time.monotonic() - started

    def _has_resumed(self, number):
        """A new event has reached the outbox, and its email or one ahead of it in the queue has gone since."""
        return self.world.sql(
            """SELECT max(sent_at) FILTER (WHERE status = 'sent' AND sent_at <= now())
                      >= min(created_at) FILTER (WHERE body LIKE %s)
               FROM messages WHERE channel = 'email' GROUP BY studio_id""",
            f"Hello probe-{number}-%",
        ) == [(True,)] * len(self.world.studios)

    def _kill_all_workers_in_mid_work(self, begin_work):
        """Leaves nothing to chance: three kinds of job are half done, and two providers owe many answers."""
        with self.jobs.stalling() as wait_for_jobs:
            begin_work()
            with self.backfills.held_halfway():
                wait_for_jobs()
                with self.campaigns.held_in_flight():
                    self._kill_all("worker")

    def kill_worker(self):
        self._one("worker").kill()

    def freeze_worker(self):
        self.thaw()  # with every worker frozen, nothing could resume
        (worker := self._one("worker")).suspend()

        def resume():
            with suppress(psutil.NoSuchProcess):
                worker.resume()

        self._thaw = Timer(_FREEZE_SECONDS, resume)
        self._thaw.start()

    def thaw(self):
        if self._thaw:
            self._thaw.join()

    def kill_web(self):
        self._kill_all("gunicorn")

    def restart_postgres(self):
        self._kill_all("postgres")

    def lose_redis(self):
        with Redis.from_url(self.world.regulars.redis_url) as redis:
            redis.flushall()
        self._kill_all("redis")

    def drop_smtp(self):
        self.world.sink.drop_connections()

    def clock_forward(self):
        self._set_clock(_HOUR)
        self._correction = Timer(_MOST_SECONDS_AHEAD, self.world.clock.set, [0])
        self.world.callback(self._correction.cancel)
        self._correction.start()

    def clock_back(self):
        self._correction.cancel()
        self._set_clock(0)

    def _set_clock(self, seconds):
        self.world.clock.set(seconds)
        [(in_postgres,)] = self.world.wait_until(lambda: self.world.sql("SELECT now()"))
        assert abs(in_postgres.timestamp() - time.time() - seconds) < _HOUR / 2, "The clock did not move."

    def _one(self, kind):
        def running():
            return [p for p in self.world.regulars.children(kind) if p.status() != psutil.STATUS_STOPPED]

        return self.random.choice(self.world.wait_until(running))

    def _kill_all(self, kind):
        for process in self.world.regulars.children(kind):
            with suppress(psutil.NoSuchProcess):
                process.kill()
