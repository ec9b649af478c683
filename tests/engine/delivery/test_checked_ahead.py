"""A backlog is checked many at a time, and what changes before a message is marked still counts."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.channels.providers import smtp, smtp_pool
from engine.core import raw, utcnow
from engine.delivery import channel_sender, checked_ahead
from engine.events.intake import accept
from engine.events.parsing import NewEvent
from engine.journeys.interventions import intervene
from engine.members.message_holds import place_hold
from engine.members.suppression import suppress
from engine.models import Journey, Message, Workflow
from engine.models.messages import PERSONAL
from engine.services import publishing
from tests.support.outbox import advance, deliver, every, later, member, members, post, sender_for, start
from tests.support.smtp_sink import DROP, SILENCE

CROWD = [member(f"m{number}") for number in range(13)]


def journey_of(session, message):
    return [one for one in every(session, Journey) if one.id == message.journey_id]


CHANGES = {
    "nothing": lambda session, message: None,
    "an unprocessed opt-out": lambda session, message: accept(
        session, [NewEvent("member.unsubscribed", message.member_id)]
    ),
    "a processed opt-out": lambda session, message: post(
        session, {"type": "member.unsubscribed", "member": {"id": "m12"}}
    ),
    "a new address": lambda session, message: post(
        session, {"type": "member.updated", "member": member("m12", email="new@example.com")}
    ),
    "another's unprocessed opt-out": lambda session, message: accept(
        session, [NewEvent("member.unsubscribed", members(session)["twin"].id)]
    ),
    "another's processed opt-out": lambda session, message: post(
        session, {"type": "member.unsubscribed", "member": {"id": "twin"}}
    ),
    "a bounce": lambda session, message: suppress(session, "M12@example.com", "bounced", utcnow()),
    "a hold": lambda session, message: place_hold(
        raw(session), message.studio_id, "doubtful_reply", "m12@example.com", utcnow()
    ),
    "a paused journey": lambda session, message: intervene(
        session, journey_of(session, message), "pause", "Sam", utcnow()
    ),
    "a paused workflow": lambda session, message: publishing.pause(
        session, every(session, Workflow)[0], "Sam", utcnow()
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_check_counts(change, session, studio, sink, configure, monkeypatch):
    configure(max_in_flight=4)
    monkeypatch.setattr(channel_sender, "_GATHER_SECONDS", 30)
    monkeypatch.setattr(checked_ahead, "_GOOD_FOR_SECONDS", 30)
    start(session, members=CROWD)
    post(session, {"type": "member.updated", "member": member("twin", email="m12@example.com")})
    [last] = [one for one in every(session, Message) if one.member_id == members(session)["m12"].id]
    last.send_at = utcnow()
    session.commit()
    with ThreadPoolExecutor(4) as threads:
        sender = sender_for(session, "email", threads)
        while not sender._ahead:
            sender._claim()
            sender._await_some()
        assert last.id in [one.message.id for one in sender._ahead._waiting]
        CHANGES[change](session, last)
        session.commit()
        # It goes to the front, so that it is marked without another check.
        sender._ahead._waiting.rotate(1)
        assert sender._claim().outgoing or change in ("a paused workflow", "a hold")
        sender._await_some()
        sender.run()
    advance(session)
    deliver(session)
    sent = [mail.to for mail in sink.received]
    assert (
        len(sent)
        == len(set(sent))
        == {"nothing": 13, "a new address": 13, "a paused workflow": 8}.get(change, 12)
    )
    assert ("m12@example.com" in sent) == (change == "nothing")


def test_a_personal_message_goes_amid_a_backlog(session, studio, sink, configure, monkeypatch):
    configure(max_in_flight=4)
    monkeypatch.setattr(channel_sender, "_GATHER_SECONDS", 30)
    start(session, members=CROWD)
    last = every(session, Message)[-1]
    last.journey_id, last.purpose, last.send_at = None, PERSONAL, utcnow()
    assert [message.status for message in deliver(session)] == ["sent"] * 13
    assert len(sink.received) == 13


def test_attempts_that_no_thread_takes_go_back_to_the_queue(session, studio, sink):
    start(session)
    with ThreadPoolExecutor() as closed:
        pass
    sender_for(session, "email", closed).run()
    assert [(message.status, message.attempts) for message in every(session, Message)] == [("queued", 0)]


@pytest.mark.parametrize("fault", [SILENCE, DROP, "451 4.3.0 Try later"])
def test_a_fault_at_full_speed_touches_only_its_own_message(
    fault, session, studio, sink, configure, monkeypatch
):
    configure(max_in_flight=4)
    monkeypatch.setattr(smtp_pool, "REPLY_SECONDS", 0.3)
    monkeypatch.setattr(channel_sender, "_GATHER_SECONDS", 0.2)
    offered = []

    def answer(mail):
        offered.append(mail.to)
        return fault if len(offered) == 7 else None

    sink.after_dot = answer
    start(session, members=CROWD)
    outcomes = {message.address: message.status for message in deliver(session)}
    assert outcomes.pop(offered[6]) == ("queued" if fault[0] == "4" else "unknown")
    assert list(outcomes.values()) == ["sent"] * 12
    assert len(set(offered)) == len(offered) == 13


def test_a_fault_before_anything_is_written_loses_no_email(session, studio, sink, monkeypatch):
    start(session)
    with monkeypatch.context() as broken:
        broken.setattr(smtp, "compose", None)
        assert [message.status for message in deliver(session)] == ["queued"]
    assert [message.status for message in deliver(session, clock=later(30))] == ["sent"]
