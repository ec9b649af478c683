"""The members behind the numbers of “What to turn on next”."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import StudioOwned, refers_to


class SuggestedMember(StudioOwned):
    """A member whom a recipe would have written to. The job that found them holds the rest of its result."""

    __tablename__ = "suggested_members"
    __table_args__ = (
        refers_to("jobs", "job_id"),
        refers_to("members", "member_id"),
        Index(None, "member_id"),
    )

    job_id: Mapped[UUID] = mapped_column(primary_key=True)
    recipe: Mapped[str] = mapped_column(primary_key=True)
    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    at: Mapped[datetime]  # when it would last have written
    # They have not been in since, have no class booked, and have had no message. Only for recipes about absence.
    is_overlooked: Mapped[bool]
