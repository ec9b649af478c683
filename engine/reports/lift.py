"""Whether a workflow works: its A/B branches against each other, and its members against the holdout."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from engine.core import Connection
from engine.journeys.counters.experiments import HOLDOUT, Experiment
from engine.journeys.counters.measuring import outcomes_so_far
from engine.journeys.counters.results import read_counts
from engine.journeys.counters.tally import outcome_sums
from engine.models import Participant, fetch
from engine.reports.intervals import MIN_MEMBERS, GroupStats, MeanDifference, compare

# As many open windows as can be measured without keeping a page waiting.
QUICKLY_MEASURED = 500


@dataclass
class Lift:
    """One experiment's results. Arm "a" is `then`, or those who get messages; "b" is `else`, or the holdout."""

    experiment: Experiment
    members: tuple[int, int]
    measured: tuple[int, int]  # whose window has closed
    differences: dict[str, MeanDifference]
    # True when the differences include windows that are still open, and so have no interval.
    provisional: bool = False
    next_at: datetime | None = None  # when the next window closes, if provisional
    # True when there were too many open windows to measure. There are then no differences.
    pending: bool = False


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Added:
    """What a workflow's messages caused, in all, among the members who got them and whose window has closed."""

    members: int
    held_back: int
    spend: Range | None  # None while there is too little to go on
    visits: Range | None


def holdouts_of(db: Connection, workflow_ids: Collection[UUID]) -> dict[UUID, Added]:
    """For each workflow that has held members back, the result of the holdout that has measured the most."""
    sums = defaultdict[tuple[UUID, str], dict[str, Decimal]](lambda: defaultdict(Decimal))
    for (workflow_id, _, place, measure), amount in read_counts(db, workflow_ids).items():
        if place.startswith(f"{HOLDOUT}:"):
            sums[workflow_id, place][measure] = amount
    smallest_first = sorted(sums.items(), key=lambda item: (item[1]["b:measured"], item[0]))
    return {
        workflow_id: Added(
            int(own["a:measured"]), int(own["b:measured"]), _range(own, "spend"), _range(own, "visits")
        )
        for (workflow_id, _), own in smallest_first
    }


def _range(sums: dict[str, Decimal], name: str) -> Range | None:
    found = compare(_group(sums, "a", name), _group(sums, "b", name))
    if found.margin is None:
        return None
    return Range(*(round((found.estimate + side * found.margin) * found.first.size, 2) for side in (-1, 1)))


def _group(sums: dict[str, Decimal], arm: str, name: str) -> GroupStats:
    nonzero, total, squares = (sums[f"{arm}:{name}:{part}"] for part in ("any", "sum", "squares"))
    return GroupStats(int(sums[f"{arm}:measured"]), int(nonzero), float(total), float(squares))


def lifts_of(
    db: Connection, workflow_id: UUID, current: list[Experiment], most_open: int | None = None
) -> list[Lift]:
    """Returns the results of the `current` experiments, then of those of earlier versions.

    A provisional result that would have to measure more than `most_open` members is left pending.
    """
    sums = {experiment.key: defaultdict[str, Decimal](Decimal) for experiment in current}
    for (_, _, place, measure), amount in sorted(read_counts(db, [workflow_id]).items()):
        if ":" in place:
            sums.setdefault(place, defaultdict(Decimal))[measure] = amount
    return [_lift(db, workflow_id, Experiment(key), amounts, most_open) for key, amounts in sums.items()]


def _lift(
    db: Connection, workflow_id: UUID, experiment: Experiment, sums: dict[str, Decimal], most_open: int | None
) -> Lift:
    def both(measure: str) -> tuple[int, int]:
        return int(sums[f"a:{measure}"]), int(sums[f"b:{measure}"])

    lift = Lift(experiment, both("members"), both("measured"), {})
    if min(lift.measured) < MIN_MEMBERS and lift.measured != lift.members:
        unmeasured = "WHERE workflow_id = %s AND trial = %s AND outcomes IS NULL ORDER BY at LIMIT 1"
        oldest = fetch(db, Participant, unmeasured, [workflow_id, experiment.key])
        lift.provisional, lift.next_at = True, oldest[0].until if oldest else None
        if most_open is not None and sum(lift.members) - sum(lift.measured) > most_open:
            lift.pending = True
            return lift
        for arm, outcomes, members in outcomes_so_far(db, workflow_id, experiment.key):
            for measure, amount in outcome_sums(arm, outcomes):
                sums[measure] += amount * members
    always = ("goal", "opened", "clicked") if experiment.step_id else ("visits", "spend")
    once_met = "goal_amount" if experiment.step_id else "goal"
    for name in (*always, once_met):
        a, b = _group(sums, "a", name), _group(sums, "b", name)
        if name == once_met and not (a.nonzero or b.nonzero):
            continue
        lift.differences[name] = MeanDifference(a, b, None) if lift.provisional else compare(a, b)
    return lift
