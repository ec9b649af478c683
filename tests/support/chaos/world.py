"""An installation with three studios, the providers around it, and the messages that members should get."""

import re
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread
from uuid import UUID

import httpx
from dramatiq import Message
from dramatiq.brokers.redis import RedisBroker
from redis import Redis, RedisError
from sqlalchemy.orm import Session

from engine.channels.providers.registry import PROVIDERS
from engine.core import DAY, MAYBE_OUTAGE, connect, utcnow
from engine.models import Job, scope_to
from engine.services.accounts.api_keys import create_api_key
from engine.services.accounts.studios import create_studio
from tests.support.installation import POSTAL_ADDRESS, Installation, wait_until
from tests.support.provider_server import OPTIONS, SECRET
from tests.support.shifted_clock import ShiftedClock
from tests.support.slow_provider import SlowProvider
from tests.support.smtp_sink import SmtpSink
from tests.support.stripe import StripeServer

PATIENCE_SECONDS, MOST_IN_FLIGHT = 90, 16
_UNFINISHED = {
    "inputs": "true",
    "notices": "due_at IS NOT NULL",
    "journeys": "status <> 'completed'",
    "messages": "status IN ('queued', 'sending')",
    "campaigns": "status <> 'sent'",
    "jobs": "finished_at IS NULL AND kind <> 'scoring'",
}


@dataclass
class ChaosStudio:
    """Studios use the same ids for members, events and notices. Addresses and wording name the studio."""

    name: str
    id: UUID
    key: str
    area_code: int

    def address(self, member_id):
        return f"{member_id}@{self.name}.example.com"

    def member(self, member_id, **more):
        return {"id": member_id, "email": self.address(member_id), **more}

    def phone(self, number):
        return f"+1{self.area_code}555{number:04}"

    def wording(self, words):
        return f"{words} at {self.name}"

    def email(self, words):
        return {"type": "send_email", "subject": self.wording(words), "body": "Hello {{ member.id }}"}


