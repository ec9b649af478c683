"""Figures: active members, at risk, leads, money and retention, as Home and the Retention page show them."""

from datetime import date, datetime
from urllib.parse import urlencode

from pydantic import Field, computed_field

from engine.core import Conflict, utcnow
from engine.reports.figures.intro_offer import save_intro_offer
from engine.reports.figures.live import at_risk_now, recent_money
from engine.reports.figures.storing import figures_of
from engine.workflows.recipes.intro_words import CONVERSION_WORDS, DAYS, intro_offer_of
from webapp import access
from webapp.api.calls import PREFIX, Answer, ApiBlueprint, Body
from webapp.extensions import session

blueprint = ApiBlueprint("figures", __name__)


class WithMembers(Answer):
    group: str = Field(exclude=True)
    arguments: dict[str, str] = Field(exclude=True)

    @computed_field(description="The address that lists them.")  # type: ignore[prop-decorator]
    @property
    def members(self) -> str:
        return f"{PREFIX}/groups/{self.group}/members?{urlencode(self.arguments)}".rstrip("?")


class MemberCount(WithMembers):
    count: int


class MoneyAmount(WithMembers):
    amount: float = Field(description="In the studio's currency, after refunds.")
    is_partial: bool = Field(description="History is still being added up, as after an import.")


class ActiveOnDay(Answer):
    day: date
    active: MemberCount


class WeekDetails(Answer):
    monday: date
    visitors: MemberCount
    first_timers: MemberCount
    leads: MemberCount


class CohortDetails(Answer):
    month: date
    joined: MemberCount
    came: list[MemberCount | None] = Field(
        description="In that month and each later one that is over. Null where visits are missing."
    )


class RateDetails(Answer):
    month: date | None = Field(description="Null for all months together.")
    share: float | None = Field(description="`yes` divided by `closed`.")
    closed: MemberCount = Field(description="Those whose days are over.")
    yes: MemberCount
    no: MemberCount
    open: MemberCount = Field(description="Those whose days are not over, and who do not count yet.")


class FigureDetails(Answer):
    counted_at: datetime
    visits_from: date | None = Field(description="The start of the latest unbroken period of visits.")
    visits_until: date | None
    stopped_on: date | None = Field(
        description="The last day with a visit, if over a week ago. Active members are counted as of it."
    )
    active: MemberCount = Field(description="Came in the last 30 days.")
    gained: MemberCount | None = Field(description="Active now, and not four weeks ago.")
    lost: MemberCount | None = Field(description="Active four weeks ago, and not now.")
    trend: list[ActiveOnDay] = Field(description="Weekly, oldest first.")
    at_risk: MemberCount | None = Field(description="Null until members have been scored.")
    money: MoneyAmount = Field(description="Paid after a message in the last 30 days, whatever caused it.")
    leads: MemberCount = Field(description="Joined in the last 30 days.")
    new_leads: MemberCount = Field(description="Those of them at the stage `new`.")
    weeks: list[WeekDetails] = Field(description="Last week, and the one before.")
    cohorts: list[CohortDetails]
    second_visit: RateDetails
    second_visit_by_month: list[RateDetails]
    intro: RateDetails
    intro_by_month: list[RateDetails]


class IntroOfferChanges(Body):
    words: list[str] = Field(description="A purchase with one of these in its name is the intro offer.")
    conversion_words: list[str] = Field(
        list(CONVERSION_WORDS), description="An order with one of these is a membership or a pack."
    )
    days: int = Field(DAYS, description="To convert in.")


class IntroOfferDetails(Answer):
    words: list[str]
    conversion_words: list[str]
    days: int


@blueprint.call("GET", "/figures")
def get_figures() -> FigureDetails:
    """Get the studio's figures

    Answers 409 in a studio's first seconds, until they have been counted.
    """
    if not (figures := figures_of(session())):
        raise Conflict("The figures are being counted. Ask again in a minute.")
    at_risk, money = at_risk_now(session(), figures), recent_money(session(), utcnow())
    return FigureDetails.from_row(figures, at_risk=at_risk, money=money)


@blueprint.call("GET", "/intro-offer")
def get_intro_offer() -> IntroOfferDetails:
    """Get what counts as the intro offer"""
    return IntroOfferDetails.model_validate(intro_offer_of(session()))


@blueprint.call("PUT", "/intro-offer")
def put_intro_offer(body: IntroOfferChanges) -> IntroOfferDetails:
    """Say what counts as the intro offer"""
    offer = save_intro_offer(session(), body.words, body.conversion_words, body.days)
    access.audit("Changed what counts as the intro offer")
    return IntroOfferDetails.model_validate(offer)
