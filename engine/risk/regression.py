"""Logistic regression, and the measures of how well its chances came true."""

import numpy as np

from engine.risk.fits import Accuracy
from engine.risk.visit_log import Bools, Floats

_PENALTY = 1.0  # on large weights, which keeps a fit on few members from being too sure
_MOST_STEPS = 25


def fit_weights(matrix: Floats, lapsed: Bools) -> Floats:
    """Fits by Newton's method. The first column must be the constant."""
    weights = np.zeros(matrix.shape[1])
    penalty = np.diag([1e-6, *[_PENALTY] * (len(weights) - 1)])
    for _ in range(_MOST_STEPS):
        chances = predict(matrix, weights)
        # Unlike `@`, einsum starts no threads, which would take every core from the journeys.
        slope = np.einsum("ni,n->i", matrix, lapsed - chances) - penalty @ weights
        curvature = np.einsum("ni,nj->ij", matrix * (chances * (1 - chances))[:, None], matrix) + penalty
        step = np.linalg.solve(curvature, slope)
        weights += step
        if np.abs(step).max() < 1e-4:
            break
    return weights


def predict(matrix: Floats, weights: Floats) -> Floats:
    """Returns the chances, from as many of the first columns as there are weights."""
    odds = np.einsum("ni,i->n", matrix[:, : len(weights)], weights)
    chances: Floats = (1 + np.tanh(odds / 2)) / 2  # the logistic function, in a form that cannot overflow
    return chances


def accuracy_of(chances: Floats, lapsed: Bools) -> Accuracy:
    """There must be members who lapsed and members who did not."""
    gone, came = chances[lapsed], np.sort(chances[~lapsed])
    outranked = (np.searchsorted(came, gone, "left") + np.searchsorted(came, gone, "right")) / 2
    tenths = np.searchsorted(np.quantile(chances, np.arange(1, 10) / 10), chances)
    return Accuracy(
        auc=float(outranked.mean() / len(came)),
        brier=float(np.mean((chances - lapsed) ** 2)),
        calibration_error=float(np.abs(np.bincount(tenths, chances - lapsed)).sum() / len(chances)),
    )
