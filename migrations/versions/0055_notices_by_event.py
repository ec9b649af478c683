"""Finds the notices that a member's events came from."""

from alembic import op

revision = "0055"
down_revision = "0054"


def upgrade() -> None:
    op.execute("CREATE INDEX notices_event_ids_idx ON notices USING gin (event_ids)")
