"""Requests to the assistant: what was asked, how far it has got, and the answer."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKeyConstraint, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import CreatedAt, Id, Json, StudioOwned, TextList, in_studio

UNDER_WAY = ("queued", "running")


class AssistantRequest(StudioOwned):
    __tablename__ = "assistant_requests"
    __table_args__ = (
        in_studio(),
        # The row outlives its workflow, or deleting drafts would refill the day's allowance.
        ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            ondelete="SET NULL (workflow_id)",
        ),
        Index(None, "workflow_id"),
        Index(None, "status", postgresql_where=text("status IN ('queued', 'running')")),
    )

    id: Mapped[Id]
    text: Mapped[str]
    earlier: Mapped[TextList]  # see engine.assistant.prompt.Brief
    workflow_id: Mapped[UUID | None]  # the one to change, or the one that was made
    before: Mapped[Json | None]  # the draft to change, as it was when asked
    # queued, running, then drafted, overtaken (a proposal not yet applied), question, cannot, failed or cancelled
    status: Mapped[str] = mapped_column(default="queued")
    repairs: Mapped[int] = mapped_column(default=0)
    counts: Mapped[bool] = mapped_column(default=True)  # against the allowance
    seen_at: Mapped[datetime]  # the last sign of life of the worker that runs it
    message: Mapped[str | None]  # the question, or the reason
    document: Mapped[Json | None]
    assumptions: Mapped[TextList]
    warnings: Mapped[TextList]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]
