from datetime import time

import pytest
from sqlalchemy import select

from engine.core import utcnow
from engine.models import ApiKey, CustomField, Location, Term
from engine.services.accounts.api_keys import find_api_key
from engine.services.publishing import publish
from engine.workflows.drafts import save_document
from tests.support.admin import parsed

DETAILS = {"name": "Lotus", "timezone": "Europe/London", "country": "GB", "currency": "GBP", "language": "fr"}
RULES = {
    "texts_from": "00:00",
    "texts_from_on_sunday": "11:00",
    "texts_until": "21:00",
    "daily_message_cap": "2",
}


@pytest.fixture
def post(owner):
    return lambda path, /, **data: owner.post(f"{owner.home}/settings/{path}", data=data)


def refused_fields(response):
    assert response.status_code == 422
    return [field["name"] for field in parsed(response).select("[aria-invalid]")]


def test_studio_details_are_saved_and_workers_told(post, session, studio, owner):
    revision = studio.revision
    post("studio", **DETAILS, website="lotus.example.com", address=" 1 High St ")
    session.refresh(studio)
    assert (studio.name, studio.timezone, studio.address) == ("Lotus", "Europe/London", "1 High St")
    assert studio.website == "https://lotus.example.com"
    assert studio.revision != revision
    assert "“Time zone”" in owner.page("/settings/audit-log").text


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": " "},
        {"timezone": "Mars/Base"},
        {"website": "javascript://example.com/%0Aalert(1)"},
        {"country": "ZZ"},
    ],
)
def test_wrong_studio_details_are_refused_at_their_field(post, wrong):
    assert refused_fields(post("studio", **DETAILS | wrong)) == [*wrong]


def test_sending_rules_leave_an_open_window_and_allow_a_message(post, session, studio):
    for wrong in ({"texts_until": "11:00"}, {"daily_message_cap": "0"}, {"texts_from": "soon"}):
        assert refused_fields(post("sending-rules", **RULES | wrong)) == [*wrong]
    post("sending-rules", **RULES)
    session.refresh(studio)
    assert (studio.texts_from, studio.texts_until, studio.daily_message_cap) == (time(0), time(21), 2)


def test_a_location_of_any_name_is_added_renamed_and_deleted(post, session, owner, outsider):
    name = "../<b>Up</b> & Down?"
    post("locations/new", name=f" {name}", timezone="", coordinates="0, -74.006")
    assert session.execute(select(Location.key, Location.latitude, Location.longitude)).all() == [
        (name.lower(), 0, -74.006)
    ]
    link = owner.page("/settings/locations").select_one(".title-link")
    assert link.text == name
    assert outsider.get(link["href"].replace(owner.home, outsider.home)).status_code == 404
    assert parsed(owner.get(link["href"])).select_one("#coordinates")["value"] == "0.0, -74.006"

    owner.post(link["href"], data={"name": "Uptown", "timezone": "America/Chicago", "coordinates": ""})
    assert session.execute(select(Location.key, Location.timezone, Location.latitude)).all() == [
        ("uptown", "America/Chicago", None)
    ]
    post("locations/delete?key=uptown")
    assert not session.scalar(select(Location))


def test_a_repeated_name_or_impossible_coordinates_are_refused(post):
    post("locations/new", name="Downtown", timezone="")
    assert refused_fields(post("locations/new", name="DOWNTOWN", timezone="")) == ["name"]
    for wrong in ("91, 0", "nan, 0", "north", "1, 2, 3"):
        assert refused_fields(post("locations/new", name="Pier", timezone="", coordinates=wrong)) == [
            "coordinates"
        ]


def test_locations_seen_in_bookings_are_offered_until_added(post, session, owner):
    session.add_all(Term(kind="location", key=name.lower(), label=name) for name in ("Pier", "Uptown"))
    session.commit()
    post("locations/new", name="pier", timezone="")
    offered = owner.page("/settings/locations").select("a[href*='?name=']")
    assert [link.text for link in offered] == ["Uptown"]


def test_a_custom_field_gets_a_key_from_its_name_unless_given_one(post, session):
    for name, key in (("Coach’s café", ""), ("Coachs cafe!", ""), ("目標", ""), ("Plan", "planType")):
        post("custom-fields/new", name=name, key=key, type="text")
    assert set(session.scalars(select(CustomField.key))) == {
        "coachs_cafe",
        "coachs_cafe_2",
        "field",
        "planType",
    }
    assert refused_fields(post("custom-fields/new", name="plan", type="date")) == ["name"]
    for key in ("planType", "it's"):
        assert refused_fields(post("custom-fields/new", name="Other", key=key, type="date")) == ["key"]


def test_a_renamed_field_keeps_its_key(post, session):
    post("custom-fields/new", name="Plan", type="text")
    post("custom-fields/plan/edit", name="Tier", key="tier", type="number")
    assert session.execute(select(CustomField.key, CustomField.name, CustomField.type)).all() == [
        ("plan", "Tier", "number")
    ]
    post("custom-fields/plan/delete")
    assert not session.scalar(select(CustomField))


def test_what_a_live_workflow_uses_cannot_be_taken_away(post, session):
    post("custom-fields/new", name="Visits", type="number")
    post("locations/new", name="Pier", timezone="", coordinates="40, -74")
    near = {"field": "member.address", "operator": "within_distance", "value": {"location": "Pier", "km": 2}}
    keen = {"field": "member.fields.visits", "operator": "gt", "value": 3}
    document = {
        "name": "Keen neighbours",
        "entry": "once",
        "trigger": {"event": "member.created", "if": {"and": [near, keen]}},
        "steps": [{"type": "add_tag", "tag": "keen"}],
    }
    publish(session, save_document(session, "keen", document, "Test", utcnow()), "Test", utcnow())
    session.commit()

    for refused in (
        post("custom-fields/visits/delete"),
        post("custom-fields/visits/edit", name="Visits", type="date"),
        post("locations/delete?key=pier"),
        post("locations/edit?key=pier", name="Pier", timezone="", coordinates=""),
    ):
        assert refused.status_code in (409, 422) and "Keen neighbours" in refused.text
    assert session.execute(select(Location.key, Location.latitude)).all() == [("pier", 40)]
    assert session.scalars(select(CustomField.type)).all() == ["number"]


def test_an_api_key_is_shown_once_stored_as_a_digest_and_revoked(post, session, studio, owner):
    secret = parsed(post("api-keys", name="Booking", scopes="all")).select_one(
        "input[aria-label='New API key']"
    )["value"]
    key, _ = find_api_key(session, secret)
    assert key.studio_id == studio.id
    assert secret not in str(session.execute(select(ApiKey.__table__)).all())
    assert secret not in str(owner.page("/settings/api-keys"))
    post(f"api-keys/{key.id}/revoke")
    assert find_api_key(session, secret) is None
