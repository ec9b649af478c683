"""Adds members' lapse risk, each studio's fitted score and the list of those at risk."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0040"
down_revision = "0039"

_TIMESTAMP = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("members", sa.Column("lapse_risk", sa.Integer()))
    op.add_column("members", sa.Column("at_risk", sa.Boolean(), nullable=False, server_default="false"))
    op.add_column("visit_totals", sa.Column("scored_visits", sa.Integer()))
    op.create_table(
        "risk_models",
        sa.Column("studio_id", sa.Uuid(), primary_key=True),
        sa.Column("fits", JSONB(), nullable=False),
        sa.Column("closed_days", JSONB(), nullable=False),
        sa.Column("first_scored_on", sa.Date(), nullable=False),
        sa.Column("refreshed_at", _TIMESTAMP),
        sa.Column("expires_at", _TIMESTAMP, nullable=False),
        sa.Column("rests_until", _TIMESTAMP, nullable=False),
        sa.ForeignKeyConstraint(["studio_id"], ["studios.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "at_risk",
        sa.Column("studio_id", sa.Uuid(), primary_key=True),
        sa.Column("member_id", sa.Uuid(), primary_key=True),
        sa.Column("since", _TIMESTAMP, nullable=False),
        sa.Column("last_visit_on", sa.Date(), nullable=False),
        sa.Column("stake", sa.Numeric(), nullable=False),
        sa.Column("habit", sa.Integer(), nullable=False),
        sa.Column("unannounced", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"], ["members.studio_id", "members.id"], ondelete="CASCADE"
        ),
    )
    op.create_index(None, "at_risk", ["studio_id", "stake", "habit", "member_id"])
    op.create_index(None, "at_risk", ["studio_id"], postgresql_where=sa.text("unannounced"))
