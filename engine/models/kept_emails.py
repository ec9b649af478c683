"""Emails that their journeys have left in the outbox until a lead confirms their address."""

from datetime import datetime
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import StudioOwned, in_studio, refers_to


class KeptEmail(StudioOwned):
    """Deleted once the message has an outcome."""

    __tablename__ = "kept_emails"
    __table_args__ = (in_studio(), refers_to("messages", "message_id"))

    message_id: Mapped[UUID] = mapped_column(primary_key=True)
    number: Mapped[int]  # of its row in the journey's history
    page_url: Mapped[str | None]  # the journey's latest landing page link at that step
    released_at: Mapped[datetime | None]  # when it was last written afresh and made due
