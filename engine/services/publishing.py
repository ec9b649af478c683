"""Publishing, pausing, resuming and deactivating a workflow."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import Conflict, Invalid, raw
from engine.events.intake import wait_for_arrivals
from engine.journeys import bulk
from engine.journeys.holds.flood import drop_flood
from engine.journeys.runner import wait_for_workers, work_off_backlog
from engine.models import Json, StatusChange, Workflow, WorkflowVersion, new_id
from engine.workflows.document import Graph, walk
from engine.workflows.drafts import live_document, validate_document
from engine.workflows.moves import move_journeys
from engine.workflows.rollouts import finish_rollouts, roll_out
from engine.workflows.setup import Setup
from engine.workflows.setup_changes import changing_setup
from engine.workflows.steps.actions import StartWorkflow
from engine.workflows.validation import Validation

InFlight = Literal["move", "keep"]


def publish(
    session: Session, workflow: Workflow, actor: str, now: datetime, in_flight: InFlight = "move"
) -> None:
    """Makes the draft the live version, if it differs, and activates the workflow unless it is paused."""
    if workflow.version:
        # Wait before taking the set-up lock: a request that is storing events may still need it.
        wait_for_arrivals(raw(session), workflow.studio_id)
        wait_for_workers(raw(session), workflow.studio_id, now)
    with changing_setup(session, now) as setup:
        session.refresh(workflow)
        check_publishable(workflow.key, workflow.draft, setup)
        if workflow.id in setup.moves:
            finish_rollouts(raw(session), workflow.studio_id, now, moves_of=workflow.id)
        if workflow.draft != live_document(session, workflow):
            if workflow.key in setup.by_key:
                work_off_backlog(raw(session), setup, now)
            workflow.version = (workflow.version or 0) + 1
            workflow.name = workflow.draft.get("name") or workflow.key
            session.add(
                WorkflowVersion(
                    workflow_id=workflow.id,
                    number=workflow.version,
                    document=workflow.draft,
                    published_by=actor,
                    published_at=now,
                )
            )
        if workflow.id in setup.workflows:
            db = raw(session)
            if in_flight == "move":
                move_journeys(db, workflow, setup, Graph(workflow.draft), actor, now)
            bulk.mark_versions_in_use(db, workflow)
        if workflow.status != "paused":
            _set_status(session, workflow, "active", actor, now)


def activate(session: Session, workflow: Workflow, actor: str, now: datetime) -> None:
    """Switches the last version on again, leaving the draft unpublished."""
    with changing_setup(session, now) as setup:
        session.refresh(workflow)
        if not (document := live_document(session, workflow)):
            raise Conflict("This workflow has never been published.")
        check_publishable(workflow.key, document, setup, strict=False)
        if workflow.status != "paused":
            _set_status(session, workflow, "active", actor, now)


def pause(session: Session, workflow: Workflow, actor: str, now: datetime) -> None:
    with changing_setup(session, now):
        _require_running(session, workflow, "paused")
        _set_status(session, workflow, "paused", actor, now)


def resume(
    session: Session, workflow: Workflow, actor: str, now: datetime, *, end_overdue: bool = False
) -> None:
    """Resumes a paused workflow. With `end_overdue`, journeys that fell due in the pause are stopped."""
    with changing_setup(session, now) as setup:
        _require_running(session, workflow, "resumed")
        if workflow.status == "paused":
            if end_overdue:
                bulk.end_journeys(raw(session), workflow, "stopped_by_staff", actor, now, only_overdue=True)
            _set_status(session, workflow, "active", actor, now)
            roll_out(raw(session), setup, "resume", now, workflow.id)


def deactivate(session: Session, workflow: Workflow, actor: str, now: datetime) -> None:
    with changing_setup(session, now):
        session.refresh(workflow)
        if workflow.status == "draft":
            raise Conflict("This workflow has never been published.")
        _set_status(session, workflow, "deactivated", actor, now)
        bulk.end_journeys(raw(session), workflow, "deactivated", actor, now)
        drop_flood(session, workflow, actor, now)


def check_publishable(key: str, document: Json, setup: Setup, *, strict: bool = True) -> None:
    validation = validate_document(document, key, setup.definitions, strict=strict)
    validation.raise_problems()
    _refuse_cycle(key, validation, setup)


def _refuse_cycle(key: str, validation: Validation, setup: Setup) -> None:
    starts = {
        other.key: [
            step["workflow"] for step in walk(other.document["steps"]) if step["type"] == "start_workflow"
        ]
        for other in setup.running
    }
    for checked in validation.steps:
        if isinstance(checked.step, StartWorkflow):
            paths, seen = [[key, checked.step.workflow]], set()
            for path in paths:
                if path[-1] == key:
                    problem = f"These workflows would start each other in a circle: {' → '.join(path)}."
                    raise Invalid.at(f"{checked.pointer}/workflow", problem)
                if path[-1] not in seen:
                    seen.add(path[-1])
                    paths += [[*path, started] for started in starts.get(path[-1], ())]


def _require_running(session: Session, workflow: Workflow, verb: str) -> None:
    session.refresh(workflow)
    if workflow.status not in ("active", "paused"):
        raise Conflict(f"Only a live workflow can be {verb}. Publish it first.")


def _set_status(session: Session, workflow: Workflow, status: str, actor: str, now: datetime) -> None:
    if workflow.status != status:
        workflow.status = status
        # Changes are read in order of id, and a new id is lower than the last if the clock was set back.
        own = select(StatusChange.id).filter_by(workflow_id=workflow.id).order_by(StatusChange.id.desc())
        change_id = max([new_id(), *(UUID(int=last.int + 1) for last in session.scalars(own.limit(1)))])
        session.add(StatusChange(id=change_id, workflow_id=workflow.id, status=status, actor=actor, at=now))
