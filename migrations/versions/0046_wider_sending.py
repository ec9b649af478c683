"""Notes which messages a provider will report on, and which outcomes their journeys have yet to be told."""

import sqlalchemy as sa
from alembic import op

revision = "0046"
down_revision = "0045"


def upgrade() -> None:
    op.add_column("messages", sa.Column("will_be_reported", sa.Boolean))
    op.add_column("messages", sa.Column("recheck_deferred", sa.Boolean))
    op.create_index(
        "messages_deferred_rechecks_idx", "messages", ["settled_at"], postgresql_where="recheck_deferred"
    )
