"""Gives notices hashes of whom they may name, so that erasing a member need not search every body."""

from alembic import op

revision = "0047"
down_revision = "0046"


def upgrade() -> None:
    op.execute("ALTER TABLE notices ADD COLUMN hashes integer[]")
