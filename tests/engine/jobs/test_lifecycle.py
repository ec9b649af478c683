"""The lifecycle that all jobs share, shown with a kind that exists only here."""

import os
import threading
import time
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import select

from engine.core import Conflict, raw, utcnow
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import SILENCE, claim_jobs, enqueue, lock_job
from engine.jobs.running import update_job
from engine.models import Job, Term, scope_to
from engine.services.accounts.studios import create_studio
from tasks.jobs import KINDS, start_jobs
from tests.support.api import Api
from tests.support.installation import wait_until
from tests.support.jobs import attempt, claim, drop_other_jobs, job_starter, run_jobs


class Countdown(JobKind):
    """Stores a tag for each number."""

    name = "countdown"
    most_attempts = 2

    start: int
    seconds_each: float = 0
    process_id: int | None = None

    def run(self, session, job):
        for done in range(job.done, self.start):
            time.sleep(self.seconds_each)
            session.add(Term(kind="tag", key=f"{job.id}:{done}", label=str(self.start - done)))
            update_job(session, job, done=done + 1, total=self.start)
            session.commit()
        self.process_id = os.getpid()

    def progress_text(self, job):
        return f"{self.start - job.done} to go"


class IsolatedCountdown(Countdown):
    name = "isolated countdown"
    own_process = True


@pytest.fixture(autouse=True)
def registered(monkeypatch, session, studio):
    for kind in (Countdown, IsolatedCountdown):
        monkeypatch.setitem(KINDS, kind.name, kind)
    drop_other_jobs(session)


def queued(session, work):
    job = enqueue(session, work, "countdown to <b>zero</b>", "Olivia")
    session.commit()
    return job


def tags(session):
    return sorted(session.scalars(select(Term.label)))


def ended(session, job):
    return wait_until(lambda: session.refresh(job) or (job.finished_at and job))


@pytest.mark.parametrize("kind", [Countdown, IsolatedCountdown])
def test_a_kind_needs_only_its_class_and_its_registration(kind, session, owner, app):
    job = queued(session, kind(3))
    assert "Waiting for its turn" in owner.page(f"/jobs/{job.id}").text
    with job_starter():
        start_jobs()
        assert (kind.of(ended(session, job)).process_id != os.getpid()) == kind.own_process
    assert tags(session) == ["1", "2", "3"]
    assert "Countdown to <b>zero</b>" in owner.page(f"/jobs/{job.id}").h1.text
    assert owner.get(f"{owner.home}/jobs/{job.id}/progress").headers["HX-Refresh"]
    found = Api(app, session)(f"GET /jobs/{job.id}")
    assert found == {
        "id": str(job.id),
        "kind": kind.name,
        "status": "done",
        "done": 3,
        "total": 3,
        "error": None,
    }


def test_a_running_job_shows_its_progress_and_stops_when_it_is_cancelled(session, owner):
    job = queued(session, Countdown(10_000, seconds_each=0.02))
    start_jobs()
    wait_until(lambda: tags(session))
    assert "to go" in owner.get(f"{owner.home}/jobs/{job.id}/progress").text
    assert owner.post(f"{owner.home}/jobs/{job.id}/cancel").status_code == 303
    done = ended(session, job).done
    wait_until(lambda: "countdown" not in [thread.name for thread in threading.enumerate()])
    assert (job.status, job.error, len(tags(session))) == ("cancelled", "The countdown was cancelled.", done)
    assert owner.post(f"{owner.home}/jobs/{job.id}/cancel").status_code == 409
    assert "Stopped the countdown" in owner.page("/settings/audit-log").text


def test_a_job_that_reports_no_progress_still_gives_signs_of_life(session):
    job = queued(session, Countdown(1, seconds_each=3))
    start_jobs()
    session.refresh(job)
    started = job.seen_at
    wait_until(lambda: session.refresh(job) or job.seen_at > started)
    assert job.done == 0 and ended(session, job).status == "done"


