"""Workflows: save a draft, publish it, and switch it on and off."""

from typing import Literal

from pydantic import Field

from engine.core import raw, utcnow
from engine.journeys.counters.results import Results, results_of
from engine.models import Json, Workflow, get_row, matching
from engine.services import publishing
from engine.workflows import drafts
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint, Body, Saved, json_body
from webapp.api.lists import ListOf, Paging, each, page_of
from webapp.extensions import session

blueprint = ApiBlueprint("workflows", __name__)


class WorkflowSummary(Answer):
    key: str
    name: str
    status: Literal["draft", "active", "paused", "deactivated"]
    version: int | None = Field(description="The number of the live version.")


class WorkflowDetails(WorkflowSummary):
    document: Json | None = Field(description="The live version, or null before the first publishing.")
    draft: Json = Field(description="The saved draft. It equals `document` right after publishing.")


class Publishing(Body):
    in_flight: publishing.InFlight = Field(
        "move", description="Whether unfinished journeys move to the new version where they can."
    )


def workflow_or_404(key: str) -> Workflow:
    return get_row(session(), Workflow, key=key, is_campaign=False)


@blueprint.call("GET", "/workflows")
def list_workflows(query: Paging) -> ListOf[WorkflowSummary]:
    """List workflows"""
    return page_of(
        matching(Workflow, is_campaign=False), query, each(WorkflowSummary.model_validate), Workflow.key
    )


@blueprint.call("GET", "/workflows/<workflow_key>")
def get_workflow(workflow_key: str) -> WorkflowDetails:
    """Get a workflow"""
    return _details(workflow_or_404(workflow_key))


@blueprint.call("PUT", "/workflows/<workflow_key>", body_schema="WorkflowDocument")
def save_workflow(workflow_key: str) -> Saved[WorkflowDetails]:
    """Save a draft

    The document must be complete and valid. Members are not affected until it is published.
    """
    workflow = drafts.save_document(session(), workflow_key, json_body(), access.actor(), utcnow())
    return Saved(_details(workflow), created=workflow.draft_revision == 1)


@blueprint.call("DELETE", "/workflows/<workflow_key>")
def delete_workflow(workflow_key: str) -> None:
    """Delete a workflow

    Only one that is not live and has never run.
    """
    workflow = workflow_or_404(workflow_key)
    drafts.delete_workflow(session(), workflow, utcnow())
    access.audit(f"Deleted the workflow “{workflow.name}”")


@blueprint.call("POST", "/workflows/<workflow_key>/publish")
def publish_workflow(workflow_key: str, body: Publishing) -> WorkflowDetails:
    """Publish the draft

    Makes the draft the live version, and activates the workflow unless it is paused.
    """
    workflow = workflow_or_404(workflow_key)
    publishing.publish(session(), workflow, access.actor(), utcnow(), body.in_flight)
    return _audited("Published", workflow)


@blueprint.call("POST", "/workflows/<workflow_key>/pause")
def pause_workflow(workflow_key: str) -> WorkflowDetails:
    """Pause a workflow

    Its journeys and their unsent messages are held. Triggers during the pause start nothing.
    """
    workflow = workflow_or_404(workflow_key)
    publishing.pause(session(), workflow, access.actor(), utcnow())
    return _audited("Paused", workflow)


@blueprint.call("POST", "/workflows/<workflow_key>/resume")
def resume_workflow(workflow_key: str) -> WorkflowDetails:
    """Resume a workflow"""
    workflow = workflow_or_404(workflow_key)
    publishing.resume(session(), workflow, access.actor(), utcnow())
    return _audited("Resumed", workflow)


@blueprint.call("POST", "/workflows/<workflow_key>/deactivate")
def deactivate_workflow(workflow_key: str) -> WorkflowDetails:
    """Deactivate a workflow

    Its unfinished journeys exit. Publishing switches it on again.
    """
    workflow = workflow_or_404(workflow_key)
    publishing.deactivate(session(), workflow, access.actor(), utcnow())
    return _audited("Deactivated", workflow)


def _audited(verb: str, workflow: Workflow) -> WorkflowDetails:
    access.audit(f"{verb} the workflow “{workflow.name}”")
    return _details(workflow)


def _details(workflow: Workflow) -> WorkflowDetails:
    return WorkflowDetails.from_row(workflow, document=drafts.live_document(session(), workflow))


class Stats(Answer):
    entered: int
    waiting: int
    paused: int
    completed: int
    exited: int
    errored: int
    converted: int = Field(description="Journeys that reached any goal.")
    exited_by_reason: dict[str, int]
    goals: dict[str, int] = Field(description="By name, the journeys that reached each goal.")
    goal_amounts: dict[str, float] = Field(
        description="By name, the sum of the orders and payments that met each goal, after refunds."
    )
    sent_by_channel: dict[str, int]
    skipped_by_reason: dict[str, int]
    steps: dict[str, dict[str, int]] = Field(
        description="By step id: how often each outcome happened there, `opened` and `clicked`, and "
        "`now:waiting`, `now:paused` and `now:errored` for the journeys at it. Zeros are left out."
    )

    @classmethod
    def of(cls, results: Results) -> "Stats":
        return cls(
            **results.summary,
            exited_by_reason=results.under("exited"),
            goals=results.under("goal"),
            goal_amounts={name: float(amount) for name, amount in results.goal_amounts.items()},
            sent_by_channel=results.under("sent"),
            skipped_by_reason=results.under("skipped"),
            steps={step_id: dict(counts) for step_id, counts in results.steps.items()},
        )


@blueprint.call("GET", "/workflows/<workflow_key>/stats")
def get_stats(workflow_key: str) -> Stats:
    """Count a workflow's journeys

    Over all its versions.
    """
    return Stats.of(results_of(raw(session()), workflow_or_404(workflow_key).id))
