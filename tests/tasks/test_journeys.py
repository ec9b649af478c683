"""The actors that move journeys, on real workers."""

import re
import time

import httpx
import pytest
from redis import Redis

from tasks import journeys
from tasks.broker import busy_threads
from tests.support.installation import Installation, wait_until
from tests.support.smtp_sink import SmtpSink
from tests.support.story import email, person

WORKFLOW = {
    "entry": "every_time",
    "purpose": "service",
    "trigger": {"event": "custom.go"},
    "steps": [email("First"), {"type": "delay", "for": {"seconds": 3}}, email("Second")],
}


@pytest.fixture(scope="module")
def running():
    """An installation, a function that starts a journey and returns a check for its end, and the mail server."""
    with SmtpSink() as sink, Installation(SMTP_URL=sink.url, MAIL_FROM="studio@example.com") as regulars:
        api = regulars.start().api(regulars.create_studio())
        api.put("/workflows/two", json=WORKFLOW).raise_for_status()
        api.post("/workflows/two/publish").raise_for_status()

        def start(name):
            api.post(
                "/events", json={"id": name, "type": "custom.go", "member": person(name)}
            ).raise_for_status()
            to = person(name)["email"]
            return lambda: [mail.subject for mail in sink.received if mail.to == to] == ["First", "Second"]

        yield regulars, start, sink


def test_a_journey_is_moved_by_messages_to_each_actor(running):
    regulars, start, sink = running
    sent = set()
    with Redis.from_url(regulars.redis_url) as redis, redis.monitor() as monitor:
        has_ended, deadline = start("ana"), time.monotonic() + 60

        def listen(until):
            while not until():
                assert time.monotonic() < deadline
                command = monitor.next_command()["command"]  # the heartbeat keeps them coming
                sent.update(re.findall(r'"queue_name":"([\w.]+)","actor_name":"(\w+)"', command))

        listen(has_ended)
        assert ("default", "resume_journeys") not in sent
        pixel = re.search(r'src="(http[^"]+/m/open/[^"]+)"', sink.received[0].html)[1]
        httpx.get(pixel, headers={"User-Agent": "Thunderbird/128"}, trust_env=False)
        listen(lambda: ("default", "resume_journeys") in sent)
    assert sent >= {
        ("default", "dispatch_due"),
        ("default", "dispatch"),
        ("sending", "deliver"),
        ("default", "resume_journeys"),
        ("default.DQ", "dispatch_due"),
    }


def test_events_are_accepted_while_redis_hangs_and_take_effect_afterwards(running):
    regulars, start, _ = running
    [redis] = regulars.children("redis")
    before = regulars.output.count("Consumer encountered")
    redis.suspend()
    try:
        has_ended = start("ben")
        wait_until(lambda: regulars.output.count("Consumer encountered") > before)
    finally:
        redis.resume()
    wait_until(has_ended)
    assert "Exception in thread" not in regulars.output


@pytest.mark.parametrize(("threads", "batches"), [(2, 5), (1, 1)])
def test_a_backlog_keeps_its_thread_only_while_another_is_free(configure, threads, batches):
    configure(worker_threads=threads)
    run = []
    busy_threads.before_process_message(None, None)
    try:
        journeys._run_paced(journeys.dispatch, lambda _: run.append(1) or len(run) < 5, "a studio")
    finally:
        busy_threads.after_process_message(None, None)
    assert len(run) == batches
