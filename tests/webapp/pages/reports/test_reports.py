"""Results, lift, backtests and “Try it” in the admin."""

import pytest

from engine.core import utcnow
from engine.events.event_types import EVENT_TYPES
from engine.simulation.backtest.rehearsal import rehearse
from engine.workflows.drafts import save_document, save_draft
from engine.workflows.recipes import prepare_recipe, recipes
from tests.support.admin import assert_accessible, parsed
from tests.support.importing import Importer
from tests.support.jobs import run_jobs
from tests.support.story import NO_SHOW, compare, delay, email, event, flow, person, wait_for

TEST = {
    "id": "test",
    "type": "ab_split",
    "percent": 100,
    "then": [email("Hi <b>{{ member.first_name }}", id="hi")],
}
OFFER = flow("custom.go", TEST, {"type": "goal", "name": "<i>Yes"}, delay("rest", days=1), holdout_percent=1)


@pytest.fixture
def importer(session, studio):
    importer = Importer(session, studio)
    importer.workflow = importer.publish(OFFER)
    importer.send(event("custom.go", person()), event("custom.go", person("ben", email=None)))
    return importer


def texts(page, selector):
    return [" ".join(found.text.split()) for found in page.select(selector)]


def test_each_number_on_the_editors_tree_leads_to_its_members(importer, owner):
    lists = {}
    for link in owner.page("/workflows/main/edit").select("a.count"):
        lists[link.text.strip()] = sorted(texts(parsed(owner.get(link["href"])), "td .title-link"))
    both = ["Ana", "Ben"]
    assert lists == {
        **dict.fromkeys(("2 entered", "2 passed", "2", "2 reached a goal here", "2 waiting here"), both),
        "1 sent": ["Ana"],
        "1 not sent": ["Ben"],
    }


def test_results_and_lift(importer, staff):
    for unit in ("day", "week", "month"):
        page = staff.page(f"/workflows/main/results?by={unit}")
        assert texts(page, ".legend li") == ["Journeys 2", "Unfinished now 2", "<i>Yes 2", "Emails 1"]
        assert texts(page.select(".chart-numbers")[1], "td.numeric") == ["2"]
    assert set(texts(staff.page("/workflows/main/lift"), "td .badge")) == {"Too early to tell"}
    for query in (
        "?by=year",
        "/members?of=sent",
        "/members?step=gone&of=sent",
        "/members?step=hi&of=entered",
    ):
        assert staff.get(f"{staff.home}/workflows/main/results{query}").status_code == 404


def test_one_click_from_the_editor_to_a_backtests_results(importer, session, page):
    page.goto("workflows/main/edit")
    page.get_by_role("button", name="Backtest").click()
    page.get_by_text("Waiting for its turn").wait_for()
    run_jobs(session)
    page.locator(".sample summary", has_text="Ana").click()
    page.get_by_text("Hi <b>Ana").wait_for()
    assert page.locator(".stat-value").all_inner_texts() == ["2", "1", "1", "2"]
    assert_accessible(page)
    for tab in ("results", "lift", "try", f"try?member={importer.member(external_id='ana').id}"):
        page.goto(f"workflows/main/{tab}")
        assert_accessible(page)


def test_an_unfinished_draft_or_a_backward_period_is_explained(importer, session, owner):
    url = f"{owner.home}/workflows/main/backtests"
    assert "must end after" in owner.post(url, data={"start": "2025-02-01", "end": "2025-01-01"}).text
    save_draft(session, "main", {**OFFER, "steps": [{"type": "send_email"}]}, "Test", utcnow())
    session.commit()
    assert "Finish the draft first" in owner.post(url).text
    assert (
        "not finished"
        in owner.page(f"/workflows/main/try?member={importer.member(external_id='ana').id}").text
    )


def test_trying_it_follows_each_choice_and_keeps_nothing(importer, session, owner):
    regular = {
        "type": "split",
        "if": compare("bookings.count", "eq", 1, state="attended"),
        "then": [email("First")],
    }
    opened = email("Missed", wait_for="opened", max_wait={"days": 1}, then=[email("Read")])
    check_in = wait_for("booking.attended", [regular], [opened], same_record=True, max_wait={"hours": 1})
    save_document(session, "main", {**NO_SHOW, "steps": [NO_SHOW["steps"][0], check_in]}, "Test", utcnow())
    session.commit()
    url = f"/workflows/main/try?member={importer.member(external_id='ana').id}&choices="
    pages = {choices: owner.page(url + choices) for choices in ("", "y", "n", "ny", "nn")}
    assert {choices: texts(page, ".would-send strong") for choices, page in pages.items()} == {
        "": [],
        "y": ["First"],
        "n": ["Missed"],
        "ny": ["Missed", "Read"],
        "nn": ["Missed"],
    }
    assert texts(pages["n"], "#next a") == ["Opened", "Not opened"]
    assert (importer.rows("bookings", "state"), len(importer.rows("messages", "id"))) == ([], 2)


def test_every_recipe_and_every_event_can_be_tried(importer, session):
    narrowed = {
        "tag": {"tag": "x"},
        "field": {"field": "member.source"},
        "segment": {"segment": "quiet-60-days"},
    }
    documents = [
        prepare_recipe(session, r, utcnow()) for r in recipes().values() if r.key != "nearby-members"
    ]
    for name, kind in EVENT_TYPES.items():
        if name not in ("date.reached", "workflow.started"):
            pattern = narrowed.get(kind.narrowed_by, {})
            wait = wait_for(
                name, max_wait={"days": 1}, **pattern, **({"same_record": False} if kind.record else {})
            )
            documents.append(flow({"event": name, **pattern}, wait, purpose="service"))
    member = importer.member(external_id="ana")
    for document in documents:
        workflow = save_document(session, "main", document, "Test", utcnow())
        for choice in (True, False):
            walked = rehearse(session, workflow, member.id, [choice] * 20, utcnow())
            assert walked.completed or walked.history[-1][0].outcome == "exited", document
