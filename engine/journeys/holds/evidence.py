"""What a batch knows about missing events: rolls, silent feeds and the studio's decisions about them."""

from datetime import datetime
from uuid import UUID

from engine.core import Connection
from engine.core.values import END_OF_TIME, START_OF_TIME
from engine.events.arrivals import Arrivals, LoadedArrivals, feeds_of
from engine.events.feeds import Silence, silences_at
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
            return self._find_silences((studio, type), [moment])[0]
        if (key := (studio.id, type, moment)) not in self._silences:
            self._silences[key] = await BatchedQuery(self._find_silences, (studio, type), moment)
        return self._silences[key]

    async def decided(self, hold: Hold) -> Hold | None:
        """The stored hold, if the studio has released or dropped it."""
        if hold.id not in self._decided:
            self._decided[hold.id] = await BatchedQuery(self._find_decided, None, hold)
        return self._decided[hold.id]

    def _find_silences(self, topic: tuple[Studio, str], moments: list[datetime]) -> list[list[Silence]]:
        (studio, type), distinct = topic, list(set(moments))
        if (studio.id, type) not in self._feeds:
            reader = LoadedArrivals if self.replaying else Arrivals
            self._feeds[studio.id, type] = [
                reader(self.db, feed) for feed in feeds_of(self.db, studio.id, type)
            ]
        by_feed = [silences_at(arrivals, studio, distinct) for arrivals in self._feeds[studio.id, type]]
        found = {moment: list(filter(None, own)) for moment, *own in zip(distinct, *by_feed, strict=True)}
        return [found[moment] for moment in moments]

    def _find_decided(self, _: None, holds: list[Hold]) -> list[Hold | None]:
        keys = {hold.id: {"studio": hold.studio_id, "id": hold.id} for hold in holds}
        query = """JOIN json_to_recordset(%s) k(studio uuid, id uuid) ON (t.studio_id, t.id) = (k.studio, k.id)
                   WHERE t.decision IS NOT NULL"""
        found = {hold.id: hold for hold in fetch(self.db, Hold, query, [as_json(list(keys.values()))])}
        return [found.get(hold.id) for hold in holds]
