"""What follows from a hand-over: for the message, for its recipient and for the route."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from engine.database import raw
from engine.errors import Conflict
from engine.messages.consent import stop_texts
from engine.messages.content.text import one_line
from engine.messages.delivery.outbox import Result, settle
from engine.messages.delivery.route_states import note_trouble, note_working
from engine.messages.engagement import report
from engine.messages.providers.base import Outcome
from engine.models.messages import Message
from engine.models.studios import Endpoint
from engine.text import printable
from engine.workflows.setup import changing_setup

# Seconds before each further attempt: about a day for members' messages, and three for webhooks.
_BACK_OFF = (1, 3, 10, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
_WEBHOOK_BACK_OFF = (*_BACK_OFF, 24 * 3600, 24 * 3600)

Handed = tuple[Message, Outcome]


def record(session: Session, handed: Sequence[Handed], now: datetime) -> None:
    """For messages of one channel. Safe to repeat."""
    first, is_working = handed[0][0], any(outcome.kind == "sent" for _, outcome in handed)
    if is_working:
        handed = [(message, _as_its_own_fault(outcome)) for message, outcome in handed]
    if gone := [message.address for message, outcome in handed if outcome.recipient == "gone"]:
        with suppress(Conflict), changing_setup(session, now):
            session.execute(update(Endpoint).where(Endpoint.key.in_(gone)).values(disabled_at=now))
    if troubles := [outcome for _, outcome in handed if outcome.kind in ("unavailable", "misconfigured")]:
        worst = max(troubles, key=lambda outcome: (outcome.kind == "misconfigured", outcome.wait))
        note_trouble(
            raw(session), first.studio_id, first.channel, worst.kind, _reason(worst), worst.wait, now
        )
    elif is_working:
        note_working(raw(session), first.studio_id, first.channel)
    settle(session, [_result(message, outcome, now) for message, outcome in handed], now)
    for message, outcome in handed:
        if outcome.recipient == "bounced":
            report(session, message, "bounced", lambda: now, report_id=str(message.id))
        elif outcome.recipient == "stopped":
            stop_texts(session, message.address or "", lambda: now, f"stopped:{message.id}")


def _as_its_own_fault(outcome: Outcome) -> Outcome:
    """Others went at the same moment, so the route is not to blame: one odd recipient must not hold it."""
    if outcome.kind == "misconfigured":
        return replace(outcome, kind="deferred")
    if outcome.kind == "unavailable" and not outcome.wait:
        return replace(outcome, kind="held")  # such as one connection too many
    return outcome


def _result(message: Message, outcome: Outcome, now: datetime) -> Result:
    reason, marked_at = _reason(outcome), message.sent_at
    match outcome.kind:
        case "sent" | "unknown" | "skipped":
            return Result(message.id, outcome.kind, reason, outcome.provider_id, marked_at=marked_at)
        case "refused":
            return Result(message.id, "failed", reason, marked_at=marked_at)
        case "deferred":
            waits = _WEBHOOK_BACK_OFF if message.channel == "webhook" else _BACK_OFF
            if message.attempts > len(waits):
                reason = f"Gave up after {message.attempts} attempts. {reason}"
                return Result(message.id, "failed", reason, marked_at=marked_at)
            retry_at = now + timedelta(seconds=max(outcome.wait, waits[message.attempts - 1]))
            return Result(message.id, "queued", reason, retry_at=retry_at, marked_at=marked_at)
    # The route's own rest keeps these waiting, and ends as soon as its settings are mended.
    retry_at = now + timedelta(seconds=outcome.wait if outcome.kind == "held" else 0)
    return Result(message.id, "queued", reason, retry_at=retry_at, marked_at=marked_at, counts=False)


def _reason(outcome: Outcome) -> str | None:
    return outcome.reason and one_line(printable(outcome.reason, 500))
