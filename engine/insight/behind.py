"""The journeys behind a number in a workflow's results, newest first."""

from uuid import UUID

from engine.database import Connection
from engine.insight.results import Results
from engine.insight.tally import STANDING
from engine.models.journeys import UNFINISHED
from engine.models.results import WHOLE
from engine.models.workflows import Workflow

# For the whole workflow, the statuses that each list holds.
STATUSES = {
    "entered": (*UNFINISHED, "completed", "exited"),
    "in_progress": ("waiting", "paused"),
    "completed": ("completed",),
    "exited": ("exited",),
    "errored": ("errored",),
}
BRANCHED = "branched"  # for a step: took either branch
_NEWEST = UUID(int=2**128 - 1)
# These leave the studio out, so that only the index that starts with the workflow can give their order.
_BY_STATUS = """
    SELECT id FROM unnest(%(statuses)s::text[], %(steps)s::text[]) wanted(status, step_id), LATERAL (
        SELECT id FROM journeys WHERE workflow_id = %(workflow)s AND status = wanted.status
        AND step_id = wanted.step_id AND id < %(before)s ORDER BY id DESC LIMIT %(limit)s) j
    UNION ALL (
        SELECT id FROM journeys WHERE %(completed)s AND workflow_id = %(workflow)s AND status = 'completed'
        AND step_id IS NULL AND id < %(before)s ORDER BY step_id DESC, id DESC LIMIT %(limit)s)
    ORDER BY 1 DESC LIMIT %(limit)s"""
_BY_ROW = """
    SELECT DISTINCT t.journey_id FROM {} t JOIN journeys j ON (j.studio_id, j.id) = (t.studio_id, t.journey_id)
    WHERE t.studio_id = %(studio)s AND t.step_id = %(step)s AND {} AND j.workflow_id = %(workflow)s
      AND t.journey_id < %(before)s ORDER BY 1 DESC LIMIT %(limit)s"""
_BY_REPORT = {
    "opened": _BY_ROW.format("messages", "t.opened_at IS NOT NULL"),
    "clicked": _BY_ROW.format("messages", "t.opened_at IS NOT NULL AND t.clicked_at IS NOT NULL"),
}
_BY_OUTCOME = _BY_ROW.format("history", "t.outcome = %(measure)s")


def journeys_behind(
    db: Connection,
    workflow: Workflow,
    results: Results,
    place: str,
    measure: str,
    before: UUID | None,
    limit: int,
) -> list[UUID]:
    params = {"workflow": workflow.id, "before": before or _NEWEST, "limit": limit}
    if place != WHOLE and not measure.startswith(STANDING):
        query, at_step = (
            _BY_REPORT.get(measure, _BY_OUTCOME),
            params | {"studio": workflow.studio_id, "step": place},
        )
        outcomes = ("then", "else") if measure == BRANCHED else (measure,)
        found = {id for outcome in outcomes for (id,) in db.execute(query, at_step | {"measure": outcome})}
        return sorted(found, reverse=True)[:limit]
    statuses = STATUSES[measure] if place == WHOLE else (measure.removeprefix(STANDING),)
    groups = [
        (status, step_id)
        for step_id, counts in results.steps.items()
        for status in statuses
        if place in (WHOLE, step_id) and counts["exited" if status == "exited" else STANDING + status]
    ]
    wanted = {
        "statuses": [status for status, _ in groups],
        "steps": [step_id for _, step_id in groups],
        "completed": "completed" in statuses,
    }
    return [journey_id for (journey_id,) in db.execute(_BY_STATUS, params | wanted)]
