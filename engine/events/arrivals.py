"""When a feed's events arrived, as the log has it. What has been processed changes nothing here."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from threading import Lock
from typing import NamedTuple
from uuid import UUID

from cachetools import LRUCache, cached

from engine.core import Connection
from engine.models import CONNECTION_SOURCE, FROM_THE_FEED, as_json

_ARRIVALS = f"FROM events WHERE studio_id = asked.studio AND {FROM_THE_FEED}"
_FEED = """(SELECT %(studio)s::uuid) asked(studio),
           (SELECT %(source)s::text, unnest(%(types)s::text[])) feed(source, type)"""
_OF_FEED = f"{_ARRIVALS} AND type = feed.type AND source = feed.source"
_OVERLAP = timedelta(days=1)

Period = tuple[datetime, datetime]  # without its start, and with its end


class Feed(NamedTuple):
    """One source's events of one type, or of several taken together."""

    studio_id: UUID
    source: str
    types: tuple[str, ...]
    first_at: datetime
    last_at: datetime


def feeds_of(db: Connection, studio_id: UUID, type: str | None = None) -> list[Feed]:
    return feeds_by_studio(db, [studio_id], type)[studio_id]


def feeds_by_studio(db: Connection, studio_ids: list[UUID], type: str | None) -> dict[UUID, list[Feed]]:
    """Returns a feed for each source and type, or for each source of one type. It skips through the index.

    A source that has been removed or replaced is left out, so that nothing waits for it.
    """
    first = f"SELECT type, source, arrived_at {_ARRIVALS} {'AND type = %(type)s' * bool(type)}"
    later = "source > feed.source" if type else "(type, source) > (feed.type, feed.source)"
    one = "ORDER BY type, source, arrived_at LIMIT 1"
    found: dict[UUID, list[Feed]] = {studio_id: [] for studio_id in studio_ids}
    for studio_id, name, source, first_at, last_at in db.execute(
        f"""SELECT * FROM unnest(%(studios)b::uuid[]) asked(studio), LATERAL (
                WITH RECURSIVE feed AS (
                    ({first} {one}) UNION ALL SELECT next.* FROM feed, LATERAL ({first} AND {later} {one}) next)
                SELECT *, (SELECT max(arrived_at) {_OF_FEED}) FROM feed
                WHERE source = 'api' OR source IN (
                    SELECT '{CONNECTION_SOURCE}' || key FROM connections WHERE studio_id = asked.studio)) own""",
        {"studios": list(found), "type": type},
    ):
        found[studio_id].append(Feed(studio_id, source, (name,), first_at, last_at))
    return {
        studio_id: [feed for feed in feeds if not any(_has_replaced(other, feed) for other in feeds)]
        for studio_id, feeds in found.items()
    }


def _has_replaced(new: Feed, old: Feed) -> bool:
    """Whether a connection took over these events from the API, whose silence then means nothing."""
    is_handover = old.source == "api" != new.source and new.types == old.types
    return is_handover and old.last_at - _OVERLAP < new.first_at and old.last_at < new.last_at


class Arrivals:
    """Asks the log, with at most one query for each call."""

    def __init__(self, db: Connection, feed: Feed) -> None:
        self.db, self.feed = db, feed
        self._params = {"studio": feed.studio_id, "source": feed.source, "types": list(feed.types)}
        self.known: dict[datetime, tuple[datetime | None, datetime | None]] = {}  # what `around` has found

    def around(self, moments: Sequence[datetime]) -> Sequence[tuple[datetime | None, datetime | None]]:
        """Returns the last arrival up to each moment, and the first one after it."""
        look_around(self.db, [(self, moment) for moment in moments])
        return [self.known[moment] for moment in moments]

    def count(self, periods: list[Period], most: int) -> dict[Period, int]:
        """Counts the arrivals in each period, up to `most`."""
        if not periods:
            return {}
        starts, ends = map(list, zip(*set(periods), strict=True))
        rows = self.db.execute(
            f"""SELECT p.*, (SELECT count(*) FROM (
                    SELECT FROM {_FEED}, LATERAL (SELECT {_OF_FEED} AND arrived_at > p.starts_at
                        AND arrived_at <= p.ends_at ORDER BY arrived_at LIMIT %(most)s) own
                    LIMIT %(most)s) arrivals)
                FROM unnest(%(starts)b::timestamptz[], %(ends)b::timestamptz[]) p(starts_at, ends_at)""",
            {**self._params, "starts": starts, "ends": ends, "most": most},
            binary=True,
        )
        return {(start, end): count for start, end, count in rows.fetchall()}


def look_around(db: Connection, wanted: Sequence[tuple[Arrivals, datetime]]) -> None:
    """Finds in one query what `around` returns for these feeds and moments."""
    if not (unknown := [(arrivals, at) for arrivals, at in wanted if at not in arrivals.known]):
        return
    asked = [
        {"studio": one.feed.studio_id, "source": one.feed.source, "types": one.feed.types, "at": at}
        for one, at in unknown
    ]
    rows = db.execute(
        f"""SELECT max((SELECT max(arrived_at) {_OF_FEED} AND arrived_at <= asked.at)),
                   min((SELECT min(arrived_at) {_OF_FEED} AND arrived_at > asked.at))
            FROM ROWS FROM (json_to_recordset(%s) AS (studio uuid, source text, types text[], at timestamptz))
                 WITH ORDINALITY asked, LATERAL (SELECT asked.source, unnest(asked.types)) feed(source, type)
            GROUP BY asked.ordinality ORDER BY asked.ordinality""",
        [as_json(asked)],
        binary=True,
    )
    for (arrivals, at), (before, after) in zip(unknown, rows.fetchall(), strict=True):
        arrivals.known[at] = before, after


class LoadedArrivals(Arrivals):
    """Answers from memory, for a backtest, which asks about thousands of moments."""

    def __init__(self, db: Connection, feed: Feed) -> None:
        super().__init__(db, feed)
        self._times = self._load()

    @cached(LRUCache(maxsize=8), key=lambda self: self.feed, lock=Lock())
    def _load(self) -> list[datetime]:
        query = f"SELECT arrived_at FROM {_FEED}, LATERAL (SELECT arrived_at {_OF_FEED}) own ORDER BY 1"
        return [at for (at,) in self.db.execute(query, self._params, binary=True).fetchall()]

    def around(self, moments: Sequence[datetime]) -> Sequence[tuple[datetime | None, datetime | None]]:
        times = self._times
        places = (bisect_right(times, moment) for moment in moments)
        return [(times[n - 1] if n else None, times[n] if n < len(times) else None) for n in places]

    def count(self, periods: list[Period], most: int) -> dict[Period, int]:
        times = self._times
        return {
            (start, end): min(most, bisect_right(times, end) - bisect_right(times, start))
            for start, end in periods
        }
