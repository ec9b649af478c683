"""Notes the emails that journeys leave in the outbox until a lead confirms their address."""

import sqlalchemy as sa
from alembic import op

revision = "0050"
down_revision = "0049"


def upgrade() -> None:
    op.create_table(
        "kept_emails",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("message_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("page_url", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("kept_emails_studios_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "message_id"],
            ["messages.studio_id", "messages.id"],
            name=op.f("kept_emails_messages_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "message_id", name=op.f("kept_emails_pkey")),
    )
