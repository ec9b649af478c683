"""Past scores equal what live scoring gave on each day."""

from datetime import time
from zoneinfo import ZoneInfo

import numpy as np

from engine.core import DAY, local_day, local_moment, raw, utcnow
from engine.models import Segment
from engine.risk.fitting import fit_history
from engine.risk.past import score_changes
from engine.risk.refresh import refresh_scores
from engine.risk.scores import scores_on
from engine.simulation.backtest.relevance import possible_entrants
from engine.simulation.backtest.running import Replayer
from engine.simulation.backtest.sandbox import setup_with_only
from engine.workflows.drafts import save_document
from engine.workflows.setup import definitions_of
from engine.workflows.setup_changes import changing_setup
from tests.engine.risk.test_model import TODAY, log_of
from tests.support.attendance import add_visitors, attendance, crowd, every
from tests.support.story import compare, email, flow

ZONE = ZoneInfo("America/New_York")
NOON = local_moment(local_day(utcnow(), ZONE), time(12), ZONE)


def test_each_past_day_has_the_score_that_its_own_visits_and_fit_give():
    closure = range(100, 115)
    everyone = [[ago for ago in own if ago not in closure] for own in attendance(250, 300)] + [
        [181, 91],
        [182, 91],
    ]
    whole = log_of(everyone)
    changes = list(score_changes(whole, fit_history(whole, TODAY), TODAY - 300, TODAY))
    assert sum(change.is_news for change in changes) > 20
    for day in (TODAY - ago for ago in (280, 200, 150, 105, 92, 91, 90, 60, 1)):
        log = log_of([[ago for ago in own if TODAY - ago <= day] for own in everyone], day)
        active, fit = log.active_on(day), [None, *fit_history(log, day)][-1]
        live = dict(zip(active.tolist(), scores_on(log, active, np.full(len(active), day), fit), strict=True))
        past = {change.member: change for change in changes if change.day <= day}
        assert {n: one.percent for n, one in past.items() if one.percent} == {
            n: s.percent for n, s in live.items()
        }
        assert all(past[number].at_risk for number, score in live.items() if score.at_risk)


def backtested(session, document):
    workflow, db = save_document(session, "main", document, "Test", utcnow()), raw(session)
    setup, period = (
        setup_with_only(workflow, workflow.draft, definitions_of(session)),
        (NOON - 50 * DAY, NOON),
    )
    replays, _ = Replayer(setup, *period).replay(db, possible_entrants(db, setup, *period))
    return [
        (
            replay.member.external_id,
            (NOON.date() - local_day(row.at, ZONE)).days,
            row.at.astimezone(ZONE).hour,
            m.subject,
        )
        for replay in replays
        for row, m in replay.history
        if m
    ]


def test_a_backtest_acts_on_the_day_that_live_scoring_would(importer, session):
    with changing_setup(session, utcnow()):
        session.add(Segment(key="high", name="High", condition=compare("member.lapse_risk", "gte", 50)))
    add_visitors(session, {**crowd(), "ana": [*every(2, 90, 40), 25]}, NOON)
    live = {}
    for ago in (33, 32, 31, 15, 14, 0):
        refresh_scores(session, NOON - ago * DAY)
        live[ago] = importer.member(external_id="ana").lapse_risk
    assert live[33] < 40 <= live[32] < 50 <= live[31] and live[15] < 50 <= live[14]

    def sent(trigger):
        return backtested(session, flow(trigger, email("{{ member.lapse_risk }}")))

    assert sent("member.at_risk") == [("ana", 32, 9, str(live[32]))]
    entered = sent({"event": "segment.entered", "segment": "high"})
    assert entered == [("ana", ago, 0, str(live[ago])) for ago in (31, 14)]
    came_back = sent({"event": "booking.attended", "if": compare("member.at_risk", "eq", True)})
    assert [row[:3] for row in came_back] == [("ana", 25, 10)]
