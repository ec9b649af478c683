"""Indexes the journeys that reached a goal, so that they can be listed."""

import sqlalchemy as sa
from alembic import op

revision = "0045"
down_revision = "0044"


def upgrade() -> None:
    converted = sa.text("converted_at IS NOT NULL")
    op.create_index("journeys_converted_idx", "journeys", ["workflow_id", "id"], postgresql_where=converted)
