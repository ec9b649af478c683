"""What follows a message that the provider refused."""

import pytest

from engine.models import HistoryRow, Journey
from tests.support import outbox
from tests.support.story import after_class, at, before_class, booking, do, email, flow, sms


def retried(play, *steps, times):
    """The class starts on the 3rd at 10:00. Only the last retry finds a provider that takes the message."""
    retries = [do(time, "retry_journey") for time in times]
    retries.insert(-1, do(times[-1], "accept_sends"))
    workflow = flow("booking.created", *steps, purpose="service")
    return play(workflow, do("1", "reject_sends"), at("1", booking("created", starts="3")), *retries)


@pytest.mark.parametrize("wait", [[], [before_class(hours=12)]], ids=["at once", "after a delay"])
@pytest.mark.parametrize("times", [["3 10:01"], ["3 09:00", "3 11:00"]], ids=str)
def test_a_retry_after_the_class_began_skips_what_was_due_before_it(play, wait, times):
    steps = *wait, email("See you at 10"), email("Bring a mat"), after_class(hours=2), email("How was it?")
    story = retried(play, *steps, times=times)
    assert (story.subjects, story.skipped) == (["How was it?"], ["too_late"] * 2)


def test_a_retry_before_the_class_sends_and_so_does_one_of_a_follow_up(play):
    assert retried(play, email("See you at 10"), times=["3 09:59"]).subjects == ["See you at 10"]
    assert retried(play, after_class(hours=2), email("How was it?"), times=["4"]).subjects == ["How was it?"]


@pytest.mark.parametrize(
    ("purpose", "step", "ending", "texts"),
    [
        ("service", sms("Your payment failed"), ("completed", None), ["sent"]),
        ("marketing", {"type": "staff_task", "text": "Call"}, ("completed", None), []),
        ("marketing", email("Two"), ("exited", "bounced"), []),
    ],
)
def test_a_first_hard_bounce_errors_no_journey(session, studio, sink, purpose, step, ending, texts):
    sink.replies = {"ana@example.com": "550 5.1.1 No such user"}
    outbox.start(session, [outbox.EMAIL, step], [outbox.texting()], purpose)
    outbox.deliver(session)
    assert [message.status for message in outbox.deliver(session, "sms")] == ["failed", *texts]
    [journey] = outbox.every(session, Journey)
    assert (journey.status, journey.reason) == ending
    assert "errored" not in [row.outcome for row in outbox.every(session, HistoryRow)]
