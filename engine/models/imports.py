"""Files that a studio imports, and what came of them."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import CreatedAt, Id, JsonObject, StudioOwned, TextList, in_studio, refers_to

WORKING = ("checking", "importing")


class Import(StudioOwned):
    """checking -> ready -> checking again, or importing -> done. Any work can end in failed."""

    __tablename__ = "imports"
    __table_args__ = (
        in_studio(),
        Index(None, "created_at", postgresql_where=text("finished_at IS NULL")),
    )

    id: Mapped[Id]
    kind: Mapped[str]
    file_name: Mapped[str]
    digest: Mapped[str]
    # The latest moment that the file can know about.
    as_of: Mapped[datetime]
    actor: Mapped[str]
    status: Mapped[str] = mapped_column(default="checking")
    error: Mapped[str | None]
    options: Mapped[JsonObject]  # see engine.imports.options
    columns: Mapped[TextList]
    # Column -> field, for the next file like it.
    remembered: Mapped[JsonObject]
    # Examples, questions and the first rows as read. Emptied with the file.
    review: Mapped[JsonObject]
    counts: Mapped[JsonObject]  # see engine.imports.tally
    row_count: Mapped[int] = mapped_column(default=0)
    # Names the run that holds the work; any earlier one stops at its next part.
    run: Mapped[UUID | None]
    attempts: Mapped[int] = mapped_column(default=0)
    touched_at: Mapped[CreatedAt]
    created_at: Mapped[CreatedAt]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class ImportFile(StudioOwned):
    """An upload, kept until its import ends."""

    __tablename__ = "import_files"
    __table_args__ = (refers_to("imports", "import_id"),)

    import_id: Mapped[UUID] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class ImportPart(StudioOwned):
    """One committed transaction of an import: where to resume, and whom staff may enrol afterwards."""

    __tablename__ = "import_parts"
    __table_args__ = (refers_to("imports", "import_id"),)

    import_id: Mapped[UUID] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    member_ids: Mapped[TextList]


class ImportProblem(StudioOwned):
    """A rejected row, or a warning."""

    __tablename__ = "import_problems"
    __table_args__ = (refers_to("imports", "import_id"), Index(None, "import_id", "rejected", "row"))

    id: Mapped[Id]
    import_id: Mapped[UUID]
    rejected: Mapped[bool]
    row: Mapped[int | None]  # empty when it is about the whole file
    reason: Mapped[str]
    # The member's own id as the row gives it, so that erasing them finds the row.
    external_id: Mapped[str | None]
    cells: Mapped[TextList]
