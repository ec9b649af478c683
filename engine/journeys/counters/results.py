"""Reads what a workflow has done over all its versions, and rolls the deltas up. A step's counts follow its id."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

from engine.core import Connection
from engine.journeys.counters.tally import AMOUNT, AT_STEP, PARTS_OF_A_UNIT, UNLISTED, CountKey
from engine.models import ALL_TIME, UNFINISHED, WHOLE

Days = dict[date, Counter[str]]
_ROLL_UP_SIZE = 20_000
_UNPACKED = "jsonb_to_recordset(d.amounts -> 'rows') r(day date, place text, measure text, amount numeric)"


@dataclass
class Results:
    """A workflow's counts. `engine.journeys.counters.tally` lists the measures."""

    whole: Counter[str] = field(default_factory=Counter)
    steps: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # By step and outcome, how much of that count comes from journeys whose steps are no longer kept.
    unlisted: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def summary(self) -> dict[str, int]:
        unfinished = {
            status: sum(step[AT_STEP + status] for step in self.steps.values()) for status in UNFINISHED
        }
        ends = {"completed": self.whole["completed"], "exited": self.under("exited").total()}
        return {"entered": self.whole["entered"], **unfinished, **ends, "converted": self.whole["converted"]}

    @property
    def goal_amounts(self) -> dict[str, Decimal]:
        """By goal, the sum of the orders and payments that met it, after refunds."""
        return {name: Decimal(parts) / PARTS_OF_A_UNIT for name, parts in self.under(AMOUNT).items()}

    def unfinished_at(self, step_id: str) -> int:
        return sum(self.steps[step_id][AT_STEP + status] for status in UNFINISHED)

    def under(self, group: str) -> Counter[str]:
        return under(self.whole, group)

    def add(self, place: str, measure: str, amount: Any) -> None:
        if place == WHOLE:
            self.whole[measure] += int(amount)
        elif measure.startswith(UNLISTED):
            self.unlisted[place, measure.removeprefix(UNLISTED)] += int(amount)
        elif ":" not in place:  # which only an experiment's key has
            self.steps[place][measure] += int(amount)


def under(counts: Mapping[str, int], group: str) -> Counter[str]:
    """Returns the measures that start with `group` and a colon, such as each goal's count for "goal"."""
    prefix = f"{group}:"
    return Counter({m.removeprefix(prefix): count for m, count in counts.items() if m.startswith(prefix)})


def results_of(db: Connection, workflow_id: UUID) -> Results:
    return results_of_each(db, [workflow_id])[workflow_id]


def results_of_each(db: Connection, workflow_ids: Collection[UUID]) -> dict[UUID, Results]:
    results = {workflow_id: Results() for workflow_id in workflow_ids}
    for (workflow_id, _, place, measure), amount in read_counts(db, workflow_ids).items():
        results[workflow_id].add(place, measure, amount)
    return results


def results_by_day(db: Connection, workflow_id: UUID, first: date, last: date) -> Days:
    return by_day(read_counts(db, [workflow_id], first, last))


def by_day(amounts: Mapping[CountKey, Any]) -> Days:
    days: Days = defaultdict(Counter)
    for (_, day, _, measure), amount in amounts.items():
        if day != ALL_TIME:
            days[day][measure] += int(amount)
    return days


def read_counts(
    db: Connection, workflow_ids: Collection[UUID], first: date = ALL_TIME, last: date = ALL_TIME
) -> dict[CountKey, Decimal]:
    """Reads totals and deltas in one statement, so a delta that is being rolled up counts exactly once."""
    wanted = "workflow_id = ANY(%(workflows)s) AND day BETWEEN %(first)s AND %(last)s"
    rows = db.execute(
        f"""SELECT workflow_id, day, place, measure, sum(amount) FROM (
                SELECT workflow_id, day, place, measure, amount FROM counts WHERE {wanted}
                UNION ALL
                SELECT workflow_id, r.* FROM count_deltas d, {_UNPACKED} WHERE {wanted}) c
            GROUP BY 1, 2, 3, 4""",
        {"workflows": list(workflow_ids), "first": first, "last": last},
        binary=True,
    )
    return {row[:4]: row[4] for row in rows.fetchall() if row[4]}


def roll_up_deltas(db: Connection) -> bool:
    """Rolls up some of every studio's deltas. Returns True if more may remain. Workers can run it at once."""
    [(rolled_up,)] = db.execute(
        f"""WITH taken AS (
                DELETE FROM count_deltas WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM count_deltas LIMIT %s FOR UPDATE SKIP LOCKED))
                RETURNING *),
            added AS (
                INSERT INTO counts (workflow_id, day, place, measure, studio_id, amount)
                SELECT workflow_id, day, place, measure, studio_id, sum(amount) FROM taken d, {_UNPACKED}
                GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4
                ON CONFLICT ON CONSTRAINT counts_pkey DO UPDATE SET amount = counts.amount + excluded.amount)
            SELECT count(*) FROM taken""",
        [_ROLL_UP_SIZE],
    )
    return bool(rolled_up == _ROLL_UP_SIZE)
