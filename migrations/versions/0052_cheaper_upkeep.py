"""Gathers no statistics that no plan needs, and leaves room to update every member of a page at once."""

from alembic import op

revision = "0052"
down_revision = "0051"

# Sorting these documents and texts was a third of what ANALYZE cost.
_UNSAMPLED = {
    "members": ("stamps", "dates_fired", "consent_state"),
    "bookings": ("stamps",),
    "events": ("payload", "ancestry"),
    "journeys": ("memory",),
    "history": ("detail",),
    "refusals": ("detail",),
    "messages": ("subject", "body", "inserted"),
}
# Computing these indexes' expressions for each sampled member was nearly half. Each is given with its place.
_EXPRESSIONS = (("members_search_idx", 1), ("members_sort_name_idx", 2))


def upgrade() -> None:
    for table, columns in _UNSAMPLED.items():
        op.execute(f"ALTER TABLE {table} " + ", ".join(f"ALTER {name} SET STATISTICS 0" for name in columns))
    for index, place in _EXPRESSIONS:
        op.execute(f"ALTER INDEX {index} ALTER COLUMN {place} SET STATISTICS 0")
    op.execute("ALTER TABLE members SET (fillfactor = 45)")
