"""Sends a test at once through a studio's route, outside any journey and the outbox."""

from sqlalchemy.orm import Session

from engine.channels.providers.base import SendOutcome
from engine.channels.registry import CHANNELS
from engine.content.layout import OutgoingMessage
from engine.content.text import Rendered, one_line
from engine.core import Conflict, converted, printable, raw
from engine.delivery.pending_tests import PendingTest, record_test
from engine.delivery.restored import sending_is_held
from engine.delivery.routes import route_of
from engine.journeys.history import SKIP_REASONS
from engine.members.suppression import suppressed_among
from engine.workflows.setup import definitions_of


def send_test(
    session: Session,
    channel: str,
    address: str,
    subject: str | None,
    body: Rendered,
    sender_name: str | None = None,
    *,
    marketing: bool = True,
) -> None:
    """Waits for the provider, and commits what its answer shows about the route.

    Raises Invalid for a bad address, and Conflict with the reason if it did not go.
    """
    definitions, sender = definitions_of(session), route_of(session, channel).sender
    studio = definitions.studio
    if studio.preview_only:
        raise Conflict("A demo studio sends nothing outside.")
    if sender is None:
        raise Conflict(
            f"Nothing is set up to send {CHANNELS[channel].plural} yet. Add a provider in Settings."
        )
    if not body.design and not body.text.strip():
        raise Conflict(f"Nothing was sent, as {SKIP_REASONS['empty']}.")
    if sending_is_held(session):
        raise Conflict("Nothing is sent until the operator releases this restored installation.")
    address = converted("/address", CHANNELS[channel].clean_address, address, studio)
    if CHANNELS[channel].is_suppressible and suppressed_among(raw(session), studio.id, [address]):
        raise Conflict(f"{address} gets nothing, after a bounce, a spam complaint or a STOP.")
    message = OutgoingMessage(
        definitions, address, subject, body, marketing=marketing, sender_name=sender_name
    )
    outcome = sender.send(message)
    if outcome.kind == "unknown" and outcome.provider_id:
        raise PendingTest(outcome.reason, outcome.provider_id)
    refusal = None if outcome.kind == "sent" else _refusal(outcome)
    # Each webhook has an address of its own, so a test of one says nothing of the others.
    if CHANNELS[channel].reaches_members:
        record_test(session, channel, refusal)
    if refusal:
        raise Conflict(refusal)


def _refusal(outcome: SendOutcome) -> str:
    if outcome.kind == "skipped":
        return f"The provider sent nothing, as {SKIP_REASONS[outcome.reason or '']}."
    if outcome.recipient == "gone":
        return "The webhook answered that it is gone (status 410). It stays on until a workflow gets that answer."
    return one_line(printable(outcome.reason or "The provider gave no reason.", 700))
