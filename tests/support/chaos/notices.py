"""Signed requests from outside: Stripe's notices, and replies through Twilio. Some come twice."""

import json
from decimal import Decimal
from random import Random

from tests.support.chaos.world import assert_same
from tests.support.provider_server import signed_by_twilio
from tests.support.stripe import StripeServer, signed


class Payments:
    """Each customer has an invoice that fails, which sends an email, or one that is paid, which is an order."""

    def __init__(self, world, count):
        self.world, self.count, self.urls = world, count, {}

    def set_up(self, studio):
        settings = {"kind": "stripe", "signing_secret": f"whsec_{studio.name}"}
        self.urls[studio.name] = self.world.call(studio, "PUT", "/connections/stripe", settings)["url"]
        self.world.publish(studio, "chase", "payment.failed", [studio.email("Declined")])

    def run(self, studio, faults):
        random, notices = Random(studio.name), []
        with StripeServer() as stripe:
            for number in range(self.count):
                customer = stripe.customer(email=studio.address(f"payer-{number}"))
                invoice = stripe.invoice(customer, 100 * (studio.area_code + number))
                outcome = stripe.pay(invoice)[1][0] if number % 2 else stripe.fail(invoice)
                notices.append([stripe.event("customer.created", customer), outcome])
        for numbers in self.world.paced(self.count, faults):
            for number in numbers:
                own = notices[number] + random.sample(notices[number], random.choice([0, 0, 1]))
                for notice in random.sample(own, len(own)):
                    self._post(studio, json.dumps(notice).encode())

    def _post(self, studio, body):
        def freshly_signed():
            return {"content": body, "headers": signed(f"whsec_{studio.name}")(body)}

        # While the clock is ahead a signature looks too old. Stripe tries again after any refusal.
        self.world.request("POST", self.urls[studio.name], freshly_signed, retried=(401, 503))

    def check(self):
        for studio in self.world.studios:
            addresses = [studio.address(f"payer-{number}") for number in range(self.count)]
            paid = [(addresses[n], Decimal(studio.area_code + n)) for n in range(1, self.count, 2)]
            assert_same(orders_of(self.world, studio), paid, "orders")
            for address in addresses[::2]:
                self.world.expect(studio, address, "Declined")
            statuses = self.world.sql("SELECT status FROM notices WHERE studio_id = %s", studio.id)
            assert_same(statuses, [("translated",)] * 2 * self.count, "notices")
        return {"Stripe notices": 2 * self.count * len(self.world.studios)}


def orders_of(world, studio):
    query = (
        "SELECT m.email, o.total FROM orders o JOIN members m ON m.id = o.member_id WHERE o.studio_id = %s"
    )
    return world.sql(query, studio.id)


class Replies:
    """Each member texts once: STOP, or a question that a workflow answers."""

    def __init__(self, world, count):
        self.world, self.count = world, count

    def _reply(self, studio, number):
        return studio.phone(5000 + number), "STOP" if number % 5 == 0 else studio.wording(f"Is {number} on")

    def set_up(self, studio):
        members = [
            {"id": f"texter-{n}", "phone": self._reply(studio, n)[0], "sms_consent": True}
            for n in range(self.count)
        ]
        events = [{"id": member["id"], "type": "member.updated", "member": member} for member in members]
        self.world.call(studio, "POST", "/events", events)
        answer = {"type": "send_sms", "body": studio.wording("Thanks")}
        self.world.publish(studio, "answer", "message.replied", [answer])

    def run(self, studio, faults):
        random, url = Random(studio.name), f"{self.world.regulars.url}/hooks/twilio/{studio.id}"
        for numbers in self.world.paced(self.count, faults):
            for number in numbers:
                phone, words = self._reply(studio, number)
                options = signed_by_twilio(url, {"MessageSid": f"SM{number}r", "From": phone, "Body": words})
                for _ in range(random.choice([1, 1, 2])):
                    self.world.request("POST", url, options.copy)

    def check(self):
        for studio in self.world.studios:
            replies = [self._reply(studio, number) for number in range(self.count)]
            kept = "SELECT m.phone, r.body FROM replies r JOIN members m ON m.id = r.member_id WHERE r.studio_id = %s"
            assert_same(self.world.sql(kept, studio.id), replies, "replies")
            stopped = "SELECT phone, 'STOP' FROM members WHERE studio_id = %s AND sms_stopped_at IS NOT NULL"
            assert_same(self.world.sql(stopped, studio.id), replies[::5], "opt-outs")
            for phone, words in replies:
                if words != "STOP":
                    self.world.expect(studio, phone, "Thanks")
        return {"replies": self.count * len(self.world.studios)}
