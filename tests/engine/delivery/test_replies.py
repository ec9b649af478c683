"""Replies by text: what is kept, what stops texts, and what staff can decide."""

from datetime import time, timedelta

import pytest

from engine.core import utcnow
from engine.models import Message, Reply, Suppression
from engine.operations.retention import FORGOTTEN, forget_before
from engine.services.erasure import erase_member
from engine.services.exports import everything_about
from tests.support.admin import assert_accessible
from tests.support.inbox import close_all
from tests.support.outbox import TEXT, advance, deliver, every, member, members, post, start, texting
from tests.support.twilio import NUMBER

STRANGER = "+12025550199"


@pytest.fixture(autouse=True)
def ana(session, studio, twilio):
    studio.texts_from, studio.texts_from_on_sunday, studio.texts_until = time.min, time.min, time.max
    studio.daily_message_cap = 20
    post(session, {"type": "member.created", "member": texting()})
    return members(session)["ana"]


def text(session, purpose="marketing", name="ana"):
    """Closes every conversation, has a workflow text the member, and returns the message's status."""
    close_all(session)
    start(session, [TEXT], [member(name)], purpose=purpose)
    return deliver(session, "sms")[-1].status


@pytest.fixture
def review(session, staff):
    def review(index, answer, status=303):
        url = f"{staff.home}/replies/{every(session, Reply)[index].id}/review"
        assert staff.post(url, data={"opt_out": answer}).status_code == status
        advance(session)

    return review


def to_review(staff):
    return [words.text for words in staff.page("/conversations?show=review").select("main .prewrap")]


def test_every_reply_is_kept_once_and_answered_with_empty_twiml(session, twilio, staff, ana):
    text(session)
    for _ in range(2):
        response = twilio.reply("Can I move to <b>7am</b>?\nThanks\0", sid="SMa")
        assert response.mimetype == "text/xml" and response.text.endswith("<Response></Response>")
    twilio.reply("", STRANGER, NumMedia="2")
    own, strangers = every(session, Reply)
    assert (own.member_id, own.message_id) == (ana.id, every(session, Message)[0].id)
    assert (strangers.member_id, strangers.address, strangers.attachments) == (None, STRANGER, 2)
    for path in (f"/conversations/members/{ana.id}", f"/members/{ana.id}"):
        assert "Can I move to <b>7am</b>?\nThanks" in staff.page(path).main.text
    assert not to_review(staff)


@pytest.mark.parametrize(
    "body", ["Cancel 6:30", "End?", "Please cancel my membership", "Don't stop texting me"]
)
def test_a_keyword_among_other_words_stops_nothing(session, twilio, body):
    twilio.reply(body)
    assert text(session) == "sent"


def test_only_the_members_whole_keyword_lifts_a_stop(session, twilio, review):
    twilio.reply("STOP.")
    twilio.reply("Yes 6:30")
    twilio.reply("Please stop")
    review(0, "no", 409)
    review(2, "no")
    assert text(session, "service") == "skipped"
    twilio.reply("Yes")
    assert text(session) == "sent"


def test_what_twilio_has_enforced_counts_whatever_the_words(session, twilio):
    twilio.reply("Arrêt", OptOutType="STOP")
    assert text(session, "service") == "skipped"
    twilio.reply("Reprendre", OptOutType="START")
    assert text(session) == "sent"


def test_an_opt_out_in_ordinary_words_stops_texts_until_staff_undo_it(session, twilio, staff, review):
    twilio.reply("Please stop texting me", sid="SMa")
    twilio.reply("Yes")
    assert text(session, "service") == "skipped" and to_review(staff) == ["Please stop texting me"]
    assert "1 reply" in staff.page("/attention").main.text
    review(0, "no")
    twilio.reply("Please stop texting me", sid="SMa")
    assert text(session) == "sent" and not to_review(staff)


def test_undoing_one_opt_out_leaves_another(session, twilio, review):
    twilio.reply("Please stop")
    twilio.reply("No me manden más mensajes")
    review(0, "no")
    assert text(session) == "skipped"
    review(1, "no")
    assert text(session) == "sent"


def test_undoing_lifts_no_older_stop_and_gives_no_consent(session, twilio, review):
    twilio.answers = [(400, {"code": 21610, "message": "Unsubscribed recipient"}, {})]
    text(session)
    post(session, {"type": "member.created", "member": member("ben", phone=STRANGER)})
    for index, number in enumerate((NUMBER, STRANGER)):
        twilio.reply("Please stop", number)
        review(index, "no")
    assert [text(session, name=name) for name in ("ana", "ben")] == ["skipped", "skipped"]


