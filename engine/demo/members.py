"""What each made-up member does: they come for a while, lapse, pay, and answer some of their messages."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from heapq import heappop, heappush
from itertools import count
from random import Random
from unicodedata import normalize
from zoneinfo import ZoneInfo

from engine.core import DAY
from engine.demo.studio import LOCATIONS, RECORDS
from engine.events.event_types import EVENT_TYPES
from engine.events.parsing import NewEvent
from engine.models import Json, Message, Record

ZONE = ZoneInfo("America/New_York")
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)

_FIRST_NAMES = (
    "Ana Ben Chloe Dev Elena Farah Gabe Hana Isaac Jade Kofi Lena Mateo Nina Omar Priya Quinn Rosa Sam Tara "
    "Uma Victor Wren Yuki Zoë Amara Caleb Daria Emil Freya Grace Hugo Imani José Keira Liam Maya"
)
_LAST_NAMES = (
    "Alvarez Brooks Chen Diallo Evans Fischer García Haddad Ito Jensen Kim Lopez Murphy Nguyen O'Brien Patel "
    "Rossi Silva Thompson Usman Vega Walker Xu Young Zhang Okafor Novak Larsen Moreau"
)
_CLASSES = [
    ("Sunrise Flow", "Mara", time(6, 30)),
    ("Vinyasa", "Theo", time(9)),
    ("Lunchtime Pilates", "Inés", time(12, 15)),
    ("Power Yoga", "Theo", time(17, 30)),
    ("Spin", "Jonah", time(18, 15)),
    ("Candlelight Yin", "Mara", time(19, 30)),
]
_AT_RIVERSIDE = {"Mara": "Noa", "Theo": "Ravi", "Inés": "Bea", "Jonah": "Cole"}  # who teaches there instead
_REVIEWS = [
    (5, "The best part of my week."),
    (5, "Kind teachers and a spotless room."),
    (4, "Great class, a little crowded."),
    (2, "The class started ten minutes late."),
]
_TAGS = {"Early bird": 0.15, "Student": 0.1, "Teacher training": 0.05, "Corporate": 0.07}
# The effects that results and lift should find. By step: the chance of an open, and of coming back.
_OPENS = {"on-us": 0.72, "missed-you": 0.45}
_RETURNS = {"miss-you": 0.45, "nudge": 0.2, "invite": 0.15}


class DemoMember:
    """A made-up member and their planned events. The plan runs past the present, where playback stops."""

    def __init__(self, number: int, start: datetime, now: datetime) -> None:
        self.random = random = Random(number)
        self.now, self.details = now, _details(number, random)
        self.external_id = _id_of(number)
        self._plan: list[tuple[datetime, int, NewEvent]] = []
        self._order, self._records = count(), Counter[str]()
        self._class_days: set[date] = set()
        self._gap_days = random.choice([2, 3, 3, 4, 4, 5, 7, 9])
        self._classes = random.sample(_CLASSES, 2)
        self._has_membership = self._gap_days <= 4 and random.random() < 0.6
        self._credits_left = 0
        self._busy_until = began = now - RECORDS
        self.imported: dict[tuple[str, str], Record] = {}  # by kind and id
        is_new = random.random() < 0.8
        if is_new:  # a few more join each month
            joined_at = self._daytime(began + (RECORDS - DAY) * random.random() ** 0.8)
        else:
            joined_at = began - DAY * random.randint(20, 900)
        self.first_seen = first = max(joined_at, start)
        self._add(first, "member.created", payload={"member": {**self.details, "joined_at": joined_at}})
        for tag, chance in _TAGS.items():
            if random.random() < chance:
                self._add(first + MINUTE, "tag.added", tag.lower(), {"tag": tag})
        if number == 0:  # so that there is always a task
            self._review(now - HOUR * 20, *_REVIEWS[-1])
        if not is_new:
            self._plan_active_period(began + DAY * random.uniform(0, 7))
        elif random.random() < (0.5 if joined_at >= start else 0.7):  # the welcome persuades more
            self._plan_first_weeks(joined_at + DAY * random.uniform(0.1, 6))

    @property
    def next_at(self) -> datetime | None:
        return self._plan[0][0] if self._plan else None

    def next_event(self) -> NewEvent:
        return heappop(self._plan)[2]

    def plan(self, at: datetime, event: NewEvent) -> None:
        heappush(self._plan, (at, next(self._order), event))

    def receive(self, message: Message, at: datetime) -> None:
        chance, later = self.random.random, at + MINUTE * self.random.uniform(5, 600)
        if chance() < _OPENS.get(message.step_id, 0.55):
            report = {"channel": message.channel, "first": True}
            self._add(later, "message.opened", str(message.id), report)
            if (message.step_id == "on-us" or message.campaign_id) and chance() < 0.4:
                self._add(later + MINUTE, "message.clicked", str(message.id), report)
            elif message.purpose == "marketing" and chance() < 0.02:
                self._add(later + MINUTE, "member.unsubscribed")
        if message.step_id == "welcome" and not self._class_days and chance() < 0.75:
            self._plan_first_weeks(later + DAY * self.random.uniform(0, 4))
        elif self._busy_until < at and chance() < _RETURNS.get(message.step_id, 0):
            self._plan_active_period(later + DAY * self.random.uniform(0, 4))

    def _plan_first_weeks(self, start: datetime) -> None:
        """They try a class, often on the intro offer. The more that they come, the likelier they are to stay."""
        random, at = self.random, self._daytime(start)
        if has_offer := random.random() < 0.7:
            self._buy(at, "Intro offer", 39)
        classes = random.choice([1, 1, 2, 3, 4] if has_offer else [1, 1, 2])
        for _ in range(classes):
            if at < self.now:
                self._plan_class(self._daytime(at), is_paid_for=has_offer)
            at += DAY * random.uniform(3, 6)
        self._busy_until = at
        if at < self.now and random.random() < (0.15, 0.55, 0.75, 0.85)[classes - 1]:
            self._plan_active_period(at)

    def _plan_active_period(self, start: datetime) -> None:
        random, at = self.random, start
        end = start + DAY * random.expovariate(1 / (330 if self._has_membership else 150))
        fades_from = end - DAY * random.choice([0, 25, 40])
        if self._has_membership:
            self._plan_membership(start, min(end, self.now))
        while at <= min(end, self.now):
            self._plan_class(self._daytime(at), is_paid_for=self._has_membership)
            at += DAY * self._gap_days * random.uniform(0.6, 1.4) * (2.5 if at > fades_from else 1)
        self._busy_until = at
        if at < self.now and random.random() < 0.15:
            self._plan_active_period(at + DAY * random.uniform(30, 60))

    def _plan_class(self, booked_at: datetime, *, is_paid_for: bool) -> None:
        random = self.random
        name, instructor, clock = random.choice(self._classes)
        day = booked_at.astimezone(ZONE).date() + DAY * random.randint(1, 3)
        if day in self._class_days:
            return
        self._class_days.add(day)
        starts_at = datetime.combine(day, clock, ZONE)
        location = self.details["home_location"] if random.random() < 0.85 else random.choice(list(LOCATIONS))
        instructor = _AT_RIVERSIDE[instructor] if location == "Riverside" else instructor
        stated = {"class_name": name, "instructor": instructor, "location": location, "starts_at": starts_at}
        times = {"ends_at": starts_at + HOUR, "cancel_deadline": starts_at - HOUR * 12}
        booking = self._create(booked_at, "booking.created", stated | times)
        outcome = random.random()
        if outcome < 0.07:
            self._update(booked_at + (starts_at - booked_at) * random.random(), "booking.cancelled", booking)
        elif outcome > 0.16:
            arrival = starts_at - MINUTE * random.uniform(2, 15)
            self._update(arrival, "booking.attended", booking)
            if not is_paid_for:
                self._plan_credit(arrival)
            if random.random() < 0.035:
                self._review(starts_at + HOUR * 2, *random.choice(_REVIEWS))

    def _review(self, at: datetime, rating: int, text: str) -> None:
        self._create(at, "review.submitted", {"rating": Decimal(rating), "text": text})

    def _plan_credit(self, at: datetime) -> None:
        if self._gap_days > 5:
            self._buy(at - MINUTE, "Drop-in", 24)
            return
        if not self._credits_left:
            self._credits_left = 10
            self._buy(at - MINUTE, "Class pack", 180)
            pack = {"name": "10-class pack", "credits": 10, "expires_at": at + DAY * 120}
            self._create(at - MINUTE, "package.purchased", pack)
        self._credits_left -= 1
        self._update(at, "package.credit_used", self._record_id("package"))

    def _plan_membership(self, start: datetime, end: datetime) -> None:
        at = self._daytime(start)
        membership = self._create(at, "membership.started", {"name": "Unlimited", "renews_at": at + DAY * 30})
        self._buy(at, "Membership", 149)
        while (at := at + DAY * 30) < end:
            paid_at = at
            if self.random.random() < 0.16:
                payment = self._create(
                    at, "payment.failed", {"amount": Decimal(149), "reason": "Card declined"}
                )
                paid_at = at + DAY * self.random.uniform(0.2, 11)
                self._update(paid_at, "payment.succeeded", payment)
            self._buy(paid_at, "Membership", 149)
            self._update(paid_at, "membership.renewed", membership, {"renews_at": at + DAY * 30})
        self._update(at, "membership.cancelled", membership)

    def _buy(self, at: datetime, kind: str, total: int) -> None:
        order = {"total": Decimal(total), "purchase_type": kind, "location": self.details["home_location"]}
        order_id = self._create(at, "order.completed", order)
        if self.random.random() < 0.02:
            self._update(at + DAY * 2, "order.refunded", order_id)

    def _daytime(self, at: datetime) -> datetime:
        """Returns `at`, or a time of the next day if it falls in the night."""
        hour = at.astimezone(ZONE).hour
        return at if 7 <= hour < 22 else at + HOUR * ((7 - hour) % 24 + self.random.uniform(0, 10))

    def _record_id(self, kind: str) -> str:
        return f"{kind[0]}{self.external_id}-{self._records[kind]}"

    def _create(self, at: datetime, event_type: str, stated: Json) -> str:
        self._records[kind := event_type.partition(".")[0]] += 1
        self._update(at, event_type, record_id := self._record_id(kind), stated)
        return record_id

    def _update(self, at: datetime, event_type: str, record_id: str, stated: Json | None = None) -> None:
        self._add(at, event_type, record_id, {EVENT_TYPES[event_type].record or "": stated or {}})

    def _add(
        self, at: datetime, event_type: str, subject: str | None = None, payload: Json | None = None
    ) -> None:
        self.plan(at, NewEvent(event_type, self.external_id, payload or {}, subject))


def newcomers(members: int) -> list[NewEvent]:
    return [
        NewEvent("member.created", _id_of(number), {"member": _details(number, Random(number))})
        for number in range(members, members + 6)
    ]


def recent_class_time(now: datetime) -> datetime:
    """The last full hour, from 7 AM to 8 PM, that is at least three hours ago."""
    starts_at = now.replace(minute=0, second=0, microsecond=0) - HOUR * 3
    while not 7 <= starts_at.astimezone(ZONE).hour <= 20:
        starts_at -= HOUR
    return starts_at


def class_without_a_roll(starts_at: datetime) -> list[NewEvent]:
    """Three bookings of a class that is over, and for which nobody took attendance."""
    stated = {"class_name": "Community Yoga", "starts_at": starts_at, "ends_at": starts_at + HOUR}
    return [
        NewEvent("booking.created", _id_of(number), {"booking": stated}, f"community-{number}")
        for number in (1, 2, 3)
    ]


def _id_of(number: int) -> str:
    return str(1000 + number)


def _details(number: int, random: Random) -> Json:
    # The lists' lengths share no factor, so no name comes twice among the first thousand.
    first, last = (names[number % len(names)] for names in (_FIRST_NAMES.split(), _LAST_NAMES.split()))
    handle = normalize("NFKD", f"{first}.{last}").encode("ascii", "ignore").decode().replace("'", "").lower()
    home = random.choice(list(LOCATIONS))
    _, latitude, longitude = LOCATIONS[home]
    return {
        "first_name": first,
        "last_name": last,
        "email": f"{handle}@example.com",
        # 555-0100 to 555-0199 are set aside for fiction.
        "phone": f"+1{(617, 857, 781, 339)[number // 100 % 4]}55501{number % 100:02}",
        "birthday": date(1965, 1, 1) + DAY * random.randint(0, 14_000),
        "language": "es" if number % 9 == 4 else None,
        "home_location": home,
        "source": random.choice(["Friend", "Instagram", "Walk-in", "Search"]),
        "latitude": round(random.gauss(latitude, 0.04), 4),
        "longitude": round(random.gauss(longitude, 0.05), 4),
        "sms_consent": random.random() < 0.5,
        "fields": {"goal": random.choice(["Flexibility", "Strength", "Less stress"])},
    }
