"""From a full outbox to a local SMTP server, and on to the end of each journey.

It goes for one studio, for three at once, and for one member who has all the messages.
"""

import sys
import time
from statistics import median
from uuid import uuid4

import psutil

from engine.models import Studio
from tests.bench.workload import BenchStudio, event, wait_for
from tests.support.installation import POSTAL_ADDRESS, Installation
from tests.support.smtp_sink import SmtpSink

BODY = """Hi {{ member.first_name }},

We have **three new classes** this month:

- Sunrise Flow, on Mondays
- Power Hour, on Wednesdays
- Candlelit Yin, on Sundays

[Book a class](https://example.com/timetable)
"""
NEWS = {
    "entry": "every_time",
    "trigger": {"event": "custom.news"},
    "steps": [{"type": "send_email", "subject": "New classes, {{ member.first_name }}", "body": BODY}],
}


def cpu_seconds(regulars):
    groups = {kind: regulars.children(kind) for kind in ("worker", "postgres", "redis")}
    used = {kind: sum(map(_cpu_of, group)) for kind, group in groups.items()}
    return used | {"sink": sum(psutil.Process().cpu_times()[:2])}


def _cpu_of(process):
    """The time of one that has just ended counts as its parent's."""
    try:
        return sum(process.cpu_times()[:4])
    except psutil.NoSuchProcess:
        return 0


def costs(regulars, before, count):
    after = cpu_seconds(regulars)
    each = ", ".join(f"{kind} {(after[kind] - before[kind]) / count * 1000:.2f}" for kind in after)
    return f"Milliseconds of CPU for each: {each}"


def more_studios(studio, count):
    details = {"name": "Bench", "timezone": "America/New_York", "address": POSTAL_ADDRESS}
    with studio.session() as session:
        session.add_all(added := [Studio(slug=f"bench-{uuid4().hex[:8]}", **details) for _ in range(count)])
        session.flush()
        return [one.id for one in added]


def measure(name, regulars, studio, sink, *, studios=1, members, each=1):
    """Fills the outboxes of new studios with `each` emails for every member, and times their sending."""
    studio_ids, count = more_studios(studio, studios), studios * members * each
    for studio_id in studio_ids:
        studio.add_members(members, 0, studio_id)
        # The daily cap would skip all but a few of one member's marketing.
        studio.go_live("news", NEWS | {"purpose": "service" if each > 1 else "marketing"}, studio_id)
    studio.hold_sending()
    studio.drain({one: [event("custom.news", n) for n in [*range(members)] * each] for one in studio_ids})
    sink.received.clear()
    before, started = cpu_seconds(regulars), studio.value("SELECT now()")
    studio.sql("UPDATE installation SET held_since = NULL")
    first = sink.wait_for(count, 600)[0].at
    studio.wait_until_idle()
    wait_for(lambda: not studio.value("SELECT EXISTS (SELECT FROM journeys WHERE ended_at IS NULL)"))
    rate, used = count / (time.time() - first), costs(regulars, before, count)
    assert len(sink.received) == count
    groups = studio.value("SELECT count(DISTINCT sent_at) FROM messages WHERE sent_at > %(at)s", at=started)
    print(f"{name}: {rate:,.0f} emails/s, marked in groups of {count / groups:.1f}. {used}", flush=True)
    return rate


def measure_alone(name, **shape):
    """In a new installation, so that the upkeep of earlier runs' studios takes nothing from it."""
    with SmtpSink() as sink, Installation(SMTP_URL=sink.url) as regulars:
        return measure(name, regulars, BenchStudio(regulars.start()), sink, **shape)


def main(count=10_000):
    one, three = [], []
    for _ in range(3):
        one.append(measure_alone("One studio", members=count))
        three.append(measure_alone("Three studios", studios=3, members=count // 3))
    print(f"Three studios send at {median(three) / median(one):.0%} of one's {median(one):,.0f} emails/s")
    for each in (count // 10, count):
        measure_alone(f"One member with {each:,} messages", members=1, each=each)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
