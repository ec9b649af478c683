"""The periods that a studio's records cover. A rate counts only those whose whole story lies inside one.

Otherwise an import that starts in March would make every regular a first-timer in March, and a feed that has
stopped would make every first-timer a loss.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from more_itertools import split_when
from psycopg.types.multirange import Multirange
from psycopg.types.range import Range

from engine.core import DAY, Connection
from engine.models import Studio

# A longer time without any, in the whole studio, is taken for missing records.
_LONGEST_WITHOUT_VISITS, _LONGEST_WITHOUT_PURCHASES = 21 * DAY, 45 * DAY

# These know the member as `m`. A visit's or a purchase's `at` may be empty, if a file gave no date.
VISITS = """
    SELECT coalesce(checked_in_at, starts_at) AS at FROM bookings
    WHERE (member_id, studio_id) = (m.id, m.studio_id) AND state = 'attended'"""
# One sale often arrives as both an order and a pack or a membership, under different names.
SAME_SALE = "interval '10 minutes'"
# Only an order shows a refund.
_NOT_REFUNDED = f"""(
    SELECT bool_and(state = 'refunded') FROM orders WHERE (member_id, studio_id) = (m.id, m.studio_id)
    AND paid_at BETWEEN {{0}} - {SAME_SALE} AND {{0}} + {SAME_SALE}) IS NOT TRUE"""
# `is_plan` is true of a membership, and of a pack for more than one class.
PURCHASES = f"""
    SELECT paid_at AS at, purchase_type AS name, false AS is_plan, total IS DISTINCT FROM 0 AS is_paid
    FROM orders WHERE (member_id, studio_id) = (m.id, m.studio_id) AND state = 'completed'
    UNION ALL
    SELECT purchased_at, name, credits IS DISTINCT FROM 1, true
    FROM packages WHERE (member_id, studio_id) = (m.id, m.studio_id) AND {_NOT_REFUNDED.format("purchased_at")}
    UNION ALL
    SELECT started_at, name, true, true
    FROM memberships WHERE (member_id, studio_id) = (m.id, m.studio_id) AND {_NOT_REFUNDED.format("started_at")}"""
_DAYS = """
    SELECT (at AT TIME ZONE %(zone)s)::date, {name}, count(*) FROM members m, LATERAL ({records}) r
    WHERE m.studio_id = %(studio)s AND at <= %(now)s GROUP BY 1, 2"""


@dataclass(frozen=True)
class Coverage:
    periods: list[tuple[date, date]]  # each one's first and last day with a record, oldest first
    today: date

    @classmethod
    def of(cls, days: Iterable[date], longest_gap: timedelta, today: date) -> "Coverage":
        runs = split_when(sorted(set(days)), lambda one, following: following - one > longest_gap)
        return cls([(run[0], run[-1]) for run in runs], today)

    def closed(self) -> Multirange[date]:
        """The days that are over, and whose records are in."""
        over = ((first, min(last + DAY, self.today)) for first, last in self.periods)
        return Multirange(Range(first, end) for first, end in over if first < end)

    def ongoing(self, after_days: int = 0) -> Multirange[date]:
        """The periods less their first days, with the latest one left open, as more records should follow."""
        ends = [*(last + DAY for _, last in self.periods[:-1]), None]
        spans = ((first + after_days * DAY, end) for (first, _), end in zip(self.periods, ends, strict=False))
        return Multirange(Range(first, end) for first, end in spans if end is None or first < end)


def covers(periods: Multirange[date], first: date, last: date) -> bool:
    return any(first in period and last in period for period in periods)


class RecordedHistory(NamedTuple):
    visits: Coverage
    purchases: Coverage
    purchase_names: Counter[str]


def recorded_history(db: Connection, studio: Studio, now: datetime, today: date) -> RecordedHistory:
    params = {"studio": studio.id, "zone": studio.timezone, "now": now}
    visits = db.execute(_DAYS.format(name="NULL::text", records=VISITS), params).fetchall()
    purchases = db.execute(_DAYS.format(name="name", records=PURCHASES), params).fetchall()
    names = Counter[str]()
    for _, name, count in purchases:
        if name:
            names[name] += count
    return RecordedHistory(
        Coverage.of((day for day, *_ in visits), _LONGEST_WITHOUT_VISITS, today),
        Coverage.of((day for day, *_ in purchases), _LONGEST_WITHOUT_PURCHASES, today),
        names,
    )
