"""Health, metrics, the System page, `doctor`, and what an outage looks like from outside."""

import errno
import logging
from datetime import timedelta
from types import SimpleNamespace

import psycopg
import pytest
from click.testing import CliRunner
from flask import request
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import delete, select

from engine.core import OperatorError, utcnow
from engine.core.logs import JsonFormatter
from engine.core.settings import settings
from engine.journeys.downtime import note_intake
from engine.models import Input, IntakePeriod, Member, SetAside
from engine.operations.state import check_secret
from engine.operations.status import read_status
from tests.support.admin import assert_accessible
from webapp import access
from webapp.app import create_app
from webapp.cli import main
from webapp.pages.operator import metrics

TOKEN = "a-token-for-the-monitor"


@pytest.fixture
def stuck(session, studio):
    """Two members whose inputs have waited an hour. The second is set aside."""
    members = [Member(external_id=name) for name in ("late", "stuck")]
    session.add_all(members)
    session.flush()
    session.add_all(Input(member_id=member.id, at=utcnow() - timedelta(hours=1)) for member in members)
    session.add(SetAside(member_id=members[1].id, error="ValueError('<b>boom</b>')"))
    session.commit()
    yield members[1]
    session.rollback()
    session.execute(delete(Member))
    session.commit()


def test_health_needs_recent_writes_disk_space_and_live_workers(visitor, session, monkeypatch):
    def answer(written_ago, alive, free=10**9):
        session.execute(delete(IntakePeriod))
        note_intake(session, utcnow() - timedelta(seconds=written_ago))
        session.commit()
        monkeypatch.setattr(metrics, "workers_alive", lambda: alive)
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))
        return visitor.get("/healthz").status_code

    try:
        assert [answer(0, True), answer(0, False), answer(60, True), answer(0, True, 0)] == [
            200,
            503,
            503,
            503,
        ]
    finally:
        session.execute(delete(IntakePeriod))
        session.commit()


def test_metrics_are_only_for_the_token(visitor, stuck, monkeypatch):
    assert visitor.get("/metrics").status_code == 404
    monkeypatch.setattr(settings(), "metrics_token", TOKEN)
    assert visitor.get("/metrics").status_code == 401
    assert visitor.get("/metrics", headers={"Authorization": "Bearer é"}).status_code == 401
    text = visitor.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["regulars_queue_lag_seconds", "events"] >= 3600
    assert values[("regulars_members_set_aside",)] >= 1


def test_a_set_aside_member_is_not_backlog(session, studio, stuck):
    studio.name = studio.slug
    session.flush()
    [backlog] = [
        backlog for backlog in read_status(session, utcnow()).backlogs if backlog.name == studio.slug
    ]
    assert {name: queue.count for name, queue in backlog.queues.items()} == {
        "events": 1,
        "timers": 0,
        "messages": 0,
    }


def test_the_operator_sees_the_hold_and_retries_a_member(
    page, owner, staff, session, stuck, installation_row
):
    assert "No messages are going out" not in staff.get("/", follow_redirects=True).text
    owner.user.is_operator, installation_row.held_since = True, utcnow()
    session.commit()
    try:
        page.goto("/operator/system")
        assert "run regulars release" in page.inner_text("main")
        assert_accessible(page)
        row = page.get_by_role("row").filter(has_text=str(stuck.id))
        assert "<b>boom</b>" in row.inner_text()
        row.get_by_role("button", name="Retry").click()
        page.get_by_text("Trying 1 member again.").wait_for()
        assert not session.scalars(select(SetAside)).all()
    finally:
        owner.user.is_operator = False
        session.commit()


def test_doctor_names_what_is_wrong(stuck, installation_row):
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 1
    for expected in (
        "ok      PostgreSQL",
        "problem Events to process: the oldest",
        "problem Members set aside",
    ):
        assert expected in result.output


def test_a_machine_with_another_secret_is_refused(session, installation_row, monkeypatch):
    check_secret(session)
    monkeypatch.setattr(settings(), "secret_key", "another machine's own")
    with pytest.raises(OperatorError, match="Set SECRET_KEY"):
        check_secret(session)


def test_an_unreachable_database_is_a_503(database, owner, monkeypatch, tmp_path):
    monkeypatch.setattr(settings(), "database_url", f"postgresql:///gone?host={tmp_path}")
    client = create_app().test_client()
    client.set_cookie("regulars", owner.get_cookie("regulars").value)
    for path in ("/healthz", "/", "/operator/system"):
        response = client.get(path)
        assert (response.status_code, response.headers["Retry-After"]) == (503, "5"), path


@pytest.fixture(scope="module")
def probe(database):
    """A client of an app behind https, with a route that raises what it is given or tells the address."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings(), "public_url", "https://regulars.example.com")
        app = create_app()

    @app.get("/api/probe/<token>")
    @access.public
    def answer(token):
        if error := request.environ.get("error"):
            raise error
        return request.remote_addr

    return app.test_client()


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (psycopg.errors.DiskFull(), 503),
        (psycopg.errors.ReadOnlySqlTransaction(), 503),
        (OSError(errno.ENOSPC, "No space left on device"), 503),
        (psycopg.errors.ProgramLimitExceeded(), 500),
        (FileNotFoundError(), 500),
    ],
)
def test_a_failure_is_a_503_only_if_it_may_pass_and_is_logged_without_the_path(probe, caplog, error, status):
    with caplog.at_level(logging.DEBUG, "webapp"):
        assert probe.get("/api/probe/hunter2", environ_base={"error": error}).status_code == status
    logged = "".join(map(JsonFormatter().format, caplog.records))
    assert "GET /api/probe/<token>" in logged
    assert "hunter2" not in logged


def test_behind_https_only_the_nearest_proxy_is_believed(probe):
    forwarded = {"X-Forwarded-For": "203.0.113.9, 198.51.100.7"}
    assert probe.get("/api/probe/x", headers=forwarded).text == "198.51.100.7"
