"""Whether an opt-out holds for a second member who gets the address afterwards."""

import pytest

from engine.messages import consent
from engine.models.base import utcnow
from engine.models.tenancy import scope_to
from tests.engine.story import email, event, flow, person
from tests.engine.test_dispatch import store
from tests.imports.conftest import Desk

BEN = person("ben", email="ANA@example.com")


def unsubscribe_by_link(desk):
    desk.send(event("member.updated", person("ana")))
    ana = desk.member(external_id="ana")
    consent.unsubscribe(desk.session, ana.id, ana.email, utcnow)
    desk.run()


def status_after_joining(desk):
    desk.send(event("member.created", BEN))
    return desk.member(external_id="ben").status


@pytest.mark.parametrize(
    "arrive",
    [
        lambda desk: desk.send(event("member.created", BEN)),
        lambda desk: desk.send(event("custom.seen", "ben"), event("member.created", BEN)),
        lambda desk: desk.load("members", "id,email\nben,ana@example.com\n"),
    ],
    ids=["new member", "address given later", "imported"],
)
def test_the_word_of_the_mailboxs_reader_holds(desk, arrive):
    unsubscribe_by_link(desk)
    desk.publish(flow("member.created", email("Welcome")))
    arrive(desk)
    assert (desk.member(external_id="ben").status, desk.sent) == ("unsubscribed", [])


@pytest.mark.parametrize(
    ("backlog", "status"),
    [
        ("unsubscribe join", "unsubscribed"),
        ("join unsubscribe", "unsubscribed"),
        ("unsubscribe import", "unsubscribed"),
        ("unsubscribe resubscribe unsubscribe join", "unsubscribed"),
        ("unsubscribe resubscribe join", "subscribed"),
        ("unsubscribe work resubscribe join", "subscribed"),
    ],
)
def test_an_opt_out_is_passed_on_while_it_is_still_in_the_backlog(desk, backlog, status):
    desk.send(event("member.updated", person("ana")))
    desk.publish(flow("member.created", email("Welcome")))
    ana = desk.member(external_id="ana")
    actions = {
        "unsubscribe": lambda: consent.unsubscribe(desk.session, ana.id, ana.email, utcnow),
        "resubscribe": lambda: consent.resubscribe(desk.session, ana, utcnow),
        "join": lambda: store(desk.session, event("member.created", BEN)),
        "import": lambda: desk.load("members", "id,email\nben,ana@example.com\n"),
        "work": desk.run,
    }
    for action in backlog.split():
        actions[action]()
        desk.session.commit()
    desk.run()
    assert (desk.member(external_id="ben").status, len(desk.sent)) == (status, status == "subscribed")


def test_a_mailing_lists_opt_out_holds_when_the_id_came_before_the_address(desk):
    desk.load("members", "email,status\nana@example.com,unsubscribed\n")
    desk.send(event("custom.seen", "ben"))
    assert status_after_joining(desk) == "unsubscribed"


def test_the_booking_system_speaks_of_one_member(desk):
    desk.send(event("member.unsubscribed", person("ana")))
    assert status_after_joining(desk) == "subscribed"


def test_an_opt_out_that_was_lifted_is_not_passed_on(desk):
    unsubscribe_by_link(desk)
    desk.send(event("member.resubscribed", "ana"))
    assert status_after_joining(desk) == "subscribed"


def test_an_opt_out_stays_in_its_studio(desk, outsider):
    unsubscribe_by_link(desk)
    scope_to(desk.session, outsider.studio.id)
    assert status_after_joining(Desk(desk.session, outsider.studio)) == "subscribed"
