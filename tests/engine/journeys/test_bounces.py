"""A bounce stops email, and nothing that reaches a member another way."""

import pytest

from tests.support.campaigns import run_campaigns
from tests.support.story import at, delay, do, email, event, flow, person, sms, tag

TEXTING = person(phone="+12125550123", sms_consent=True)
GO = event("custom.go")


def test_a_journey_with_a_text_goes_on_and_can_be_entered_again(play):
    workflow = flow("custom.go", email("One"), delay(days=2), email("Two"), sms("Hi"))
    story = play(workflow, at("1", GO), do("2", "bounce"), at("8", GO), members=[TEXTING])
    assert story.sent == [("1 10:00", "One"), ("3 10:00", "Hi"), ("10 10:00", "Hi")]
    assert (story.skipped, story.ends) == (["no_address"] * 3, ["completed"] * 2)


@pytest.mark.parametrize(
    ("steps", "enters"),
    [
        ([email("Hi"), tag("emailed")], False),
        ([email("Hi"), {"type": "staff_task", "text": "Call"}], True),
        ([{"type": "send_push", "body": "Hi"}], True),
        ([tag("seen")], True),
    ],
)
def test_enrolment_and_entry_agree_on_who_is_kept_out(desk, api, steps, enters):
    desk.add(status="bounced")
    desk.publish(flow("member.created", *steps), "all")
    left_out = api("GET /workflows/all/enrolment")["left_out"]
    desk.post(event("member.created", person("ben", status="bounced")))
    assert left_out == ({} if enters else {"bounced": 1})
    assert len(api("GET /members/ben/export")["journeys"]) == enters


def test_a_text_campaign_reaches_a_member_whose_email_bounced(desk, api, session):
    desk.add(status="bounced", phone="+12125550123", sms_consent=True)
    api("PUT /campaigns/news", {"channel": "sms", "body": "Hello"}, 201)
    assert api("GET /campaigns/news/audience")["reached"] == {"sms": 1}
    api("POST /campaigns/news/send")
    run_campaigns(session)
    assert len(api("GET /members/ana/export")["messages"]) == 1
