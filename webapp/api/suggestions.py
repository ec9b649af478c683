"""Suggestions: what each recipe that is not live would have done in the last 90 days."""

from datetime import datetime
from uuid import UUID

from pydantic import Field

from engine.core import utcnow
from engine.models import Workflow
from engine.simulation.suggestions.jobs import request_search
from engine.simulation.suggestions.reading import Suggestion, idle_copies, suggestions_of
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint
from webapp.extensions import session

blueprint = ApiBlueprint("suggestions", __name__)


class SuggestionDetails(Answer):
    recipe: str = Field(description="`GET /groups/suggested/members?recipe=KEY` lists its members.")
    title: str
    sentence: str
    members: int = Field(description="Whom it would have written to, among those replayed.")
    overlooked: int | None = Field(
        description="Of those, who have not been in since, have no class booked and have had no message. "
        "Only for a recipe about absence."
    )
    messages: int = Field(description="From all its steps, among the members replayed.")
    share_replayed: float = Field(description="Below 1 in a large studio, where `sentence` is an estimate.")
    starts_at: datetime = Field(serialization_alias="from")
    ends_at: datetime = Field(serialization_alias="to")
    workflow: str | None = Field(description="The key of the studio's copy that is not live, if it has one.")


class SuggestionList(Answer):
    as_of: datetime | None = Field(description="Null before the first search has ended.")
    job: UUID | None = Field(description="A search that is under way.")
    suggestions: list[SuggestionDetails] = Field(description="Best first.")


class SearchStarted(Answer):
    job: UUID


@blueprint.call("GET", "/suggestions")
def list_suggestions() -> SuggestionList:
    """List suggestions

    Recipes that would have written to nobody are left out.
    """
    result = suggestions_of(session())
    copies, job = idle_copies(session(), result.found), result.later_job
    return SuggestionList(
        as_of=result.as_of,
        job=job.id if job and not job.finished_at else None,
        suggestions=[_details(one, copies.get(one.recipe.key)) for one in result.found],
    )


@blueprint.call("POST", "/suggestions/search", status=202)
def search_for_suggestions() -> SearchStarted:
    """Search again

    Follow it with `GET /jobs/{job_id}`. If a search is under way, it answers with that one.
    """
    return SearchStarted(job=request_search(session(), access.actor(), utcnow()).id)


def _details(suggestion: Suggestion, copy: Workflow | None) -> SuggestionDetails:
    recipe, finding = suggestion.recipe, suggestion.finding
    return SuggestionDetails(
        recipe=recipe.key,
        title=recipe.title,
        sentence=suggestion.sentence,
        members=suggestion.members,
        overlooked=suggestion.overlooked if recipe.pitch.is_about_absence else None,
        messages=finding.messages,
        share_replayed=finding.replayed / finding.possible,
        starts_at=finding.starts_at,
        ends_at=finding.ends_at,
        workflow=copy.key if copy else None,
    )
