from datetime import timedelta

import pytest
from playwright.sync_api import expect

from engine.core import utcnow
from engine.models import StaffTask
from engine.reports import leads
from engine.services.inbox.personal_messages import send_personal
from tests.support.admin import assert_accessible
from tests.support.desk import words
from tests.support.groups import exported
from tests.support.locations import downtown_staff
from tests.support.story import booking, email, event, flow, person

STAGES = {
    "new": ["ana", "ben", "cy"],
    "contacted": ["dev", "eli"],
    "booked": ["fay"],
    "attended": ["gus"],
    "bought": ["hal", "ivy"],
}


@pytest.fixture
def funnel(desk, session, staff):
    desk.publish(flow("member.created", email("Welcome"), purpose="service"))
    names = [name for names in STAGES.values() for name in names]
    sources = {"ana": "instagram", "hal": "Instagram"}
    desk.post(
        *(event("member.created", person(name, source=sources.get(name))) for name in names),
        event("member.created", person("old", joined_at=(utcnow() - timedelta(days=40)).isoformat())),
        event("member.updated", person("ana", home_location="Uptown", phone="+12025550142")),
        booking("cancelled", member="cy"),
        booking("created", member="fay"),
        booking("attended", member="gus"),
        event("order.completed", "gus", order={"id": "o1", "total": 0}),
        event("package.purchased", "gus", package={"id": "p1", "credits": 1}),
        event("order.completed", "hal", order={"id": "o2", "total": 20}),
        event("package.purchased", "ivy", package={"id": "p2", "credits": 10}),
    )
    for name, outcome in {"ana": None, "ben": "no_answer", "dev": "reached"}.items():
        done = {"outcome": outcome, "done_at": outcome and utcnow()}
        session.add(StaffTask(member_id=desk.member(name).id, text="Call", author="Sam", **done))
    send_personal(session, desk.member("eli"), "email", "Hello", "Hi", "Sam", utcnow(), at_once=True)
    session.commit()
    desk.send()


def listed(client, query=""):
    return sorted(
        link.text.lower() for link in client.page(f"/leads?{query}").select(".item-list .title-link")
    )


def test_the_page_and_the_api_work_stages_out_from_records(funnel, staff, api, other_api):
    for stage, names in STAGES.items():
        assert listed(staff, f"show={stage}") == names
        assert sorted((one["id"], one["stage"]) for one in api(f"GET /leads?stage={stage}")["items"]) == [
            (name, stage) for name in names
        ]
    assert "All 9 New 3 Contacted 2 Booked 1 Attended 1 Bought 2" in words(staff.page("/leads"))
    assert "old" in listed(staff, "days=90") and listed(staff, "source=INSTAGRAM") == ["ana", "hal"]
    assert listed(staff, "location=uptown") == ["ana"] and other_api("GET /leads")["total"] == 0
    rows = [words(row) for row in staff.page("/leads?show=sources").select("tbody tr")]
    assert [row.lower() for row in rows] == ["not known 7 2 2 1 1 1 14%", "instagram 2 1 0 0 0 1 50%"]


def test_a_stage_lists_and_exports_the_same_members_by_page_file_and_api(funnel, owner, api, session):
    address = owner.page("/leads?show=bought").select_one("form[action*='/groups/']")["action"]
    rows = exported(owner, session, address)
    assert sorted((row["id"], row["Source"], row["Stage"]) for row in rows) == [
        ("hal", "Instagram", "Bought"),
        ("ivy", "Not known", "Bought"),
    ]
    assert sorted(words(one) for one in owner.page("/groups/leads?stage=bought").select(".title-link")) == [
        "Hal",
        "Ivy",
    ]
    first = api("GET /groups/leads/members?stage=bought&limit=1")
    [second] = api(f"GET /groups/leads/members?stage=bought&cursor={first['next']}")["items"]
    assert {first["items"][0]["id"], second["id"]} == {"hal", "ivy"} and second["details"][
        "stage"
    ] == "Bought"
    assert "“stage” must be" in api("GET /groups/leads/members?stage=sold", status=422)["errors"][0]["detail"]
    api("GET /groups/nobody/members", status=404)


def test_the_page_says_when_it_counts_only_the_newest(funnel, staff, monkeypatch):
    monkeypatch.setattr(leads, "MOST_COUNTED", 4)
    assert len(listed(staff)) == 4 and "Only the newest" in words(staff.page("/leads"))


def test_staff_of_one_location_see_no_lead_of_another(funnel, app, session, studio):
    assert listed(downtown_staff(app, session, studio), "show=new") == ["ben", "cy"]


def test_finishing_the_task_on_a_phone_makes_the_lead_contacted(funnel, staff, open_page):
    page = open_page(staff, viewport={"width": 390, "height": 844})
    page.goto("leads?show=new")
    assert_accessible(page)
    page.get_by_role("button", name="Finish").click()
    page.get_by_label("Interested", exact=True).check()
    page.get_by_role("dialog").get_by_role("button", name="Finish").click()
    expect(page.get_by_role("link", name="Contacted 3")).to_be_visible()
    page.get_by_role("link", name="By source").click()
    expect(page.get_by_text("50%")).to_be_visible()
    assert_accessible(page)


def test_a_regular_who_was_entered_lately_is_no_lead(importer, api):
    importer.send(*(event("member.created", person(name)) for name in ("ana", "ben")))
    rows = (f"{name},{(utcnow() - timedelta(days)).isoformat()}" for name, days in (("ana", 2), ("ben", 400)))
    importer.load("bookings", "\n".join(["member id,checked in at", *rows]))
    assert [one["id"] for one in api("GET /leads")["items"]] == ["ana"]