class World(ExitStack):
    """Two studios email through the installation's SMTP server and one through SendGrid. All text by Twilio."""

    def __enter__(self):
        super().__enter__()
        with ExitStack() as stack:
            self.sink = stack.enter_context(SmtpSink())
            self.sendgrid, self.twilio = self.providers = [
                stack.enter_context(SlowProvider(0.1)) for _ in range(2)
            ]
            self.stripe, self.clock = stack.enter_context(StripeServer()), stack.enter_context(ShiftedClock())
            env = {"SMTP_URL": self.sink.url, "STRIPE_URL": self.stripe.url, "MAIL_FROM": "hi@example.com"}
            env |= {"SENDGRID_URL": self.sendgrid.url, "TWILIO_URL": self.twilio.url} | self.clock.env
            self.regulars = stack.enter_context(Installation(ALLOW_PRIVATE_HOSTS="true", **env)).start()
            self._start(stack)
            self.push(stack.pop_all())
        return self

    def _start(self, stack):
        self.is_over = Event()
        self.expected = set()  # each an address, and a subject or the words of a text
        self.faults = 0  # that have begun
        self.withheld, self.left_unknown = [], set()  # ids of messages; see `_report`
        self.reporting = Lock()
        self.database = connect(self.regulars.database_url)
        stack.callback(self.database.dispose)
        limits = httpx.Limits(max_keepalive_connections=50)
        self._http = httpx.Client(base_url=self.regulars.url, timeout=60, trust_env=False, limits=limits)
        stack.enter_context(self._http)
        self.studios = [self.add_studio(*one) for one in (("alder", 202), ("birch", 212), ("cedar", 312))]
        self.on_sendgrid = self.studios[-1]
        for studio in self.studios:
            self._connect(studio, "sms", "twilio")
        self._connect(self.on_sendgrid, "email", "sendgrid")
        (reporter := Thread(target=self._report, daemon=True)).start()
        stack.callback(lambda: (self.is_over.set(), reporter.join()))

    def _connect(self, studio, channel, kind):
        names, given = PROVIDERS[kind].api_names, OPTIONS[kind] | {"kind": kind, "secret": SECRET}
        self.call(studio, "PUT", f"/providers/{channel}", {names.get(key, key): given[key] for key in given})

    def add_studio(self, name, area_code=0):
        with Session(self.database) as session:
            studio = create_studio(session, name, "America/New_York", address=POSTAL_ADDRESS)
            # As if just searched: a search for suggestions after each import would double the run's cost.
            ended = dict.fromkeys(("created_at", "finished_at"), utcnow() + DAY)
            session.add(Job(kind="search", title="search", created_by="Chaos", status="done", **ended))
            added = ChaosStudio(name, studio.id, create_api_key(session, "Chaos", "Chaos"), area_code)
            session.commit()
        return added

    def publish(self, studio, key, event, steps):
        document = {"entry": "every_time", "purpose": "service", "trigger": {"event": event}, "steps": steps}
        self.call(studio, "PUT", f"/workflows/{key}", document)
        self.call(studio, "POST", f"/workflows/{key}/publish")

    def expect(self, studio, address, words):
        self.expected.add((address, studio.wording(words)))

    def call(self, studio, method, path, body=None):
        headers = {"Authorization": f"Bearer {studio.key}"}
        return self.request(method, f"/api/v1{path}", lambda: {"json": body, "headers": headers}).json()

    def request(self, method, url, options, retried=(503,)):
        """As another system would: again and again until it is answered. `options` makes each attempt's."""

        def answer():
            with suppress(httpx.TransportError):
                response = self._http.request(method, url, **options())
                assert response.is_success or response.status_code in retried, f"{url}: {response.text}"
                return response.is_success and response

        return self.wait_until(answer, pause=0.15)

    def wait_until(self, condition, pause=0.1):
        def attempt():
            assert not self.is_over.is_set(), "The run has failed elsewhere."
            with suppress(*MAYBE_OUTAGE):
                return condition()

        return wait_until(attempt, PATIENCE_SECONDS, pause)

    def sql(self, query, *parameters):
        with self.database.begin() as connection:
            return connection.connection.driver_connection.execute(query, parameters or None).fetchall()

    @contextmanager
    def session(self, studio):
        with Session(self.database, expire_on_commit=False) as session:
            scope_to(session, studio.id)
            yield session
            session.commit()

    def paced(self, count, faults):
        """Yields the numbers below `count` in small ranges: a share of them around each fault."""
        parts = faults * max(3, count // faults // 20)
        for part in range(parts):
            while self.faults <= part * faults // parts and not self.is_over.wait(0.05):
                pass
            yield range(count * part // parts, count * (part + 1) // parts)
            time.sleep(0.1)

    def wake_jobs(self):
        """As a page's commit does. A wake-up that is lost only costs a heartbeat."""
        with suppress(RedisError), Redis.from_url(self.regulars.redis_url) as redis:
            RedisBroker(client=redis).enqueue(Message("default", "start_jobs", (), {}, {}))

    def _report(self):
        """Calls back as the providers do. It lets `withheld` messages be given up first, to see them settled."""

        def post(path, data, headers):
            body = {"content" if isinstance(data, bytes) else "data": data}
            return self._http.post(path, headers=headers, **body)

        while not self.is_over.wait(0.2):
            with self.reporting, suppress(httpx.TransportError, *MAYBE_OUTAGE):
                if withheld := self.withheld:
                    rows = self.sql("SELECT id, status FROM messages WHERE id = ANY(%s)", withheld)
                    if any(status == "sending" for _, status in rows):
                        continue
                    self.left_unknown.update(id for id, status in rows if status == "unknown")
                    self.withheld = []
                for provider in self.providers:
                    provider.report(post, self.on_sendgrid.id)

    def wait_until_finished(self, with_jobs=True):
        tables = [table for table in _UNFINISHED if with_jobs or table != "jobs"]
        # One statement, so that work which moves from one table to another is seen in one of them.
        query = " UNION ALL ".join(
            f"(SELECT '{t}', to_jsonb(t)::text FROM {t} t WHERE {_UNFINISHED[t]} LIMIT 1)" for t in tables
        )
        ends = time.monotonic() + PATIENCE_SECONDS
        while left := self.wait_until(lambda: [self.sql(query)])[0]:
            assert time.monotonic() < ends, f"Never finished: {left}\n{self.regulars.output[-3000:]}"
            time.sleep(0.2)
        self.wait_until(lambda: all(len(one.reported) == len(one.accepted) for one in self.providers))

    def check(self):
        rows = self.sql(
            """SELECT id, address, coalesce(subject, body), status, provider, delivered_at IS NOT NULL
               FROM messages WHERE status <> 'skipped'"""
        )
        assert_same(Counter(row[1:3] for row in rows), Counter(self.expected), "messages that were written")
        wording = {id: words for id, _, words, *_ in rows}
        received = Counter((mail.to, _subject(mail)) for mail in self.sink.received)
        received.update(
            (one.to, wording[one.message_id]) for one in self.sendgrid.accepted + self.twilio.accepted
        )
        assert max(received.values()) == 1, f"Some got a message twice: {received.most_common(3)}"
        assert received.keys() <= self.expected
        unknown = Counter()
        for _, address, words, status, provider, is_delivered in rows:
            has_arrived, is_reported = (address, words) in received, provider in ("sendgrid", "twilio")
            assert status == "unknown" or (status == "sent" and has_arrived), (address, words, status)
            if is_reported:
                assert (status == "sent") == is_delivered == has_arrived, (address, words, status)
            unknown[is_reported, has_arrived] += status == "unknown"
        assert unknown[False, False] + unknown[False, True] <= MOST_IN_FLIGHT * self.faults
        settled = self.sql(
            "SELECT provider FROM messages WHERE id = ANY(%s) AND status = 'sent' AND will_be_reported",
            list(self.left_unknown),
        )
        assert {provider for (provider,) in settled} == {"sendgrid", "twilio"}
        return {
            "messages, none sent twice": len(rows),
            "by SMTP unknown, which had arrived": unknown[False, True],
            "by SMTP unknown, which had not": unknown[False, False],
            "sent wide, left unknown by a crash and settled by reports": len(settled),
            "by SendGrid or Twilio still unknown, none of which had left": unknown[True, False],
        }


def _subject(mail):
    return re.search(rb"^Subject: (.*)\r$", mail.data, re.MULTILINE)[1].decode()


def assert_same(found, expected, what):
    """Compares counts of many things, and names only a few that differ."""
    found, expected = Counter(found), Counter(expected)
    extra, missing = list(found - expected), list(expected - found)
    assert not (extra or missing), (
        f"{what}: {len(extra)} extra {extra[:5]}, {len(missing)} missing {missing[:5]}"
    )
