"""Upkeep gives way to a burst of events, but not for long."""

import time
from functools import partial

from redis import Redis

from engine.jobs import bursts
from engine.jobs.bursts import gives_way, note_burst


def test_upkeep_waits_out_a_burst_for_a_minute_at_most(redis_url, monkeypatch):
    redis = Redis.from_url(redis_url, db=9)
    monkeypatch.setattr(bursts, "redis_client", lambda: redis)
    runs, began = [], time.time()
    task = gives_way(lambda: runs.append(round(bursts.time() - began)))
    task()
    for seconds in (0, 30, 59, 61, -3600):  # the last is a clock that was set back
        monkeypatch.setattr(bursts, "time", lambda seconds=seconds: began + seconds)
        note_burst()
        task()
    assert runs == [0, 61, -3600]
    assert 0 < redis.ttl("burst") <= 4
    redis.close()


def test_upkeep_waits_for_a_long_import_but_not_a_short_one(redis_url, importer, monkeypatch):
    with Redis.from_url(redis_url, db=10) as redis:
        monkeypatch.setattr(bursts, "redis_client", lambda: redis)
        monkeypatch.setattr(bursts, "_QUIET_SECONDS", 60)
        monkeypatch.setattr("engine.imports.plan.PART_SIZE", 2)
        runs = []
        for rows in (2, 3):
            importer.load("members", "Email\n" + "".join(f"m{n}@example.com\n" for n in range(rows)))
            gives_way(partial(runs.append, rows))()
        assert runs == [2]
