"""Times work that runs in this process, with what it costs PostgreSQL and how long it can hold locks."""

import re
import time
from contextlib import suppress
from threading import Event, Thread
from typing import NamedTuple

import psutil
import psycopg

# A transaction gets an id when it first writes or locks a row.
_LONGEST_LOCKING = """
    SELECT coalesce(extract(epoch FROM max(now() - xact_start)), 0)::float FROM pg_stat_activity
    WHERE backend_type = 'client backend'
      AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))"""


class Timing(NamedTuple):
    """In seconds."""

    elapsed: float
    processor: float
    locking: float  # the longest transaction that held a lock, to within a twentieth of a second


class Stopwatch:
    def __init__(self, url, data_dir, only=""):
        self.timings, self._only = {}, only
        self._server = psutil.Process(int((data_dir / "postgres.pid").read_text()))
        self._db = psycopg.connect(url, autocommit=True)

    def wants(self, label):
        return re.search(self._only, label)

    def time(self, label, work):
        """Returns the work's result. Of a label that is timed again, the best counts."""
        stop, seen = Event(), [0.0]
        (watcher := Thread(target=self._watch, args=[stop, seen])).start()
        used, own, began = self._others_seconds(), time.process_time(), time.perf_counter()
        try:
            result = work()
        finally:
            elapsed, own = time.perf_counter() - began, time.process_time() - own
            stop.set()
            watcher.join()
        timing = Timing(elapsed, own + self._others_seconds() - used, max(seen))
        self.timings[label] = min(timing, self.timings.get(label, timing))
        return result

    def _watch(self, stop, seen):
        while not stop.wait(0.05):
            seen.append(self._db.execute(_LONGEST_LOCKING).fetchone()[0])

    def _others_seconds(self):
        """Of PostgreSQL's connections, and of the processes that this one has started and waited for."""
        seconds = sum(psutil.Process().cpu_times()[2:4]) + sum(self._server.cpu_times()[:4])
        for process in self._server.children():
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:2])
        return seconds
