"""Gives a replay each member's lapse risk as it was at the time, and the `member.at_risk` events."""

from bisect import bisect_right, insort
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any
from uuid import UUID

from engine.conditions.facts import Facts
from engine.conditions.sql import compiled
from engine.conditions.syntax import Comparison, comparisons_in
from engine.core import Connection, local_day, local_moment, start_of
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.member_state import Origin
from engine.journeys.segment_sweep import HOUR
from engine.models import Event, RiskModel, fetch, plain
from engine.risk.fits import ACTIVE_FOR, fits_of
from engine.risk.thresholds import ANNOUNCED_FROM, ANNOUNCED_ONCE_IN, AT_RISK_EVENT, RISK_COLUMNS
from engine.simulation.backtest.past import Past
from engine.simulation.backtest.replay import Replay
from engine.workflows.journey_state import EventRef
from engine.workflows.setup import Setup

_RESCORED_AFTER = timedelta(seconds=20)  # a check-in
_ARRIVAL = attrgetter("arrived_at")


@dataclass
class PastScores:
    moments: list[datetime] = field(default_factory=list)
    # The percent and whether at risk: before the first moment, and then from each one on.
    values: list[tuple[int | None, bool]] = field(default_factory=lambda: [(None, False)])

    def at(self, moment: datetime) -> tuple[int | None, bool]:
        return self.values[bisect_right(self.moments, moment)]


class ScoredReplay(Replay):
    """A replay whose member has the score of each moment."""

    def __init__(self, scores: PastScores, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._scores = scores
        if self._sweeps:
            for moment in _segment_changes(scores, self.studio.setup):
                self._sweeps.check_again(moment)

    def facts(self, about: EventRef | None = None, active: ActiveJourney | None = None) -> Facts:
        self.member.lapse_risk, self.member.at_risk = self._scores.at(self.now)
        return super().facts(about, active)

    async def check_segments(self, origin: Origin) -> None:
        """As in live scoring, a member's first score starts no journey."""
        (before, _), (percent, _) = self._scores.at(self.now - HOUR), self._scores.at(self.now)
        is_first = percent and not before and _segments_by_score(self.studio.setup)
        await super().check_segments(origin._replace(history=True) if is_first else origin)


def reads_scores(setup: Setup) -> bool:
    """Whether the set-up's one workflow could. It errs on the side of yes."""
    [workflow], definitions = setup.running, setup.definitions
    text = repr(workflow.document)
    if "segment" in text:
        text += repr([segment.condition for segment in definitions.segments.values()])
    if "template" in text:
        text += repr(list(definitions.templates.values()))
    return any(name in text for name in RISK_COLUMNS)


def add_scores(
    db: Connection, setup: Setup, pasts: list[Past], start: datetime, end: datetime
) -> dict[UUID, PastScores]:
    """Returns each member's scores, and adds their `member.at_risk` events to their past."""
    # These need numpy, which the web server and the workers should not load for every backtest.
    from engine.risk.loading import load_visits
    from engine.risk.past import score_changes
    from engine.risk.visit_log import VisitLog

    studio, zone = setup.definitions.studio, setup.definitions.zone_of()
    scores = {past.member.id: PastScores() for past in pasts}
    if not (models := fetch(db, RiskModel, "WHERE studio_id = %s", [studio.id])):
        return scores
    closures = models[0].closed_days
    log = VisitLog(load_visits(db, studio, list(scores), closures), closures)
    midnight = cache(lambda day: start_of(date.fromordinal(day), zone))
    check_ins = {
        (number, local_day(event.occurred_at, zone).toordinal()): event.arrived_at + _RESCORED_AFTER
        for number, past in enumerate(pasts)
        for event in reversed(past.events)
        if event.type == "booking.attended"
    }
    announced: dict[int, datetime] = {}
    # From earlier on, as an absence or an event from before the period still counts in it.
    first, last = (local_day(moment, zone).toordinal() for moment in (start, end))
    for change in score_changes(log, fits_of(models[0]), first - ACTIVE_FOR, last):
        past, moment = pasts[change.member], midnight(change.day)
        if change.by_visit:
            next_midnight = midnight(change.day + 1)
            moment = min(check_ins.get((change.member, change.day), next_midnight), next_midnight)
        own = scores[past.member.id]
        own.moments.append(moment)
        own.values.append((change.percent or None, change.at_risk))
        if change.is_news:
            at = local_moment(date.fromordinal(change.day), ANNOUNCED_FROM, zone)
            came_first = check_ins.get((change.member, change.day), at) < at
            if (
                not came_first
                and at >= announced.get(change.member, at - ANNOUNCED_ONCE_IN) + ANNOUNCED_ONCE_IN
            ):
                announced[change.member] = at
                insort(past.events, _announcement(past, at), key=_ARRIVAL)
    return scores


def _announcement(past: Past, at: datetime) -> Event:
    owner = {"studio_id": past.member.studio_id, "member_id": past.member.id}
    return plain(Event)(**owner, type=AT_RISK_EVENT, occurred_at=at, arrived_at=at, source="engine")


def _segments_by_score(setup: Setup) -> list[Any]:
    """The conditions of the watched segments that read the score, with those of the segments that they name."""
    watched = (compiled(condition, setup.definitions) for condition in setup.watched_segments.values())
    return [source for one in watched if one.columns & RISK_COLUMNS for source in one.sources]


def _segment_changes(scores: PastScores, setup: Setup) -> list[datetime]:
    """The moments at which the score reaches or passes a number that a segment compares it with."""
    if not (conditions := _segments_by_score(setup)):
        return []
    raws = (raw for one in conditions for raw in comparisons_in(one) if raw["field"] == "member.lapse_risk")
    values = [Comparison.of(raw, setup.definitions).value for raw in raws]
    limits = [
        one for value in values for one in (value if isinstance(value, list) else [value]) if one is not None
    ]
    sides = [
        (at_risk, percent and [(percent > limit, percent < limit) for limit in limits])
        for percent, at_risk in scores.values
    ]
    return [moment for index, moment in enumerate(scores.moments) if sides[index] != sides[index + 1]]
