from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Thread

import pytest
from playwright.sync_api import expect
from werkzeug import Response
from werkzeug.serving import make_server

from engine.content.links import confirmation_url
from engine.members.opt_outs import gets_marketing_email
from engine.models import Consent, Event, Location, Member, Signup, StaffTask
from engine.workflows.recipes import recipes
from tasks.kept_emails import release_kept_emails
from tests.support.admin import assert_accessible, parsed
from tests.support.campaigns import enter_audiences
from tests.support.desk import words
from tests.support.page_editors import question, save_form
from tests.support.story import email, event, flow, person, sms

NUMBER = "+12125550123"
ANA = {"first_name": "Ana", "email": "ana@example.com", "email_consent": "y"}
WITH_TEXTS = ANA | {"phone": NUMBER, "sms_consent": "y"}
HOME = question(0, "Where?", "choice", saves_to="member.home_location", choices="")
_clients = count(1)


@pytest.fixture
def sign_up(owner, staff, visitor, desk):
    """Fills in a form that has a task, and returns the function that confirms it."""
    form = save_form(owner, task="Call", task_assignee=staff.user.email, task_hours="4", task_notify="y")
    visitor.environ_base["REMOTE_ADDR"] = f"203.0.113.{next(_clients)}"

    def sign_up(data=ANA, query=""):
        assert visitor.post(form + query, data=data).status_code == 303
        desk.work()
        signup = desk.all(Signup)[-1]
        link = confirmation_url(signup.studio_id, signup.id)
        return lambda: (visitor.post(link), desk.work())

    return sign_up


def messages(importer, hours):
    for later in hours:
        importer.run(later)
    return importer.rows("messages", "channel, status", "id")


def test_the_lead_task_and_text_come_at_once_and_marketing_email_on_confirming(
    sign_up, desk, staff, importer
):
    desk.publish(flow("form.submitted", sms("Hi"), email("Welcome")))
    confirm = sign_up(WITH_TEXTS, "?source=Instagram")
    [lead], [task] = desk.all(Member), desk.all(StaffTask)
    assert (lead.source, lead.phone, lead.is_unconfirmed) == ("Instagram", NUMBER, True)
    assert (task.text, task.taken_by_id, task.needs_alert) == ("Call", staff.user.id, True)
    assert (task.due_at - task.created_at).total_seconds() == 4 * 3600
    assert messages(importer, (0, 8, 16, 24)) == [("sms", "sent"), ("email", "queued")]
    assert "Held until they confirm" in words(staff.page(f"/members/{lead.id}"))
    confirm()
    assert messages(importer, (24, 32, 40, 48)) == [("sms", "sent"), ("email", "sent")]
    assert len(desk.all(StaffTask)) == len(desk.all(Event, type="form.submitted")) == 1


def test_a_task_after_the_email_is_made_at_once_live_and_in_a_trial(sign_up, desk, importer, owner):
    desk.publish(flow("form.submitted", email("Welcome"), {"type": "staff_task", "text": "Ring"}, sms("Hi")))
    confirm = sign_up(WITH_TEXTS)
    lead = desk.member(None)
    assert len(desk.all(StaffTask, text="Ring")) == 1
    for path in (f"/members/{lead.id}", f"/workflows/main/try?member={lead.id}"):
        assert "Kept this email until they confirm" in words(owner.page(path))
    confirm()
    release_kept_emails.fn()
    assert messages(importer, [0])[0] == ("email", "sent")


def test_a_lead_who_never_confirms_gets_no_marketing_email(sign_up, desk, importer, api):
    desk.publish(flow("form.submitted", email("Welcome")))
    sign_up()
    api("PUT /campaigns/news", {"channel": "email", "subject": "News", "body": "Hello"}, 201)
    api("POST /campaigns/news/send", {})
    enter_audiences(desk.session)
    assert messages(importer, (0, 12)) == [("email", "queued"), ("email", "skipped")]
    assert messages(importer, [24 * 7 + 1]) == [("email", "skipped")] * 2


