"""Messaging a class."""

import pytest

from engine.campaigns import sending
from engine.core import DAY, utcnow
from engine.models import Campaign, Message
from tests.support.admin import parsed
from tests.support.api import pointers
from tests.support.campaigns import NEWS, enter_audiences, run_campaigns
from tests.support.classes import class_at, spin
from tests.support.desk import words
from tests.support.story import event, person

LATE = {"body": "Running late, {{ member.first_name }}"}


@pytest.fixture
def path(desk, session):
    starts_at = utcnow() + DAY
    desk.post(
        spin("created", person("ana", phone="+12025550142", sms_consent=True), starts_at),
        spin("created", person("ben", phone="+12025550143"), starts_at),
        spin("created", {"id": "cy", "first_name": "Cy", "phone": "+12025550144"}, starts_at),
        spin("waitlist.joined", "di", starts_at),
        spin("cancelled", "ed", starts_at),
        event("member.unsubscribed", "ben"),
    )
    return f"/classes/{class_at(session, starts_at).key}"


def sent(desk, **later):
    run_campaigns(desk.session, **later)
    return sorted((m.address, m.purpose, m.body) for m in desk.all(Message, status="sent"))


@pytest.mark.parametrize(("hours", "skipped"), [(24.5, 0), (25.5, 2)])
def test_one_that_is_held_up_goes_only_until_the_class_is_over(desk, api, path, hours, skipped):
    api(f"POST {path}/messages", LATE, 202)
    enter_audiences(desk.session)
    assert len(sent(desk, hours=hours)) == 2 - skipped
    report = api(f"GET /campaigns/{desk.all(Campaign)[0].key}")
    assert report["remaining"] == 0 and report["skipped_because"].get("too_late", 0) >= skipped


def test_it_texts_emails_the_rest_and_goes_once(desk, api, path):
    first = api(f"POST {path}/messages", LATE, 202)
    desk.post(spin("created", "gus", utcnow() + DAY))
    assert api(f"POST {path}/messages", LATE, 202) == first | {"duplicate": True}
    assert sent(desk) == [
        ("+12025550142", "service", "Running late, Ana"),
        ("ben@example.com", "service", "Running late, Ben"),
    ]
    api(f"POST {path}/messages", LATE | {"id": "again", "waitlist": True}, 202)
    assert len(found := sent(desk)) == 5 and found[-1][0] == "di@example.com"


def test_without_a_provider_of_texts_everyone_is_emailed(desk, api, path, sink):
    api(f"POST {path}/messages", LATE, 202)
    assert [address for address, *_ in sent(desk)] == ["ana@example.com", "ben@example.com"]


def test_it_does_not_wait_for_a_newsletter(desk, api, path, session, monkeypatch):
    monkeypatch.setattr(sending, "_LOW_WATER", 0)
    api("PUT /campaigns/news", NEWS, 201)
    api("POST /campaigns/news/send")
    api(f"POST {path}/messages", LATE, 202)
    enter_audiences(session)
    assert {message.purpose for message in desk.all(Message)} == {"service"}


def test_a_mistake_is_named_once_and_leaves_nothing(desk, api, path):
    for body in ("Hi {{ member.nickname }}", " "):
        assert pointers(api(f"POST {path}/messages", {"body": body}, 422)) == ["/body"]
    assert not desk.all(Campaign)


def test_staff_see_whom_it_misses_and_can_undo_only_in_time(desk, staff, path):
    page, url = staff.page(f"{path}/message"), f"{staff.home}{path}/message"
    assert "Send to 2 members 1 by text and 1 by email." in words(page)
    assert "1 member would not get it Cy (202) 555-0144" in words(page)
    form = {"body": "Oops", "subject": "Spin", "token": page.select_one("[name=token]")["value"]}
    for _ in range(2):
        staff.post(url, data=form)
    [undo] = [one["action"] for one in staff.page(path).select("form[action$=undo]")]
    assert parsed(staff.get(staff.post(undo).location)).textarea.text.strip() == "Oops"
    assert "This message was undone" in staff.post(url, data=form).text and not sent(desk, minutes=1)
    staff.post(url, data=form | {"token": "new"})
    undo = staff.page(path).select_one("form[action$=undo]")["action"]
    assert len(sent(desk, minutes=1)) == 2 and staff.post(undo).status_code == 409
    assert "Sent to 2 of 3 members" in words(staff.page(path))


def test_staff_cannot_undo_an_admins_campaign(api, staff):
    api("PUT /campaigns/news", NEWS, 201)
    assert staff.post(f"{staff.home}/members/messages/news/undo").status_code == 404


def test_a_class_that_the_booking_system_has_called_off_can_still_be_told(desk, staff, session):
    starts_at = utcnow() + DAY
    desk.post(*(spin("cancelled", name, starts_at) for name in ("ana", "ben")))
    path = f"/classes/{class_at(session, starts_at).key}/message"
    page = staff.page(path)
    assert page.select_one("[name=cancelled][checked]") and "Send to 2 members" in words(page)
    form = {"body": "Sorry", "subject": "Spin"}
    assert "There is nobody to send it to" in staff.post(staff.home + path, data=form).text
    staff.post(staff.home + path, data=form | {"cancelled": "y"})
    assert len(sent(desk, minutes=1)) == 2
