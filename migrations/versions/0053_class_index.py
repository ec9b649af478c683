"""Finds a class's bookings in one state without reading those of every class that starts with it."""

import sqlalchemy as sa
from alembic import op

revision = "0053"
down_revision = "0052"

_CLASS = "hashtext(lower(btrim(coalesce(class_name, ''))) || lower(btrim(coalesce(location, ''))))"


def upgrade() -> None:
    op.create_index("bookings_class_idx", "bookings", ["starts_at", "studio_id", sa.text(_CLASS), "state"])
    op.drop_index("bookings_starts_at_studio_id_idx")
