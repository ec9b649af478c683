"""Stores the figures of Home and the Retention page, the intro offer, and who gets the Monday email."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0042"
down_revision = "0041"

_DAYS = ("first_visit_on", "second_visit_on", "last_visit_on", "intro_on", "converted_on")


def upgrade() -> None:
    op.create_table(
        "member_progress",
        sa.Column("studio_id", sa.Uuid, primary_key=True),
        sa.Column("member_id", sa.Uuid, primary_key=True),
        sa.Column("visit_days", postgresql.DATEMULTIRANGE, nullable=False),
        sa.Column("started_on", sa.Date),
        sa.Column("is_newcomer", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Date) for name in _DAYS),
        sa.Column("returned", sa.Text),
        sa.Column("converted", sa.Text),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"], ["members.studio_id", "members.id"], ondelete="CASCADE"
        ),
    )
    op.execute("ALTER TABLE member_progress SET (fillfactor = 80)")
    op.create_index("member_progress_member_id_idx", "member_progress", ["member_id"])
    op.create_table(
        "figures",
        sa.Column("studio_id", sa.Uuid, primary_key=True),
        sa.Column("locations", postgresql.ARRAY(sa.Text), primary_key=True),
        sa.Column("data", postgresql.JSONB, nullable=False),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("rests_until", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["studio_id"], ["studios.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "intro_offers",
        sa.Column("studio_id", sa.Uuid, primary_key=True),
        sa.Column("words", postgresql.ARRAY(sa.Text), nullable=False),
        sa.Column("conversion_words", postgresql.ARRAY(sa.Text), nullable=False),
        sa.Column("days", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["studio_id"], ["studios.id"], ondelete="CASCADE"),
    )
    op.add_column("teammates", sa.Column("gets_summary", sa.Boolean, nullable=False, server_default="true"))
    op.add_column("teammates", sa.Column("summarised_on", sa.Date))
    # So that the first one comes on a Monday, and not in the minute after the upgrade.
    op.execute("UPDATE teammates SET summarised_on = current_date")
