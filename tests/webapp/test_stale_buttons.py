"""A button on a page that was left open undoes nothing that a colleague has done since."""

from engine.models import Import, Reply, StaffTask
from tests.support.editor import fields_of
from tests.support.jobs import run_jobs
from tests.support.story import email, flow
from tests.support.twilio import NUMBER
from tests.webapp.pages.test_imports import upload


def button(client, path, label):
    """Opens the page now, and returns the function that presses its button."""
    [form] = [
        one
        for one in client.page(path).select("form")
        if any(label in each.text for each in one.select("button"))
    ]
    return lambda **typed: client.post(form["action"], data=fields_of(form) | typed).status_code


def test_an_imports_review_keeps_a_colleagues_choices(owner, admin, session, desk):
    address = upload(owner, session, "members", "id,first_name\n1,Ana\n")
    shown = fields_of(owner.page(address.removeprefix(owner.home)).select_one("[data-review]"))
    theirs = {"seen": shown["seen"], "column-0": "id", "column-1": "last_name"}
    assert admin.post(f"{address}/check", data=theirs).status_code == 303
    run_jobs(session)
    assert {owner.post(f"{address}/{act}", data=shown).status_code for act in ("check", "confirm")} == {409}
    assert desk.all(Import)[0].options["mapping"]["first_name"] == "last_name"
    shown = fields_of(owner.page(address.removeprefix(owner.home)).select_one("[data-review]"))
    assert owner.post(f"{address}/confirm", data=shown).status_code == 303


def test_texts_that_a_colleague_stopped_stay_stopped(staff, admin, desk, twilio):
    desk.add(phone=NUMBER, sms_consent=True)
    twilio.reply("Too many texts")
    mine = button(staff, "/conversations?show=review", "Not an opt-out")
    assert button(admin, "/conversations?show=review", "Stop texts")() == 303
    assert mine() == 409 and desk.all(Reply)[0].is_opt_out


def test_a_task_that_has_changed_hands_is_not_handed_back(staff, admin, desk):
    desk.session.add(StaffTask(member_id=desk.add().id, text="Call", author="Test"))
    desk.session.commit()
    assert button(staff, "/tasks", "Take")() == 303
    mine = button(staff, "/tasks", "Hand back")
    assert [button(admin, "/tasks", label)() for label in ("Hand back", "Take")] == [303, 303]
    assert mine() == 409 and desk.all(StaffTask)[0].taken_by_id == admin.user.id


def test_what_was_just_rewritten_is_not_deleted(owner, api):
    for path, saved in (
        ("/templates/hello/edit", "PUT /templates/hello"),
        ("/campaigns/hello", "PUT /campaigns/hello"),
    ):
        wording = {"name": "Hello", "subject": "Hi", "body": "Old"} | (
            {"channel": "email"} if "campaigns" in path else {}
        )
        api(saved, wording, 201)
        mine = button(owner, path, "Delete")
        api(saved, wording | {"body": "New"})
        assert (mine(), button(owner, path, "Delete")()) == (409, 303)


def test_nobody_is_enrolled_in_a_version_that_was_not_counted(owner, desk):
    desk.add()
    desk.publish(flow("member.created", email("Old")))
    shown = fields_of(owner.page("/workflows/main/enrol").select_one("form:has([name=seen])"))
    desk.publish(flow("member.created", email("New")))
    assert owner.post(f"{owner.home}/workflows/main/enrol", data=shown).status_code == 409
