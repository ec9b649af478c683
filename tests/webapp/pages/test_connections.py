from datetime import timedelta

from playwright.sync_api import expect

from engine.core import raw, utcnow
from engine.events.arrivals import feeds_of
from engine.workflows.recipes import recipes
from tests.support.admin import assert_accessible, parsed
from tests.support.api import event
from tests.support.connections import Connected, mapped_webhook
from tests.support.gym import gym, vendor  # noqa: F401

BOOKED = {
    "type": "booking.created",
    "member": {"id": "1", "email": "ana@example.com"},
    "booking": {"id": "b1"},
}


def text_of(client, path):
    return " ".join(client.page(path).select_one("main").get_text(" ").split())


def test_an_owner_connects_and_sees_why_a_request_was_turned_away(owner, app, session):
    add = owner.home + "/connections/new.calcom"
    assert "Fill this in" in owner.post(add, data={"name": "Diary"}).text
    assert owner.post(add, data={"name": "Diary", "signing_secret": "hush-hush"}).location.endswith("/diary")
    assert "hush" not in str(owner.page("/connections/diary/settings"))
    assert "Nothing received yet" in text_of(owner, "/connections")
    Connected(app, session, "calcom", "diary").post({"triggerEvent": "PING"}, status=401)
    for path in ("/", "/connections/diary"):
        assert "The signature or key is missing or wrong." in text_of(owner, path)


def test_failures_are_retried_or_dismissed(owner, gym):  # noqa: F811
    for _ in range(2):
        gym.tell(BOOKED | {"booking": {"id": "b1", "starts_at": "<b>soon</b>"}})
    gym.work()
    assert "2 notices could not be used Class start: This must be" in text_of(owner, "/connections/gym")
    first, notices = gym.notices()[0].id, owner.home + "/connections/gym/notices"
    assert "<b>soon</b>" in text_of(owner, f"/connections/gym/notices/{first}")
    owner.post(notices + "/dismiss", data={"status": "failed", "notice": first})
    owner.post(notices + "/retry", data={"status": "failed"})
    assert gym.statuses() == ["ignored", "retrying"]
    assert owner.post(notices + "/retry", data={"status": "translated"}).status_code == 422


def test_after_a_backfill_upcoming_bookings_can_be_enrolled(owner, api, gym, vendor):  # noqa: F811
    api.publish("reminder", recipes()["class-reminder"].document)
    vendor.pages = [[BOOKED | {"booking": {"id": "b1", "starts_at": utcnow() + timedelta(days=3)}}]]
    gym.backfill()
    offer = owner.page("/connections/gym").select_one("button[hx-target='#dialogs']")
    assert "1 upcoming booking" in parsed(owner.get(offer["hx-get"])).get_text()
    assert "Connect your booking system (done)" in text_of(owner, "/")


def test_the_editor_warns_of_a_wait_that_no_source_meets(owner, api, gym):  # noqa: F811
    api("PUT /workflows/no-show", recipes()["no-show"].document, 201)
    [warning] = owner.page("/workflows/no-show/edit").select(".step-warning")
    assert warning.get_text().startswith("No connection sends check-ins")
    assert "No connection sends check-ins" in owner.get(owner.home + "/workflows/no-show/publish").text
    api.send(event("booking.attended", booking={"id": "b1"}))
    assert owner.page("/workflows/no-show/edit").select(".step-warning") == []


def test_a_replaced_or_removed_source_is_no_longer_a_feed(owner, api, gym, session, studio):  # noqa: F811
    def sources():
        return [feed.source for feed in feeds_of(raw(session), studio.id)]

    api.send(event("booking.created", booking={"id": "b0"}))
    gym.tell(BOOKED)
    gym.work()
    assert sources() == ["connection:gym"]
    owner.post(owner.home + "/connections/gym/remove")
    assert sources() == ["api"]


def test_a_mapping_that_somebody_else_changed_is_not_overwritten_unasked(owner, session):
    connection, path = mapped_webhook(session, "Zapier"), "/connections/zeb/mappings/booked"
    session.commit()
    form = {"opened": owner.page(path).select_one("[name=opened]")["value"], "type": "member.updated"}
    assert owner.post(owner.home + path, data=form | {"to:member.email": "/first"}).status_code == 303
    assert (
        "Somebody else changed" in owner.post(owner.home + path, data=form | {"to:member.id": "/second"}).text
    )
    session.refresh(connection)
    assert connection.settings["mappings"][0]["values"] == {"member.email": "/first"}


def test_a_sample_is_clicked_onto_an_event_and_replayed(page, app, session):
    hook = Connected(app, session, "webhook")
    hook.post(
        {"event": "booked", "who": {"mail": "ana@example.com"}, "lesson": "Flow", "start": "2031-03-02 18:30"}
    )
    hook.work()
    page.goto("connections/webhook")
    page.get_by_role("link", name="Map it").click()
    page.get_by_label("What happened?").select_option("booking.created")
    for box, value in (("member.email", "ana@example.com"), ("booking.class_name", "Flow")):
        page.locator(f"[name='to:{box}']").click()
        page.get_by_role("button", name=value).click()
    for shown in ("ana@example.com", "Flow", "6:30"):
        expect(page.locator("#preview")).to_contain_text(shown)
    assert_accessible(page)
    page.get_by_role("button", name="Save the mapping").click()
    expect(page.get_by_text("Press Replay to use it")).to_be_visible()
    page.get_by_role("region", name="Last notice").get_by_role("button", name="Replay").click()
    expect(page.get_by_text("Trying 1 notice again.")).to_be_visible()
    hook.work()
    assert [one.payload["booking"]["class_name"] for one in hook.events()] == ["Flow"]
