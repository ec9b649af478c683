"""A studio's suggestions, ranked, from its last search. Their counts are those of the stored members."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from engine.core import DAY, counted
from engine.models import CAMPAIGN_PREFIX, Job, SuggestedMember, Workflow
from engine.simulation.suggestions.counting import DAYS, RecipeResult
from engine.simulation.suggestions.jobs import SuggestionSearch, unused_recipes
from engine.workflows.recipes import Recipe
from engine.workflows.recipes.copies import is_copy_of
from engine.workflows.setup import setup_of


@dataclass
class Suggestion:
    recipe: Recipe
    finding: RecipeResult
    members: int  # among those replayed
    overlooked: int  # of those: who have not been in since, have no class booked and have had no message

    @property
    def is_estimate(self) -> bool:
        return self.finding.replayed < self.finding.possible

    @property
    def is_shortened(self) -> bool:
        return self.finding.ends_at - self.finding.starts_at < (DAYS - 3) * DAY

    def in_studio(self, count: int) -> int:
        """Scales a count from the members who were replayed to all, keeping two digits of an estimate."""
        if not self.is_estimate:
            return count
        return max(count, int(float(f"{count * self.finding.possible / self.finding.replayed:.2g}")))

    @property
    def subject(self) -> str:
        """Such as "41 first-timers", which the pitch's `did` completes."""
        return "About " * self.is_estimate + counted(self.in_studio(self.members), self.recipe.pitch.who)

    @property
    def sentence(self) -> str:
        return f"{self.subject} {self.recipe.pitch.did}."

    @property
    def score(self) -> float:
        """A member who is still away, and has heard nothing, counts twice."""
        return self.recipe.pitch.weight * self.in_studio(self.members + self.overlooked)


@dataclass
class Suggestions:
    found: list[Suggestion]  # best first
    nobody: list[Recipe]  # their sentence is true of none of the members who were replayed
    untried: list[Recipe]  # lack the history that they need, or were live at the time
    as_of: datetime | None
    later_job: Job | None  # a search since, which is under way or did not succeed


def suggestions_of(session: Session) -> Suggestions:
    """Leaves out the recipes that are live now."""
    done, newest = last_search(session), session.scalar(_searches().limit(1))
    later_job = None if newest is done else newest
    if done is None:
        return Suggestions([], [], [], None, later_job)
    search, result = SuggestionSearch.of(done), Suggestions([], [], [], None, later_job)
    query = select(SuggestedMember.recipe, func.count(), func.count().filter(SuggestedMember.is_overlooked))
    rows = session.execute(query.where(SuggestedMember.job_id == done.id).group_by(SuggestedMember.recipe))
    counts = {key: (members, overlooked) for key, members, overlooked in rows}
    for recipe in unused_recipes(setup_of(session)):
        if recipe.key in counts:
            result.found.append(Suggestion(recipe, search.findings[recipe.key], *counts[recipe.key]))
        else:
            (result.nobody if recipe.key in search.findings else result.untried).append(recipe)
    result.found.sort(key=lambda one: (-one.score, -one.members))
    result.as_of = search.as_of
    return result


def _searches() -> Select[Job]:
    return select(Job).filter_by(kind=SuggestionSearch.name).order_by(Job.id.desc())


def last_search(session: Session) -> Job | None:
    return session.scalar(_searches().filter_by(status="done").limit(1))


def idle_copies(session: Session, suggestions: list[Suggestion]) -> dict[str, Workflow]:
    """Returns, by recipe, the newest copy that the studio has as a draft, paused or deactivated."""
    events = {one.recipe.document["trigger"]["event"] for one in suggestions}
    query = select(Workflow).where(
        Workflow.status != "active",
        Workflow.draft["trigger"]["event"].as_string().in_(events),
        ~Workflow.key.startswith(CAMPAIGN_PREFIX),
    )
    return {
        one.recipe.key: workflow
        for workflow in session.scalars(query.order_by(Workflow.id))
        for one in suggestions
        if is_copy_of(one.recipe, workflow.draft)
    }
