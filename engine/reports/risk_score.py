"""Which score a studio uses, how it did on the studio's own past, and where it is paused."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import local_day
from engine.models.location_limits import location_limit
from engine.models.risk import RiskModel
from engine.risk.fits import SOURCE, MethodTrial, fits_of
from engine.services.connection_data import connection_names
from engine.workflows.setup import definitions_of


@dataclass(frozen=True)
class Pause:
    location: str | None  # None for the whole studio, or for a source
    since: date
    source: str | None = None  # a connection's name, or "the API"


@dataclass(frozen=True)
class ScoreStatus:
    method: Literal["habits", "days_away", "rule_of_thumb"]
    comparison: MethodTrial | None  # None with too little history
    refreshed_at: datetime | None  # None until there are scores
    pauses: list[Pause]  # where check-ins were still missing on the day before the refresh


def score_status(session: Session) -> ScoreStatus:
    model = session.scalar(select(RiskModel))
    if not model or not model.refreshed_at:
        return ScoreStatus("rule_of_thumb", None, None, [])
    definitions, limit, pauses = definitions_of(session), location_limit(session), []
    yesterday = local_day(model.refreshed_at, definitions.zone_of()).toordinal() - 1
    for name, days in sorted(model.closed_days.items()):
        source = name.removeprefix(SOURCE) if name.startswith(SOURCE) else None
        if yesterday in days and (not name or source or limit is None or name in limit):
            first, closed = yesterday, set(days)
            while first - 1 in closed:
                first -= 1
            if source:
                sender = connection_names(session, [source]).get(source, "the API")
                pauses.append(Pause(None, date.fromordinal(first), sender))
                continue
            location = definitions.location_named(name)
            pauses.append(Pause(location.name if location else name.title() or None, date.fromordinal(first)))
            if not name:  # it covers every location
                break
    if fits := fits_of(model):
        return ScoreStatus(fits[-1].method, fits[-1].comparison, model.refreshed_at, pauses)
    return ScoreStatus("rule_of_thumb", None, model.refreshed_at, pauses)
