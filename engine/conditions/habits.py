"""A member's habits, as SQL over their check-ins: how often they come, their streak and their favourites.

Each expression reads the member `m` at `m.now`, and counts whole days in the studio's `{zone}`.
"""

from collections.abc import Collection
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from engine.core import Connection
from engine.models import Definitions

PERIOD_DAYS = 28
USUAL_PERIODS = 5  # a holiday touches two at most, which leaves the median alone
FAVOURITE_OF_VISITS = 50

_VISITS = "bookings WHERE member_id = m.id AND state = 'attended'"
_TODAY = "(m.now AT TIME ZONE {zone})::date"
_DAY = "(checked_in_at AT TIME ZONE {zone})::date"

# `ages` has each visit's days before today, in rising order, so width_bucket(n, ages) counts those up to n.
# Periods end with yesterday until the member has come today (`skip`), so that a class still to come is no dip.
_AGES = f"""(
    SELECT today, ages, sign(ages[1])::int AS skip, ages[cardinality(ages)] AS oldest
    FROM (SELECT {_TODAY} AS today OFFSET 0) calendar,
         LATERAL (SELECT ARRAY(SELECT today - {_DAY} FROM {_VISITS}
                               AND checked_in_at < (today + 1)::timestamp AT TIME ZONE {{zone}}
                               ORDER BY checked_in_at DESC) AS ages OFFSET 0) own) visits"""

_RECENT = f"""coalesce(width_bucket({PERIOD_DAYS - 1} + skip, ages)::numeric
                       / least({PERIOD_DAYS // 7}, (oldest - skip) / 7 + 1), 0)"""

# A period that would begin before the first visit begins with it.
_USUAL = f"""CASE WHEN oldest - skip >= {PERIOD_DAYS} THEN (
    SELECT coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY nullif(
               width_bucket(start, ages) - width_bucket(start - {PERIOD_DAYS}, ages), 0)), 0)::numeric
           / {PERIOD_DAYS // 7}
    FROM (SELECT least(oldest, skip - 1 + {PERIOD_DAYS}
                 * (1 + generate_series(1, least({USUAL_PERIODS}, (oldest - skip) / {PERIOD_DAYS})))) AS start
         ) periods) END"""

RECENT_VISITS_PER_WEEK = f"(SELECT trim_scale(round({_RECENT}, 1)) FROM {_AGES})"
USUAL_VISITS_PER_WEEK = f"(SELECT trim_scale(round({_USUAL}, 1)) FROM {_AGES})"
RECENT_VISITS_PERCENT = f"(SELECT round(100 * {_RECENT} / nullif({_USUAL}, 0)) FROM {_AGES})"

# Counts the weeks, from the latest with a visit back, until one is missing.
STREAK_WEEKS = f"""CASE WHEN EXISTS (SELECT FROM {_VISITS} AND checked_in_at > m.now - interval '15 days') THEN (
    SELECT count(*)
    FROM (SELECT weeks_ago, row_number() OVER back AS place, first_value(weeks_ago) OVER back AS latest
          FROM (SELECT DISTINCT (unnest(ages) + 7 - extract(isodow FROM today)::int) / 7 AS weeks_ago
                FROM {_AGES}) weeks
          WINDOW back AS (ORDER BY weeks_ago)) numbered
    WHERE latest <= 1 AND weeks_ago = latest + place - 1) ELSE 0 END"""

# The days after a visit whose first moment can change a value: as the visit moves to an earlier period, as a new
# member's weeks add up, and on the Monday that ends a streak.
RECENT_CHANGES_AFTER = (0, *range(8, PERIOD_DAYS + 2, 7))
USUAL_CHANGES_AFTER = (0, *(PERIOD_DAYS * period + 1 for period in range(1, USUAL_PERIODS + 2)))
STREAK_CHANGES_AFTER = (0, *range(8, 15))


def favourite(column: str) -> str:
    """The commonest name in the latest visits that have one, as last spelt. A tie goes to the later visit."""
    # For a whole studio, it is quicker to skip those without visits, and to fold the case of each spelling once.
    return f"""CASE WHEN EXISTS (SELECT FROM {_VISITS} OFFSET 0) THEN (
        SELECT (array_agg(name ORDER BY last_at DESC, name))[1]
        FROM (SELECT name, count(*) AS visits, max(checked_in_at) AS last_at
              FROM (SELECT btrim({column}) AS name, checked_in_at FROM {_VISITS} AND btrim({column}) <> ''
                    ORDER BY checked_in_at DESC, name LIMIT {FAVOURITE_OF_VISITS}) latest
              GROUP BY name) spellings
        GROUP BY lower(name) ORDER BY sum(visits) DESC, max(last_at) DESC, lower(name) LIMIT 1) END"""


class Habits(NamedTuple):
    usual_visits_per_week: Decimal | None
    recent_visits_per_week: Decimal
    recent_visits_percent: Decimal | None
    streak_weeks: int
    favourite_class: str | None
    favourite_instructor: str | None


def habits_of(
    db: Connection, definitions: Definitions, member_ids: Collection[UUID], now: datetime
) -> dict[UUID, Habits]:
    """Returns what conditions would see for these members, who must have been looked up in this studio."""
    rates = USUAL_VISITS_PER_WEEK, RECENT_VISITS_PER_WEEK, RECENT_VISITS_PERCENT
    values = ", ".join([*rates, STREAK_WEEKS, favourite("class_name"), favourite("instructor")])
    rows = db.execute(
        f"""SELECT m.id, {values.format(zone="%(zone)s")}
            FROM (SELECT unnest(%(ids)b::uuid[]) AS id, %(now)s::timestamptz AS now) m""",
        {"ids": list(member_ids), "now": now, "zone": definitions.studio.timezone},
    )
    return {member_id: Habits(*found) for member_id, *found in rows}
