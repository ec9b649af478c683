"""Sending through providers that answer in 300 ms, and beside servers that never answer."""

import sys
import time
from contextlib import ExitStack

import httpx

from engine.core import utcnow
from engine.core.settings import settings
from engine.services.providers import save_provider
from tests.bench.sending import NEWS, costs, cpu_seconds, more_studios
from tests.bench.workload import BenchStudio, event, wait_for
from tests.support.installation import Installation
from tests.support.provider_server import OPTIONS, SECRET
from tests.support.slow_provider import SlowProvider
from tests.support.smtp_sink import SILENCE, SmtpSink

TEXT = NEWS | {"purpose": "service", "steps": [{"type": "send_sms", "body": "We are closed on Monday."}]}
# The provider, settings of its own, the most requests that it takes at once, and the number of messages.
CASES = {
    "SendGrid with its hook": ("sendgrid", {}, None, 3000),
    "SendGrid without": ("sendgrid", {"verification_key": None}, None, 200),
    "SendGrid limited to 6,000 a minute": ("sendgrid", {"per_minute": 6000}, None, 1000),
    "Twilio": ("twilio", {}, None, 3000),
    "Twilio taking 50 at once, so 167 a second": ("twilio", {}, 50, 2000),
}
HANGING = 16


def through_provider(regulars, studio, provider, studio_id, name):
    kind, options, provider.most_at_once, count = CASES[name]
    provider.accepted, provider.reported, provider.peak, provider.throttled = [], set(), 0, 0
    studio.add_members(count, 0, studio_id)
    studio.sql(
        """UPDATE members SET sms_consent = true, phone = '+1202555' || lpad(external_id, 4, '0')
           WHERE studio_id = %(id)s""",
        id=studio_id,
    )
    with studio.session(studio_id) as session:
        save_provider(session, kind, OPTIONS[kind] | {"secret": SECRET} | options, utcnow())
    studio.go_live("news", TEXT if kind == "twilio" else NEWS, studio_id)
    studio.hold_sending()
    studio.drain({studio_id: [event("custom.news", member) for member in range(count)]})
    before, connections = cpu_seconds(regulars), 0
    studio.sql("UPDATE installation SET held_since = NULL")
    with httpx.Client(base_url=regulars.url, trust_env=False) as client:
        while len(provider.accepted) < count:
            time.sleep(0.5)
            connections = max(connections, studio.value("SELECT sum(numbackends) FROM pg_stat_database"))
            if kind == "sendgrid":
                provider.report(client.post, studio_id)
    assert len({one.to for one in provider.accepted}) == len(provider.accepted) == count
    rate = count / (provider.accepted[-1].at - provider.accepted[0].at + provider.seconds)
    steady = count / 2 / (provider.accepted[-1].at - provider.accepted[count // 2 - 1].at)
    print(
        f"{name}: {rate:,.0f} messages/s, {steady:,.0f} in the second half, {provider.peak} at once, "
        f"{provider.throttled} refused as too many, {connections} database connections. "
        + costs(regulars, before, count)
    )
    wait_for(lambda: not studio.value("SELECT EXISTS (SELECT FROM messages WHERE status = 'sending')"))


def beside_hanging_servers(studio, sink, studio_ids):
    """The main studio asks for an email each second, while each of the others has a backlog for a silent server."""
    with ExitStack() as stack:
        for studio_id in studio_ids:
            silent = stack.enter_context(SmtpSink())
            silent.after_dot = lambda _: SILENCE
            server = {"host": "127.0.0.1", "port": silent.port, "security": "none"}
            with studio.session(studio_id) as session:
                save_provider(session, "smtp", server | {"from_address": "hi@example.com"}, utcnow())
        for studio_id in (studio.id, *studio_ids):
            studio.add_members(20, 0, studio_id)
            studio.go_live("news", NEWS, studio_id)
        studio.drain({one: [event("custom.news", member) for member in range(20)] for one in studio_ids})
        asked = {}
        for member in range(20):
            time.sleep(1)
            asked[f"member{member}@example.com"] = time.time()
            studio.post([event("custom.news", member)])
        waits = sorted(mail.at - asked[mail.to] for mail in sink.wait_for(len(asked), 90))
        unknown = studio.value("SELECT count(*) FROM messages WHERE status = 'unknown'")
    print(
        f"Beside {len(studio_ids)} hanging servers, a healthy studio's email took {waits[len(waits) // 2]:.2f} s "
        f"(median) and {waits[-1]:.2f} s (worst). {unknown} of theirs were given up as unknown."
    )


def main(only=""):
    settings().secret_key, settings().allow_private_hosts = "bench" * 8, True
    with SlowProvider() as provider, SmtpSink() as sink:
        urls = {"SMTP_URL": sink.url, "SENDGRID_URL": provider.url, "TWILIO_URL": provider.url}
        with Installation(SECRET_KEY=settings().secret_key, ALLOW_PRIVATE_HOSTS="true", **urls) as regulars:
            studio, names = BenchStudio(regulars.start()), [name for name in CASES if only in name]
            idle = _workers_at_rest(regulars)
            for name, studio_id in zip(names, more_studios(studio, len(names)), strict=True):
                through_provider(regulars, studio, provider, studio_id, name)
            time.sleep(2)
            print(f"The workers before: {idle}. Afterwards: {_workers_at_rest(regulars)}")
            if only in "hanging":
                beside_hanging_servers(studio, sink, more_studios(studio, HANGING))


def _workers_at_rest(regulars):
    workers = regulars.children("worker")
    memory = sum(worker.memory_full_info().pss for worker in workers) / 2**20
    return f"{memory:.0f} MB and {sum(worker.num_threads() for worker in workers)} threads"


if __name__ == "__main__":
    main(*sys.argv[1:])
