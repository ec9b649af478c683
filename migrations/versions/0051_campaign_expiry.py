"""Stores when a message to a class is no longer worth sending."""

import sqlalchemy as sa
from alembic import op

revision = "0051"
down_revision = "0050"


def upgrade() -> None:
    op.add_column("campaigns", sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True))
