"""Stores the locations that each member belongs to, which triggers keep."""

import sqlalchemy as sa
from alembic import op

revision = "0049"
down_revision = "0048"

# Only a name's start, as a whole one can be too long for an index. No saved location's name is as long.
_NAME = "left(lower(location), 600)"
_NOWHERE = "'NOWHERE'"  # in capitals, so that it is no location's name

_FILL = f"""
    INSERT INTO member_locations (studio_id, member_id, location)
    SELECT m.studio_id, m.id, coalesce(name, {_NOWHERE}) FROM {{}} LEFT JOIN LATERAL (
        SELECT DISTINCT {_NAME} AS name FROM (
            SELECT m.home_location AS location
            UNION ALL SELECT location FROM bookings WHERE (member_id, studio_id) = (m.id, m.studio_id)
            UNION ALL SELECT location FROM orders WHERE (member_id, studio_id) = (m.id, m.studio_id)) named
        WHERE location IS NOT NULL) own ON true"""

_ADD = f"""
    WITH added AS (
        INSERT INTO member_locations (studio_id, member_id, location)
        SELECT DISTINCT studio_id, member_id, {_NAME} FROM {{}} WHERE location IS NOT NULL
        ON CONFLICT DO NOTHING RETURNING studio_id, member_id)
    DELETE FROM member_locations t USING added
    WHERE (t.member_id, t.location, t.studio_id) = (added.member_id, {_NOWHERE}, added.studio_id)"""

# The fixed search path keeps out the views of staff who are limited to locations. A plan is kept, so it must
# look rows up by key even if it was made while the tables were empty.
_SETTINGS = """LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_generic_plan
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off"""

_LOSERS = "unnest(studios, losers) k(studio_id, id)"
# A restore of an older backup finds these functions already there.
_FUNCTIONS = f"""
    CREATE OR REPLACE FUNCTION refill_member_locations(studios uuid[], losers uuid[]) RETURNS void {_SETTINGS} AS $$
    BEGIN
        DELETE FROM member_locations t USING {_LOSERS} WHERE (t.member_id, t.studio_id) = (k.id, k.studio_id);
        {_FILL.format(f"{_LOSERS} JOIN members m USING (studio_id, id)")};
    END $$;

    CREATE OR REPLACE FUNCTION keep_home_locations() RETURNS trigger {_SETTINGS} AS $$
    BEGIN
        IF TG_OP = 'INSERT' THEN
            INSERT INTO member_locations (studio_id, member_id, location)
            SELECT studio_id, id, coalesce({_NAME}, {_NOWHERE})
            FROM (SELECT studio_id, id, home_location AS location FROM new_rows) added;
        ELSIF OLD.home_location IS NULL THEN
            {_ADD.format("(VALUES (NEW.studio_id, NEW.id, NEW.home_location)) home(studio_id, member_id, location)")};
        ELSE
            PERFORM refill_member_locations(ARRAY[NEW.studio_id], ARRAY[NEW.id]);
        END IF;
        RETURN NULL;
    END $$;

    -- A location that is gained is added. One that is lost may be in another record, so its member is done again.
    CREATE OR REPLACE FUNCTION keep_record_locations() RETURNS trigger {_SETTINGS} AS $$
    DECLARE
        has_gains boolean := TG_OP = 'INSERT';
        studios uuid[];
        losers uuid[];
    BEGIN
        IF TG_OP = 'UPDATE' THEN
            SELECT bool_or(gained), array_agg(studio_id) FILTER (WHERE lost), array_agg(member_id) FILTER (WHERE lost)
            INTO has_gains, studios, losers FROM (
                SELECT studio_id, member_id, bool_or(is_new) AS gained, bool_or(NOT is_new) AS lost FROM (
                    SELECT studio_id, member_id, bool_or(is_new) AS is_new FROM (
                        SELECT studio_id, member_id, location, true AS is_new FROM new_rows UNION ALL
                        SELECT studio_id, member_id, location, false FROM old_rows) versions
                    WHERE location IS NOT NULL GROUP BY studio_id, member_id, location
                    HAVING bool_or(is_new) = bool_and(is_new)) changes
                GROUP BY 1, 2) changed;
        ELSIF TG_OP = 'DELETE' THEN
            SELECT array_agg(studio_id), array_agg(member_id) INTO studios, losers
            FROM (SELECT DISTINCT studio_id, member_id FROM old_rows WHERE location IS NOT NULL) lost;
        END IF;
        IF has_gains THEN
            {_ADD.format("new_rows")};
        END IF;
        IF losers IS NOT NULL THEN
            PERFORM refill_member_locations(studios, losers);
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
        "member_locations",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("member_id", "location", "studio_id"),
    )
    op.execute(_FUNCTIONS)
    op.execute(
        """CREATE TRIGGER member_locations_insert AFTER INSERT ON members REFERENCING NEW TABLE AS new_rows
           FOR EACH STATEMENT EXECUTE FUNCTION keep_home_locations()"""
    )
    # By row, since every event updates its member and a statement's trigger would have to read them all.
    op.execute(
        """CREATE TRIGGER member_locations_update AFTER UPDATE OF home_location ON members FOR EACH ROW
           WHEN (OLD.home_location IS DISTINCT FROM NEW.home_location) EXECUTE FUNCTION keep_home_locations()"""
    )
    for table in ("bookings", "orders"):
        for change, rows in _CHANGED_ROWS.items():
            op.execute(
                f"""CREATE TRIGGER member_locations_{change} AFTER {change} ON {table} REFERENCING {rows}
                    FOR EACH STATEMENT EXECUTE FUNCTION keep_record_locations()"""
            )
    op.execute(_FILL.format("members m"))
    op.create_index(None, "member_locations", ["location", "studio_id", "member_id"])
    op.create_foreign_key(
        None,
        "member_locations",
        "members",
        ["studio_id", "member_id"],
        ["studio_id", "id"],
        ondelete="CASCADE",
    )
    op.execute("ANALYZE member_locations")
