"""Campaigns to each studio's regulars: by SMTP, by Twilio and by SendGrid."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from threading import Event

from engine.core import utcnow
from tests.support.chaos.world import MOST_IN_FLIGHT

_IS_REGULAR = {"field": "member.tags", "operator": "has", "value": "regular"}
_MOST_ROUNDS = 4  # of 16 messages at most, which an audience must outlast


def regulars_of(studio, size):
    """Every tenth shares an address with the next."""
    return [
        {"id": f"regular-{n}", "email": studio.address(f"regular-{n + (n % 10 == 0)}")}
        | {"phone": studio.phone(n), "sms_consent": True}
        for n in range(size)
    ]


class Campaigns:
    def __init__(self, world, size):
        self.world, self.size, self.sent, self._holds = world, size, [], count()

    def set_up(self, studio):
        members = regulars_of(studio, self.size)
        events = [{"id": m["id"], "type": "tag.added", "tag": "regular", "member": m} for m in members]
        self.world.call(studio, "POST", "/events", events)
        self.world.call(studio, "PUT", "/segments/regulars", {"name": "Regulars", "condition": _IS_REGULAR})

    def send(self, studio, number):
        self._send(studio, f"news-{number}", is_scheduled=number % 2 == 1)

    def _send(self, studio, key, is_scheduled=False):
        """The second studio's are texts."""
        is_text = studio is self.world.studios[1]
        wording = {"channel": "email", "subject": studio.wording(key), "body": "We are closed on Monday."}
        content = {"channel": "sms", "body": studio.wording(key)} if is_text else wording
        self.world.call(
            studio, "PUT", f"/campaigns/{key}", content | {"purpose": "service", "audience": _IS_REGULAR}
        )
        for member in regulars_of(studio, self.size):
            self.world.expect(studio, member["phone" if is_text else "email"], key)
        if is_scheduled:
            self._schedule(studio, key)
        else:
            for _ in range(2):
                self.world.call(studio, "POST", f"/campaigns/{key}/send", {})
        self.sent.append((studio, key))

    def _schedule(self, studio, key):
        """For a second from now. If a fault or the clock has made that the past, staff send it at once."""
        headers = {"Authorization": f"Bearer {studio.key}"}
        bodies = iter([{"at": (utcnow() + timedelta(seconds=1)).isoformat()}])

        def options():
            return {"json": next(bodies, {}), "headers": headers}

        self.world.request("POST", f"/api/v1/campaigns/{key}/send", options, retried=(422, 503))

    @contextmanager
    def held_in_flight(self):
        """Enters once SendGrid and Twilio have each taken a wide sender's messages without answering."""
        world, number = self.world, f"held-{next(self._holds)}"
        with world.reporting, ThreadPoolExecutor() as pool:
            held = [
                pool.submit(self._hold, provider, studio, number)
                for provider, studio in (
                    (world.twilio, world.studios[1]),
                    (world.sendgrid, world.on_sendgrid),
                )
            ]
            try:
                world.withheld = world.withheld + [id for one in held for id in one.result()]
                yield
            finally:
                world.twilio.answering.set()
                world.sendgrid.answering.set()

    def _hold(self, provider, studio, number):
        """A sender widens with each answer, so the provider gives a few rounds of them first."""
        query = "SELECT id FROM messages WHERE status = 'sending' AND will_be_reported AND id = ANY(%s)"
        provider.answering.clear()
        first, rounds = len(provider.accepted), 0
        self._send(studio, key := f"news-{number}")

        def in_flight():
            nonlocal first, rounds, key
            found = self.world.sql(query, [one.message_id for one in provider.accepted[first:]])
            if len(found) > MOST_IN_FLIGHT or (found and rounds >= _MOST_ROUNDS):
                return [id for (id,) in found]
            if provider.at_once:
                waiting, provider.answering = provider.answering, Event()
                first, rounds = len(provider.accepted), rounds + 1
                waiting.set()
            elif self.world.call(studio, "GET", f"/campaigns/{key}")["status"] == "sent":
                self._send(studio, key := f"{key}-again")  # it was all answered before any was caught
            return None

        return self.world.wait_until(in_flight, pause=provider.seconds + 0.15)

    def check(self):
        for studio, key in self.sent:
            found = self.world.sql(
                "SELECT status, recipients FROM campaigns WHERE studio_id = %s AND key = %s", studio.id, key
            )
            assert found == [("sent", self.size)], key
        return {"campaigns": len(self.sent)}
