"""Scores a set of members under their locks, and stores what changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

import numpy as np
from sqlalchemy.orm import Session

from engine.conditions.sql import compiled
from engine.core import Connection, begin_keyed_work, local_day, raw
from engine.delivery.restored import doubtful_until
from engine.events.intake import recheck_members
from engine.models import as_json, fetch, insert_all, plain
from engine.models.risk import AtRisk, RiskModel
from engine.risk.fits import ACTIVE_FOR, fits_of
from engine.risk.loading import load_visits
from engine.risk.scores import Score, scores_on
from engine.risk.stakes import monthly_spending
from engine.risk.thresholds import RISK_COLUMNS
from engine.risk.visit_log import VisitLog
from engine.workflows.baselines import update_segments
from engine.workflows.setup import Setup, lock_setup

MEMBERS_AT_ONCE = 500  # locked together, for some tens of milliseconds
_IDLE_TIMEOUT_SECONDS = 8
# The totals are read in a later statement than the lock, so that they include what its last holder wrote.
_LOCK = """SELECT t.id, t.lapse_risk, t.at_risk FROM unnest(%b::uuid[]) k(id), LATERAL (
               SELECT id, lapse_risk, at_risk FROM members WHERE (studio_id, id) = (%s, k.id)
               FOR NO KEY UPDATE SKIP LOCKED) t"""
_MARK_SCORED = """
    WITH marked AS (UPDATE visit_totals SET scored_visits = visits WHERE studio_id = %(studio)s
                    AND member_id = ANY(%(members)b) AND scored_visits IS DISTINCT FROM visits)
    SELECT member_id FROM visit_totals WHERE studio_id = %(studio)s AND member_id = ANY(%(members)b)
    AND last_visit_at > %(now)s::timestamptz - make_interval(days => %(days)s)"""
_WRITE = """UPDATE members t SET lapse_risk = k.risk, at_risk = k.at_risk
            FROM json_to_recordset(%s) k(id uuid, risk int, at_risk boolean) WHERE (t.studio_id, t.id) = (%s, k.id)"""


@dataclass
class _Change:
    member_id: UUID
    old_percent: int | None
    was_at_risk: bool
    score: Score | None
    listed: AtRisk | None

    @property
    def percent(self) -> int | None:
        return self.score.percent if self.score else None

    @property
    def at_risk(self) -> bool:
        return bool(self.score and self.score.at_risk)


def score_members(
    session: Session, model: RiskModel, member_ids: Sequence[UUID], now: datetime, *, imported: bool = False
) -> set[UUID]:
    """Returns those whom it scored, which leaves out any whose lock is taken. The caller commits at once.

    `imported` says that the past has changed, so nobody enters a segment by it, or stays at risk by an earlier score.
    """
    db = raw(session)
    begin_keyed_work(db, _IDLE_TIMEOUT_SECONDS)
    setup = lock_setup(session)
    locked = db.execute(_LOCK, [list(member_ids), model.studio_id], binary=True).fetchall()
    ids = [row[0] for row in locked]
    scores = _scores(db, setup, model, ids, now)
    theirs = "WHERE studio_id = %s AND member_id = ANY(%b)"
    listed = {row.member_id: row for row in fetch(db, AtRisk, theirs, [model.studio_id, ids])}
    changes = [_Change(key, old, was, scores.get(key), listed.get(key)) for key, old, was in locked]
    for change in () if imported else changes:
        # Only a visit takes a member off the list, or a score near the threshold would put them on and off it.
        if (
            change.score
            and change.listed
            and change.listed.last_visit_on.toordinal() == change.score.last_day
        ):
            change.score.at_risk = True
    changed = [one for one in changes if (one.percent, one.at_risk) != (one.old_percent, one.was_at_risk)]
    as_of = _first_due(db, model, now)
    if changed:
        values = [{"id": one.member_id, "risk": one.percent, "at_risk": one.at_risk} for one in changed]
        db.execute(_WRITE, [as_json(values), model.studio_id])
        _update_segments(session, setup, changed, now, as_of, quietly=imported)
    _update_list(db, setup, model, changes, now, as_of)
    return set(ids)


def _first_due(db: Connection, model: RiskModel, now: datetime) -> datetime:
    """When a change counts from. A restored installation's original may have found it at an earlier midnight."""
    restored_at = doubtful_until(db) if model.refreshed_at and model.expires_at < now else None
    return model.expires_at if restored_at and model.expires_at <= restored_at else now


def _scores(
    db: Connection, setup: Setup, model: RiskModel, member_ids: list[UUID], now: datetime
) -> dict[UUID, Score]:
    today = local_day(now, setup.definitions.zone_of()).toordinal()
    params = {"studio": model.studio_id, "members": member_ids, "now": now, "days": ACTIVE_FOR + 2}
    recent = [member_id for (member_id,) in db.execute(_MARK_SCORED, params, binary=True).fetchall()]
    log = VisitLog(load_visits(db, setup.definitions.studio, recent, model.closed_days), model.closed_days)
    active, fits = log.active_on(today), fits_of(model)
    scores = scores_on(log, active, np.full(len(active), today), fits[-1] if fits else None)
    return {recent[number]: score for number, score in zip(active.tolist(), scores, strict=True)}


def _update_segments(
    session: Session, setup: Setup, changed: list[_Change], now: datetime, as_of: datetime, *, quietly: bool
) -> None:
    """A member's first score is not a change, so it starts no journey either."""
    watched = setup.watched_segments.items()
    if keys := [key for key, own in watched if compiled(own, setup.definitions).columns & RISK_COLUMNS]:
        quiet = {one.member_id for one in changed if quietly or one.old_percent is None}
        update_segments(raw(session), setup, keys, quiet, now)
        recheck_members(session, {one.member_id for one in changed} - quiet, as_of)


def _update_list(
    db: Connection, setup: Setup, model: RiskModel, changes: list[_Change], now: datetime, as_of: datetime
) -> None:
    if gone := [one.member_id for one in changes if one.listed and not one.at_risk]:
        db.execute(
            "DELETE FROM at_risk WHERE studio_id = %s AND member_id = ANY(%b)", [model.studio_id, gone]
        )
    stakes = monthly_spending(db, model.studio_id, [one.member_id for one in changes if one.at_risk])
    # On a studio's first day, files may arrive one by one, and each would seem to bring news.
    may_announce = model.first_scored_on < local_day(now, setup.definitions.zone_of())
    rows = [
        plain(AtRisk)(
            studio_id=model.studio_id,
            member_id=one.member_id,
            since=as_of,
            last_visit_on=date.fromordinal(score.last_day),
            stake=stakes[one.member_id],
            habit=score.habit,
            unannounced=may_announce and score.is_news and one.old_percent is not None,
        )
        for one in changes
        if (score := one.score) and score.at_risk
    ]
    insert_all(
        db,
        rows,
        """ON CONFLICT (studio_id, member_id) DO UPDATE
           SET (last_visit_on, stake, habit) = (excluded.last_visit_on, excluded.stake, excluded.habit)
           WHERE (at_risk.last_visit_on, at_risk.stake, at_risk.habit)
              <> (excluded.last_visit_on, excluded.stake, excluded.habit)""",
    )
