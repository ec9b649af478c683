"""Live workflows while a connection's first backfill is unfinished."""

from datetime import timedelta

import pytest

from engine.connectors.backfill import start_backfill
from engine.core import utcnow
from engine.models import Hold, Journey, Message
from tests.support.story import compare, email, flow, split, wait_for

FIRST = compare("bookings.count", "eq", 1, state="attended")
ANA, BEN = ({"id": name, "email": f"{name}@example.com"} for name in ("ana", "ben"))


def came(member, id, days_ago=0):
    at = (utcnow() - timedelta(days=days_ago)).isoformat()
    return {
        "type": "booking.attended",
        "member": member,
        "occurred_at": at,
        "booking": {"id": id, "starts_at": at},
    }


@pytest.fixture
def loading(gym, vendor, desk):
    """Ana is a regular and Ben has never come, but nobody knows yet. Returns who has been sent what."""
    vendor.pages = [[came(ANA, "old", 700)]]
    start_backfill(gym.session, gym.row, "Test")
    gym.session.commit()

    def sent():
        gym.work()
        names = {member.id: member.email[:3] for member in gym.members()}
        return sorted((names[message.member_id], message.subject) for message in desk.all(Message))

    return sent


def test_a_regular_is_not_taken_for_a_newcomer_and_service_goes_at_once(gym, desk, loading):
    desk.publish(flow("member.created", email("Welcome"), entry="once"), "welcome")
    desk.publish(flow({"event": "booking.attended", "if": FIRST}, email("First"), entry="once"), "first")
    desk.publish(flow("booking.attended", split(FIRST, "New", "Back")), "branch")
    desk.publish(flow("booking.attended", email("Receipt"), purpose="service"), "receipt")
    for member in (ANA, BEN):
        gym.tell({"type": "member.created", "member": member}, came(member, "today"))
    assert loading() == [("ana", "Receipt"), ("ben", "Receipt")]
    gym.backfill()
    gym.skip(seconds=11)
    assert loading() == [
        *(("ana", subject) for subject in ("Back", "Receipt")),
        *(("ben", subject) for subject in ("First", "New", "Receipt", "Welcome")),
    ]
    assert sorted(one.reason for one in desk.all(Journey) if one.reason) == ["history_differs", "not_new"]


def test_a_trigger_that_was_false_for_want_of_history_is_offered_again(gym, desk, vendor, loading):
    cy = {"id": "cy", "email": "cyd@example.com"}
    vendor.pages[0].append(came(cy, "old", 700))
    second = {"event": "booking.attended", "if": compare("member.visits", "eq", 2)}
    steps = email("Second"), wait_for("booking.attended", "Third", max_wait={"days": 9}, same_record=False)
    desk.publish(flow(second, *steps, exit_on=[{"event": "custom.complained"}]))
    gym.tell(*(came(member, "today") for member in (ANA, BEN, cy)))
    gym.tell({"type": "custom.complained", "member": cy})
    assert loading() == []
    for _ in range(2):
        gym.backfill()
        desk.send()
        assert loading() == [("ana", "Second")]


def test_someone_who_joined_after_connecting_does_not_wait(gym, desk, loading):
    desk.publish(flow("member.created", email("Welcome")))
    gym.tell({"type": "member.created", "member": BEN | {"joined_at": utcnow().isoformat()}})
    assert loading() == [("ben", "Welcome")]


def test_a_service_branch_waits_briefly_and_other_journeys_end_after_two_days(gym, desk, loading):
    desk.publish(flow("booking.attended", split(FIRST), purpose="service"), "service")
    desk.publish(flow({"event": "booking.attended", "if": FIRST}, email("First")), "first")
    gym.tell(came(BEN, "today"))
    assert loading() == []
    gym.skip(minutes=16)
    assert loading() == [("ben", "Yes")]
    gym.skip(hours=48)
    assert loading() == [("ben", "Yes")]
    assert "history_missing" in [one.reason for one in desk.all(Journey)]


@pytest.mark.parametrize(("decision", "sent"), [("release", [("ben", "Welcome")]), ("drop", [])])
def test_staff_can_release_or_drop_the_hold(gym, desk, api, loading, decision, sent):
    desk.publish(flow("member.created", email("Welcome")))
    gym.tell({"type": "member.created", "member": BEN})
    gym.work()
    [hold] = desk.all(Hold)
    api(f"POST /holds/{hold.id}/{decision}")
    assert loading() == sent
    assert all(one.ended_at or not one.hold_id for one in desk.all(Journey))
