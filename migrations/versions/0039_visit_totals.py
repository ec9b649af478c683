"""Stores each member's visit totals, which triggers keep, and adds the view of whole classes' bookings."""

import sqlalchemy as sa
from alembic import op

revision = "0039"
down_revision = "0038"

_TOTALS = "SELECT studio_id, member_id, count(*), min(checked_in_at), max(checked_in_at)"
_VISITS_IN = "SELECT studio_id, member_id, checked_in_at FROM {} WHERE state = 'attended'"
_NEW, _OLD = _VISITS_IN.format("new_rows"), _VISITS_IN.format("old_rows")

_ADD = f"""
    INSERT INTO visit_totals AS t {_TOTALS} FROM ({{}}) gained GROUP BY 1, 2
    ON CONFLICT (studio_id, member_id) DO UPDATE SET visits = t.visits + excluded.visits,
        first_visit_at = least(t.first_visit_at, excluded.first_visit_at),
        last_visit_at = greatest(t.last_visit_at, excluded.last_visit_at)"""

# A visit that is gained is added to the totals. One that is lost may have been the first or the last, so its
# member is counted again. The fixed search path keeps out the views of staff who are limited to locations.
_FUNCTION = f"""
    CREATE FUNCTION keep_visit_totals() RETURNS trigger LANGUAGE plpgsql
    SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    DECLARE
        studios uuid[];
        losers uuid[];
    BEGIN
        IF TG_OP = 'INSERT' THEN
            {_ADD.format(_NEW)};
            RETURN NULL;
        ELSIF TG_OP = 'UPDATE' THEN
            {_ADD.format(f"{_NEW} EXCEPT ALL {_OLD}")};
            SELECT array_agg(studio_id), array_agg(member_id) INTO studios, losers
            FROM (SELECT DISTINCT studio_id, member_id FROM ({_OLD} EXCEPT ALL {_NEW}) lost) k;
        ELSE
            SELECT array_agg(studio_id), array_agg(member_id) INTO studios, losers
            FROM (SELECT DISTINCT studio_id, member_id FROM ({_OLD}) lost) k;
        END IF;
        IF losers IS NOT NULL THEN
            DELETE FROM visit_totals t USING unnest(studios, losers) k(studio_id, member_id)
            WHERE (t.studio_id, t.member_id) = (k.studio_id, k.member_id);
            INSERT INTO visit_totals {_TOTALS}
            FROM unnest(studios, losers) k(studio_id, member_id) JOIN bookings USING (studio_id, member_id)
            WHERE state = 'attended'
              AND EXISTS (SELECT FROM members m WHERE (m.studio_id, m.id) = (k.studio_id, k.member_id))
            GROUP BY 1, 2;
        END IF;
        RETURN NULL;
    END $$"""

_CHANGED_ROWS = {
    "insert": "NEW TABLE AS new_rows",
    "update": "OLD TABLE AS old_rows NEW TABLE AS new_rows",
    "delete": "OLD TABLE AS old_rows",
}


def upgrade() -> None:
    op.create_table(
        "visit_totals",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("visits", sa.Integer(), nullable=False),
        sa.Column("first_visit_at", sa.DateTime(timezone=True)),
        sa.Column("last_visit_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("studio_id", "member_id"),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"], ["members.studio_id", "members.id"], ondelete="CASCADE"
        ),
        postgresql_with={"fillfactor": 80},
    )
    op.execute(_FUNCTION)
    for change, rows in _CHANGED_ROWS.items():
        op.execute(
            f"""CREATE TRIGGER visit_totals_{change} AFTER {change} ON bookings REFERENCING {rows}
                FOR EACH STATEMENT EXECUTE FUNCTION keep_visit_totals()"""
        )
    op.execute(f"INSERT INTO visit_totals {_TOTALS} FROM bookings WHERE state = 'attended' GROUP BY 1, 2")
    op.execute("ANALYZE visit_totals")
    op.execute(
        "CREATE VIEW class_bookings AS SELECT studio_id, starts_at, class_name, location, state FROM bookings"
    )
