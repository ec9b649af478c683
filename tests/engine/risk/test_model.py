"""The score's arithmetic, against plain counts and on made-up studios."""

from itertools import pairwise
from random import Random
from statistics import median

import numpy as np
import pytest

from engine.risk.closures import closed_days
from engine.risk.fitting import fit_history
from engine.risk.regression import accuracy_of, fit_weights, predict
from engine.risk.scores import scores_on
from engine.risk.visit_log import VisitDays, VisitLog
from tests.support.attendance import attendance, every

TODAY = 740_000


def visits_of(everyone, location_of=lambda member: 0, names=("",)):
    rows = [(member, TODAY - ago, location_of(member)) for member, own in enumerate(everyone) for ago in own]
    return VisitDays(*np.array(rows, np.int64).reshape(-1, 3).T, names)


def log_of(everyone, today=TODAY, **more):
    visits = visits_of(everyone, **more)
    return VisitLog(visits, visits.closures(today))


def at_risk_in(log, day):
    active, fits = log.active_on(day), fit_history(log, day)
    scores = scores_on(log, active, np.full(len(active), day), fits[-1] if fits else None)
    return {member for member, score in zip(active.tolist(), scores, strict=True) if score.at_risk}


@pytest.mark.parametrize("seed", range(3))
def test_features_equal_a_plain_count_of_open_days(seed):
    random, everyone = Random(seed), attendance(30, 400, seed)
    closed = {TODAY - ago for start in random.sample(range(400), 4) for ago in range(start, start + 9)}
    log, day = VisitLog(visits_of(everyone), {"": sorted(closed)}), TODAY - random.randrange(100)
    active = log.active_on(day)
    assert active.tolist() == [
        n for n, own in enumerate(everyone) if any(0 <= day - TODAY + a <= 90 for a in own)
    ]
    found = log.features(active, day)
    for index, member in enumerate(active):
        days = sorted(TODAY - ago for ago in everyone[member] if TODAY - ago <= day)
        ages = [len(set(range(visit, day)) - closed) for visit in days]
        gaps = [a - b for a, b in pairwise(ages)][-10:]
        assert (found.away[index], found.since_first[index]) == (ages[-1], ages[0])
        assert found.usual_gap[index] == (max(1, median(gaps)) if gaps else 30)
        for length, counts in found.visits_in.items():
            assert counts[index] == sum(age < length for age in ages)
        assert log.lapsed(active, day)[index] == all(not 0 < TODAY - a - day <= 30 for a in everyone[member])


def test_a_fit_is_the_same_whatever_happens_after_its_day():
    everyone = attendance(300, 400)
    fits = fit_history(log_of(everyone), TODAY)
    assert len(fits) > 6
    for count, fit in enumerate(fits, 1):
        known = [[ago for ago in own if TODAY - ago < fit.from_day] for own in everyone]
        assert fit_history(log_of(known, fit.from_day), fit.from_day) == fits[:count]


def test_the_method_that_did_better_is_used():
    [*_, varied] = fit_history(log_of(attendance(400, 400)), TODAY)
    assert varied.method == "habits" and varied.comparison.habits.auc > varied.comparison.days_away.auc > 0.7
    assert varied.comparison.habits.calibration_error < 0.05
    # Everyone comes weekly until they stop, so there is nothing to know but how long they have been away.
    methods = set()
    for seed in range(4):
        random = Random(seed)
        weekly = [every(7, 400, max(random.randrange(-300, 390), random.randrange(7))) for _ in range(400)]
        for fit in fit_history(log_of(weekly), TODAY):
            assert (fit.method == "habits") == (fit.comparison.habits.auc > fit.comparison.days_away.auc)
            assert len(fit.weights) == (8 if fit.method == "habits" else 2)
            methods.add(fit.method)
    assert "days_away" in methods


@pytest.mark.parametrize("everyone", [[], attendance(500, 80), attendance(8, 400), [every(2, 400, 1)] * 100])
def test_too_little_history_or_too_few_lapses_give_no_fit(everyone):
    assert fit_history(log_of(everyone), TODAY) == []


def test_the_regression_finds_known_weights_and_is_measured_as_by_hand():
    random = np.random.default_rng(1)
    matrix = np.column_stack([np.ones(20_000), random.normal(size=(20_000, 2))])
    lapsed = random.random(20_000) < predict(matrix, np.array([-1, 2, 0.5]))
    assert fit_weights(matrix, lapsed) == pytest.approx([-1, 2, 0.5], abs=0.07)
    found = accuracy_of(np.array([0.2, 0.2, 0.8, 0.8]), np.array([False, True, True, True]))
    assert (found.auc, found.brier, found.calibration_error) == pytest.approx((2.5 / 3, 0.19, 0.25))


WEEK = [20, 20, 20, 20, 20, 10, 0]


@pytest.mark.parametrize(
    ("visits", "closed"),
    [
        (WEEK * 8, []),
        (WEEK * 4 + [1, 0] * 7 + WEEK, range(28, 42)),
        (WEEK * 4 + [200, *WEEK[1:]] + WEEK * 3, []),  # an open day does not make later ones look empty
        (WEEK * 4 + [count // 2 for count in WEEK] * 4, []),
        ([2] * 28 + [0] * 10, range(30, 38)),  # in a tiny studio, two empty days may be chance
    ],
)
def test_closed_days(visits, closed):
    assert list(closed_days(visits)) == list(closed)


def test_a_lasting_drop_becomes_normal():
    closed = list(closed_days(WEEK * 4 + [2] * 200))
    assert closed[0] == 28 and 28 + 70 < closed[-1] < 28 + 95


def test_a_silent_feed_or_closure_puts_nobody_at_risk_during_it_or_after():
    everyone = attendance(400, 400)
    before = at_risk_in(log_of(everyone), TODAY)
    assert 5 < len(before) < 60
    for later in (3, 10, 25):
        assert len(at_risk_in(log_of(everyone, TODAY + later), TODAY + later) - before) <= 2
    # It opens again after 20 days, and those who came on its last day come on its first.
    reopened = [[*own, -20] if 1 in own else own for own in everyone]
    assert len(at_risk_in(log_of(reopened, TODAY + 21), TODAY + 21) - before) <= 5


def test_one_silent_location_puts_none_of_its_members_at_risk():
    steady, silent, stopped = [every(1, 99, 1)] * 30, [every(1, 99, 21)] * 10, every(2, 99, 21)
    log = log_of(
        [stopped, *steady, *silent], location_of=lambda member: member > 30, names=("north", "south")
    )
    assert at_risk_in(log, TODAY) == {0}