@pytest.mark.parametrize("by", ["event", "file"])
@pytest.mark.parametrize("ticked", ["y", ""])
def test_an_unconfirmed_sign_up_withholds_no_more_than_it_asked_from_the_addresses_owner(
    sign_up, desk, importer, by, ticked
):
    desk.publish(flow("form.submitted", email("Welcome")))
    sign_up(WITH_TEXTS | {"email_consent": ticked})
    if by == "event":
        desk.post(event("member.created", person()))
    else:
        importer.load("members", "id,email,first_name\nana,ana@example.com,Ana\n")
    assert messages(importer, (0, 1)) == [("email", "sent" if ticked else "skipped")]
    assert desk.member().email_consent == bool(ticked)


UNTICKED = ANA | {"email_consent": ""}
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.mark.parametrize(
    "arrives", ["first", "by event", "by file", "under another name", "as a new address"]
)
def test_an_unticked_box_withholds_nothing_from_someone_who_was_a_member_already(
    sign_up, desk, importer, arrives
):
    ana = event("member.updated", person(joined_at=LONG_AGO))
    if arrives == "first":
        desk.post(ana)
    elif arrives == "as a new address":
        desk.add(email="old@example.com")
    sign_up(UNTICKED | ({"first_name": "Zed"} if arrives == "under another name" else {}))
    if arrives == "by file":
        importer.load("members", f"id,email,first_name,joined_at\nana,ana@example.com,Ana,{LONG_AGO}\n")
    else:
        desk.post(ana)
    assert gets_marketing_email(desk.session, desk.member())


@pytest.mark.parametrize("is_first", [True, False])
def test_an_older_opt_out_stands_when_an_unticked_box_does_not(sign_up, desk, is_first):
    sign_up(UNTICKED)
    events = (
        event("member.unsubscribed", person(), LONG_AGO),
        event("member.updated", person(joined_at=LONG_AGO)),
    )
    for one in events if is_first else reversed(events):
        desk.post(one)
    assert desk.member().status == "unsubscribed"


def test_a_lead_gets_one_task_from_the_form_and_the_recipe(sign_up, desk, importer):
    desk.publish(recipes()["lead-follow-up"].document)
    sign_up()
    desk.post(event("member.created", person("ben")))
    importer.run(3)
    assert sorted(task.text[:16] for task in desk.all(StaffTask)) == ["Call", "Say hello to Ben"]


def test_a_no_to_the_forms_task_ends_the_recipes_journey(sign_up, desk, importer, api):
    desk.publish(recipes()["lead-follow-up"].document)
    sign_up()()
    api(f"POST /tasks/{desk.all(StaffTask)[0].id}/finish", {"outcome": "not_interested"})
    assert messages(importer, (0, 3, 24 * 6)) == []


def test_a_stranger_changes_nothing_of_a_member_but_staff_hear_of_it(sign_up, desk, api):
    desk.add(status="unsubscribed")
    before = api("GET /members/ana/export")
    sign_up(WITH_TEXTS)
    confirm = sign_up(WITH_TEXTS)
    after = api("GET /members/ana/export")
    [task] = after["staff_tasks"]
    assert after | {"staff_tasks": []} == before and len(desk.all(Member)) == 1
    assert "Not confirmed yet" in task["text"] and NUMBER in task["text"]
    confirm()
    [task] = desk.all(StaffTask)
    assert desk.member().status == "subscribed" and "Not confirmed" not in task.text


def test_a_members_number_keeps_its_opt_out_even_if_the_stranger_confirms(sign_up, desk):
    ben = desk.add("ben", phone=NUMBER, sms_consent=True)
    desk.post(event("member.unsubscribed", "ben"))
    decided = len(desk.all(Consent, address=NUMBER))
    confirm = sign_up(WITH_TEXTS)
    assert [member.id for member in desk.all(Member, phone=NUMBER)] == [ben.id]
    assert NUMBER in desk.all(StaffTask)[0].text
    confirm()
    assert not desk.member(None).sms_consent and len(desk.all(Consent, address=NUMBER)) == decided


def test_texts_to_another_country_wait_for_the_confirmation(sign_up, desk):
    confirm = sign_up(WITH_TEXTS | {"phone": "+442079460123"})
    assert not desk.member(None).sms_consent
    confirm()
    assert desk.member(None).sms_consent


def test_a_relative_becomes_a_member_of_their_own_and_takes_the_task(sign_up, desk):
    desk.add()
    confirm = sign_up(ANA | {"first_name": "Leo"})
    assert len(desk.all(Member)) == 1
    confirm()
    [task], leo = desk.all(StaffTask), desk.member(None)
    assert (leo.first_name, task.member_id, leo.email_consent) == ("Leo", leo.id, True)


