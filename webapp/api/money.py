"""Money: the purchases, recovered payments, visits and bookings that followed messages."""

from datetime import date
from typing import Annotated

from flask import g
from pydantic import Field

from engine.core import Invalid, Key, filled_text, raw
from engine.journeys.attribution.matching import RECOVERY_WINDOW, WINDOW
from engine.journeys.attribution.updating import is_catching_up
from engine.models import CAMPAIGN_PREFIX, Campaign, Workflow, get_row, rows_by_id
from engine.reports.lift import Added, holdouts_of
from engine.reports.money import EARLIEST, LATEST, NO_LOCATION, breakdown_between
from webapp.api.calls import Answer, ApiBlueprint, Query
from webapp.extensions import session

blueprint = ApiBlueprint("money", __name__)


class MoneyFilters(Query):
    first: date = Field(EARLIEST, description="The first day that counts, in the studio's zone.")
    last: date = Field(LATEST, description="The last day that counts.")
    workflow: Key | None = None
    campaign: Key | None = None
    location: Annotated[str, filled_text(1000)] | None = Field(
        None, description=f"A name, or `{NO_LOCATION}`."
    )


class MoneyFigures(Answer):
    total: float = Field(description="`revenue` and `recovered_amount`, which never overlap.")
    purchases: int
    revenue: float = Field(description="Of the purchases, after refunds.")
    recovered: int = Field(description="Failed payments that went through.")
    recovered_amount: float
    visits: int
    bookings: int
    unpriced: int = Field(
        description="Purchases and payments whose amount is unknown or in another currency."
    )


class MonthFigures(MoneyFigures):
    month: str = Field(description="Such as `2027-03`.")


class LocationFigures(MoneyFigures):
    location: str | None


class LikelyRange(Answer):
    low: float
    high: float


class HoldoutResult(Answer):
    """What the messages caused, in each member's first 30 days. It ignores the period and the location."""

    members: int = Field(description="Those who were sent messages, and whom the ranges are about.")
    held_back: int
    spend: LikelyRange | None = Field(description="Null while there is too little to go on.")
    visits: LikelyRange | None


class WorkflowFigures(MoneyFigures):
    workflow: str | None
    campaign: str | None
    name: str
    caused: HoldoutResult | None = Field(description="Null without a holdout.")


class MoneyReport(MoneyFigures):
    currency: str
    window_days: int = Field(description="How long after a message a purchase, visit or booking counts.")
    recovery_window_days: int
    catching_up: bool = Field(description="True while history is being worked through, as after an import.")
    months: list[MonthFigures]
    workflows: list[WorkflowFigures]
    locations: list[LocationFigures]


@blueprint.call("GET", "/money")
def get_money(query: MoneyFilters) -> MoneyReport:
    """Add up what followed messages

    Each thing counts once, for the last message before it. That it followed does not show that it was caused.
    """
    if query.last < query.first:
        raise Invalid.at("/last", "The last day is before the first.")
    if query.workflow and query.campaign:
        raise Invalid.at("/campaign", "Give a workflow or a campaign, not both.")
    only = get_row(session(), Workflow, key=query.workflow).id if query.workflow else None
    only = get_row(session(), Campaign, key=query.campaign).id if query.campaign else only
    found = breakdown_between(session(), query.first, query.last, only, query.location)
    workflows = rows_by_id(session(), Workflow, list(found.workflows))
    holdouts = holdouts_of(raw(session()), [key for key, one in workflows.items() if not one.is_campaign])
    return MoneyReport.from_row(
        found.whole,
        currency=g.studio.currency,
        window_days=WINDOW.days,
        recovery_window_days=RECOVERY_WINDOW.days,
        catching_up=is_catching_up(raw(session()), g.studio.id),
        months=[MonthFigures.from_row(own, month=f"{month:%Y-%m}") for month, own in found.months.items()],
        workflows=[
            WorkflowFigures.from_row(own, **_about(workflows[key], holdouts.get(key)))
            for key, own in found.workflows.items()
        ],
        locations=[
            LocationFigures.from_row(own, location=None if name == NO_LOCATION else name)
            for name, own in found.locations.items()
        ],
    )


def _about(workflow: Workflow, added: Added | None) -> dict[str, object]:
    keys = {"workflow": workflow.key, "campaign": None}
    if workflow.is_campaign:
        keys = {"workflow": None, "campaign": workflow.key.removeprefix(CAMPAIGN_PREFIX)}
    return {**keys, "name": workflow.name, "caused": added and HoldoutResult.model_validate(added)}
