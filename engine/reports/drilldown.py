"""Lists the journeys that make up a number in a workflow's results."""

from uuid import UUID

from sqlalchemy import Select, select

from engine.core import Connection
from engine.journeys.counters.tally import AT_STEP
from engine.models import UNFINISHED, WHOLE, Journey, Workflow

# For the whole workflow, the statuses that each list holds.
STATUSES = {
    "entered": (*UNFINISHED, "completed", "exited"),
    "in_progress": ("waiting", "paused"),
    "completed": ("completed",),
    "exited": ("exited",),
    "errored": ("errored",),
}
CONVERTED = "converted"  # for the whole workflow: reached a goal, whatever the status
BRANCHED = "branched"  # for a step: took either branch
_NEWEST = UUID(int=2**128 - 1)
# This query names no studio, so that the planner must use the index that starts with the workflow.
# `wanted` is a skip scan of that index: it finds each step that has journeys without reading them all.
_BY_STATUS = """
    WITH RECURSIVE wanted(status, step_id) AS (
        SELECT unnest(%(statuses)s::text[]), ''
        UNION ALL
        SELECT status, (SELECT min(step_id) FROM journeys WHERE workflow_id = %(workflow)s
                        AND status = wanted.status AND step_id > wanted.step_id)
        FROM wanted WHERE step_id IS NOT NULL)
    SELECT id FROM wanted, LATERAL (
        (SELECT id FROM journeys WHERE workflow_id = %(workflow)s AND status = wanted.status
         AND step_id = wanted.step_id AND id {beyond} %(bound)s ORDER BY id {order} LIMIT %(limit)s)
        UNION ALL
        (SELECT id FROM journeys WHERE workflow_id = %(workflow)s AND status = wanted.status
         AND wanted.step_id IS NULL AND step_id IS NULL AND id {beyond} %(bound)s
         ORDER BY step_id {order}, id {order} LIMIT %(limit)s)) j
    WHERE %(step)s IN ('', step_id) ORDER BY id {order} LIMIT %(limit)s"""
_CONVERTED = """SELECT id FROM journeys WHERE workflow_id = %(workflow)s AND converted_at IS NOT NULL
                AND id < %(bound)s ORDER BY id DESC LIMIT %(limit)s"""
_BY_ROW = """
    SELECT DISTINCT t.journey_id FROM {} t JOIN journeys j ON (j.studio_id, j.id) = (t.studio_id, t.journey_id)
    WHERE t.studio_id = %(studio)s AND t.step_id = %(step)s AND {} AND j.workflow_id = %(workflow)s
      AND t.journey_id < %(bound)s ORDER BY 1 DESC LIMIT %(limit)s"""
_BY_REPORT = {
    "opened": _BY_ROW.format("messages", "t.opened_at IS NOT NULL"),
    "clicked": _BY_ROW.format("messages", "t.opened_at IS NOT NULL AND t.clicked_at IS NOT NULL"),
}
_BY_OUTCOME = _BY_ROW.format("history", "t.outcome = %(measure)s")


def journeys_counted_in(
    db: Connection, workflow: Workflow, place: str, measure: str, before: UUID | None, limit: int
) -> list[UUID]:
    params = {"workflow": workflow.id, "step": place, "bound": before or _NEWEST, "limit": limit}
    if (place, measure) == (WHOLE, CONVERTED):
        return [journey_id for (journey_id,) in db.execute(_CONVERTED, params)]
    if place != WHOLE and not measure.startswith(AT_STEP):
        query, at_step = _BY_REPORT.get(measure, _BY_OUTCOME), params | {"studio": workflow.studio_id}
        outcomes = outcomes_counted_in(measure)
        found = {id for outcome in outcomes for (id,) in db.execute(query, at_step | {"measure": outcome})}
        return sorted(found, reverse=True)[:limit]
    statuses = STATUSES[measure] if place == WHOLE else (measure.removeprefix(AT_STEP),)
    rows = db.execute(_BY_STATUS.format(beyond="<", order="DESC"), params | {"statuses": list(statuses)})
    return [journey_id for (journey_id,) in rows]


def outcomes_counted_in(measure: str) -> tuple[str, ...]:
    return ("then", "else") if measure == BRANCHED else (measure,)


def oldest_journeys(
    db: Connection, workflow: Workflow, status: str | None, after: UUID | None, limit: int
) -> Select[Journey]:
    params = {"workflow": workflow.id, "step": WHOLE, "bound": after or UUID(int=0), "limit": limit}
    statuses = [status] if status else list(STATUSES["entered"])
    rows = db.execute(_BY_STATUS.format(beyond=">", order="ASC"), params | {"statuses": statuses})
    return select(Journey).where(Journey.id.in_([journey_id for (journey_id,) in rows]))
