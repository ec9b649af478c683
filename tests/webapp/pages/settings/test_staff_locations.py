"""Staff who are limited to locations: who sets that, whom they see, and what they can do."""

from urllib.parse import urlsplit

import pytest
from sqlalchemy import select, update

from engine.core import raw, utcnow
from engine.delivery.conversations import note_reply
from engine.models import (
    Invitation,
    Location,
    Note,
    Reply,
    Segment,
    StaffTask,
    Teammate,
)
from engine.services import staff_actions
from engine.services.accounts.staff_locations import teammates_who_see
from engine.services.definitions import delete_definition, save_location, save_segment
from tests.support.admin import PASSWORD, assert_accessible, parsed, unique_email
from tests.support.desk import words
from tests.support.locations import add_member, downtown_staff
from tests.support.routes import TEXTED, saved


@pytest.fixture
def desk(app, session, studio):
    return downtown_staff(app, session, studio)


def listed(client, query=""):
    links = client.page(f"/members{query}").select("tbody a.title-link")
    return {link.get_text(strip=True).split()[0] for link in links}


def limit(admin, client, *keys):
    return admin.post(
        f"{admin.home}/settings/team/{client.user.id}/locations",
        data={"locations": [*keys], "csrf_token": ""},
    )


def test_lists_search_and_counts_hold_their_members_and_those_with_no_location(desk, staff, session):
    add_member(session, "Home", "DOWNTOWN", booked=["Uptown"])
    add_member(session, "Spelt", "main st")
    add_member(session, "Visitor", "Uptown", booked=["Uptown", "Downtown"])
    add_member(session, "Buyer", "Uptown", bought=["Main St"])
    add_member(session, "Nowhere", booked=[None])
    add_member(session, "Away", "Uptown", booked=[None])
    add_member(session, "Regular", booked=["Uptown"])
    add_member(session, "Unsaved", "Harbour")
    everyone = {"field": "member.last_name", "operator": "eq", "value": "Lee"}
    segment = save_segment(session, Segment(), "Lees", everyone, utcnow())
    session.commit()
    for query in ("", "?q=lee", f"?segment={segment.key}"):
        assert listed(desk, query) == {"Home", "Spelt", "Visitor", "Buyer", "Nowhere"}
    for path in ("/members/count", f"/segments/{segment.key}/count"):
        assert "5 members" in desk.page(path).text
        assert "8 members" in staff.page(path).text


def test_a_shared_members_tasks_show_only_where_they_are_to_be_done(desk, session):
    member = add_member(session, "Visitor", "Uptown", booked=["Downtown"])
    for place in ("Downtown", "Uptown", None):
        session.add(StaffTask(member_id=member.id, text=f"Call from {place}", author="Test", location=place))
    session.commit()
    for path in ("/tasks", f"/members/{member.id}"):
        text = desk.page(path).text
        assert "from Downtown" in text and "from None" in text and "from Uptown" not in text


def test_a_reply_that_is_no_one_members_shows_unless_its_number_is_another_locations(desk, session):
    numbers = {"stranger": "+12025550101", "ours": "+12025550102", "theirs": "+12025550103"}
    add_member(session, "Home", "Downtown", phone=numbers["ours"])
    for number in ("ours", "theirs", "theirs"):
        add_member(session, "Away", "Uptown", phone=numbers[number])
    for name, number in numbers.items():
        note_reply(session, saved(session, Reply(**TEXTED | {"address": number, "body": f"from-{name}"})))
    session.commit()
    text = desk.page("/conversations").text
    assert "from-stranger" in text and "from-ours" in text
    assert "from-theirs" not in text and "Away" not in text


def test_a_stop_that_they_record_reaches_a_member_of_another_location_with_that_number(desk, session):
    ours = add_member(session, "Home", "Downtown", phone=TEXTED["address"], sms_consent=True)
    theirs = add_member(session, "Away", "Uptown", phone=TEXTED["address"], sms_consent=True)
    reply = saved(session, Reply(**TEXTED))
    session.commit()
    assert desk.post(f"{desk.home}/replies/{reply.id}/review", data={"opt_out": "yes"}).status_code == 303
    stopped = raw(session).execute("SELECT member_id FROM events WHERE studio_id = %s", [desk.studio.id])
    assert {member_id for (member_id,) in stopped} == {ours.id, theirs.id}


def test_an_opt_out_made_at_another_location_shows_for_the_address_they_share(desk, staff, session):
    ours = add_member(session, "Home", "Downtown", email="lee@example.com")
    staff_actions.unsubscribe(
        session, add_member(session, "Away", "Uptown", email=ours.email), "Test", utcnow()
    )
    session.commit()
    mine, whole = (client.page(f"/members/{ours.id}").select_one("#details").text for client in (desk, staff))
    assert mine == whole
    assert "Away" not in desk.page(f"/members/{ours.id}/consent").text


