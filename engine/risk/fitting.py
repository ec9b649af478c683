"""Walks through a studio's past 30 days at a time: fits on what was known, then sees how that did."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.risk.fits import HORIZON, Fit, MethodTrial
from engine.risk.regression import accuracy_of, fit_weights, predict
from engine.risk.visit_log import Bools, Floats, VisitLog

_MONTHS_FITTED, _MONTHS_COMPARED = 6, 12  # older months would make the chances lag behind the studio
_MOST_MONTHS = 60
_MOST_CASES = 4000  # from one month; more would not change eight weights
_FEWEST_OF_EACH = 30  # cases who lapsed, and who came
_MOST_CLOSED = 7  # days; a month with more says nothing about who would have come


class _Cases(NamedTuple):
    matrix: Floats  # for each case, the features or else each method's chance
    lapsed: Bools


def fit_history(log: VisitLog, today: int) -> list[Fit]:
    """Returns the fit of each month that had enough history, oldest first.

    Months count from the studio's first visit, so that tomorrow's answer has the same ones.
    """
    cutoffs = range(int(log.days.min(initial=today)) + HORIZON, today - HORIZON, HORIZON)
    return list(_fits_after(log, cutoffs[-_MOST_MONTHS:]))


def _fits_after(log: VisitLog, cutoffs: Iterable[int]) -> Iterator[Fit]:
    """Yields a fit for the day on which each cut-off's outcomes were complete. Cut-offs are 30 days apart."""
    known: deque[_Cases] = deque(maxlen=_MONTHS_FITTED)
    predicted: deque[_Cases] = deque(maxlen=_MONTHS_COMPARED)
    weights: list[Floats] = []  # of the habits, and of the days away
    for cutoff in cutoffs:
        month = _cases_on(log, cutoff)
        if not len(month.lapsed):
            continue
        if weights:
            chances = np.column_stack([predict(month.matrix, own) for own in weights])
            predicted.append(_Cases(chances, month.lapsed))
        known.append(month)
        if not (cases := _pooled(known)):
            continue
        weights = [fit_weights(matrix, cases.lapsed) for matrix in (cases.matrix, cases.matrix[:, :2])]
        if tested := _pooled(predicted):
            habits, days_away = (accuracy_of(chances, tested.lapsed) for chances in tested.matrix.T)
            result = MethodTrial(
                len(predicted), len(tested.lapsed), int(tested.lapsed.sum()), habits, days_away
            )
            if habits.auc > days_away.auc:
                yield Fit(cutoff + HORIZON + 1, "habits", weights[0].tolist(), result)
            else:
                yield Fit(cutoff + HORIZON + 1, "days_away", weights[1].tolist(), result)


def _cases_on(log: VisitLog, cutoff: int) -> _Cases:
    members = log.active_on(cutoff)
    members = members[log.closed_after(members, cutoff) <= _MOST_CLOSED]
    if len(members) > _MOST_CASES:
        members = members[np.linspace(0, len(members) - 1, _MOST_CASES).astype(int)]
    return _Cases(log.features(members, cutoff).matrix(), log.lapsed(members, cutoff))


def _pooled(months: Sequence[_Cases]) -> _Cases | None:
    """Returns the months' cases together, or None if they are too few to go by."""
    lapses, count = sum(int(one.lapsed.sum()) for one in months), sum(len(one.lapsed) for one in months)
    if min(lapses, count - lapses) < _FEWEST_OF_EACH:
        return None
    return _Cases(
        np.concatenate([one.matrix for one in months]), np.concatenate([one.lapsed for one in months])
    )
