"""The message log: its filters, what became of a message in words, and settling an unknown one."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from engine.core import Conflict, Invalid, raw
from engine.journeys.history import EXIT_REASONS, SKIP_REASONS
from engine.members.message_holds import HOLD_REASONS
from engine.members.search import MAX_MATCHES, members_matching
from engine.models import BY_IDS, PREVIEW, Journey, Member, Message, RouteState, fetch, studio_id_of
from engine.workflows.setup import LiveWorkflow, definitions_of, setup_of

_REASONS = {
    **{code: f"Not sent, as {words}." for code, words in SKIP_REASONS.items()},
    **HOLD_REASONS,
    "paused": "Held while its workflow or journey is paused.",
    "unconfirmed": "Held until they confirm their sign-up by email. It is skipped if their link expires first.",
    "awaiting_details": "Held for up to five minutes, as only their ID has arrived so far.",
    "quiet_hours": "Held until quiet hours end.",
}
_PROMPTLY = timedelta(seconds=30)
_STATUSES = {
    "queued": ("Waiting", "info"),
    "sending": ("Sending", "info"),
    "sent": ("Sent", "success"),
    "failed": ("Failed", "danger"),
    "unknown": ("Unknown", "warning"),
    "skipped": ("Skipped", "neutral"),
    "cancelled": ("Cancelled", "neutral"),
}


_NO_SIGN_OF_ARRIVAL = (
    Message.delivered_at.is_(None) & Message.opened_at.is_(None) & Message.clicked_at.is_(None)
)
# The first half is spelled as its index is. A bounce also sets `undelivered_at`.
_FAILED = ((Message.status == "failed") | Message.undelivered_at.is_not(None)) & (
    Message.bounced_at.is_not(None) | _NO_SIGN_OF_ARRIVAL
)
_ONLY_PREVIEWED = (Message.provider == PREVIEW) & (Message.status == "sent") & _NO_SIGN_OF_ARRIVAL
# What the log can be filtered by. Each message is under the one that `delivery_status_of` gives as its `group`.
STATUS_GROUPS: dict[str, tuple[str, ColumnElement[bool]]] = {
    "queued": ("Waiting", (Message.status == "queued") | (Message.status == "sending")),
    "sent": ("Sent", Message.status.in_(("sent", "failed")) & ~_FAILED & _ONLY_PREVIEWED.is_not(True)),
    "previewed": ("Preview only", _ONLY_PREVIEWED & ~_FAILED),
    "failed": ("Failed", _FAILED),
    **{key: (key.capitalize(), Message.status == key) for key in ("unknown", "skipped", "cancelled")},
}


class DeliveryStatus(NamedTuple):
    group: str  # a key of STATUS_GROUPS
    label: str
    tone: str
    why: str | None = None


def delivery_status_of(message: Message) -> DeliveryStatus:
    why = _REASONS.get(message.reason or "", message.reason)
    if message.status == "cancelled" and message.author:
        why = "Staff cancelled it."
    elif message.status == "cancelled":
        ending = EXIT_REASONS.get(message.reason or "")
        why = f"Its journey ended first: {ending}." if ending else "Its journey ended or moved on first."
    if message.bounced_at:
        return DeliveryStatus("failed", "Bounced", "danger", why)
    if message.clicked_at or message.opened_at:
        return DeliveryStatus("sent", "Clicked" if message.clicked_at else "Opened", "success")
    if message.delivered_at:
        return DeliveryStatus("sent", "Delivered", "success")
    if message.undelivered_at:
        return DeliveryStatus("failed", "Not delivered", "danger", why)
    if message.provider == PREVIEW and message.status == "sent":
        return DeliveryStatus(
            "previewed", "Preview only", "neutral", "It went to the preview inbox, not to the member."
        )
    group = "queued" if message.status == "sending" else message.status
    return DeliveryStatus(group, *_STATUSES[message.status], why)


def why_waiting(message: Message, state: RouteState | None, now: datetime) -> str:
    """Says what keeps a message that has not gone yet. `state` is that of its channel's route."""
    if message.status == "sending":
        return "It is being handed to the provider."
    if message.reason in _REASONS:
        return _REASONS[message.reason]
    if state and state.trouble:
        return f"It cannot go yet, and will go by itself once this ends: {state.detail}"
    if message.reason:
        return f"It has not gone yet, and will be tried again. {message.reason}"
    if message.send_at and message.send_at < now - _PROMPTLY:
        return "It is due, and waits its turn to be sent."
    return "About to go."


def settle_unknown(session: Session, message: Message, went_out: bool, actor: str, now: datetime) -> None:
    """Notes what staff found out. The journey has gone on either way, so nothing is sent again."""
    reason = f"{actor} found that it {'went' if went_out else 'did not go'} out."
    settled = session.scalar(
        update(Message)
        .where(Message.id == message.id, Message.status == "unknown")
        .values(
            status="sent" if went_out else "failed", reason=reason, undelivered_at=None if went_out else now
        )
        .returning(Message.id)
    )
    if not settled:
        raise Conflict("What became of this message is already known.")


def message_filters(
    session: Session, *, status: str = "", channel: str = "", q: str = ""
) -> list[ColumnElement[bool]]:
    """The filters of the log and its export. `q` finds members as the member list's search does.

    Raises Invalid for a search that is too wide, as a part of its messages would pass for all.
    """
    filters = [Message.channel == channel] if channel else []
    if status:
        filters.append(STATUS_GROUPS[status][1] if status in STATUS_GROUPS else Message.status == status)
    if q.strip():
        found = members_matching(
            raw(session), definitions_of(session).studio, q, MAX_MATCHES + 1, whole_address=True
        )
        if len(found) > MAX_MATCHES:
            raise Invalid.at(
                "/q", f"More than {MAX_MATCHES:,} members match that search. Type more of the name."
            )
        filters.append(Message.member_id.in_(found))
    return filters


def with_context(
    session: Session, messages: Sequence[Message]
) -> list[tuple[Message, Member, LiveWorkflow | None]]:
    """Adds each message's member and any workflow. Without statistics, a join would sort all of a studio's messages."""
    db, studio_id, workflows = raw(session), studio_id_of(session), setup_of(session).workflows
    members = {m.id: m for m in fetch(db, Member, BY_IDS, [studio_id, [m.member_id for m in messages]])}
    journeys = fetch(db, Journey, BY_IDS, [studio_id, [m.journey_id for m in messages if m.journey_id]])
    workflow_of: dict[UUID | None, LiveWorkflow] = {
        journey.id: workflows[journey.workflow_id] for journey in journeys
    }
    return [
        (message, members[message.member_id], workflow_of.get(message.journey_id)) for message in messages
    ]