def test_sending_twice_counts_once_and_the_confirmed_number_wins(sign_up, desk):
    sign_up(WITH_TEXTS)
    sign_up(WITH_TEXTS)
    assert len(desk.all(StaffTask)) == 1
    sign_up(WITH_TEXTS | {"phone": "+12125550124"})()
    lead = desk.member(None)
    assert (lead.phone, lead.sms_consent, lead.email_consent) == ("+12125550124", True, True)
    assert len(desk.all(Event, type="form.submitted")) == 1


def test_a_double_click_makes_one_lead_and_one_task(sign_up, app, studio, desk, visitor):
    def post(_):
        return app.test_client().post(f"/f/{studio.slug}/offer", data=ANA, environ_base=visitor.environ_base)

    with ThreadPoolExecutor(3) as pool:
        assert {response.status_code for response in pool.map(post, range(3))} == {303}
    assert (
        len(desk.all(Member)) == len(desk.all(StaffTask)) == len(desk.all(Event, type="form.submitted")) == 1
    )


def test_an_erased_members_opt_out_stands_until_they_confirm(sign_up, desk, api):
    desk.add(status="unsubscribed")
    api("DELETE /members/ana", status=204)
    confirm = sign_up()
    assert desk.all(Member) == desk.all(StaffTask) == []
    confirm()
    assert desk.member(None).email_consent and len(desk.all(StaffTask)) == 1


def test_a_lead_is_exported_and_erased_with_their_sign_up_and_task(sign_up, desk, api):
    sign_up(query="?source=<b>")
    lead = desk.member(None)
    path = f"/members/{lead.id}"
    assert lead.source == "Offer" and api(f"GET {path}/export")["signups"][0]["email"] == ANA["email"]
    api(f"DELETE {path}", status=204)
    assert desk.all(Signup) == desk.all(StaffTask) == []


def test_a_home_location_must_be_one_of_the_studios(owner, desk):
    desk.define(Location(key="east", name="East"))
    for wrong, why in [("choices", "not one of your locations"), ("kind", "choose “One of several”")]:
        changed = {f"questions-0-{wrong}": {"choices": "East\nMars", "kind": "text"}[wrong]}
        wording = {
            "name": "A",
            "headline": "A",
            "button": "A",
            "thanks": "A",
            "email_wording": "A",
            "sms_wording": "A",
        }
        assert why in words(parsed(owner.post(f"{owner.home}/forms/new", data=wording | HOME | changed)))


@pytest.fixture
def website():
    """The address of a studio's own site, and its one page."""
    home = Response(mimetype="text/html")
    server = make_server("127.0.0.1", 0, home, threaded=True)
    Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}", home
    server.shutdown()
    server.server_close()


def test_a_visitor_rates_and_picks_a_location_on_the_studios_site(
    owner, desk, open_page, live_server, website
):
    desk.define(Location(key="east", name="East"), Location(key="west", name="West"))
    form = save_form(owner, task="Call", **HOME, **question(1, "How fit?", "rating", required="y"))
    code = owner.page("/forms/offer/edit").select_one("[aria-label='Code for your website']")["value"]
    public_url = code.split('"')[1].partition("/f/")[0]
    page = open_page(viewport={"width": 390, "height": 844})
    page.goto(form)
    assert_accessible(page)
    address, home = website
    home.set_data(f"<h1>Our studio</h1>{code.replace(public_url, live_server)}")
    page.goto(address)
    frame = page.frame_locator("iframe")
    frame.get_by_label("First name").fill("Ana")
    frame.get_by_label("Email", exact=True).fill(ANA["email"])
    frame.get_by_label("West").check()
    frame.get_by_label("4 / 5").check()
    frame.get_by_role("button").click()
    expect(frame.get_by_role("heading")).to_have_text("We have your details")
    page.wait_for_function("document.querySelector('iframe').offsetHeight < 400")
    desk.work()
    assert desk.member(None).home_location == desk.all(StaffTask)[0].location == "West"
    assert desk.all(Event, type="form.submitted")[0].payload["data"]["how_fit"] == 4
    assert page.context.cookies() == []
