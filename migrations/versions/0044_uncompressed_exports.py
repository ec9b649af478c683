"""Stores exports' files as they are. They last an hour, and compressing them took a tenth of an export's time."""

from alembic import op

revision = "0044"
down_revision = "0043"


def upgrade() -> None:
    op.execute("ALTER TABLE export_parts ALTER COLUMN data SET STORAGE EXTERNAL")
