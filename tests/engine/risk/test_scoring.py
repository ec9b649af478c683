"""Members' stored scores: when they change, and what they start."""

from datetime import time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import text
from sqlalchemy.orm import Session

from engine.core import DAY, local_day, local_moment, raw, utcnow
from engine.models import Segment
from engine.reports.why_not import explain
from engine.risk.announcing import announce_at_risk, studios_with_news
from engine.risk.refresh import refresh_scores
from engine.risk.schedule import _DUE, queue_refreshes, recent_visitors, rescore
from engine.services.entrants import Selection, find_entrants
from engine.workflows.setup_changes import changing_setup
from tests.support.attendance import add_visitors, crowd, every
from tests.support.jobs import run_jobs
from tests.support.story import compare, email, flow

ZONE = ZoneInfo("America/New_York")
NOON = local_moment(local_day(utcnow(), ZONE), time(12), ZONE)
WIN_BACK = flow("member.at_risk", email("Miss you, {{ member.first_name }}"))


def scores(importer):
    rows = importer.rows("members", "external_id, lapse_risk, at_risk")
    return {name: (percent, at_risk) for name, percent, at_risk in rows}


def at_risk(importer):
    return [name for name, (_, is_at_risk) in scores(importer).items() if is_at_risk]


def live_through(importer, days_ago):
    for ago in days_ago:
        refresh_scores(importer.session, NOON - ago * DAY)
        announce_at_risk(importer.session, NOON - ago * DAY)
        importer.run()


def announced(importer):
    rows = importer.rows(
        "events", "type, (SELECT external_id FROM members WHERE id = member_id), occurred_at", "3"
    )
    return [(name, (NOON - at).days) for type, name, at in rows if type == "member.at_risk"]


def is_due(session, studio, now=None):
    """Whether a refresh would be queued, and if so whether it counts as following an import."""
    now = now or utcnow()
    everyone = _DUE.rpartition("LIMIT")[0]  # other tests leave studios that are due
    return dict(raw(session).execute(everyone, {"now": now, "live_since": now - 2 * DAY}).fetchall()).get(
        studio.id
    )


def test_an_import_is_scored_by_a_job_and_starts_nothing(importer, session, studio, monkeypatch):
    with changing_setup(session, utcnow()):
        session.add(Segment(key="high", name="High", condition=compare("member.lapse_risk", "gte", 50)))
    importer.publish(WIN_BACK)
    importer.publish(flow({"event": "segment.entered", "segment": "high"}, email("High")), "by-segment")
    assert is_due(session, studio) is None
    visits = {**crowd(first=30), "ana": every(2, 80, 20), "edge": [90], "gone": every(2, 200, 91)}
    rows = [f"{name},{name}-{ago},{NOON - ago * DAY}" for name, days in visits.items() for ago in days]
    importer.load("members", "\n".join(["id,email", *(f"{name},{name}@example.com" for name in visits)]))
    importer.load("bookings", "\n".join(["member_id,booking_id,checked_in_at", *rows]))
    assert is_due(session, studio) is True

    monkeypatch.setattr(
        "engine.risk.schedule._DUE", _DUE.replace("WHERE CASE", f"WHERE id = '{studio.id}' AND CASE")
    )
    for _ in range(2):
        queue_refreshes(session, utcnow())
    assert len(run_jobs(session)) == 1
    announce_at_risk(session, utcnow())
    importer.run()

    found = scores(importer)
    assert found["ana"][0] > 80 and found["crowd0"][0] < 10 and found["edge"][0] > 50
    assert found["gone"] == (None, False) and at_risk(importer) == ["ana"]
    assert importer.count(compare("member.at_risk", "eq", True)) == 1
    assert importer.member(external_id="ana").segments == ["high"] and importer.ends == []
    assert is_due(session, studio) is None and is_due(session, studio, utcnow() + DAY) is False


def test_history_sent_as_events_is_scored_once_it_is_all_processed(importer, session, studio, monkeypatch):
    add_visitors(session, crowd(first=30), NOON)
    refresh_scores(session, utcnow() - timedelta(seconds=30))
    visits = [
        {"type": "booking.attended", "member": {"id": "ana"}, "booking": {"id": str(ago)}, "occurred_at": at}
        for ago in every(2, 80, 20)
        for at in [(NOON - ago * DAY).isoformat()]
    ]
    importer.send(*visits[:-1], history=True)
    with monkeypatch.context() as patch:
        patch.setattr(importer, "run", lambda: None)
        importer.send(visits[-1], history=True)
    assert is_due(session, studio) is None
    importer.run()
    assert is_due(session, studio) is True


def test_becoming_at_risk_starts_a_workflow_once_and_only_when_it_is_news(importer, session):
    visits = {"ana": every(2, 90, 16), "ben": every(2, 90, 45), "new": [30], "rare": every(20, 200, 25)}
    add_visitors(session, {**crowd(), **visits}, NOON)
    workflow = importer.publish(WIN_BACK)
    live_through(importer, [14, 12, 10, 8, 6, 4, 2, 0])
    assert at_risk(importer) == ["ana", "ben"] and announced(importer) == [("ana", 8)]
    entering = find_entrants(session, workflow, NOON, Selection()).entering
    assert len(entering) == 2
    for name, because in (("ben", "already at risk when"), ("new", "they are not at risk")):
        assert because in explain(session, importer.member(external_id=name), workflow, NOON).answer


