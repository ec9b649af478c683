"""After a restore, the events that are sent again are processed as of an earlier time."""

from datetime import datetime, timedelta

import pytest
from sqlalchemy import select

from engine.models import Message
from engine.operations.restoring import hold_sending
from engine.operations.state import release_sending
from engine.simulation.scenarios.scenario import Scenario, TimelineEntry
from engine.simulation.scenarios.simulation import Simulation, read_outcome
from tests.support.story import (
    REMINDER,
    Story,
    at,
    booking,
    compare,
    delay,
    email,
    event,
    flow,
    scenario,
    wait_for,
    when,
)


def moment(short):
    return datetime.fromisoformat(when(short))


@pytest.fixture
def restore(session):
    """Restores the 1st's backup of an original that stopped on the 2nd.

    With `in_turn`, each request is processed before the next comes. Otherwise they wait for the release.
    """

    def restore(workflow, *requests, in_turn=False, **given):
        told = Scenario.read(scenario(workflow, at("1", event("custom.other")), until="1 11:00", **given))
        copy = Simulation(session, told)
        copy.play()
        hold_sending(session, moment("1 11:00"), moment("2"))
        copy.time.now = moment("2 12:00")
        for events in requests:
            copy.act(TimelineEntry.model_validate(at("2 12:00", *events)))
            copy.time.now += timedelta(seconds=1)
            if in_turn:
                copy.time.work()
        release_sending(session)
        session.flush()
        copy.time.run_to(moment("9"))
        return Story(copy, read_outcome(session, told, []))

    return restore


def test_an_event_from_after_the_deadline_does_not_meet_the_wait(restore):
    branches = [delay(days=3), email("Came")], [delay(days=3), email("Missed")]
    workflow = flow("custom.go", email("Hello"), wait_for("custom.came", *branches, max_wait={"hours": 1}))
    lost = event("custom.go", occurred="1 13:00"), event("custom.came", occurred="1 15:00")
    assert restore(workflow, lost).subjects == ["Missed"]


@pytest.mark.parametrize("lost", ["custom.came", "custom.left"])
def test_an_event_from_before_the_trigger_neither_meets_a_wait_nor_ends_the_journey(restore, lost):
    wait = wait_for("custom.came", "Came", "Missed", max_wait={"days": 1})
    workflow = flow("custom.go", wait, exit_on=[{"event": "custom.left"}])
    story = restore(
        workflow, [event("custom.go", occurred="2 12:00")], [event(lost, occurred="1 15:00")], in_turn=True
    )
    assert story.subjects == ["Missed"]


def test_an_event_without_a_time_repeats_no_message(restore):
    steps = email("Hello"), delay(hours=6), email("Soon"), delay(days=2), email("Later")
    story = restore(flow("custom.go", *steps), [event("custom.go")])
    assert story.subjects == ["Later"]
    assert story.rows("messages", "status") == ["sent", "unknown", "unknown"]


@pytest.mark.parametrize("trigger_at", [None, "1 13:00", "2 12:00"])
@pytest.mark.parametrize(("is_after", "branch"), [(True, "Came"), (False, "Missed")])
def test_events_without_a_time_keep_their_place_among_a_members_others(restore, trigger_at, is_after, branch):
    branches = [delay(days=3), email("Came")], [delay(days=3), email("Missed")]
    workflow = flow("custom.go", wait_for("custom.came", *branches, max_wait={"hours": 1}))
    requests = [event("custom.go", occurred=trigger_at)], [event("custom.came")]
    assert restore(workflow, *(requests if is_after else reversed(requests))).subjects == [branch]


def test_a_booking_without_a_time_keeps_the_reminder_that_was_still_to_come(restore):
    story = restore(REMINDER, [booking("created", "b1", "2 18:00"), booking("created", "b2", "4 18:00")])
    assert story.sent == [("4 06:00", "Reminder")]


def test_a_later_move_dates_no_event_back(restore, session):
    copy = restore(flow("custom.go", email("Hello"))).simulation
    hold_sending(session, copy.time.now, copy.time.now)
    copy.post([event("custom.go")])
    release_sending(session)
    copy.time.work()
    assert session.scalars(select(Message.status)).all() == ["sent"]


def test_a_segment_that_time_took_someone_into_repeats_no_message(restore):
    away = {"away": {"not": compare("member.last_visit_at", "within_last", {"days": 2})}}
    came = [
        booking("attended", member=name, occurred=f"2027-05-{time}:00Z")
        for name, time in (("ana", "30T15:30"), ("ben", "31T15:30"))
    ]
    workflow = flow({"event": "segment.entered", "segment": "away"}, email("Miss you"))
    story = restore(workflow, segments=away, history=came)
    assert story.sent == [("2 16:00", "Miss you")]
    assert story.rows("messages", "status") == ["sent", "unknown"]
