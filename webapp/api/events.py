"""Events: what happened in the booking system, and what came of it."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from flask import g
from pydantic import Field

from engine.core import Invalid, Problem, utcnow
from engine.events.intake import note_refusal
from engine.events.parsing import parse_events
from engine.events.posted import accept_posted
from engine.members.identities import names_of_members
from engine.models import Event, Json, UnmatchedEvent, count_rows, first_rows, get_row, matching
from engine.reports.event_outcome import STATES, EventOutcome, effects_of, outcomes_of
from webapp.api.calls import Answer, ApiBlueprint, Query, json_body
from webapp.api.lists import ListOf, Paging, page_of
from webapp.api.members import member_or_404
from webapp.extensions import session

blueprint = ApiBlueprint("events", __name__)


class Intake(Query):
    history: bool = Field(False, description="Update records, but start no journey.")


class Receipt(Answer):
    accepted: int
    duplicates: int = Field(
        description="Ignored: their `id` had been seen before, or their member was erased."
    )
    warnings: list[Problem] = Field(description="What was left out. An event counts without a bad value.")


@blueprint.call("POST", "/events", 202, body_schema="Events")
def send_events(query: Intake) -> Receipt:
    """Send events

    One event or an array of up to 1,000. They are all stored before the answer, or with a 422 none is.
    """
    try:
        body = json_body(exact=True)
        events, warnings = parse_events(body, g.definitions, utcnow())
    except Invalid as error:
        note_refusal(session(), error)
        session().commit()
        raise
    result, left_out = accept_posted(session(), events, history=query.history, is_list=isinstance(body, list))
    return Receipt(accepted=result.accepted, duplicates=result.duplicates, warnings=[*warnings, *left_out])


class WorkflowOutcome(Answer):
    workflow: str
    outcome: str = Field(description="`started`, or a code for why not.")
    journey: UUID | None
    text: str


class EventSummary(Answer):
    id: str | None = Field(validation_alias="external_id", description="Null for one that Regulars wrote.")
    type: str
    member: str | None = Field(description="Null while its `state` is `unmatched`.")
    subject: str | None = Field(description="The id of its record, or the tag, field or segment.")
    workflow: str | None = Field(
        validation_alias="workflow_key",
        description="For a date or a start by hand: the one workflow it is for.",
    )
    payload: Json = Field(description="What was kept of it.")
    occurred_at: datetime
    arrived_at: datetime
    state: str = Field(description=f"`processed`, or why it started nothing: {', '.join(STATES)}.")
    text: str = Field(description="What came of it, in words.")
    workflows: list[WorkflowOutcome] = Field(description="Each workflow that is triggered by this type.")


class Effect(Answer):
    journey: UUID
    outcome: str
    text: str


class EventDetails(EventSummary):
    effects: list[Effect] = Field(description="The waits that it met and the journeys that it ended.")


@blueprint.call("GET", "/events/<id:event_id>")
def get_event(event_id: str) -> EventDetails:
    """Get an event and what came of it

    What it started, and why it did not start the rest.
    """
    if not count_rows(session(), matching(Event, external_id=event_id)):
        for waiting in first_rows(session(), matching(UnmatchedEvent, external_id=event_id)):
            unknown: Json = {"member": None, "workflow_key": None, "workflows": [], "effects": []}
            return EventDetails.from_row(
                waiting, state="unmatched", text=EventOutcome("unmatched", []).sentence, **unknown
            )
    event = get_row(session(), Event, external_id=event_id)
    effects = [
        Effect(journey=journey.id, outcome=line.outcome, text=str(line))
        for journey, line in effects_of(session(), event)
    ]
    return EventDetails.model_construct(**dict(_summaries([event])[0]), effects=effects)


@blueprint.call("GET", "/members/<id:member_id>/events")
def list_member_events(member_id: str, query: Paging) -> ListOf[EventSummary]:
    """List a member's events

    Newest first, with those that Regulars wrote.
    """
    events = matching(Event, member_id=member_or_404(member_id).id)
    return page_of(events, query, _summaries, Event.occurred_at, Event.id, newest_first=True)


def _summaries(events: Sequence[Event]) -> list[EventSummary]:
    outcomes = outcomes_of(session(), events)
    members = names_of_members(session(), {event.member_id for event in events})
    return [
        EventSummary.from_row(
            event,
            member=members[event.member_id],
            state=outcomes[event.id].state,
            text=outcomes[event.id].sentence,
            workflows=[
                WorkflowOutcome(
                    workflow=entry.workflow_key,
                    outcome=entry.code,
                    journey=entry.journey.id if entry.journey else None,
                    text=str(entry),
                )
                for entry in outcomes[event.id].entries
            ],
        )
        for event in events
    ]
