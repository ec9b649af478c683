"""Backtests as an integrator meets them: imported history, the API, and the worker's process."""

from datetime import timedelta
from uuid import UUID

import pytest

from engine.core import raw, utcnow
from engine.models import Base
from engine.simulation.backtest.report import PartialReport
from tasks.jobs import start_jobs
from tests.support.api import Api, pointers
from tests.support.importing import Importer
from tests.support.installation import wait_until
from tests.support.jobs import claim, drop_other_jobs, job_starter, run_jobs
from tests.support.story import NO_SHOW, compare, email, flow

INTERRUPTED = "The backtest was interrupted, most likely by a restart. Run it again."
YEAR = {"from": "2025-01-01", "to": "2025-12-31"}
BOOKINGS = """
    member id,email,booking id,class,starts at,booked at,status
    ana,ana@example.com,b0,Spin,2024-12-20 18:00,2024-12-19 09:00,attended
    ana,ana@example.com,b1,Spin,2025-03-03 18:00,2025-03-01 09:00,attended
    ana,ana@example.com,b2,Yoga,2025-03-10 18:00,2025-03-08 09:00,no show
    ana,ana@example.com,b3,Spin,2025-03-17 18:00,2025-03-15 09:00,attended
    ben,ben@example.com,b4,Spin,2025-03-17 18:00,2025-03-15 09:00,cancelled
    ben,ben@example.com,b5,Spin,2025-03-24 18:00,,no show
"""


@pytest.fixture
def api(app, session, studio):
    drop_other_jobs(session)
    return Api(app, session)


@pytest.fixture
def importer(session, studio):
    return Importer(session, studio)


def ask(api, document, period=YEAR):
    api.client.put("/api/v1/workflows/main", json=document)
    return api("POST /workflows/main/backtest", period, 202)["id"]


def backtested(api, document, period=YEAR):
    backtest_id = ask(api, document, period)
    run_jobs(api.session)
    return api(f"GET /backtests/{backtest_id}")


def messages(found):
    return sorted((s["member"], m["at"][:16], m["subject"]) for s in found["samples"] for m in s["messages"])


def everything(session, studio):
    """The version of each row."""
    tables = (t.name for t in Base.metadata.sorted_tables if "studio_id" in t.columns)
    query = "SELECT array_agg(xmin::text ORDER BY ctid) FROM {} WHERE studio_id = %s"
    kept = (name for name in tables if name.split("_")[0] not in ("jobs", "backtest", "workflows", "api"))
    return {name: raw(session).execute(query.format(name), [studio.id]).fetchone() for name in kept}


def test_a_worker_finds_the_no_shows_of_an_import_and_changes_nothing(api, importer, session, studio):
    importer.load("bookings", BOOKINGS)
    backtest_id = ask(api, NO_SHOW)
    before = everything(session, studio)
    assert api(f"GET /backtests/{backtest_id}")["status"] == "running"
    with job_starter():
        start_jobs()
        wait_until(lambda: api(f"GET /backtests/{backtest_id}")["status"] != "running")
    found = api(f"GET /backtests/{backtest_id}")
    assert (found["status"], found["entered"], found["members"], found["messages"]) == ("done", 5, 2, 2)
    assert messages(found) == [("ana", "2025-03-11T01:00", "Missed"), ("ben", "2025-03-25T01:00", "Missed")]
    assert found["messages_by_week"] == {"2025-03-10": {"email": 1}, "2025-03-24": {"email": 1}}
    assert found["stats"]["exited_by_reason"] == {"booking_cancelled": 1}
    assert everything(session, studio) == before


def test_imported_and_logged_history_count_once_each_as_of_their_time(api, importer):
    importer.load("bookings", BOOKINGS)
    check_in = {"type": "booking.attended", "member": {"id": "ana"}, "occurred_at": "2025-03-10T22:00:00Z"}
    importer.send({**check_in, "booking": {"id": "b2"}}, {**check_in, "booking": {"id": "b1"}}, history=True)
    third = {"event": "booking.attended", "if": compare("bookings.count", "eq", 3, state="attended")}
    found = backtested(api, flow(third, email("{{ booking.class_name }}")))
    assert messages(found) == [("ana", "2025-03-10T22:00", "Yoga")]
    assert found["not_entered"] == {"condition": 2}


def test_imported_members_join_have_birthdays_and_hold_what_they_bought(api, importer):
    importer.load(
        "members",
        "id,email,joined at,birthday\nana,a@example.com,2025-02-01,1990-06-15\nben,b@example.com,,1990-01-20",
    )
    importer.load(
        "orders", "member id,order id,total,paid at\nana,o1,60,2025-04-01 12:00\nana,o2,60,2025-05-01 12:00"
    )
    importer.load(
        "memberships",
        "member id,membership id,name,status,start date,end date\nana,s,All,cancelled,2025-03-01,2025-04-15",
    )
    importer.load(
        "packages", "member id,package id,name,credits,credits left,purchase date\nana,p,Ten,10,1,2025-04-20"
    )
    assert messages(backtested(api, flow("member.created", email("Hi")))) == [
        ("ana", "2025-02-01T05:00", "Hi")
    ]
    birthday = {"event": "date.reached", "field": "member.birthday", "time": "09:00"}
    assert messages(backtested(api, flow(birthday, email("Cake")))) == [
        ("ana", "2025-06-15T13:00", "Cake"),
        ("ben", "2025-01-20T14:00", "Cake"),
    ]
    subject = "{% if member.has_membership %}Member{% endif %} {{ member.credits_left }}"
    found = backtested(api, flow("order.completed", email(subject)))
    assert [subject for _, _, subject in messages(found)] == ["Member 0", "10"]


def test_a_bad_period_is_refused_with_its_place(api):
    ask(api, NO_SHOW)
    for period, pointer in [
        ({"from": "2025-02-01", "to": "2025-01-01"}, "/to"),
        ({"from": "2999-01-01", "to": "9999-12-31"}, "/from"),
        ({"from": "2025-01-01T00:00:00", "to": "2025-02-01"}, "/from"),
        ({"from": "2025-01-01"}, "/to"),
    ]:
        assert pointers(api("POST /workflows/main/backtest", period, 422)) == [pointer]


def test_a_cancelled_backtest_keeps_no_result(api, importer, monkeypatch):
    importer.load("bookings", BOOKINGS)
    backtest_id = ask(api, NO_SHOW)
    monkeypatch.setattr(PartialReport, "add", lambda *_: api(f"POST /backtests/{backtest_id}/cancel"))
    run_jobs(api.session)
    found = api(f"GET /backtests/{backtest_id}")
    assert (found["status"], found["error"], found["samples"]) == (
        "failed",
        "The backtest was cancelled.",
        [],
    )
    api(f"POST /backtests/{backtest_id}/cancel", status=409)


def test_a_killed_process_fails_its_backtest(api):
    backtest_id = ask(api, NO_SHOW)
    with job_starter() as starter:
        start_jobs()
        [process] = wait_until(starter.children)
        process.kill()
    wait_until(lambda: api(f"GET /backtests/{backtest_id}")["error"] == INTERRUPTED)


def test_a_silent_backtest_fails_and_lets_the_studios_next_one_start(api, session, studio):
    first, second, now = ask(api, NO_SHOW), ask(api, NO_SHOW), utcnow()
    assert [job.id for job in claim(session, now)] == [UUID(first)]
    assert claim(session, now) == []
    assert [job.id for job in claim(session, now + timedelta(minutes=1))] == [UUID(second)]
    session.commit()
    assert api(f"GET /backtests/{first}")["error"] == INTERRUPTED
