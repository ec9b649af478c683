"""The editor and the builders in Chromium, while an answer is slow to come or never comes."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete, select

from engine.models import Segment, Token
from tests.support.admin import PASSWORD
from tests.support.editor import Editor
from tests.support.story import flow
from tests.webapp.pages.editor.test_browser import SCREEN, card, saved
from tests.webapp.pages.editor.test_editing import TREE, outline, tag


@pytest.fixture
def editor(owner):
    return Editor.importing(owner, TREE)


@pytest.fixture
def page(open_page, owner, editor):
    page = open_page(owner, viewport=SCREEN)
    page.goto("workflows/tree/edit?step=a")
    return page


@contextmanager
def slow(page, action, url=re.compile(r"/edit(/panel\?.*)?$")):
    """The request that `action` makes reaches the server only at the end of the block."""
    held = []
    page.route(url, lambda route: held.append(route), times=1)
    with page.expect_request(url):
        action()
    yield
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()


def pick(page, gap, title):
    page.locator(f".plus{gap}").click()
    page.locator("#picker").get_by_text(title, exact=True).click()


def tag_field(page):
    return page.get_by_label("Tag", exact=True)


@pytest.mark.parametrize("script", ["htmx.min.js", "editor.js"])
def test_what_is_typed_before_the_scripts_arrive_is_saved(page, editor, script):
    with slow(page, lambda: page.reload(wait_until="commit"), re.compile(f"/{script}")):
        tag_field(page).fill("early")
    expect(card(page, "“early”")).to_be_visible()
    saved(page)
    assert editor.draft["steps"][0]["tag"] == "early"


def test_quick_edits_arrive_in_order_each_with_its_own_values(page, editor, owner):
    with slow(page, lambda: card(page, "“b”").press("Delete")):
        pick(page, "[data-before=a]", "Add a note")
        pick(page, "[data-branch=else]", "Wait")
        card(page, "“d”").press("Alt+ArrowUp")
        card(page, "“c”").press("Delete")
        page.keyboard.press("Control+z")
        expect(page.locator("#save-state")).to_have_attribute("data-state", "saving")
    saved(page)
    note, *rest = editor.draft["steps"]
    wait = rest[1]["else"][0]
    assert (note["type"], wait["type"]) == ("add_note", "delay")
    assert outline(rest) == ["a", ("ab", ["c"], [wait["id"], "d"])]
    assert Editor(owner, "tree").revision == "7"


def test_an_edit_is_sent_after_its_button_has_gone_or_serves_another_step(page, editor):
    with slow(page, card(page, "“d”").click):
        page.get_by_role("button", name="Delete this step").click()
        page.get_by_role("button", name="Close the panel").click()
        card(page, "“b”").press("Delete")
    saved(page)
    assert outline(editor.draft["steps"]) == [("ab", ["c"], []), "d"]


def test_a_refused_edit_does_not_hold_up_the_next(page, editor):
    with slow(page, lambda: card(page, "“b”").press("Delete")):
        card(page, "“b”").press("Delete")
        card(page, "“d”").press("Delete")
    saved(page)
    assert outline(editor.draft["steps"]) == ["a", ("ab", ["c"], [])]


def test_the_caret_and_a_trailing_space_stay_while_typing_is_saved(page, editor):
    with slow(page, lambda: tag_field(page).fill("one three")):
        for _ in "three":
            page.keyboard.press("ArrowLeft")
        page.keyboard.type("tw")
    saved(page)
    page.keyboard.type("o ")
    page.keyboard.press("End")
    page.keyboard.type(" ")
    saved(page)
    page.keyboard.type("four")
    page.keyboard.press("Escape")
    expect(card(page, "“one two three four”")).to_be_focused()
    assert editor.draft["steps"][0]["tag"] == "one two three four"


def test_typing_while_another_panel_loads_stays_with_its_own_step(page, editor):
    with slow(page, card(page, "“d”").click):
        tag_field(page).fill("late")
    expect(card(page, "“late”")).to_have_attribute("aria-current", "true")
    saved(page)
    assert [step.get("tag") for step in editor.draft["steps"]] == ["late", None, "d"]


def test_typing_in_a_step_that_is_being_deleted_does_not_block_the_editor(page, editor):
    with slow(page, page.get_by_role("button", name="Delete this step").click):
        tag_field(page).fill("late")
    expect(page.locator("#panel")).to_be_hidden()
    card(page, "“d”").click()
    expect(tag_field(page)).to_have_value("d")
    saved(page)


def test_publishing_and_leaving_wait_for_the_typing(page, editor):
    with slow(page, lambda: tag_field(page).fill("first")):
        tag_field(page).fill("second")
        page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.get_by_role("button", name="Publish now")).to_be_visible()
    page.get_by_role("button", name="Keep editing").click()
    with slow(page, lambda: tag_field(page).fill("third")):
        tag_field(page).fill("last")
        page.get_by_role("link", name="Leave the editor").click()
    expect(page).to_have_url(re.compile("/workflows/tree$"))
    assert editor.draft["steps"][0] == tag("a") | {"tag": "last"}


def test_closing_the_tab_asks_first_while_a_change_is_unsaved(page):
    with slow(page, lambda: card(page, "“b”").press("Delete")):
        with page.expect_event("dialog") as asked:
            page.close(run_before_unload=True)
        assert asked.value.type == "beforeunload"
        asked.value.dismiss()
    saved(page)


def test_discarding_asks_once_and_waits_its_turn(page, editor):
    editor.publish()
    editor.do("delete", step="d")
    page.reload()
    with slow(page, lambda: card(page, "“b”").press("Delete")):
        page.get_by_role("button", name="More").click()
        page.get_by_role("button", name="Discard changes").click()
        page.get_by_role("dialog").get_by_role("button", name="Discard changes").click()
    expect(page.get_by_text("The draft is now a copy of version 1.")).to_be_visible()
    assert editor.draft == TREE


def test_every_edit_that_met_someone_elses_is_made_on_top_of_theirs(page, editor, admin):
    Editor(admin, "tree").fill("d", {"tag": "theirs"})
    with slow(page, lambda: card(page, "“b”").press("Delete")):
        card(page, "“c”").press("Delete")
    expect(page.get_by_role("button", name="Not saved. Try again")).to_be_visible()
    page.get_by_role("button", name="Make my change on top of theirs").click()
    saved(page)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert outline(editor.draft["steps"]) == ["a", ("ab", [], []), "d"]
    assert editor.draft["steps"][2]["tag"] == "theirs"


def test_dropping_my_change_loads_theirs(page, admin):
    Editor(admin, "tree").fill("a", {"tag": "theirs"})
    tag_field(page).fill("mine")
    page.get_by_role("button", name="Drop mine and load theirs").click()
    expect(tag_field(page)).to_have_value("theirs")


def test_typing_outlives_an_expired_sign_in(page, editor, owner, session):
    session.execute(delete(Token).where(Token.user_id == owner.user.id))
    session.commit()
    tag_field(page).fill("kept")
    page.get_by_role("dialog").get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Not saved. Try again").click()
    expect(card(page, "“kept”")).to_be_visible()
    saved(page)


def test_the_condition_builder_applies_quick_clicks_and_typing_in_turn(page, session):
    page.goto("segments/new")
    page.get_by_label("Name").fill("Anas")
    add, url = page.get_by_role("button", name="Add a condition"), re.compile("/builders/condition")
    with slow(page, add.click, url):
        add.click()
    expect(page.get_by_label("What to check")).to_have_count(2)
    with slow(page, lambda: page.get_by_label("What to check").first.select_option("member.first_name"), url):
        page.get_by_role("button", name="Remove this condition").last.click()
    expect(page.get_by_label("Value")).to_be_visible()
    with slow(page, lambda: page.get_by_label("Value").fill("An"), url):
        page.keyboard.type("a")
    expect(page.get_by_text("0 members match now")).to_be_visible()
    page.get_by_role("button", name="Save segment").click()
    expect(page).to_have_url(re.compile("/segments$"))
    ana = {"field": "member.first_name", "operator": "eq", "value": "Ana"}
    assert session.scalar(select(Segment.condition)) == ana


def test_a_slow_preview_leaves_the_details_menu_and_its_focus_alone(page):
    page.goto("templates/new")
    with slow(page, lambda: page.get_by_label("Message").fill("Hello "), re.compile("/builders/composer")):
        page.get_by_role("button", name="Insert a detail").click()
        page.keyboard.type("last name")
        page.keyboard.press("ArrowDown")
    expect(page.locator(".preview-body")).to_have_text("Hello")
    expect(page.get_by_role("button", name="Last name")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".preview-body")).to_have_text("Hello Example")


def test_a_button_pressed_before_the_scripts_arrive_works_once_they_have(page):
    with slow(page, lambda: page.reload(wait_until="commit"), re.compile("/htmx.min.js")):
        page.get_by_role("button", name="Publish", exact=True).press("Enter")
    expect(page.get_by_role("button", name="Publish now")).to_be_visible()


def test_a_button_pressed_before_the_scripts_arrive_still_asks_first(open_page, owner, api):
    api.publish("live", flow("custom.go", tag("a")))
    page = open_page(owner)
    with slow(page, lambda: page.goto("workflows/live", wait_until="commit"), re.compile("/htmx.min.js")):
        for _ in range(2):
            page.get_by_role("button", name="Pause").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Journeys stay where they are")
    assert api("GET /workflows/live")["status"] == "active"
