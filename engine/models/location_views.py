"""What staff who are limited to locations can read: a view of each table, under the table's own name.

Their transactions put this schema first on PostgreSQL's search path, so ORM queries and raw SQL are filtered
alike. A table that names a member follows that member. Any other is closed unless it is listed here.
"""

from hashlib import sha256

from sqlalchemy import Connection, Table

from engine.models.base import Base
from engine.models.member_locations import NOWHERE

SCHEMA = "regulars_limited"
SETTING = "regulars.locations"  # the folded names of the person's locations, as an array
STUDIO_SETTING = "regulars.studio"

# The studio's set-up, which says nothing of any member. These get no view.
OPEN_TABLES = {
    "brakes",
    "campaigns",
    "connections",
    "custom_fields",
    "designs",
    "endpoints",
    "holds",
    "images",
    "intro_offers",
    "locations",
    "pages",
    "providers",
    "risk_models",
    "rollouts",
    "route_states",
    "saved_replies",
    "segments",
    "signup_forms",
    "status_changes",
    "teammates",
    "templates",
    "terms",
    "workflow_versions",
    "workflows",
}

# These also have an unfiltered view, `whole_NAME`: see `location_limits.whole`.
WHOLE_TABLES = (
    *("bookings", "memberships", "orders", "packages"),
    *("events", "member_locations", "messages", "visit_totals"),
)

_THEIRS = f"ANY((SELECT current_setting('{SETTING}')::text[])::text[])"


def _is_seen(member_id: str) -> str:
    # Outside a subquery the planner can read the setting, and so starts from the members of a small location.
    # Given a join on the studio as well, it would pair each of them with every row that a query asks for.
    return f"""EXISTS (SELECT FROM member_locations l WHERE l.member_id = {member_id}
                       AND l.studio_id = current_setting('{STUDIO_SETTING}')::uuid
                       AND l.location = ANY(current_setting('{SETTING}')::text[] || '{NOWHERE}'::text))"""


_OF_MEMBER = _is_seen("t.member_id")


def _has_address(members: str, column: str = "address") -> str:
    return f"""EXISTS (SELECT FROM {members} m WHERE m.studio_id = t.studio_id
                       AND (m.phone = t.{column} OR lower(m.email) = t.{column}) OFFSET 0)"""


# For what came from a number that is not one member's: a stranger is everybody's to answer.
_OF_SENDER = f"""CASE WHEN t.member_id IS NOT NULL THEN {_OF_MEMBER}
                      ELSE {_has_address(f"{SCHEMA}.members")} OR NOT {_has_address("members")} END"""

# Which rows of the table `t` show. A view may read those before it.
_RULES = {
    # With the studio, even a query that leaves it out can look the members of a location up by their key.
    "members": f"t.studio_id = current_setting('{STUDIO_SETTING}')::uuid AND {_is_seen('t.id')}",
    "journeys": _OF_MEMBER,
    "history": f"""EXISTS (SELECT FROM {SCHEMA}.journeys j
                           WHERE (j.studio_id, j.id) = (t.studio_id, t.journey_id))""",
    "figures": f"t.locations = current_setting('{SETTING}')::text[]",  # those counted under their own limit
    "staff_tasks": f"(t.location IS NULL OR lower(t.location) = {_THEIRS}) AND {_OF_MEMBER}",
    "replies": _OF_SENDER,
    "reply_pictures": f"""EXISTS (SELECT FROM {SCHEMA}.replies r
                                  WHERE (r.studio_id, r.id) = (t.studio_id, t.reply_id))""",
    "conversations": _OF_SENDER,
    "suppressions": _has_address(f"{SCHEMA}.members"),
    "message_holds": _has_address(f"{SCHEMA}.members", "target"),
    "audit_entries": "false",  # they add to it
}

# Reading a closed table is an error, since an empty one would make a page or a shared cache wrong.
_CLOSED = f"""
    CREATE FUNCTION {SCHEMA}.closed(name text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$ BEGIN
        RAISE insufficient_privilege USING MESSAGE = name || ' is closed to staff who are limited to locations';
    END $$"""


def views_are_current(connection: Connection) -> bool:
    query = f"SELECT obj_description(to_regclass('{SCHEMA}.members'), 'pg_class')"
    return bool(connection.exec_driver_sql(query).scalar() == _digest())


def drop_views(connection: Connection) -> None:
    """Drops them, as PostgreSQL lets no migration change a column that a view reads."""
    connection.exec_driver_sql(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE")


def create_views(connection: Connection) -> None:
    mark = f"COMMENT ON VIEW {SCHEMA}.members IS '{_digest()}'"
    connection.exec_driver_sql(";".join([*_statements(), mark]))


def _digest() -> str:
    return sha256("".join(_statements()).encode()).hexdigest()


def _statements() -> list[str]:
    tables = Base.metadata.tables
    owned = {name for name, table in tables.items() if "studio_id" in table.columns}
    names = [*_RULES, *sorted(owned - OPEN_TABLES - _RULES.keys())]
    whole = (f"CREATE VIEW {SCHEMA}.whole_{name} AS SELECT * FROM {name}" for name in WHOLE_TABLES)
    return [f"CREATE SCHEMA {SCHEMA}", _CLOSED, *whole, *(_view(tables[name]) for name in names)]


def _view(table: Table) -> str:
    if table.name in _RULES:
        rule = _RULES[table.name]
    elif "member_id" in table.columns:
        rule = f"{_OF_MEMBER} WITH LOCAL CHECK OPTION"
    else:
        rule = f"{SCHEMA}.closed('{table.name}')"
    return f'CREATE VIEW {SCHEMA}."{table.name}" AS SELECT * FROM "{table.name}" t WHERE {rule}'
