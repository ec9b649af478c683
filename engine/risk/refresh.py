"""Fits a studio's score afresh, and scores all of its members."""

from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta
from time import monotonic, sleep
from uuid import UUID

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import DAY, Connection, local_day, raw, start_of
from engine.models import Definitions
from engine.models.risk import RiskModel
from engine.risk.fits import ACTIVE_FOR
from engine.risk.fitting import fit_history
from engine.risk.loading import load_visits
from engine.risk.scoring import MEMBERS_AT_ONCE, score_members
from engine.risk.silent_sources import source_closures
from engine.risk.visit_log import VisitLog
from engine.workflows.setup import definitions_of

_REST_FACTOR = 10  # times as long as the refresh took

_TO_SCORE = """
    SELECT member_id FROM visit_totals WHERE studio_id = %(studio)s
       AND (last_visit_at > %(since)s OR scored_visits IS DISTINCT FROM visits)
    UNION SELECT id FROM members WHERE studio_id = %(studio)s AND lapse_risk IS NOT NULL ORDER BY 1"""


def refresh_scores(
    session: Session,
    now: datetime,
    *,
    imported: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Commits as it goes, and calls `on_progress` before each commit. See `score_members` for `imported`."""
    started, definitions = monotonic(), definitions_of(session)
    model = _fit(session, definitions, now)
    params = {"studio": model.studio_id, "since": now - (ACTIVE_FOR + 2) * DAY}
    waiting = deque(member_id for (member_id,) in raw(session).execute(_TO_SCORE, params, binary=True))
    total = len(waiting)
    session.commit()
    session.refresh(model)
    session.expunge(model)  # so that commits do not make it load again
    while waiting:
        members = [waiting.popleft() for _ in range(min(MEMBERS_AT_ONCE, len(waiting)))]
        scored = score_members(session, model, members, now, imported=imported)
        if skipped := [member_id for member_id in members if member_id not in scored]:
            waiting += _existing(raw(session), model.studio_id, skipped)
        on_progress(total - len(waiting), total)
        session.commit()
        if not scored:
            sleep(0.2)
    session.add(model)
    model.refreshed_at = now
    model.expires_at = start_of(local_day(now, definitions.zone_of()) + DAY, definitions.zone_of())
    model.rests_until = now + timedelta(seconds=monotonic() - started) * _REST_FACTOR
    session.commit()


def _fit(session: Session, definitions: Definitions, now: datetime) -> RiskModel:
    db, today = raw(session), local_day(now, definitions.zone_of())
    query = "SELECT member_id FROM visit_totals WHERE studio_id = %s ORDER BY 1"
    visitors = [member_id for (member_id,) in db.execute(query, [definitions.studio.id], binary=True)]
    visits = load_visits(db, definitions.studio, visitors, {})
    session.commit()  # no transaction stays open while it computes
    closures = visits.closures(today.toordinal())
    if silent := source_closures(raw(session), definitions.studio, today.toordinal(), closures[""]):
        closures |= silent
        visits = load_visits(raw(session), definitions.studio, visitors, closures)
    session.commit()
    fits = fit_history(VisitLog(visits, closures), today.toordinal())
    model = session.scalar(select(RiskModel)) or RiskModel(
        first_scored_on=today, expires_at=now, rests_until=now
    )
    model.fits, model.closed_days = msgspec.to_builtins(fits), closures
    session.add(model)
    session.flush()
    return model


def _existing(db: Connection, studio_id: UUID, member_ids: list[UUID]) -> list[UUID]:
    query = "SELECT id FROM members WHERE studio_id = %s AND id = ANY(%b)"
    return [member_id for (member_id,) in db.execute(query, [studio_id, member_ids])]