def test_the_event_starts_a_journey_in_the_daytime(importer, session, studio):
    add_visitors(session, {**crowd(), "ana": every(2, 90, 9)}, NOON)
    importer.publish(WIN_BACK)
    for ago in (5, 0):
        refresh_scores(session, NOON - ago * DAY)
    assert studio.id not in studios_with_news(raw(session), NOON - timedelta(hours=4))
    assert studio.id in studios_with_news(raw(session), NOON)
    for _ in range(2):
        announce_at_risk(session, utcnow())
    importer.run()
    assert importer.sent == ["Miss you, Ana"] and studio.id not in studios_with_news(raw(session), NOON)


def test_someone_who_comes_once_and_slips_again_is_not_announced_again(importer, session):
    add_visitors(session, {**crowd(), "ana": [*every(2, 90, 40), 25]}, NOON)
    live_through(importer, [38, 30, 24])
    assert at_risk(importer) == []
    live_through(importer, [16, 12, 8, 4, 0])
    assert at_risk(importer) == ["ana"] and announced(importer) == [("ana", 30)]


def test_a_member_who_comes_back_is_rescored_and_not_announced(importer, session, studio):
    add_visitors(session, {**crowd(), "ana": every(2, 90, 9)}, NOON)
    for ago in (5, 0):
        refresh_scores(session, utcnow() - ago * DAY)
    assert at_risk(importer) == ["ana"] and studio.id not in dict(recent_visitors(raw(session), utcnow()))
    importer.send({"type": "booking.attended", "member": {"id": "ana"}, "booking": {"id": "back"}})
    announce_at_risk(session, utcnow())
    rescore(session, dict(recent_visitors(raw(session), utcnow()))[studio.id], utcnow())
    assert scores(importer)["ana"][0] < 10 and at_risk(importer) == announced(importer) == []
    assert importer.rows("at_risk", "stake") == [] and is_due(session, studio) is None


def test_a_rising_score_enters_a_segment_once(importer, session):
    with changing_setup(session, utcnow()):
        session.add(Segment(key="high", name="High", condition=compare("member.lapse_risk", "gte", 50)))
    add_visitors(session, {**crowd(), "ana": every(2, 90, 14)}, NOON)
    importer.publish(
        flow({"event": "segment.entered", "segment": "high"}, email("Risk {{ member.lapse_risk }}"))
    )
    refresh_scores(session, NOON - 12 * DAY)
    for _ in range(2):
        refresh_scores(session, utcnow())
        importer.run()
    assert importer.sent == [f"Risk {scores(importer)['ana'][0]}"]


def test_scores_stand_still_while_check_ins_are_missing(importer, session):
    add_visitors(session, {**crowd(last=21), "ana": every(2, 90, 22)}, NOON)
    live_through(importer, [20])
    before = scores(importer)
    live_through(importer, [10, 0])
    assert scores(importer) == before and at_risk(importer) == announced(importer) == []


def test_a_refresh_waits_for_a_locked_member_without_holding_the_others(importer, session, database):
    add_visitors(session, {**crowd(first=30), "ana": every(2, 90, 20)}, NOON)
    seen = []
    with Session(database) as journey:
        journey.execute(
            text("SELECT FROM members WHERE id = :id FOR NO KEY UPDATE"),
            {"id": importer.member(external_id="ana").id},
        )
        refresh_scores(session, NOON, on_progress=lambda done, total: (seen.append(done), journey.rollback()))
    assert seen == [8, 9] and at_risk(importer) == ["ana"]


@pytest.mark.parametrize(("first", "stake"), [(80, "152.20"), (500, "152.50")])
def test_the_stake_is_what_they_spent_in_a_month(importer, session, first, stake):
    add_visitors(session, {**crowd(), "ana": every(2, first, 20)}, NOON, spent={"ana": 10})
    refresh_scores(session, NOON)
    assert importer.rows("at_risk", "stake") == [pytest.approx(Decimal(stake), abs=Decimal("0.5"))]


@pytest.mark.parametrize(
    ("paid", "renews_in"),
    [
        ({52: 100, 22: 100}, None),
        ({52: 100, 22: 100, 30: 1, 21: 1}, 8),
        ({52: 1200}, 313),
        ({82: 100, 52: 100, 22: 100, 1: 100}, 29),
    ],
)
def test_a_new_members_fees_are_spread_over_the_time_that_they_pay_for(importer, session, paid, renews_in):
    add_visitors(session, {**crowd(), "ana": every(2, 52, 20)}, NOON)
    rows = "".join(f"ana,{total},{NOON - timedelta(ago)}\n" for ago, total in paid.items())
    importer.load("orders", "member_id,total,paid_at\n" + rows)
    if renews_in:
        row = f"ana,Unlimited,{NOON - timedelta(max(paid))},{NOON + timedelta(renews_in)}"
        importer.load("memberships", "member_id,name,started_at,renews_at\n" + row)
    refresh_scores(session, NOON)
    assert importer.rows("at_risk", "stake") == [pytest.approx(100, abs=3)]
