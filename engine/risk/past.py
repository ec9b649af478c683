"""Members' scores on past days, each from the visits and the fit that were known by then."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.risk.fits import ACTIVE_FOR, Fit
from engine.risk.scores import chances_of, in_percent, is_at_risk, scores_on
from engine.risk.visit_log import Bools, Ints, VisitLog

_ROWS_AT_ONCE = 50_000


class ScoreChange(NamedTuple):
    member: int
    day: int
    by_visit: bool  # otherwise it came at midnight
    percent: int  # 0 for no score
    at_risk: bool
    is_news: bool  # they became at risk with this change, and that is worth an event


def score_changes(log: VisitLog, fits: Sequence[Fit], first: int, last: int) -> Iterator[ScoreChange]:
    """Yields the changes in the period, ordered by member and time."""
    rows = np.concatenate(
        [
            *_scored(log, fits, *log.scored_days(first, last), by_visit=False),
            *_scored(log, fits, *log.visits_between(first, last), by_visit=True),
            np.empty((0, 6), np.int64),
        ]
    )
    # A score ends at the midnight after its 90th day.
    ends = rows[rows[:, 1] - rows[:, 3] == ACTIVE_FOR]
    came = np.isin(
        ends[:, 0] * (last + 1) + ends[:, 1], (rows[:, 0] * (last + 1) + rows[:, 1])[rows[:, 2] == 1]
    )
    rows = np.concatenate([rows, ends[~came] * [1, 1, 0, 0, 0, 0] + [0, 1, 0, 0, 0, 0]])
    members, days, by_visit, last_visit, percent, at_risk = rows[np.lexsort(rows.T[2::-1])].T
    # As in live scoring, a member stays at risk for the rest of that absence.
    absence = np.cumsum(_differs(members) | _differs(last_visit))
    at_risk = np.maximum.accumulate(2 * absence + at_risk) % 2
    becomes = (at_risk == 1) & (_differs(members) | _differs(at_risk))
    is_news = np.zeros(len(members), bool)
    for fit, part in _by_fit(fits, days, np.flatnonzero(becomes)):
        is_news[part] = [
            score.is_news for score in scores_on(log, members[part], days[part], fit, at_midnight=True)
        ]
    changed = _differs(members) | _differs(percent) | _differs(at_risk)
    columns = members, days, by_visit == 1, percent, at_risk == 1, is_news
    return map(ScoreChange, *(column[changed].tolist() for column in columns))


def _scored(
    log: VisitLog, fits: Sequence[Fit], members: Ints, days: Ints, *, by_visit: bool
) -> Iterator[Ints]:
    """Yields rows of member, day, `by_visit`, day of the last visit, percent, and whether at risk."""
    for fit, part in _by_fit(fits, days, np.arange(len(days))):
        features = log.features(members[part], days[part], at_midnight=not by_visit)
        percent = in_percent(chances_of(features, fit))
        when = members[part], days[part], np.full(len(part), by_visit)
        yield np.column_stack([*when, features.last_day, percent, is_at_risk(features, percent)])


def _by_fit(fits: Sequence[Fit], days: Ints, positions: Ints) -> Iterator[tuple[Fit | None, Ints]]:
    """Groups positions in `days` by the fit that was in use on their day."""
    in_use = np.searchsorted([fit.from_day for fit in fits], days[positions], "right")
    for number, fit in enumerate([None, *fits]):
        own = positions[in_use == number]
        for start in range(0, len(own), _ROWS_AT_ONCE):
            yield fit, own[start : start + _ROWS_AT_ONCE]


def _differs(values: Ints) -> Bools:
    """Whether each differs from the one before."""
    return np.not_equal(np.diff(values, prepend=-1), 0)
