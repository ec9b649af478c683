"""The outbox, which is also the message log and the preview inbox."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Index, Integer, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Id, StudioOwned, refers_to

PREVIEW = "preview"


class Message(StudioOwned):
    """queued -> sending -> sent, failed, unknown or queued again; or queued -> skipped or cancelled.

    A queued message changes only under its member's lock. The engine never writes one that has left.
    """

    __tablename__ = "messages"
    __table_args__ = (
        refers_to("members", "member_id"),
        refers_to("journeys", "journey_id"),
        Index(None, "member_id", "sent_at"),
        Index(None, "journey_id"),
        # Lists the journeys behind a step's opens and clicks. A click is also an open.
        Index(None, "step_id", "studio_id", "journey_id", postgresql_where=text("opened_at IS NOT NULL")),
        Index(None, "studio_id", "channel", "send_at", "id", postgresql_where=text("status = 'queued'")),
        Index(None, "sent_at", postgresql_where=text("status = 'sending'")),
    )

    id: Mapped[Id]
    member_id: Mapped[UUID]
    journey_id: Mapped[UUID]
    step_id: Mapped[str]
    channel: Mapped[str]  # email, sms, push or webhook
    purpose: Mapped[str]
    status: Mapped[str] = mapped_column(default="queued")
    # The skip reason, why it is held, or the provider's last complaint.
    reason: Mapped[str | None]
    # Set when it is handed over. A webhook's is its endpoint's key, from the start.
    address: Mapped[str | None]
    subject: Mapped[str | None]
    body: Mapped[str]
    # Start and end offsets of the values inserted into the body, which are never markup.
    inserted: Mapped[list[int]] = mapped_column(ARRAY(Integer), default=list)
    created_at: Mapped[datetime]
    # When to try next. Empty while a pause holds it.
    send_at: Mapped[datetime | None]
    # After this it is skipped as too late.
    expires_at: Mapped[datetime | None]
    attempts: Mapped[int] = mapped_column(default=0)
    provider: Mapped[str | None]
    provider_id: Mapped[str | None]
    sent_at: Mapped[datetime | None]  # the hand-over
    settled_at: Mapped[datetime | None]  # when its journey may go on
    opened_at: Mapped[datetime | None]
    clicked_at: Mapped[datetime | None]
    bounced_at: Mapped[datetime | None]