def test_they_add_and_change_members_without_learning_of_others(desk, session):
    add_member(session, "Away", "Uptown", email="away@example.com", external_id="7")
    assert desk.page("/members/new").select_one("#home_location")["value"] == "Downtown"
    for taken in ({"email": "away@example.com"}, {"member_id": "7"}):
        refused = desk.post(f"{desk.home}/members/new", data={"first_name": "New", **taken})
        assert (
            refused.status_code == 422 and "already has this" in refused.text and "Away" not in refused.text
        )
    added = desk.post(f"{desk.home}/members/new", data={"first_name": "New", "home_location": "Downtown"})
    for path, data in (("tags", {"tag": "vip"}), ("notes", {"text": "Knee"})):
        assert desk.post(f"{added.location}/{path}", data=data).status_code == 303
    assert session.scalar(select(Note.text)) == "Knee" and listed(desk, "?tag=vip") == {"New"}
    moved = desk.post(f"{added.location}/edit", data={"home_location": "Uptown"}, follow_redirects=True)
    assert "They belong to another location" in moved.text and not listed(desk)


def test_an_admin_changes_and_lifts_a_limit_and_has_none(desk, admin, session):
    (
        add_member(session, "Home", "Downtown"),
        add_member(session, "Away", "Uptown"),
        add_member(session, "Far", "Harbour"),
    )
    assert "Only Downtown" in admin.page("/settings/team").text
    limit(admin, desk, "uptown", "downtown")
    assert listed(desk) == {"Home", "Away"}
    assert "access to Downtown and Uptown" in admin.page("/settings/audit-log").text
    assert limit(admin, desk, "moon").status_code == limit(admin, admin, "uptown").status_code == 422
    for role, count in (("admin", 3), ("staff", 2)):
        admin.post(f"{admin.home}/settings/team/{desk.user.id}/role", data={"role": role})
        assert len(listed(desk)) == count
    limit(admin, desk)
    assert len(listed(desk)) == 3


def test_renaming_or_deleting_a_location_never_widens_a_limit(desk, admin, session):
    (
        add_member(session, "Home", "Downtown"),
        add_member(session, "Renamed", "Centre"),
        add_member(session, "Away", "Uptown"),
    )
    location = session.scalar(select(Location).filter_by(key="downtown"))
    save_location(session, location, "Centre", {"latitude": None, "longitude": None}, utcnow())
    session.commit()
    assert listed(desk) == {"Home", "Renamed"}
    delete_definition(session, Location, "centre", utcnow())
    session.commit()
    assert listed(desk) == {"Renamed"}
    page = admin.page(f"/settings/team/{desk.user.id}/locations")
    assert page.select_one("[name=locations][checked]").parent.text == "centre (deleted)"


def test_an_invitation_limits_them_from_their_first_page(desk, admin, visitor, session):
    email, team = unique_email(), f"{admin.home}/settings/team"
    data = {"email": email, "role": "admin", "locations": ["uptown"]}
    assert admin.post(team, data=data).status_code == 422
    page = parsed(admin.post(team, data=data | {"role": "staff"}))
    again = next(form for form in page.select("form") if "Invite again" in form.text)
    page = parsed(admin.post(team, data={one["name"]: one["value"] for one in again.select("input")}))
    assert session.scalar(select(Invitation.locations)) == ["uptown"]
    link = urlsplit(page.select_one("[aria-label='Invitation link']")["value"]).path
    visitor.post(link, data={"name": "Guest", "email": email, "password": PASSWORD})
    assert "You see the members of Uptown" in visitor.get(f"{admin.home}/").text


def test_no_filter_offers_them_another_location(desk, staff, session):
    add_member(session, "Home", "Downtown")
    for path in ("/members", "/classes", "/tasks"):
        assert "Uptown" in staff.page(path).text and "Uptown" not in desk.page(path).text


def test_who_on_the_team_sees_a_member(desk, staff, owner, session):
    everyone = {desk.user.id, staff.user.id, owner.user.id}
    assert teammates_who_see(session, add_member(session, "Home", "Downtown").id) == everyone
    assert teammates_who_see(session, add_member(session, "Away", "Uptown").id) == everyone - {desk.user.id}


def test_an_owner_limits_someone_on_a_phone(desk, owner, open_page, session):
    session.execute(update(Teammate).values(locations=None))
    add_member(session, "Home", "Downtown"), add_member(session, "Away", "Uptown")
    phone = {"viewport": {"width": 390, "height": 800}}
    page = open_page(owner, **phone)
    page.goto("settings/team")
    page.get_by_role("button", name="Staff", exact=True).click()
    page.get_by_role("link", name="Limit to locations").click()
    page.get_by_label("Uptown").check()
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Dee Desk now sees Uptown.").wait_for()
    assert listed(desk) == {"Away"}


def test_home_says_that_there_are_no_members_until_they_can_see_one(desk, staff, outsider, session):
    def is_empty(client):
        return "No members yet" in words(client.page("/"))

    add_member(session, "Away", "Uptown")
    assert is_empty(desk) and is_empty(outsider) and not is_empty(staff)
    add_member(session, "Home", "Downtown")
    assert not is_empty(desk) and is_empty(outsider)
