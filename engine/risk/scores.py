"""Turns a member's visits into their lapse risk, and decides who is at risk."""

from dataclasses import dataclass

import numpy as np

from engine.risk.fits import HORIZON, Fit
from engine.risk.regression import predict
from engine.risk.thresholds import AT_RISK_PERCENT, FEWEST_DAYS_AWAY, NEWS_FOR, REGULAR_FOR, REGULAR_VISITS
from engine.risk.visit_log import Bools, Features, Floats, Ints, VisitLog


@dataclass(slots=True)
class Score:
    percent: int
    at_risk: bool
    is_news: bool  # they were not at risk a week earlier in this absence
    last_day: int  # of a visit
    habit: int


def scores_on(
    log: VisitLog, members: Ints, days: Ints, fit: Fit | None, *, at_midnight: bool = False
) -> list[Score]:
    """Scores each member on the day beside them, by which they must have had a visit."""
    features = log.features(members, days, at_midnight=at_midnight)
    percent = in_percent(chances_of(features, fit))
    at_risk = is_at_risk(features, percent)
    earlier = log.features(members[at_risk], np.maximum(days - NEWS_FOR, features.last_day)[at_risk])
    is_news = at_risk.copy()
    is_news[at_risk] = ~is_at_risk(earlier, in_percent(chances_of(earlier, fit)))
    columns = percent, at_risk, is_news, features.last_day, features.habit
    return list(map(Score, *(column.tolist() for column in columns)))


def chances_of(features: Features, fit: Fit | None) -> Floats:
    """The chance of no visit in the next 30 days. Without a fit, it is a rule of thumb."""
    return predict(features.matrix(), np.array(fit.weights)) if fit else _rule_of_thumb(features)


def in_percent(chances: Floats) -> Ints:
    """From 1 to 99, as nothing here is certain."""
    return np.clip(np.rint(100 * chances), 1, 99).astype(np.int64)


def is_at_risk(features: Features, percent: Ints) -> Bools:
    """A regular who has been away for unusually long, and may well not come back."""
    is_regular = (features.habit >= REGULAR_VISITS) & (features.since_first - features.away >= REGULAR_FOR)
    is_overdue = features.away >= np.maximum(FEWEST_DAYS_AWAY, 2 * features.usual_gap)
    return is_regular & is_overdue & (percent >= AT_RISK_PERCENT)


def _rule_of_thumb(features: Features) -> Floats:
    """The BG/NBD model over the last 90 days, with fixed parameters in place of fitted ones.

    A member comes at a steady rate, at first taken as once in two weeks, and may stop for good after any visit.
    """
    visits, observed = np.maximum(features.visits_in[90], 1), 14 + np.minimum(features.since_first, 90)
    odds_of_stopping = (observed / (observed - features.away)) ** visits / (visits + 2)
    misses_by_chance = (observed / (observed + HORIZON)) ** visits
    chances: Floats = (odds_of_stopping + misses_by_chance) / (odds_of_stopping + 1)
    return chances
