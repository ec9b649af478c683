"""The demo, and every page of this area in a browser on top of it."""

import re
from uuid import uuid4

import pytest
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from engine.channels.registry import CHANNELS
from engine.core import utcnow
from engine.core.settings import settings
from engine.delivery.outbox import deliver_to_preview
from engine.demo import EMAIL, build_studio, create_demo
from engine.demo.studio import HISTORY
from engine.models import Journey, Member, Message, Participant, Segment, StaffTask, Studio, Workflow
from engine.reports.figures.storing import figures_of
from engine.reports.money import figures_between
from engine.reports.narration import Narrator
from engine.risk.refresh import refresh_scores
from engine.services.accounts.users import authenticate
from tests.support.admin import assert_accessible, join, off_screen
from tests.support.api import Api
from tests.support.desk import words

PHONE = {"width": 375, "height": 720}


@pytest.fixture(scope="module")
def demo(app, database, live_server):
    with Session(database, expire_on_commit=False) as session, pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings(), "public_url", live_server)  # where the browser finds its pictures
        studio = build_studio(session, f"sample-{uuid4().hex[:12]}", utcnow(), 80)
        refresh_scores(session, utcnow())
        yield session, join(app, session, studio, "owner", "Olivia Owner")


def test_the_demo_is_made_once_and_its_owner_is_no_operator(session):
    first = create_demo(session, members=5)
    assert create_demo(session, members=5) == first
    assert (
        len(session.scalars(select(Studio).where(Studio.slug.startswith("demo"), Studio.preview_only)).all())
        == 1
    )
    assert not authenticate(session, EMAIL, re.search(r"password (\w+)", first)[1]).is_operator


def test_the_demo_has_something_for_every_page(demo):
    session, owner = demo
    messages = session.scalars(select(Message)).all()
    assert owner.studio.preview_only
    news = next(message for message in messages if message.campaign_id and message.sent_at)
    pictures = owner.page(f"/messages/{news.id}/email").select("img")
    assert [owner.get(picture["src"]).mimetype for picture in pictures] == ["image/png"] * 2
    assert all(address.endswith("@example.com") for address in session.scalars(select(Member.email)))
    assert {"missed-you", "on-us"} <= {message.step_id for message in messages if message.opened_at}
    assert "holdout" in {message.reason for message in messages}
    assert {"waiting", "completed", "exited", "errored"} <= set(session.scalars(select(Journey.status)))
    measured = select(Participant.trial, Participant.arm).where(Participant.outcomes.is_not(None)).distinct()
    assert len(session.execute(measured).all()) == 4
    for model, test in ((Workflow, Workflow.status == "draft"), (StaffTask, StaffTask.done_at.is_(None))):
        assert session.scalar(select(func.count()).select_from(model).where(test))
    tomorrow = owner.page("/classes").select(".class-days a")[1]["href"].removeprefix(owner.home)
    full = owner.page(tomorrow).find("a", string=re.compile("Power Hour"))["href"].removeprefix(owner.home)
    assert all(mark in words(owner.page(full)) for mark in ("First visit", "2 on the waitlist"))
    assert "Community Yoga" in words(owner.page("/attention").main)
    figures, today = figures_of(session), utcnow().date()
    assert len(figures.cohorts) > 8 and len(figures.trend) == 26
    assert 0 < figures.second_visit.share < 1 and 0 < figures.intro.share < 1
    assert figures_between(session, today - HISTORY, today).revenue > 0
    assert deliver_to_preview(session, CHANNELS, utcnow()) >= 3
    session.rollback()


def test_home_and_the_api_agree_with_the_lists_behind_their_figures(demo, app):
    session, owner = demo
    api = Api(app, session)
    figures, home = api("GET /figures"), owner.page("/")
    lists = {
        name: api(f"GET {figures[name]['members'].removeprefix('/api/v1')}")
        for name in ("active", "at_risk", "leads", "money")
    }
    counts = [figures[name]["count"] for name in ("active", "at_risk", "leads")]
    assert counts == [lists[name]["total"] for name in ("active", "at_risk", "leads")]
    assert figures["money"]["amount"] > 0 and lists["money"]["total"]
    shown = [value.text for value in home.select(".headline .stat-value")]
    assert shown == [*map(str, counts), f"${figures['money']['amount']:,.2f}"]