def test_a_strangers_opt_out_holds_when_they_become_a_member(session, twilio):
    twilio.reply("Wrong number", STRANGER)
    post(session, {"type": "member.created", "member": texting("ben", STRANGER)})
    assert text(session, name="ben") == "skipped"


@pytest.mark.parametrize(("answer", "status"), [("no", "sent"), ("yes", "skipped")])
def test_a_doubtful_reply_holds_marketing_texts_until_staff_decide(session, twilio, review, answer, status):
    twilio.reply("Too many texts")
    twilio.reply("Not interested")
    assert (text(session), text(session, "service")) == ("queued", "sent")
    review(0, "no")
    assert deliver(session, "sms")[0].status == "queued"
    review(1, answer)
    assert deliver(session, "sms")[0].status == status


@pytest.mark.parametrize(("keyword", "status"), [("START", "sent"), ("STOP", "skipped")])
def test_a_keyword_settles_a_doubt(session, twilio, staff, keyword, status):
    twilio.reply("Too many texts")
    text(session)
    twilio.reply(keyword)
    assert deliver(session, "sms")[0].status == status and not to_review(staff)


def test_staff_can_mark_an_opt_out_that_was_missed_unless_a_start_followed(session, twilio, review):
    twilio.reply("Non scrivetemi")
    review(0, "yes")
    assert text(session) == "skipped"
    review(0, "no")
    assert text(session) == "sent"
    twilio.reply("START")
    review(0, "yes", 409)


def test_replies_are_exported_and_erased_with_their_member(session, twilio, ana):
    twilio.reply("Before joining", STRANGER)
    twilio.reply("Too many texts")
    twilio.reply("Someone else", "+12025550198")
    post(session, {"type": "member.updated", "member": texting(phone=STRANGER)})
    ana = members(session)["ana"]
    assert [row["body"] for row in everything_about(session, ana)["replies"]] == [
        "Before joining",
        "Too many texts",
    ]
    erase_member(session, ana, utcnow())
    session.commit()
    assert [reply.body for reply in every(session, Reply)] == ["Someone else"]
    post(session, {"type": "member.created", "member": texting("ben")})
    assert text(session, name="ben") == "sent"


def test_erasing_one_holder_of_a_number_leaves_the_doubt_for_the_other(session, twilio, staff, ana):
    twilio.reply("Too many texts")
    post(session, {"type": "member.created", "member": texting("twin")})
    twilio.reply("Hello")
    assert "Ana or Twin" in " ".join(staff.page("/conversations").main.text.split()).replace(
        "Twin or Ana", "Ana or Twin"
    )
    erase_member(session, ana, utcnow())
    session.commit()
    assert text(session, name="twin") == "queued" and [r.body for r in every(session, Reply)] == [
        "Too many texts"
    ]


def test_retention_forgets_the_words_of_settled_replies_and_strangers_numbers(session, studio, twilio):
    for body, number in (("Hello", NUMBER), ("Too many texts", NUMBER), ("STOP", STRANGER)):
        twilio.reply(body, number)
    forget_before(session, studio.id, utcnow() - timedelta(days=1))
    assert len(every(session, Reply)) == 3
    forget_before(session, studio.id, utcnow())
    assert [reply.body for reply in every(session, Reply)] == [FORGOTTEN, "Too many texts"]
    assert [block.address for block in every(session, Suppression)] == [STRANGER]


def test_staff_review_replies_on_a_phone(session, twilio, staff, open_page, ana):
    text(session)
    for body in ("See you there", "Too many texts", "Please stop texting me"):
        twilio.reply(body)
    twilio.reply("Is this the yoga place?", STRANGER)
    page = open_page(staff, viewport={"width": 390, "height": 800})
    for path in ("conversations", f"members/{ana.id}", "attention"):
        page.goto(path)
        assert_accessible(page)
    page.locator("main a[href$='show=review']").click()
    page.get_by_role("button", name="Not an opt-out").click()
    page.get_by_text("stay stopped").wait_for()
    page.get_by_role("button", name="Keep stopped").click()
    page.get_by_text("Nothing to review").wait_for()
    assert [reply.is_opt_out for reply in every(session, Reply)] == [False, False, True, False]
