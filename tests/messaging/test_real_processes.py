"""Delivery by real workers, which are killed and frozen in mid-send."""

import signal
from collections import Counter

import pytest

from tests.installation import Installation, wait_until
from tests.messaging.outbox import EMAIL, member
from tests.smtp_sink import SILENCE, SmtpSink


@pytest.fixture(scope="module")
def mail():
    with SmtpSink() as sink:
        yield sink


@pytest.fixture(scope="module")
def regulars(mail):
    with Installation(SMTP_URL=mail.url, WORKERS="2") as regulars:
        regulars.start()
        regulars.client = regulars.api(regulars.create_studio())
        yield regulars


def enter(regulars, key, steps, people):
    document = {"name": key, "entry": "once", "trigger": {"event": f"custom.{key}"}, "steps": steps}
    regulars.client.put(f"/workflows/{key}", json=document).raise_for_status()
    regulars.client.post(f"/workflows/{key}/publish").raise_for_status()
    events = [{"id": f"{key}-{one['id']}", "type": f"custom.{key}", "member": one} for one in people]
    regulars.client.post("/events", json=events).raise_for_status()


def completed(regulars, key):
    return regulars.client.get(f"/workflows/{key}/stats").json()["completed"]


def test_killed_and_frozen_workers_leave_a_few_unknown_and_no_duplicate(regulars, mail):
    mail.received.clear()
    mail.after_dot = lambda _: SILENCE if len(mail.received) >= 50 else None
    enter(regulars, "crash", [EMAIL], [member(f"m{number}") for number in range(200)])
    mail.wait_for(62)
    assert regulars.sql("SELECT count(*) FROM messages WHERE status = 'sending'") == [(12,)]
    frozen, killed = regulars.children("worker")
    frozen.send_signal(signal.SIGSTOP)
    try:
        killed.kill()
        mail.after_dot = lambda _: None
        wait_until(lambda: completed(regulars, "crash") == 200)
    finally:
        frozen.send_signal(signal.SIGCONT)
    mail.drop_connections()
    enter(regulars, "after", [EMAIL], [member("late")])
    wait_until(lambda: completed(regulars, "after") == 1)
    assert list(Counter(received.to for received in mail.received).values()) == [1] * 201
    fates = regulars.sql("SELECT status, count(*) FROM messages WHERE address LIKE 'm%' GROUP BY 1")
    assert dict(fates) == {"sent": 188, "unknown": 12}
