"""The front desk on a phone: classes, and ticked members."""

from datetime import timedelta

from playwright.sync_api import expect

from engine.core import DAY, utcnow
from engine.models import Journey, Message
from tests.support.admin import assert_accessible
from tests.support.campaigns import run_campaigns
from tests.support.classes import class_at, spin
from tests.support.story import email, flow, person

PHONE = {"width": 390, "height": 800}


def test_a_class_is_messaged_in_three_taps_and_its_attendance_taken(open_page, staff, desk, session):
    starts_at = utcnow() - timedelta(minutes=5)
    desk.post(
        *(spin("created", name, starts_at) for name in (person("ana", birthday="1990-01-01"), "ben", "cy")),
        spin("waitlist.joined", "di", starts_at),
    )
    page = open_page(staff, viewport=PHONE)
    page.goto(f"classes?day={class_at(session, starts_at).starts_at.date()}")
    assert_accessible(page)
    page.get_by_role("link", name="Message the").click()
    page.wait_for_load_state()  # the ready wording needs its script
    page.get_by_role("button", name="Starting late").click()
    page.get_by_label("Also send it to the waitlist").check()
    expect(page.get_by_role("button", name="Send to 4 members")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Send to").click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Everyone came").check()
    page.get_by_label("Ben came").uncheck()
    page.get_by_role("button", name="Save attendance").click()
    expect(page.get_by_role("heading", name="3 booked, 2 checked in")).to_be_visible()
    run_campaigns(session, minutes=1)
    assert ["10 minutes late" in message.body for message in desk.all(Message)] == [True] * 4


def test_ticked_members_are_tagged_and_enrolled(open_page, staff, desk):
    desk.post(*(spin("attended", name, utcnow() - DAY) for name in ("ana", "ben")))
    desk.publish(flow("custom.go", email("Hello"), name="Check in"))
    page = open_page(staff, viewport=PHONE)
    page.goto("members?sort=most_visits")
    page.get_by_label("Tick Ana").check()
    assert_accessible(page)
    page.get_by_role("button", name="Tag", exact=True).click()
    page.get_by_role("dialog").get_by_role("combobox").fill("Workshop")
    page.get_by_role("button", name="Add the tag").click()
    expect(page.get_by_text("Added the tag “Workshop” to 1 member.")).to_be_visible()
    expect(page.get_by_label("Order")).to_have_value("most_visits")
    page.get_by_label("Tick everyone").check()
    page.get_by_role("button", name="Enrol").click()
    page.get_by_role("button", name="Choose Check in").click()
    page.get_by_role("button", name="Enrol 2 members").click()
    expect(page.get_by_text("Enrolled 2 members")).to_be_visible()
    assert len(desk.all(Journey)) == 2