def test_a_silent_attempt_is_replaced_and_can_no_longer_write(session):
    job = queued(session, Countdown(2))
    [silent] = claim(session)
    [replacement] = claim(session, utcnow() + 2 * SILENCE)
    attempt(session, silent)
    session.refresh(job)
    assert (job.status, tags(session)) == ("running", [])
    attempt(session, replacement)
    assert (ended(session, job).status, tags(session)) == ("done", ["1", "2"])


def test_a_job_that_is_interrupted_at_each_attempt_fails(session):
    job = queued(session, Countdown(2))
    assert [len(claim(session, utcnow() + n * 2 * SILENCE)) for n in range(3)] == [1, 1, 0]
    assert ended(session, job).error.startswith("The countdown was interrupted")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (Conflict("There are no numbers left."), "failed", "There are no numbers left."),
        (
            KeyError("secret"),
            "failed",
            "The countdown stopped on a fault in Regulars, which has been logged.",
        ),
        (psycopg.OperationalError(), "done", None),
    ],
    ids=["refusal", "fault", "outage"],
)
def test_only_an_outage_earns_another_attempt(session, monkeypatch, error, status, message):
    def run(self, own, job):
        if job.attempts == 1:
            own.add(Term(kind="tag", key="lost", label="lost"))
            own.flush()
            raise error

    monkeypatch.setattr(Countdown, "run", run)
    job = queued(session, Countdown(1))
    run_jobs(session)
    assert (job.status, job.error, tags(session)) == (status, message, [])


def test_a_job_is_queued_again_as_soon_as_the_database_is_back(session, monkeypatch):
    def refuse_twice(*arguments):
        if len(pauses) < 2:
            raise psycopg.OperationalError
        return lock_job(*arguments)

    job, pauses = queued(session, Countdown(1)), []
    [claimed] = claim(session)
    monkeypatch.setattr(Countdown, "run", refuse_twice)
    monkeypatch.setattr("engine.jobs.lifecycle.lock_job", refuse_twice)
    monkeypatch.setattr("engine.jobs.running.sleep", pauses.append)
    attempt(session, claimed)
    session.refresh(job)
    assert (job.status, pauses) == ("queued", [1, 1])


def test_a_worker_that_freezes_while_claiming_loses_the_lock(session):
    queued(session, Countdown(1))
    claim_jobs(session, KINDS, utcnow())
    assert raw(session).execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("4s",)
    session.rollback()


def test_studios_take_turns_and_a_kind_keeps_to_its_limit(session, studio):
    studios = [studio.id, *(create_studio(session, f"{studio.slug}-{n}", "UTC").id for n in range(2))]
    for studio_id in studios:
        scope_to(session, studio_id)
        for _ in range(2):
            queued(session, Countdown(1))
    running = claim(session)
    order = [job.studio_id for job in running]
    assert len(running) == Countdown.most_running and claim(session) == []
    while running:
        attempt(session, running.pop(0))
        running += (started := claim(session))
        order += [job.studio_id for job in started]
    assert order == studios * 2


def test_ended_jobs_are_deleted_when_their_time_is_up(session):
    queued(session, Countdown(1))
    run_jobs(session)
    waiting = queued(session, Countdown(1))
    Countdown.delete_old(raw(session), utcnow() + Countdown.kept - timedelta(hours=1))
    assert len(session.scalars(select(Job)).all()) == 2
    Countdown.delete_old(raw(session), utcnow() + Countdown.kept)
    assert session.scalars(select(Job)).all() == [waiting]
    session.rollback()


@pytest.mark.parametrize(("role", "status"), [("admin", 403), ("staff", 200)])
def test_staff_watch_only_the_kinds_that_allow_it_and_cancel_none(session, staff, monkeypatch, role, status):
    monkeypatch.setattr(Countdown, "role", role)
    url = f"{staff.home}/jobs/{queued(session, Countdown(1)).id}"
    assert staff.get(url).status_code == staff.get(f"{url}/progress").status_code == status
    assert "/cancel" not in staff.get(url).text and staff.post(f"{url}/cancel").status_code == 403


def test_of_the_real_kinds_staff_may_watch_only_backtests():
    assert [name for name, kind in KINDS.items() if kind.role != "admin"] == ["backtest"]
