"""The frame that every admin page shares, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete, select

from engine.models import Location, Token
from tests.support.admin import PASSWORD, assert_accessible

PHONE = {"width": 375, "height": 720}


def start_location(page):
    page.goto("settings/locations/new")
    page.get_by_role("textbox", name="Name", exact=True).fill("Harbour")
    return page.get_by_role("button", name="Save")


@pytest.mark.parametrize("lost", ["sign-in", "cookie"])
def test_an_expired_sign_in_is_renewed_over_the_form(page, session, owner, lost):
    save = start_location(page)
    if lost == "cookie":
        page.context.clear_cookies()
    else:
        session.execute(delete(Token).where(Token.user_id == owner.user.id))
        session.commit()
    save.click()

    dialog = page.get_by_role("dialog", name="Your sign-in has expired")
    dialog.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(dialog).to_be_hidden()
    save.click()
    expect(page.get_by_text("Saved “Harbour”.")).to_be_visible()


def test_a_failed_request_says_so_and_keeps_the_typing(page, session):
    save = start_location(page)
    page.context.set_offline(True)
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("can’t be reached")
    page.faults.clear()

    page.context.set_offline(False)
    page.get_by_label("Map coordinates").fill("by the sea")
    save.click()
    expect(page.get_by_text("Enter a latitude and a longitude")).to_be_visible()
    expect(page.get_by_label("Map coordinates")).to_be_focused()
    page.get_by_label("Map coordinates").clear()
    save.dblclick()
    expect(page.get_by_text("Saved “Harbour”.")).to_be_visible()
    assert session.scalars(select(Location.name)).all() == ["Harbour"]


def test_a_refused_htmx_request_is_a_toast_and_swaps_nothing(page, owner):
    page.goto("settings/team")
    page.evaluate("url => htmx.ajax('POST', url, '#main')", f"team/{owner.user.id}/remove")
    expect(page.get_by_role("alert")).to_contain_text("A studio needs an owner")
    expect(page.get_by_role("heading", name="Team")).to_be_visible()


def test_reload_and_back_repeat_nothing_and_deleting_asks_first(page):
    page.goto("settings/locations")
    page.get_by_role("link", name="API keys").click()
    page.get_by_role("button", name="New key").click()
    page.get_by_label("What will use it?").fill("Booking system")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Copy your new key now")).to_be_visible()
    page.reload()
    revoke = page.get_by_role("main").get_by_role("button", name="Revoke")
    expect(revoke).to_have_count(1)

    revoke.click()
    page.get_by_role("button", name="Cancel").click()
    revoke.click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No keys yet")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Locations", exact=True)).to_be_visible()


def test_a_form_is_not_sent_again_while_the_next_page_loads(page, session):
    save = start_location(page)
    # Clicks again at the moment when the redirect has arrived, and the page is still there.
    save.evaluate("button => addEventListener('htmx:afterRequest', () => setTimeout(() => button.click()))")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    save.click()
    expect(page.get_by_text("Saved “Harbour”.")).to_be_visible()
    assert len(posts) == 1


def test_a_refused_form_keeps_its_password_and_adds_no_history(open_page, owner):
    page = open_page()
    page.goto("/sign-in")
    entries = page.evaluate("history.length")
    page.get_by_label("Email").fill(owner.user.email)
    page.get_by_label("Password").fill("not the password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_focused()
    expect(page.get_by_label("Password")).to_have_value("not the password")
    assert page.evaluate("history.length") == entries


def test_a_search_can_be_gone_back_from(page):
    page.goto("blocked")
    search = page.get_by_role("searchbox")
    search.fill("ana")
    search.press("Enter")
    expect(page).to_have_url(re.compile("q=ana"))
    page.go_back()
    expect(search).to_have_value("")
    page.go_forward()
    expect(search).to_have_value("ana")


def test_a_file_is_uploaded_and_downloaded(page):
    document = {"name": "Café", "entry": "once", "trigger": {"event": "member.created"}, "steps": []}
    page.goto("workflows/-/new")
    page.get_by_role("button", name="Import").first.click()
    file = {"name": "cafe.json", "mimeType": "application/json", "buffer": json.dumps(document).encode()}
    page.locator("[type=file]").set_input_files(file)
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    page.get_by_role("button", name="More").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as a file").click()
    assert json.loads(download.value.path().read_text()) == document


def test_on_a_phone_the_sidebar_opens_from_a_button_and_signs_out(open_page, owner):
    page = open_page(owner, viewport=PHONE)
    page.goto("settings/team")
    expect(page.get_by_role("navigation", name="Main")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Olivia Owner").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.parametrize("look", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE}])
def test_account_and_settings_pages_are_accessible(open_page, owner, staff, look):
    page = open_page(owner, **look)
    account = "/account/devices" if "viewport" in look else "/account/two-step"
    for path in ("/sign-in", account, "settings/studio", "settings/custom-fields/new", "settings/team"):
        page.goto(path)
        assert_accessible(page)
