"""Counts what journeys do as they do it, and appends the counts in the same transaction.

For the whole workflow, by day and for all time: entered, completed, exited:REASON, errors, goal:NAME,
converted, sent:CHANNEL, skipped:REASON, opened and clicked. For all time only: amount:NAME, a goal's money.
For a step: each outcome in its journeys' history, opened, clicked, and now:STATUS for the journeys at it now.
Of each such outcome, unlisted:OUTCOME is the part whose history has been deleted.
For an experiment: ARM:members, ARM:measured, and ARM:OUTCOME:any, :sum and :squares.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.core import Connection
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.counters.experiments import experiments_of
from engine.models import ALL_TIME, WHOLE, Event, Json, Member, Participant, Studio, Template, as_json, plain

CountKey = tuple[UUID, date, str, str]  # workflow, day, place and measure
AT_STEP, UNLISTED = "now:", "unlisted:"
# Counts are whole numbers, so money is counted in thousandths, the smallest unit of any currency.
AMOUNT, PARTS_OF_A_UNIT = "amount", 1000
# These say nothing about the step at which they happen.
_UNCOUNTED = frozenset(("moved", "held", "paused", "resumed", "retried", "rewound", "kept"))
_BRANCHES = ("then", "else")
_OVERTURNED = ("timed_out", "left_for_now", "arrived_late")  # see engine.journeys.late_events


class Tally:
    """One studio's changes to the counts, gathered in memory until they are written."""

    def __init__(self, studio: Studio, templates: Mapping[str, Template] | None = None) -> None:
        """It needs the `templates` to enter members into A/B tests."""
        self._templates = templates or {}
        self.studio_id, self.zone = studio.id, ZoneInfo(studio.timezone)
        self._earlier_zones = [(until, ZoneInfo(name)) for until, name in studio.earlier_zones or ()]
        self._latest: tuple[datetime | None, date] = None, ALL_TIME  # many journeys move at the same moment
        # Like a CountKey, but with the workflow's id as a number, which is far quicker to hash.
        self.amounts: dict[tuple[int, date, str, str], Any] = defaultdict(int)
        self.participants: list[Participant] = []
        self.reports: list[Event] = []  # first opens and clicks
        self.purchases: set[Hashable] = set()  # those that a goal has carried; see engine.journeys.goals

    def add(self, workflow_id: UUID, place: str, measure: str, amount: int | Decimal = 1) -> None:
        self.amounts[workflow_id.int, ALL_TIME, place, measure] += amount

    def add_dated(self, workflow_id: UUID, at: datetime, measure: str, amount: int = 1) -> None:
        if at != self._latest[0]:
            self._latest = at, self.day_of(at)
        self.amounts[workflow_id.int, self._latest[1], WHOLE, measure] += amount

    def day_of(self, at: datetime) -> date:
        """The day that it was at the studio then, so that erasure later finds the same day."""
        zone = self.zone
        if self._earlier_zones:
            zone = next((earlier for until, earlier in self._earlier_zones if at.timestamp() < until), zone)
        return at.astimezone(zone).date()

    def add_outcome(
        self,
        workflow_id: UUID,
        at: datetime,
        step_id: str | None,
        outcome: str,
        detail: Json | None,
        channel: str | None,
        amount: int = 1,
    ) -> None:
        """Counts rows of history. `channel` is that of the message, if they are about one."""
        if step_id and outcome not in _UNCOUNTED and outcome not in _OVERTURNED:
            self.amounts[workflow_id.int, ALL_TIME, step_id, outcome] += amount
        match outcome:
            case "entered":
                self.add_dated(workflow_id, at, "entered", amount)
            case "errored":
                self.add_dated(workflow_id, at, "errors", amount)
            case "sent":
                self.add_dated(workflow_id, at, f"sent:{channel}", amount)
            case "exited" | "skipped" if detail:
                self.add_dated(workflow_id, at, f"{outcome}:{detail['reason']}", amount)
            case "goal" if detail and not detail.get("again"):
                self.add_dated(workflow_id, at, f"goal:{detail['name']}", amount)
                if paid := detail.get("amount"):
                    parts = round(Decimal(paid) * PARTS_OF_A_UNIT)
                    self.add(workflow_id, WHOLE, f"{AMOUNT}:{detail['name']}", amount * parts)

    def note(
        self, member: Member, now: datetime, active: ActiveJourney, outcome: str, detail: Json | None
    ) -> None:
        step_id, channel = active.journey.step_id, active.message.channel if active.message else None
        self.add_outcome(active.workflow.id, now, step_id, outcome, detail, channel)
        if outcome in _BRANCHES and step_id in experiments_of(active.graph) and not active.holds_out(member):
            self._add_participant(member, now, active, step_id, "a" if outcome == "then" else "b")

    def note_message(self, member: Member, now: datetime, active: ActiveJourney) -> None:
        """Enters the member into the holdout experiment. Until their first message, both arms fare alike."""
        if active.graph.settings.holdout_percent:
            self._add_participant(member, now, active, WHOLE, "b" if active.holds_out(member) else "a")

    def _add_participant(
        self, member: Member, now: datetime, active: ActiveJourney, place: str, arm: str
    ) -> None:
        experiment = experiments_of(active.graph)[place].with_templates(self._templates)
        participant = plain(Participant)(
            studio_id=self.studio_id,
            member_id=member.id,
            workflow_id=active.workflow.id,
            trial=experiment.key,
            arm=arm,
            at=now,
        )
        participant.until = participant.measure_at = now + experiment.window
        self.participants.append(participant)

    def add_unfinished(self, journeys: Iterable[ActiveJourney], amount: int) -> None:
        """Counts journeys at their steps: with -1 before running them, and with 1 for those unfinished after."""
        for active in journeys:
            journey = active.journey
            self.add(active.workflow.id, journey.step_id or WHOLE, AT_STEP + journey.status, amount)

    def add_measured(self, workflow_id: UUID, key: str, arm: str, outcomes: Json | None, sign: int) -> None:
        """Adds a participant's outcomes to the experiment `key` or, with a sign of -1, takes them out."""
        if outcomes is not None:
            for measure, amount in outcome_sums(arm, outcomes):
                self.add(workflow_id, key, measure, sign * amount)

    def totals(self) -> dict[CountKey, Any]:
        """Returns the counts that are not zero, with each dated one also added to its total for all time."""
        totals = defaultdict(int, self.amounts)
        for (workflow, day, place, measure), amount in self.amounts.items():
            if day != ALL_TIME:
                totals[workflow, ALL_TIME, place, measure] += amount
        ids = {workflow: UUID(int=workflow) for workflow in {key[0] for key in totals}}
        return {(ids[key[0]], *key[1:]): amount for key, amount in totals.items() if amount}

    def write(self, db: Connection) -> None:
        write_tallies(db, [self])

    def take_deltas(self, db: Connection) -> list[Json]:
        """Returns a `count_deltas` row for each workflow, and empties the tally."""
        self._insert_participants(db)
        self._count_reports(db)
        rows = defaultdict(list)
        for (workflow_id, day, place, measure), amount in self.totals().items():
            rows[workflow_id].append({"day": day, "place": place, "measure": measure, "amount": amount})
        self.amounts.clear()
        self.participants.clear()
        self.reports.clear()
        self.purchases.clear()
        return [
            {"studio_id": self.studio_id, "workflow_id": workflow_id, "amounts": {"rows": own}}
            for workflow_id, own in rows.items()
        ]

    def _insert_participants(self, db: Connection) -> None:
        if self.participants:
            for workflow_id, key, arm in db.execute(
                """INSERT INTO participants SELECT * FROM json_populate_recordset(NULL::participants, %s)
                   ON CONFLICT DO NOTHING RETURNING workflow_id, trial, arm""",
                [as_json(self.participants)],
            ):
                self.add(workflow_id, key, f"{arm}:members")

    def _count_reports(self, db: Connection) -> None:
        if self.reports:
            reports = [{"id": e.subject, "type": e.type, "at": e.occurred_at} for e in self.reports]
            for workflow_id, step_id, event_type, at in db.execute(
                """SELECT j.workflow_id, m.step_id, r.type, r.at
                   FROM json_to_recordset(%s) r(id uuid, type text, at timestamptz)
                   JOIN messages m ON (m.studio_id, m.id) = (%s, r.id)
                   JOIN journeys j ON (j.studio_id, j.id) = (m.studio_id, m.journey_id)""",
                [as_json(reports), self.studio_id],
            ):
                self.add_report(workflow_id, at, step_id, event_type.removeprefix("message."))

    def add_report(self, workflow_id: UUID, at: datetime, step_id: str, what: str, amount: int = 1) -> None:
        self.add(workflow_id, step_id, what, amount)
        self.add_dated(workflow_id, at, what, amount)


def outcome_sums(arm: str, outcomes: Json) -> Iterator[tuple[str, int | Decimal]]:
    """Yields what one participant adds to the sums that a mean and its interval need."""
    yield f"{arm}:measured", 1
    for name, written in outcomes.items():
        value = Decimal(written)
        yield f"{arm}:{name}:any", int(value != 0)
        yield f"{arm}:{name}:sum", value
        yield f"{arm}:{name}:squares", value * value


def write_tallies(db: Connection, tallies: Iterable[Tally]) -> None:
    if deltas := [delta for tally in tallies for delta in tally.take_deltas(db)]:
        db.execute(
            """INSERT INTO count_deltas (studio_id, workflow_id, amounts)
               SELECT studio_id, workflow_id, amounts FROM json_populate_recordset(NULL::count_deltas, %s)""",
            [as_json(deltas)],
        )