def test_no_line_of_history_shows_a_code_or_a_template(demo):
    session, owner = demo
    histories = Narrator(session).histories(session.scalars(select(Journey)).all())
    said = {str(line) for lines in histories.values() for line in lines}
    assert len(said) > 30 and not [line for line in said if re.search(r"\w_\w|None|\{\{|\{%", line)]
    member = session.scalars(select(Member)).first()
    for key in session.scalars(select(Workflow.key)).all():
        assert f"{member.display_name} has " in words(owner.page(f"/members/{member.id}/why?workflow={key}"))


def test_the_pages_are_accessible_and_fit_a_phone(demo, open_page):
    session, owner = demo
    journey = session.scalars(select(Journey).filter_by(status="errored")).first()
    member, page = f"members/{journey.member_id}", open_page(owner, viewport=PHONE)
    for path in (
        *(
            "./",
            "retention",
            "retention/intro-offer",
            "groups/leads",
            "members",
            "tasks",
            "attention",
            "attention/errored",
            "segments",
            "connections",
            "connections/waivers",
            "events",
            f"events/{journey.event_id}",
        ),
        *(member, f"{member}/edit", f"{member}/journeys/{journey.id}", f"{member}/why?workflow=milestones"),
    ):
        page.goto(path)
        assert_accessible(page)


def test_no_page_has_anything_off_the_side_of_a_phone(app, demo, open_page, monkeypatch):
    """Follows every link, once for each kind of page, so a new page is checked as soon as another leads to it."""
    session, owner = demo
    monkeypatch.setitem(app.config, "SEND_FILE_MAX_AGE_DEFAULT", 60)
    owner.user.is_operator = True
    session.commit()
    page, routes = open_page(owner, viewport={"width": 390, "height": 800}), app.url_map.bind("localhost")
    compared = session.scalars(select(Workflow.key).join(Participant, Participant.workflow_id == Workflow.id))
    paths = [f"{owner.home}/workflows/{key}/lift" for key in set(compared)] + [
        f"{owner.home}/",
        "/operator/system",
        "/account",
    ]
    seen, faults = set(), {}
    for path in paths:
        try:
            page.goto(path)
        except PlaywrightError as error:
            assert "Download is starting" in error.message
            continue
        if found := off_screen(page):
            faults[path] = found[:3]
        for link in page.evaluate("[...document.querySelectorAll(`a[href^='/']`)].map(a => a.pathname)"):
            endpoint, arguments = routes.match(link)
            if endpoint not in seen and arguments.get("studio_slug") == owner.studio.slug:
                seen.add(endpoint)
                paths += [link] * (link not in paths)
    owner.user.is_operator = False
    session.commit()
    assert not faults
    assert {"messages.show", "events.index", "providers.edit", "members.why"} <= seen
    page.goto(paths[0])
    page.eval_on_selector(".stacked", "table => table.classList.remove('stacked')")
    assert off_screen(page), "The check must notice a table that scrolls inside its card."


def test_staff_find_a_member_and_act_in_the_browser(demo, open_page):
    session, owner = demo
    journey = session.scalars(select(Journey).filter_by(status="errored")).first()
    member = session.scalars(select(Member).filter_by(id=journey.member_id)).one()
    page = open_page(owner)
    page.goto("members")
    page.get_by_role("searchbox").press_sequentially(member.full_name.lower())
    expect(page.locator("#found")).to_contain_text("1 member, newest first")
    page.get_by_role("link", name=member.full_name).click()
    page.get_by_role("button", name="Retry").first.click()
    expect(page.locator(".timeline")).to_contain_text("Tried again by Olivia Owner")
    page.get_by_label("Tag", exact=True).fill("Front row")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Remove the tag Front row").click()
    expect(page.locator(".timeline")).to_contain_text("Tag removed")
    page.get_by_role("link", name="Members").first.click()
    page.get_by_label("Segment").select_option(label="Regulars")
    expect(page.get_by_role("link", name="Clear filters")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Segment")).to_have_value("regulars")


def test_a_segment_is_built_and_counted_in_the_browser(desk, page):
    desk.add("ana", sms_consent=True)
    desk.add("ben")
    page.goto("segments/new")
    page.get_by_label("Name").fill("Textable")
    page.get_by_role("button", name="Add a condition").click()
    page.locator(".condition-group select").first.select_option("member.sms_consent")
    expect(page.get_by_text("1 member matches now")).to_be_visible()
    page.get_by_role("button", name="Save segment").click()
    page.get_by_role("link", name="1 member").click()
    expect(page.locator("td .title-link")).to_have_text(["Ana"])
    assert desk.session.scalars(select(Segment.key)).all() == ["textable"]
