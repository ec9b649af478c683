"""Finds the journeys that ended while their message was on its way."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index(
        op.f("journeys_message_id_idx"),
        "journeys",
        ["message_id"],
        postgresql_where=sa.text("ended_at IS NOT NULL AND message_id IS NOT NULL"),
    )
