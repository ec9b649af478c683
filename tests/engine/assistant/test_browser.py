import re

from playwright.sync_api import expect
from sqlalchemy import select

from engine.assistant.evaluation.scoring import CASES
from engine.assistant.jobs import ask
from engine.core import utcnow
from engine.models import Job, Workflow
from tasks.jobs import start_jobs
from tests.support.admin import assert_accessible
from tests.support.assistant import nudge, proposal, work
from tests.support.jobs import drop_other_jobs, job_starter

CASE = next(case for case in CASES if case.key == "first-class-then-text")


def test_a_sentence_becomes_a_draft_that_can_be_changed_and_changed_back(
    page, model, session, studio, monkeypatch
):
    monkeypatch.setattr("webapp.pages.jobs.workers_alive", lambda: True)
    model.replies = [proposal({**CASE.reference, "name": "Come back"}, "Coming back means <checking in>.")]
    page.goto("workflows/-/new")
    page.get_by_label("Describe a workflow in your own words").fill(CASE.request)
    page.get_by_role("button", name="Write a draft").click()
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    assert_accessible(page)
    job = session.scalars(select(Job)).one()
    job.status, job.data = "running", job.data | {"repairs": 2}
    session.commit()
    expect(page.get_by_text("Correcting it (try 2 of 3)")).to_be_visible()
    job.status = "queued"
    drop_other_jobs(session)

    dialog = page.get_by_role("dialog", name="Assistant")
    with job_starter():
        start_jobs()
        expect(dialog).to_contain_text("Coming back means <checking in>.", timeout=60_000)
    expect(page).to_have_url(re.compile("/workflows/come-back/edit$"))
    expect(dialog.locator("#read-back")).to_contain_text("2 weeks")
    assert_accessible(page)

    workflow = session.scalars(select(Workflow)).one()
    [step] = workflow.draft["steps"]
    model.replies = [proposal({**workflow.draft, "steps": [{**step, "max_wait": {"days": 10}}]})]
    dialog.get_by_label("What should change?").fill("make it ten days")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    work(session)
    expect(dialog.get_by_role("list", name="Changes")).to_contain_text(re.compile("10 days.*Was:.*2 weeks"))
    expect(page.locator("#tree")).to_contain_text("10 days")

    dialog.get_by_role("button", name="Undo this change").click()
    expect(page.locator("#tree")).to_contain_text("2 weeks")
    page.get_by_role("button", name="Assistant", exact=True).click()
    expect(dialog.get_by_label("What should change?")).to_be_focused()


def test_the_backtest_is_one_click_from_the_answer(page, model, session, studio):
    model.replies = [proposal(nudge())]
    ask(session, "Nudge them", "Olivia", utcnow())
    session.commit()
    work(session)
    page.goto("workflows/nudge/edit?assistant=1")
    page.get_by_role("dialog").get_by_role("button", name="Backtest").click()
    expect(page).to_have_url(re.compile("/workflows/nudge/backtests/.+"))
    assert session.scalars(select(Job.status).filter_by(kind="backtest")).all() == ["queued"]


def test_without_a_model_the_box_searches_the_recipes_and_says_so(page):
    page.goto("workflows/-/new")
    expect(page.get_by_text("this only searches the recipes")).to_be_visible()
    page.get_by_label("Describe what you want").fill("when a card is declined")
    page.get_by_role("button", name="Search the recipes").click()
    page.locator("#assistant-recipes").get_by_role("button", name="Failed payment").click()
    expect(page).to_have_url(re.compile("/workflows/failed-payment/edit"))
