"""The condition builder and the composer on their own, as the segment and template pages use them."""

import json

import pytest
from sqlalchemy import select

from engine.core import utcnow
from engine.core.settings import settings
from engine.models import Location, Member, Package, Template
from engine.workflows.setup_changes import changing_setup
from tests.support.admin import parsed
from tests.support.editor import SCRIPT, fields_of
from tests.support.smtp_sink import SmtpSink
from webapp.pages.editor.composer.sms import sms_size

ANA = {"field": "member.first_name", "operator": "eq", "value": "Ana"}
VIP = {"field": "member.tags", "operator": "has", "value": "vip"}


class Builder:
    def __init__(self, client, condition):
        self.client, self.fields = client, {"who": json.dumps(condition)}
        self.change()

    def change(self, act=None, **changes):
        data = self.fields | {f"who.{name.replace('_', '.')}": value for name, value in changes.items()}
        url = f"{self.client.home}/builders/condition?name=who&label=Who"
        response = self.client.post(url, data=data | {"act": f"who.{act}"})
        assert response.status_code == 200, response.text
        self.page = parsed(response)
        self.fields = fields_of(self.page)
        return json.loads(self.fields["who"])


@pytest.mark.parametrize(
    "condition",
    [
        None,
        ANA,
        {"not": VIP},
        {"or": [ANA]},
        {"not": {"or": [ANA, {"and": [VIP, {"not": ANA}]}]}},
        {
            "field": "orders.sum",
            "operator": "gt",
            "value": "99.90",
            "filters": {"within": {"weeks": 1, "days": 2}},
        },
        {"field": "member.joined_at", "operator": "before", "value": "2027-01-01T10:00:00Z"},
        {"field": "member.source", "operator": "in", "value": ["Web", " Walk-in "]},
    ],
)
def test_a_condition_that_nobody_touches_stays_as_it_is(owner, condition):
    assert Builder(owner, condition).change() == condition


def test_nested_groups_are_built_and_taken_apart(owner):
    builder = Builder(owner, None)
    builder.change("add")
    builder.change(**{"0_field": "member.first_name"})
    assert builder.change(**{"0_value": "Ana"}) == ANA
    builder.change("group")
    builder.change("1.1.remove", **{"1_0_field": "member.tags"})
    made = builder.change(**{"1_0_value": "vip", "1_0_operator": "not:has", "joiner": "or"})
    assert made == {"or": [ANA, {"or": [{"not": VIP}]}]}
    assert builder.change("1.0.remove") == ANA


def test_only_fitting_fields_and_operators_are_offered(owner):
    page = Builder(owner, {"field": "member.credits_left", "operator": "lt", "value": 2}).page
    fields = {option["value"] for option in page.select("[name='who.0.field'] option")}
    operators = {option["value"] for option in page.select("[name='who.0.operator'] option")}
    assert "member.birthday" in fields and not {"booking.class_name", "last_email.opened"} & fields
    assert "gte" in operators and "contains" not in operators


def test_a_distance_also_counts_members_without_coordinates(owner, outsider, session):
    with changing_setup(session, utcnow()):
        session.add(Location(key="soho", name="Soho", latitude=40.72, longitude=-74.0))
    session.add_all(
        [Member(latitude=40.73, longitude=-74.0), Member(latitude=1, longitude=1), Member(), Member()]
    )
    session.commit()
    near = {"field": "member.address", "operator": "within_distance", "value": {"location": "Soho", "km": 5}}
    text = parsed(owner.post(f"{owner.home}/builders/count", data={"counted": json.dumps(near)})).text
    assert "1 member matches now" in text and "2 members have no coordinates" in text


def test_the_preview_is_for_the_chosen_member_of_this_studio(owner, outsider, session):
    session.add_all([ana := Member(first_name="<b>Ana</b>"), Member(first_name="Ben")])
    session.commit()
    data = {
        "subject": "Hi {{ member.first_name }}",
        "body": "{{ booking.class_name }}",
        "preview.search": "ana",
    }

    def preview(client, **more):
        return parsed(client.post(f"{client.home}/builders/composer", data=data | more))

    [choice] = preview(owner).select("[data-act^='preview.']")
    assert choice["data-act"] == f"preview.as.{ana.id}"
    assert preview(owner, act=choice["data-act"]).select_one(".preview-subject").text == "Hi <b>Ana</b>"
    assert preview(outsider, act=choice["data-act"]).select_one(".preview-subject").text == "Hi Alex"


def test_the_preview_shows_details_that_come_from_the_members_records(owner, session):
    session.add(ana := Member(first_name="Ana"))
    session.flush()
    session.add(Package(member_id=ana.id, external_id="p1", state="active", credits_left=7))
    session.commit()
    data = {"subject": "{{ member.credits_left }} left", "body": "Book one"}
    preview = parsed(owner.post(f"{owner.home}/builders/composer", data=data))
    assert preview.select_one(".preview-subject").text == "7 left"


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("a" * 160, 1),
        ("a" * 161, 2),
        ("a" * 307, 3),
        ("€" * 80, 1),
        ("€" * 153, 3),
        ("’" * 70, 1),
        ("🙂" * 36, 2),
    ],
)
def test_text_messages_are_counted_in_segments(text, segments):
    assert sms_size(text).segments == segments


def test_a_test_email_goes_to_the_person_asking_and_not_to_the_member(owner, session, monkeypatch):
    session.add(Member(first_name="Ana", email="ana@example.com"))
    session.commit()
    data = {
        "subject": "Hi {{ First name }}",
        "body": "See you at **{{ Class }}**",
        "preview.address": "x@example.com",
    }
    url = f"{owner.home}/builders/test?channel=email&record=booking"
    assert "Add a provider" in owner.post(url, data=data, headers=SCRIPT).text
    with SmtpSink() as sink:
        monkeypatch.setattr(settings(), "smtp_url", sink.url)
        monkeypatch.setattr(settings(), "mail_from", "hello@studios.example")
        assert owner.post(url, data=data, headers=SCRIPT).status_code == 204
        assert owner.post(f"{url}&records=booking&is_service=1", data=data, headers=SCRIPT).status_code == 204
        mail, service = sink.wait_for(2)
    assert ("Unsubscribe" in mail.html, "Unsubscribe" in service.html) == (True, False)
    assert (mail.parsed["To"], mail.subject) == (owner.user.email, "[Test] Hi Ana")
    assert "<strong>Morning Flow</strong>" in mail.html


def test_a_saved_template_holds_paths_and_shows_names(owner, session):
    owner.post(f"{owner.home}/templates/new", data={"name": "Hello", "body": "Hi {{ First name }}"})
    assert session.scalar(select(Template.body)) == "Hi {{ member.first_name }}"
    assert fields_of(owner.page("/templates/hello/edit"))["body"] == "Hi {{ First name }}"
