"""What holds for the installation as a whole."""

from datetime import datetime

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Base, CreatedAt


class Installation(Base):
    __tablename__ = "installation"
    __table_args__ = (CheckConstraint("id = 1", name="installation_has_one_row"),)

    id: Mapped[int] = mapped_column(primary_key=True, default=1, autoincrement=False)
    # Tells a machine with another SECRET_KEY that it could not read what the others wrote.
    secret_digest: Mapped[str]
    # Set by a restore and cleared by `regulars release`. Nothing is sent meanwhile.
    held_since: Mapped[datetime | None]
    # After a restore: until this moment, the original may have sent what this copy has not.
    doubtful_until: Mapped[datetime | None]
    # When that backup was taken. What happened between the two is lost, unless it is sent again.
    lost_since: Mapped[datetime | None]
    # The last nightly backup, the last attempt at one, and why that failed.
    backed_up_at: Mapped[datetime | None]
    backup_tried_at: Mapped[datetime | None]
    backup_error: Mapped[str | None]
    # Why the geocoder is not answering, while it is not.
    geocoder_error: Mapped[str | None]
    created_at: Mapped[CreatedAt]
