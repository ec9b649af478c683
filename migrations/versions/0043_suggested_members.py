"""Adds the members whom each unused recipe would have written to."""

import sqlalchemy as sa
from alembic import op

revision = "0043"
down_revision = "0042"


def upgrade() -> None:
    op.create_table(
        "suggested_members",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("job_id", sa.Uuid(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_overlooked", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("studio_id", "job_id", "recipe", "member_id", name="suggested_members_pkey"),
        *(
            sa.ForeignKeyConstraint(
                ["studio_id", column],
                [f"{table}.studio_id", f"{table}.id"],
                name=f"suggested_members_{table}_fkey",
                ondelete="CASCADE",
            )
            for table, column in (("jobs", "job_id"), ("members", "member_id"))
        ),
    )
    op.create_index("suggested_members_member_id_idx", "suggested_members", ["member_id"])
