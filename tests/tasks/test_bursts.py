"""Upkeep gives way to a burst of events, but not for long."""

import time

from redis import Redis

from tasks import bursts
from tasks.bursts import gives_way, note_burst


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
