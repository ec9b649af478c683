"""Made-up attendance, for the lapse score."""

from datetime import timedelta
from decimal import Decimal
from random import Random

from engine.core import DAY, local_day, raw, start_of
from engine.models import Booking, Member, Order, insert_all, plain
from engine.workflows.setup import definitions_of


def attendance(members, days, seed=1):
    """Returns each member's visits as days ago. Each has their own pace, and most fade and stop at some time."""
    random, everyone = Random(seed), []
    for _ in range(members):
        start, pace = min(days, random.randrange(20, 2 * days)), random.choice([0.04, 0.08, 0.15, 0.3, 0.45])
        end = start - int(random.expovariate(1 / 250))
        own = [
            ago for ago in range(start, max(end, 0), -1) if random.random() < pace / (1 + (ago < end + 21))
        ]
        everyone.append(own or [start])
    return everyone


def every(gap, first, last):
    """Visits so many days apart, from about `first` days ago to `last` days ago."""
    return list(range(last, first + 1, gap))


def add_visitors(session, visits, now, location=None, spent=None):
    """Stores members by their ids, with visits at 10:00 so many days before `now`. Commits."""
    definitions = definitions_of(session)
    zone, own = definitions.zone_of(), {"studio_id": definitions.studio.id}
    today, members, bookings, orders = local_day(now, zone), [], [], []
    for name, days in visits.items():
        details = {"first_name": name.title(), "email": f"{name}@example.com", "home_location": location}
        members.append(
            member := plain(Member)(**own, external_id=name, known=True, imported_at=now, **details)
        )
        for ago in days:
            at = start_of(today - ago * DAY, zone) + timedelta(hours=10)
            record = {**own, "member_id": member.id, "external_id": f"{name}-{ago}", "state_at": at}
            times = {"starts_at": at, "checked_in_at": at}
            bookings.append(plain(Booking)(**record, **times, state="attended", location=location))
            if price := (spent or {}).get(name):
                orders.append(plain(Order)(**record, state="completed", paid_at=at, total=Decimal(price)))
    for rows in (members, bookings, orders):
        insert_all(raw(session), rows)
    session.commit()


def crowd(name="crowd", size=8, first=70, last=1):
    """Members who come every day, so that the studio counts as open."""
    return {f"{name}{number}": every(1, first, last) for number in range(size)}
