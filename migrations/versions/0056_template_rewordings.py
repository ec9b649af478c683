"""Counts each template's rewordings, so that an A/B test that sends it starts afresh after one."""

import sqlalchemy as sa
from alembic import op

revision = "0056"
down_revision = "0055"


def upgrade() -> None:
    op.add_column("templates", sa.Column("rewordings", sa.Integer(), nullable=False, server_default="0"))
