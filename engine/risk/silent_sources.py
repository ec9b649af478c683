"""Finds the days on which one source's check-ins were missing, while others kept the studio from looking closed."""

from collections import defaultdict
from datetime import date

from engine.core import Connection
from engine.events.arrivals import feeds_of
from engine.journeys.holds.rolls import CHECK_IN
from engine.models import Studio
from engine.risk.closures import closed_days
from engine.risk.fits import SOURCE, ClosedDays

# By when they took place, so that check-ins which arrive late end the silence.
_DAILY = """SELECT source, (occurred_at AT TIME ZONE %s)::date, count(*) FROM events
            WHERE lower(type) = %s AND studio_id = %s AND source = ANY(%s) AND occurred_at > %s GROUP BY 1, 2"""
_LONGEST = 2 * 366  # days


def source_closures(db: Connection, studio: Studio, today: int, whole: list[int]) -> ClosedDays:
    """`whole` are the studio's own closed days. A source that has no others is left out."""
    sources = [feed.source for feed in feeds_of(db, studio.id, CHECK_IN)]
    params = [studio.timezone, CHECK_IN, studio.id, sources, date.fromordinal(today - _LONGEST)]
    daily: dict[str, dict[int, int]] = defaultdict(dict)
    for source, day, count in db.execute(_DAILY, params) if sources else ():
        daily[source][day.toordinal()] = count
    closures = {}
    for source, counts in daily.items():
        days = range(min(counts), today)
        if own := {days[at] for at in closed_days([counts.get(day, 0) for day in days])} - set(whole):
            closures[SOURCE + source] = sorted(own.union(whole))
    return closures
