"""What a batch knows about missing events: rolls, silent feeds and the studio's decisions about them."""

from collections import defaultdict
from datetime import datetime
from uuid import UUID

from engine.core import Connection
from engine.core.values import END_OF_TIME, START_OF_TIME
from engine.events.arrivals import Arrivals, LoadedArrivals, feeds_by_studio
from engine.events.feeds import Silence, prefetch_silences, silences_at
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.holds.rolls import ClassKey, Roll, Rolls
from engine.models import Hold, Studio, as_json, fetch


class Evidence:
    """Answers each question once for a batch. `replaying` is for a backtest, whose whole past is in the log."""

    def __init__(
        self, db: Connection, *, replaying: bool = False, complete_until: datetime = START_OF_TIME
    ) -> None:
        self.db, self.replaying, self._rolls = db, replaying, Rolls(db, replaying=replaying)
        # Nothing more will arrive before this, which only a simulation can know.
        self.complete_until = END_OF_TIME if replaying else complete_until
        self.held_segments: set[str] = set()  # nobody enters these until their silence ends
        self._feeds: dict[tuple[UUID, str], list[Arrivals]] = {}
        self._silences: dict[tuple[UUID, str, datetime], list[Silence]] = {}
        self._decided: dict[UUID, Hold | None] = {}

    def roll(self, key: ClassKey, moment: datetime) -> BatchedQuery[Roll]:
        return BatchedQuery(self._rolls.at, None, (key, moment))

    async def silences(self, studio: Studio, type: str, moment: datetime) -> list[Silence]:
        """The sources of that type of event which are silent at the moment, or only just back."""
        if studio.preview_only:  # a demo's feed stopped when the demo was made
            return []
        if self.replaying:  # the arrivals are in memory, so there is no query to share
            return self._find_silences(type, [(studio, moment)])[0]
        if (key := (studio.id, type, moment)) not in self._silences:
            self._silences[key] = await BatchedQuery(self._find_silences, type, (studio, moment))
        return self._silences[key]

    async def decided(self, hold: Hold) -> Hold | None:
        """The stored hold, if the studio has released or dropped it."""
        if hold.id not in self._decided:
            self._decided[hold.id] = await BatchedQuery(self._find_decided, None, hold)
        return self._decided[hold.id]

    def _find_silences(self, type: str, asked: list[tuple[Studio, datetime]]) -> list[list[Silence]]:
        moments: dict[Studio, set[datetime]] = defaultdict(set)
        for studio, moment in asked:
            moments[studio].add(moment)
        if new := [studio.id for studio in moments if (studio.id, type) not in self._feeds]:
            reader = LoadedArrivals if self.replaying else Arrivals
            for studio_id, feeds in feeds_by_studio(self.db, new, type).items():
                self._feeds[studio_id, type] = [reader(self.db, feed) for feed in feeds]
        each = [
            (studio, one, list(own))
            for studio, own in moments.items()
            for one in self._feeds[studio.id, type]
        ]
        if not self.replaying:  # one query serves all the studios of a shared batch
            prefetch_silences(self.db, ((one, moment) for _, one, own in each for moment in own))
        found: dict[tuple[Studio, datetime], list[Silence]] = defaultdict(list)
        for studio, arrivals, own in each:
            for moment, silence in zip(own, silences_at(arrivals, studio, own), strict=True):
                found[studio, moment] += [silence] if silence else []
        return [found[key] for key in asked]

    def _find_decided(self, _: None, holds: list[Hold]) -> list[Hold | None]:
        keys = {hold.id: {"studio": hold.studio_id, "id": hold.id} for hold in holds}
        query = """JOIN json_to_recordset(%s) k(studio uuid, id uuid) ON (t.studio_id, t.id) = (k.studio, k.id)
                   WHERE t.decision IS NOT NULL"""
        found = {hold.id: hold for hold in fetch(self.db, Hold, query, [as_json(list(keys.values()))])}
        return [found.get(hold.id) for hold in holds]
