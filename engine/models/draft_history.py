"""The states of a draft that undo and redo go back to."""

from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Json, StudioOwned, refers_to


class DraftEdit(StudioOwned):
    __tablename__ = "draft_edits"
    __table_args__ = (refers_to("workflows", "workflow_id"),)

    workflow_id: Mapped[UUID] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    # The draft before the edit or, once it is undone, after it.
    document: Mapped[Json] = mapped_column(deferred=True)
    undone: Mapped[bool] = mapped_column(default=False)
    summary: Mapped[str]
    # Typing into one field is one edit, however often it is saved.
    typing_in: Mapped[str | None]
    # The draft's revision when this row was last used. If no row has the present one, the history is void.
    revision: Mapped[int]
