"""Notes when a kept email was released, and from when a restored installation lacks events."""

from alembic import op

revision = "0054"
down_revision = "0053"


def upgrade() -> None:
    op.execute("ALTER TABLE kept_emails ADD released_at timestamptz")
    op.execute("ALTER TABLE installation ADD lost_since timestamptz")
