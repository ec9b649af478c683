"""Home's figures that other reports keep up themselves: who is at risk, and the money that followed messages."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy.orm import Session

from engine.core import DAY, local_day, raw
from engine.journeys.attribution.updating import is_catching_up
from engine.models.location_limits import location_limit
from engine.reports.at_risk import count_at_risk
from engine.reports.figures.counting import Counted, StudioFigures
from engine.reports.followed_group import Followed
from engine.reports.money import figures_between
from engine.reports.risk_score import score_status
from engine.workflows.setup import definitions_of

MONEY_DAYS = 30


class RecentMoney(NamedTuple):
    amount: Decimal
    is_partial: bool  # history is still being worked through, as after an import
    group: str
    arguments: dict[str, str]


def at_risk_now(session: Session, figures: StudioFigures) -> Counted | None:
    """None until members have been scored. Under a limit to locations counting is slow, so it is the stored one."""
    if not score_status(session).refreshed_at:
        return None
    stored = figures.at_risk
    return (
        stored if location_limit(session) else Counted(count_at_risk(session), stored.group, stored.arguments)
    )


def recent_money(session: Session, now: datetime) -> RecentMoney:
    definitions = definitions_of(session)
    last = local_day(now, definitions.zone_of())
    first = last - (MONEY_DAYS - 1) * DAY
    return RecentMoney(
        figures_between(session, first, last).total,
        is_catching_up(raw(session), definitions.studio.id),
        Followed.name,
        {"of": "money", "first": str(first), "last": str(last)},
    )
