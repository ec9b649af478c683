"""Saving and deleting drafts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from engine.core import Conflict, Lock, Problem, converted, fold, lock_studio, raw, values
from engine.models import CAMPAIGN_PREFIX, Definitions, Journey, Json, Workflow, WorkflowVersion, studio_id_of
from engine.workflows.document import random_step_id, trigger_event, with_step_ids
from engine.workflows.setup import definitions_of
from engine.workflows.setup_changes import changing_setup
from engine.workflows.validation import Validation


def find_workflow(session: Session, key: str) -> Workflow | None:
    return session.scalar(select(Workflow).where(Workflow.key == key)) if values.KEY.fullmatch(key) else None


def live_document(session: Session, workflow: Workflow) -> Json | None:
    query = select(WorkflowVersion.document).filter_by(workflow_id=workflow.id, number=workflow.version)
    return session.scalar(query) if workflow.version else None


def versions_of(session: Session, workflow: Workflow) -> Sequence[WorkflowVersion]:
    """Returns the versions, newest first, without loading their documents."""
    query = select(WorkflowVersion).filter_by(workflow_id=workflow.id).order_by(WorkflowVersion.number.desc())
    return session.scalars(query.options(defer(WorkflowVersion.document))).all()


def validate_document(
    document: Any, key: str, definitions: Definitions, *, strict: bool = True, to_refuse: bool = False
) -> Validation:
    """Validates the document as the workflow `key`, which its steps can name even before it is saved."""
    names = {key: key, **definitions.workflow_names}
    startable = set(definitions.startable) - {key}
    if trigger_event(document) == "workflow.started":
        startable.add(key)
    known = replace(definitions, workflow_names=names, startable=startable, compiled={})
    validation = Validation(document, known, strict=strict, to_refuse=to_refuse)
    name = _name_in(document)
    # Campaigns may share a name with anything, such as two messages to one class.
    must_differ = strict and not key.startswith(CAMPAIGN_PREFIX)
    if must_differ and name and free_name(name, definitions.workflow_names, key) != name:
        validation.document_problems.append(Problem("/name", "You already have a workflow with this name."))
    return validation


def workflow_names(session: Session) -> dict[str, str]:
    return dict(session.execute(select(Workflow.key, Workflow.name).filter_by(is_campaign=False)).all())


def free_name(wanted: str, names: Mapping[str, str], key: str = "") -> str:
    """Returns the name, with a number if another workflow has it. A workflow may keep the name that it has."""
    of_workflows = (name for other, name in names.items() if not other.startswith(CAMPAIGN_PREFIX))
    taken = set(map(fold, of_workflows)) - {fold(names.get(key, ""))}
    numbered = (f"{wanted[:240]} {number}" for number in count(2))
    return next(name for name in chain([wanted], numbered) if fold(name) not in taken)


def _name_in(document: Any) -> str | None:
    name = document.get("name") if isinstance(document, dict) else None
    return name if isinstance(name, str) else None


def save_document(
    session: Session,
    key: str,
    document: Any,
    actor: str,
    now: datetime,
    new_id: Callable[[], str] = random_step_id,
) -> Workflow:
    """Saves a complete, valid document as the draft, or raises Invalid. A new workflow has draft_revision 1.

    A name that another workflow has is given a number.
    """
    lock_studio(raw(session), Lock.DRAFTS, studio_id_of(session))
    if name := _name_in(document):
        document = {**document, "name": free_name(name, workflow_names(session), key)}
    validate_document(document, key, definitions_of(session), to_refuse=True).raise_problems()
    return save_draft(session, key, document, actor, now, new_id)


def save_draft(
    session: Session,
    key: str,
    draft: Json,
    actor: str,
    now: datetime,
    new_id: Callable[[], str] = random_step_id,
) -> Workflow:
    """Saves a draft that may be incomplete, and creates the workflow if it is new."""
    converted("", values.key, key)
    lock_studio(raw(session), Lock.DRAFTS, studio_id_of(session))
    workflow = session.scalar(select(Workflow).filter_by(key=key).execution_options(populate_existing=True))
    draft = with_step_ids(draft, workflow.draft if workflow else None, new_id)
    name = draft.get("name") or key
    if workflow is None or name != workflow.name:
        name = free_name(name, workflow_names(session), key)
    if workflow is None and draft.get("name"):
        draft = {**draft, "name": name}
    # The set-up holds an unpublished workflow's name and trigger, for other workflows that start it.
    changes_setup = workflow is None or (
        not workflow.version
        and (name, trigger_event(draft)) != (workflow.name, trigger_event(workflow.draft))
    )
    with changing_setup(session, now) if changes_setup else nullcontext():
        workflow = workflow or Workflow(key=key, draft_revision=0, created_at=now)
        if changes_setup:
            workflow.name = name
        workflow.draft, workflow.draft_saved_by, workflow.draft_saved_at = draft, actor, now
        workflow.draft_revision += 1
        session.add(workflow)
    return workflow


def delete_workflow(session: Session, workflow: Workflow, now: datetime) -> None:
    with changing_setup(session, now):
        session.refresh(workflow)
        if session.scalar(select(Journey.id).filter_by(workflow_id=workflow.id).limit(1)):
            raise Conflict(
                "A workflow that has run is kept, for its members' history. Deactivate it instead."
            )
        if workflow.status in ("active", "paused"):
            raise Conflict("Deactivate the workflow before deleting it.")
        session.delete(workflow)
