import threading
from concurrent.futures import ThreadPoolExecutor

from engine.connectors.backfill import Backfill, last_backfill, start_backfill
from engine.core.settings import settings
from engine.jobs.process import run_in_process
from tests.support.jobs import claim, drop_other_jobs, job_starter, run_jobs


def test_a_backfill_whose_process_is_killed_goes_on_from_its_last_page(mindbody, session, monkeypatch):
    site, server = mindbody.site, mindbody.server
    ana = site.add_client("Ana", joined=mindbody.at(days=-50))
    site.add_visit(ana, site.add_class(mindbody.at(days=-5)), SignedIn=True)
    site.sell(ana, ("Mat", 40.0), at=mindbody.at(days=-5))
    link, answer, asked, killed = mindbody.connect(), server.answer, threading.Event(), threading.Event()

    def stall_at_visits(method, target, *rest):
        if "clientvisits" in target and not killed.is_set():
            asked.set()
            return killed.wait(60) and None
        return answer(method, target, *rest)

    monkeypatch.setattr(server, "answer", stall_at_visits)
    monkeypatch.setenv("DATABASE_URL", session.get_bind().url.render_as_string(hide_password=False))
    monkeypatch.setenv("MINDBODY_URL", server.url)
    monkeypatch.setenv("SECRET_KEY", settings().secret_key)
    start_backfill(session, link.row, "Test")
    drop_other_jobs(session)
    with job_starter() as starter, ThreadPoolExecutor() as threads:
        running = threads.submit(run_in_process, session, Backfill, *claim(session))
        assert asked.wait(60)
        [process] = starter.children()
        process.kill()
        killed.set()
        running.result()
    assert link.row.backfill_cursor["stage"] == "visits"
    run_jobs(session)
    link.work()
    job = last_backfill(session, link.row)
    assert (job.status, job.attempts, server.calls["sale/sales"], len(link.members())) == ("done", 2, 1, 1)
    assert (mindbody.records("booking", "state"), mindbody.records("order", "total")) == (["attended"], [40])
