"""Staff may have resumed, released or retried journeys after the backup. Doing so again repeats no message."""

import pytest

from engine.models import IntakePeriod
from engine.operations.restoring import hold_sending
from engine.operations.state import release_sending
from engine.simulation.scenarios.scenario import Scenario, TimelineEntry
from engine.simulation.scenarios.simulation import Simulation
from tests.engine.operations.test_no_repeats import END, START, hours, messages

BACKED_UP, STOPPED, DECIDED = hours(12), hours(13), hours(15)
FOLLOW_UP = {
    "name": "Follow-up",
    "entry": "every_time",
    "purpose": "service",
    "trigger": {"event": "booking.created"},
    "steps": [
        {
            "type": "wait_for",
            "event": "booking.attended",
            "same_record": True,
            "anchor": "starts_at",
            "max_wait": {"hours": 1},
            "else": [
                {"type": "send_email", "subject": "Hello", "body": "at once"},
                {"type": "delay", "for": {"minutes": 30}},
                {"type": "send_email", "subject": "Hello", "body": "soon after"},
                {"type": "delay", "for": {"minutes": 45}},
                {"type": "send_email", "subject": "Hello", "body": "too long after"},
            ],
        }
    ],
}
OWN = {"workflow": "follow-up", "member": "ana"}
# What stops Ana's journey before the backup, and what staff then do.
CASES = {
    "paused workflow": (
        [{"do": "pause", "workflow": "follow-up"}],
        [{"do": "resume", "workflow": "follow-up"}],
    ),
    "paused journey": ([{"do": "pause_journey", **OWN}], [{"do": "resume_journey", **OWN}]),
    "error": (
        [{"do": "reject_sends", "member": "ana"}],
        [{"do": "accept_sends", "member": "ana"}, {"do": "retry_journey", **OWN}],
    ),
    "hold": ([], [{"do": "release_holds"}]),
}


def booked(member, starts_at):
    booking = {"id": member, "class_name": "Spin", "starts_at": starts_at.isoformat()}
    return {
        "type": "booking.created",
        "member": {"id": member, "email": f"{member}@example.com"},
        "booking": booking,
    }


def restore_and_decide(session, case, class_at):
    stopping, deciding = CASES[case]
    # Three bookings and no check-in are a class whose attendance was not taken.
    events = [booked(member, class_at) for member in (("ana", "ben", "cat") if case == "hold" else ("ana",))]
    timeline = [{"at": hours(1).isoformat(), "events": events}]
    timeline += [{"at": hours(2).isoformat(), **action} for action in stopping]
    given = {"studio": {"timezone": "UTC"}, "workflows": {"follow-up": FOLLOW_UP}, "timeline": timeline}
    copy = Simulation(session, Scenario.read(given | {"until": BACKED_UP.isoformat()}))
    copy.play()
    session.add(IntakePeriod(started_at=START, seen_at=END))
    hold_sending(session, BACKED_UP, STOPPED)
    release_sending(session)
    session.flush()
    copy.time.run_to(DECIDED)
    for action in deciding:
        copy.act(TimelineEntry.model_validate({"at": DECIDED.isoformat(), **action}))
    copy.time.run_to(END)
    assert copy.warnings == []
    return [{body for member, body in messages(session, s) if member == "ana"} for s in ("unknown", "sent")]


@pytest.mark.parametrize("case", CASES)
def test_what_the_original_had_time_to_send_is_withheld(session, case):
    withheld, sent = restore_and_decide(session, case, class_at=hours(10))
    assert (withheld, sent) == ({"at once", "soon after"}, {"too long after"})


@pytest.mark.parametrize("case", CASES)
def test_a_journey_that_came_to_wait_only_after_the_original_stopped_loses_nothing(session, case):
    withheld, sent = restore_and_decide(session, case, class_at=hours(13))
    assert (withheld, sent) == (set(), {"at once", "soon after", "too long after"})
