"""At risk: the regulars who are slipping away, and the score that finds them."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from engine.core import Label, utcnow
from engine.models import Member
from engine.reports.at_risk import MOST_AT_STAKE, at_risk_members, details_of
from engine.reports.risk_score import score_status
from webapp.api.calls import Answer, ApiBlueprint
from webapp.api.lists import ListOf, Paging, page_of
from webapp.extensions import session

blueprint = ApiBlueprint("at_risk", __name__)


class MemberAtRisk(Answer):
    id: str | None = Field(validation_alias="external_id", description="The studio's own id for the member.")
    uid: UUID = Field(validation_alias="id", description="Stands in for `id` in a path.")
    first_name: str | None
    last_name: str | None
    email: str | None
    phone: str | None
    home_location: str | None
    lapse_risk: int | None = Field(description="The chance in percent of no visit in the next 30 days.")
    reason: str
    monthly_spend: float
    last_visit_on: date
    since: datetime = Field(description="When they joined the list.")
    next_class_at: datetime | None
    last_messaged_at: datetime | None = Field(description="Since then, not counting service messages.")


class AtRiskFilters(Paging):
    location: Label | None = Field(None, description="Their home location.")


class MethodAccuracy(Answer):
    auc: float = Field(description="How often a member who lapsed was ranked above one who came.")
    brier: float
    calibration_error: float


class MethodComparison(Answer):
    months: int
    cases: int = Field(description="A member counts once in each month.")
    lapses: int
    habits: MethodAccuracy
    days_away: MethodAccuracy


class ScorePause(Answer):
    location: str | None = Field(description="Null for the whole studio, or for a source.")
    source: str | None = Field(
        description="The connection’s name or “the API”, if only its check-ins are missing."
    )
    since: date


class RiskScore(Answer):
    method: Literal["habits", "days_away", "rule_of_thumb"]
    comparison: MethodComparison | None = Field(description="Null with too little history.")
    refreshed_at: datetime | None
    pauses: list[ScorePause] = Field(
        description="Where check-ins are missing, so that time away is not counted."
    )


@blueprint.call("GET", "/at-risk")
def list_at_risk(query: AtRiskFilters) -> ListOf[MemberAtRisk]:
    """List the members at risk

    Those who spend most are first.
    """
    return page_of(at_risk_members(query.location), query, _shown, *MOST_AT_STAKE, newest_first=True)


@blueprint.call("GET", "/at-risk/score")
def get_risk_score() -> RiskScore:
    """Get the score in use, and how it did on the studio's past"""
    return RiskScore.model_validate(score_status(session()))


def _shown(members: Sequence[Member]) -> list[MemberAtRisk]:
    details = details_of(session(), [member.id for member in members], utcnow())
    return [MemberAtRisk.from_row(one, **details[one.id]._asdict()) for one in members if one.id in details]
