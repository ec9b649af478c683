"""Tells when a usually busy feed is silent, for each source and type of event."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from statistics import median_low
from typing import NamedTuple
from zoneinfo import ZoneInfo

from engine.core import DAY, Connection, local_moment
from engine.events.arrivals import Arrivals, Feed, Period, look_around
from engine.events.event_types import event_type
from engine.models import Studio

SHORTEST = timedelta(hours=1)
USUALLY_AT_LEAST = 15
GRACE = timedelta(minutes=15)  # from the first event after a silence, for the rest to come
_MOST_EARLY = 1000
_PLURALS = {"booking.attended": "check-ins", "booking.created": "bookings", "order.completed": "purchases"}


class Silence(NamedTuple):
    feed: Feed
    since: datetime  # the last arrival before it
    ended_at: datetime | None


def plural_of(type: str) -> str:
    """What events of the type are called in a sentence."""
    known = event_type(type)
    return _PLURALS.get(type) or f"“{known.title if known else type}” events"


def silences_at(arrivals: Arrivals, studio: Studio, moments: Sequence[datetime]) -> list[Silence | None]:
    """Returns the silence that each moment lies in, or follows by less than GRACE."""
    gaps = list(zip(moments, arrivals.around(list(map(_inside_silence, moments))), strict=True))
    empty = {moment: (since, min(moment, end or moment)) for moment, (since, end) in gaps if since}
    unusual = unusual_gaps(arrivals, studio, list(empty.values()))
    return [
        Silence(arrivals.feed, since, end) if since and empty[moment] in unusual else None
        for moment, (since, end) in gaps
    ]


def prefetch_silences(db: Connection, asked: Iterable[tuple[Arrivals, datetime]]) -> None:
    """Makes one query for what `silences_at` would ask each of these feeds first."""
    look_around(db, [(arrivals, _inside_silence(moment)) for arrivals, moment in asked])


def _inside_silence(moment: datetime) -> datetime:
    """A silence is longer than GRACE, so it includes this time whether the moment lies in it or just follows it."""
    return moment - GRACE


def unusual_gaps(arrivals: Arrivals, studio: Studio, gaps: Sequence[Period]) -> set[Period]:
    """Of these periods without an event, returns those whose hours are usually busy. Nights never are."""
    zone = ZoneInfo(studio.timezone)
    long = (gap for gap in gaps if gap[1] - gap[0] >= SHORTEST)
    earlier = {
        gap: periods for gap in long if (periods := _same_hours_earlier(gap, arrivals.feed.first_at, zone))
    }
    counts = arrivals.count([period for periods in earlier.values() for period in periods], USUALLY_AT_LEAST)
    return {
        gap
        for gap, periods in earlier.items()
        if median_low(counts[period] for period in periods) >= USUALLY_AT_LEAST
        and _shortfall(arrivals, gap, periods) >= USUALLY_AT_LEAST
    }


def _same_hours_earlier(gap: Period, first_at: datetime, zone: ZoneInfo) -> list[Period]:
    """The gap's hours on the local clock in up to three earlier weeks or, for a feed under a week old, days."""
    local, length = gap[0].astimezone(zone), gap[1] - gap[0]
    for cycle, fewest in ((7 * DAY, 1), (DAY, 2)):
        starts = (local_moment(local.date() - back * cycle, local.time(), zone) for back in (1, 2, 3))
        periods = [(start, min(start + min(length, cycle), gap[0])) for start in starts if start >= first_at]
        if len(periods) >= fewest:
            return periods
    return []


def _shortfall(arrivals: Arrivals, gap: Period, earlier: list[Period]) -> int:
    """The events that the gap usually has, less those that came early, as when the last roll was taken sooner."""
    before = {start: (start - SHORTEST, start) for start, _ in (gap, *earlier)}
    after = {start: (start, start + SHORTEST) for start, _ in earlier}
    hourly = arrivals.count([*before.values(), *after.values()], _MOST_EARLY)
    usual = arrivals.count(earlier, _MOST_EARLY + USUALLY_AT_LEAST)
    surplus = {start: max(0, hourly[before[gap[0]]] - hourly[before[start]]) for start, _ in earlier}
    return median_low(usual[start, end] - min(surplus[start], hourly[after[start]]) for start, end in earlier)
