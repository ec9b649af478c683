"""Gives a message that has been marked to its provider."""

from collections.abc import Callable
from datetime import datetime

from engine.channels.providers.base import Sender, SendOutcome
from engine.channels.providers.send_attempt import Steps
from engine.channels.providers.smtp import Smtp
from engine.channels.rules import sending_window
from engine.content.layout import OutgoingMessage
from engine.content.text import Rendered
from engine.models import Member, Message
from engine.workflows.setup import Setup

Send = Callable[[], SendOutcome | Steps[SendOutcome]]


def hand_over(
    sender: Sender, setup: Setup, message: Message, body: Rendered, member: Member, now: datetime
) -> SendOutcome | Steps[SendOutcome]:
    """Does what needs no provider. Nothing leaves until the first of the steps is taken."""
    if message.refusal:
        return SendOutcome("refused", message.refusal)
    definitions = setup.definitions
    _, closes_at = sending_window(message, now, member, definitions.studio)
    outgoing = OutgoingMessage(
        definitions,
        message.address or "",
        message.subject,
        body,
        message.id,
        message.purpose == "marketing",
        member.id,
        min(filter(None, (closes_at, message.expires_at)), default=None),
        member.language,
        message.sender_name,
    )
    return sender.send_in_steps(outgoing) if isinstance(sender, Smtp) else _in_one_step(sender, outgoing)


def prepared(send: Send) -> Send:
    """Calls `hand_over` now, to save time later. If that raises, it is left for the attempt to report."""
    try:
        steps = send()
    except Exception:
        return send
    return lambda: steps


def _in_one_step(sender: Sender, outgoing: OutgoingMessage) -> Steps[SendOutcome]:
    yield None
    return sender.send(outgoing)
