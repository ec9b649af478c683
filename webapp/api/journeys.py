"""Journeys: one member's way through one workflow."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from engine.core import raw, utcnow
from engine.journeys.counters.results import results_of
from engine.journeys.interventions import intervene
from engine.members.identities import names_of_members
from engine.models import Journey, Json, get_row, matching
from engine.reports.drilldown import oldest_journeys
from engine.reports.narration import Narrator
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint
from webapp.api.lists import ListOf, Paging, page_of
from webapp.api.members import member_or_404
from webapp.api.workflows import workflow_or_404
from webapp.extensions import session
from webapp.paging import decode_cursor

blueprint = ApiBlueprint("journeys", __name__)

Status = Literal["waiting", "paused", "errored", "completed", "exited"]


class HistoryEntry(Answer):
    at: datetime
    version: int
    step: str | None = Field(validation_alias="step_id")
    outcome: str
    detail: Json | None
    text: str = Field(description="The same in words.")


class JourneyDetails(Answer):
    id: UUID
    member: str = Field(description="The member's `id` or, without one, their `uid`.")
    workflow: str
    version: int
    status: Status
    reason: str | None = Field(
        description="Why it exited (a code), what went wrong (a sentence), or `goal` if an exit rule completed it."
    )
    step: str | None = Field(
        validation_alias="step_id", description="The id of the step it is at, or exited at."
    )
    started_at: datetime
    wake_at: datetime | None = Field(description="When its timer is due.")
    converted_at: datetime | None
    ended_at: datetime | None
    history: list[HistoryEntry] = Field(
        description="Its steps or, once the operator no longer keeps them, one entry with the outcome `forgotten`."
    )


class JourneyFilters(Paging):
    status: Status | None = None


@blueprint.call("GET", "/members/<id:member_id>/journeys")
def list_member_journeys(member_id: str, query: JourneyFilters) -> ListOf[JourneyDetails]:
    """List a member's journeys

    Oldest first.
    """
    journeys = matching(Journey, member_id=member_or_404(member_id).id, status=query.status)
    return page_of(journeys, query, _details, Journey.id)


@blueprint.call("GET", "/workflows/<workflow_key>/journeys")
def list_workflow_journeys(workflow_key: str, query: JourneyFilters) -> ListOf[JourneyDetails]:
    """List a workflow's journeys

    Oldest first.
    """
    workflow = workflow_or_404(workflow_key)
    total = results_of(raw(session()), workflow.id).summary[query.status or "entered"]
    after = decode_cursor(query.cursor, [Journey.id])[0].value if query.cursor else None
    journeys = oldest_journeys(raw(session()), workflow, query.status, after, query.limit + 1)
    return page_of(journeys, query, _details, Journey.id, total=total)


@blueprint.call("GET", "/journeys/<uuid:journey_id>")
def get_journey(journey_id: UUID) -> JourneyDetails:
    """Get a journey"""
    return _details([get_row(session(), Journey, id=journey_id)])[0]


@blueprint.call("POST", "/journeys/<uuid:journey_id>/<any(pause, resume, retry, stop):action>")
def intervene_in_journey(journey_id: UUID, action: str) -> JourneyDetails:
    """Pause, resume, retry or stop a journey

    `retry` runs the step again at which it errored. `stop` makes it exit for good.
    """
    journey = get_row(session(), Journey, id=journey_id)
    intervene(session(), [journey], action, access.actor(), utcnow())
    return _details([journey])[0]


def _details(journeys: Sequence[Journey]) -> list[JourneyDetails]:
    members = names_of_members(session(), {journey.member_id for journey in journeys})
    narrator = Narrator(session())
    histories = narrator.history_rows(journeys)
    return [
        JourneyDetails.from_row(
            journey,
            member=members[journey.member_id],
            workflow=narrator.setup.workflows[journey.workflow_id].key,
            history=[HistoryEntry.from_row(row, text=str(line)) for row, line in histories[journey.id]],
        )
        for journey in journeys
    ]
