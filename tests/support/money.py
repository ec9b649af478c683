"""A generated studio whose messages, orders, payments and bookings are also kept as plain lists."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

from engine.core import raw, utcnow
from engine.journeys.attribution.updating import catch_up
from engine.models import as_json
from tests.support.story import booking, email, event, flow, person

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
PLACES = ["North", "north", "South", None]
WORKFLOWS = {
    "welcome": flow("custom.welcome", email("Welcome"), name="Welcome"),
    "offer": flow("custom.offer", email("Offer"), name="Offer <b>"),
    "reminder": flow("waitlist.joined", email("Reminder"), purpose="service", name="Reminder"),
    "chase": flow("payment.failed", email("Chase"), purpose="service", name="Failed payment"),
}


@dataclass
class Fact:
    """A message, or something that a member did. `what` is a workflow's key, or a record's id."""

    member: str
    what: str
    at: datetime
    amount: Decimal | None = None
    place: str | None = None
    came_at: datetime | None = None


class MoneyStudio:
    def __init__(self, desk, studio):
        self.desk, self.session, self.zone = desk, desk.session, ZoneInfo(studio.timezone)
        self.start = utcnow().replace(minute=0, second=0, microsecond=0) - 120 * DAY
        self.homes, self.messages, self.orders, self.bookings, self.payments = {}, [], [], [], []
        self.workflows = {key: desk.publish(document, key) for key, document in WORKFLOWS.items()}

    def generate(self, size, seed=1):
        random, first, later = Random(seed), [], []
        for name in (f"m{number}" for number in range(size)):
            self.homes[name], began = random.choice(PLACES), self.start + random.randrange(80) * DAY
            first.append(event("member.updated", person(name, home_location=self.homes[name])))

            def moment(began=began):
                return began + random.randrange(40) * 12 * HOUR

            for key in random.sample(list(WORKFLOWS), random.randint(1, 3)):
                # Each workflow has its own minute, so that no two messages tie.
                self.messages.append(
                    Fact(name, key, moment() + timedelta(minutes=list(WORKFLOWS).index(key)))
                )
                first.append(self._trigger(name, key))
                if key == "chase" and random.random() < 0.7:
                    later += self._pay(random, Fact(name, "due", moment() + random.choice([0, 0, 20]) * DAY))
            for number in range(random.randrange(3)):
                total = random.choice([None, *(Decimal(random.randrange(100, 9000)) / 100 for _ in range(5))])
                later.append(self.order(Fact(name, f"o{number}", moment(), total, random.choice(PLACES))))
            for number in range(random.randrange(3)):
                later += self._book(random, Fact(name, f"b{number}", moment(), None, random.choice(PLACES)))
        self._post(first)
        self.send()
        self._post(later)

    def _post(self, events):
        for start in range(0, len(events), 1000):
            self.desk.post(*events[start : start + 1000])

    def _trigger(self, name, key):
        if key == "chase":
            return event("payment.failed", name, payment={"id": "due", "amount": 99})
        return (
            booking("waitlist.joined", "w", member=name)
            if key == "reminder"
            else event(f"custom.{key}", name)
        )

    def _pay(self, random, paid):
        """The payment's order has its id, has another id, or was never reported."""
        paid.amount, order_id = Decimal(99), random.choice(["due", "sale", None])
        self.payments.append(paid)
        events = [event("payment.succeeded", paid.member, paid.at.isoformat(), payment={"id": "due"})]
        return events + ([self.order(replace(paid, what=order_id, place="South"))] if order_id else [])

    def _book(self, random, made):
        ending, details = random.choice(["attended", "attended", "cancelled", None]), {"location": made.place}
        at = made.at + random.randrange(1, 12) * 12 * HOUR
        made.came_at = at if ending == "attended" else None
        self.bookings += [made] * (ending != "cancelled")
        steps = [("created", made.at), *[(ending, at)] * bool(ending)]
        return [
            booking(step, made.what, at.isoformat(), made.member, on.isoformat(), **details)
            for step, on in steps
        ]

    def order(self, bought):
        self.orders.append(bought)
        stated = {"id": bought.what, "total": bought.amount and str(bought.amount), "location": bought.place}
        return event("order.completed", bought.member, bought.at.isoformat(), order=stated)

    def send(self):
        """Marks each queued message as sent when the list says, and moves the failures back before them."""
        db = raw(self.session)
        db.execute(
            """UPDATE messages t SET status = 'sent', provider = 'smtp', sent_at = k.at, settled_at = k.at
               FROM json_to_recordset(%s) k(member text, what text, at timestamptz), members m, journeys j, workflows w
               WHERE t.studio_id = %s AND (m.studio_id, m.external_id, m.id) = (t.studio_id, k.member, t.member_id)
                 AND (j.studio_id, j.id) = (t.studio_id, t.journey_id)
                 AND (w.studio_id, w.id, w.key) = (j.studio_id, j.workflow_id, k.what)""",
            [as_json(self.messages), self.workflows["chase"].studio_id],
        )
        query = "UPDATE payments SET state_at = %s WHERE studio_id = %s"
        db.execute(query, [self.start - DAY, self.workflows["chase"].studio_id])
        self.session.commit()

    def catch_up(self):
        catch_up(self.session)
        self.session.commit()

    def expected(self):
        """Returns (kind, member, workflow, day, location, amount) for all that followed a message."""
        found, sent, spent = [], defaultdict(list), set()
        for message in sorted(self.messages, key=lambda one: one.at):
            sent[message.member].append(message)

        def note(kind, fact, at, before, keys=("welcome", "offer"), days=7):
            earlier = [
                one for one in sent[fact.member] if one.what in keys and at - days * DAY <= one.at < before
            ]
            if earlier:
                place = (fact.place or self.homes[fact.member] or "").lower()
                day = at.astimezone(self.zone).date()
                found.append((kind, fact.member, earlier[-1].what, day, place, fact.amount))
            return bool(earlier)

        own_orders = {one.member: one for one in self.orders if one.what in ("due", "sale")}
        for paid in self.payments:
            if note("recovery", own_orders.get(paid.member, paid), paid.at, paid.at, ["chase"], 30):
                spent.add(id(own_orders.get(paid.member)))
        for bought in self.orders:
            if id(bought) not in spent:
                note("purchase", bought, bought.at, bought.at)
        for made in self.bookings:
            note("booking", made, made.at, made.at)
            if made.came_at:
                note("visit", made, made.came_at, made.at)
        return found


def added_up(rows):
    """The figures of some of `MoneyStudio.expected`, under the names that the API gives them."""
    counts, amounts = Counter(row[0] for row in rows), Counter()
    for kind, *_, amount in rows:
        amounts[kind] += amount or 0
    return {
        "purchases": counts["purchase"],
        "recovered": counts["recovery"],
        "visits": counts["visit"],
        "bookings": counts["booking"],
        "revenue": float(amounts["purchase"]),
        "recovered_amount": float(amounts["recovery"]),
        "total": float(amounts.total()),
        "unpriced": sum(row[0] in ("purchase", "recovery") and row[5] is None for row in rows),
    }
