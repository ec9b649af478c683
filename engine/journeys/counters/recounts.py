"""Keeps the counts right when journeys change outside a batch: ended in bulk, erased, or their steps deleted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from uuid import UUID

from engine.core import Connection
from engine.journeys.attribution.totals import withdraw_member
from engine.journeys.counters.results import read_counts
from engine.journeys.counters.tally import AT_STEP, UNLISTED, Tally
from engine.journeys.history import FORGOTTEN
from engine.models import (
    ALL_TIME,
    UNFINISHED,
    WHOLE,
    HistoryRow,
    Journey,
    Json,
    Studio,
    Workflow,
    fetch,
    insert_all,
    plain,
)

# Of a history row `h`, the arguments of `Tally.add_outcome` that follow the workflow.
COUNTED = """h.at, h.step_id, h.outcome, h.detail, (
    SELECT channel FROM messages WHERE studio_id = h.studio_id AND id = (h.detail ->> 'message_id')::uuid)"""


def count_exits(
    db: Connection, workflow: Workflow, by_step: Iterable[tuple[str, int]], reason: str, now: datetime
) -> None:
    """Counts journeys that one statement has just ended, and recounts those that are left at each step.

    The caller holds the set-up's exclusive lock, so no other journey changes meanwhile.
    """
    tally = new_tally(db, workflow.studio_id)
    for step_id, amount in by_step:
        tally.add_outcome(workflow.id, now, step_id, "exited", {"reason": reason}, None, amount)
    for (_, _, place, measure), counted in read_counts(db, [workflow.id]).items():
        if measure.startswith(AT_STEP):
            tally.add(workflow.id, place, measure, -counted)
    for status, step_id, amount in db.execute(
        "SELECT status, step_id, count(*) FROM journeys WHERE workflow_id = %s AND status = ANY(%s) GROUP BY 1, 2",
        [workflow.id, list(UNFINISHED)],
    ):
        tally.add(workflow.id, step_id, AT_STEP + status, amount)
    tally.write(db)


def uncount_member(db: Connection, studio_id: UUID, member_id: UUID) -> None:
    """Takes a member out of every count. Call it before deleting them, holding their lock."""
    withdraw_member(db, studio_id, member_id)
    tally, member = new_tally(db, studio_id), [member_id, studio_id]
    theirs = "j.member_id = %s AND j.studio_id = %s"
    for workflow_id, status, step_id, converted_at, ended_at in db.execute(
        f"SELECT workflow_id, status, step_id, converted_at, ended_at FROM journeys j WHERE {theirs}", member
    ):
        if converted_at:
            tally.add_dated(workflow_id, converted_at, "converted", -1)
        if status == "completed":
            tally.add_dated(workflow_id, ended_at, status, -1)
        elif status in UNFINISHED:
            tally.add(workflow_id, step_id, AT_STEP + status, -1)
    for workflow_id, at, step_id, outcome, detail, channel in db.execute(
        f"""SELECT j.workflow_id, {COUNTED}
            FROM journeys j JOIN history h ON (h.studio_id, h.journey_id) = (j.studio_id, j.id) WHERE {theirs}""",
        member,
    ):
        if outcome == FORGOTTEN:
            uncount_summary(tally, workflow_id, detail)
        else:
            tally.add_outcome(workflow_id, at, step_id, outcome, detail, channel, -1)
    # An open or a click whose event is still queued has not been counted yet.
    for workflow_id, at, step_id, what in db.execute(
        f"""SELECT j.workflow_id, r.at, m.step_id, r.what
            FROM journeys j JOIN messages m ON (m.studio_id, m.journey_id) = (j.studio_id, j.id),
                 LATERAL (VALUES ('opened', m.opened_at), ('clicked', m.clicked_at)) r(what, at)
            WHERE {theirs} AND r.at IS NOT NULL AND NOT EXISTS (
                SELECT FROM inputs i JOIN events e ON (e.studio_id, e.id) = (i.studio_id, i.event_id)
                WHERE i.member_id = j.member_id AND e.subject = m.id::text AND e.type = 'message.' || r.what
                  AND e.payload -> 'first' = 'true')""",
        member,
    ):
        tally.add_report(workflow_id, at, step_id, what, -1)
    for workflow_id, experiment_key, arm, outcomes in db.execute(
        f"DELETE FROM participants j WHERE {theirs} RETURNING workflow_id, trial, arm, outcomes", member
    ):
        tally.add(workflow_id, experiment_key, f"{arm}:members", -1)
        tally.add_measured(workflow_id, experiment_key, arm, outcomes, -1)
    tally.write(db)


def new_tally(db: Connection, studio_id: UUID) -> Tally:
    [studio] = fetch(db, Studio, "WHERE id = %s", [studio_id])
    return Tally(studio)


def summarise(db: Connection, studio: Studio, journeys: Sequence[Journey]) -> None:
    """Replaces the journeys' history rows with summaries. Hold their members' locks, to keep erasure out."""
    steps = defaultdict(list)
    for journey_id, *counted in db.execute(
        f"""DELETE FROM history h USING (SELECT %s::uuid, unnest(%b::uuid[])) k(studio, id)
            WHERE (h.studio_id, h.journey_id) = (k.studio, k.id) AND h.number > 0
            RETURNING h.journey_id, {COUNTED}""",
        [studio.id, [journey.id for journey in journeys]],
    ):
        steps[journey_id].append(counted)
    rows, unlisted = [], Tally(studio)
    for journey in (journey for journey in journeys if journey.id in steps):
        own = Tally(studio)
        for counted in steps[journey.id]:
            own.add_outcome(journey.workflow_id, *counted)
        rows.append(row := _summary_of(journey, own))
        _add_unlisted(unlisted, journey.workflow_id, row.detail or {}, 1)
    insert_all(db, rows)
    unlisted.write(db)


def uncount_summary(tally: Tally, workflow_id: UUID, summary: Json) -> None:
    _add_unlisted(tally, workflow_id, summary, -1)
    for step_id, outcome in _pairs(summary["steps"]):
        tally.add(workflow_id, step_id, outcome, -1)
    for day, measure in _pairs(summary["days"]):
        tally.amounts[workflow_id.int, date.fromisoformat(day), WHOLE, measure] -= 1
    for measure, amount in summary.get("amounts", {}).items():
        tally.add(workflow_id, WHOLE, measure, -amount)


def _summary_of(journey: Journey, own: Tally) -> HistoryRow:
    """Lists a "step:outcome" or "day:measure" for each time it was counted, which is smaller than objects."""
    detail: Json = {"steps": [], "days": [], **({"reason": journey.reason} if journey.reason else {})}
    for (_, day, place, measure), amount in own.amounts.items():
        if (day, place) == (ALL_TIME, WHOLE):
            detail.setdefault("amounts", {})[measure] = amount
            continue
        part, key = ("steps", place) if day == ALL_TIME else ("days", day.isoformat())
        detail[part] += [f"{key}:{measure}"] * amount
    return plain(HistoryRow)(
        studio_id=journey.studio_id,
        journey_id=journey.id,
        number=0,
        at=journey.ended_at,
        version=journey.version,
        outcome=FORGOTTEN,
        detail=detail,
    )


def _add_unlisted(tally: Tally, workflow_id: UUID, summary: Json, sign: int) -> None:
    for step_id, outcome in _pairs(summary["steps"]):
        tally.add(workflow_id, step_id, UNLISTED + outcome, sign)


def _pairs(items: list[str]) -> list[list[str]]:
    """Splits each item at its first colon. Neither a day nor a step's id has one."""
    return [item.split(":", 1) for item in items]
