"""Grows the demo into a studio of 100,000 members, 2 million events and a million journeys, by copying."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import psycopg

from engine.journeys.counters.results import roll_up_deltas

MEMBERS, EVENTS = 100_000, 2_000_000
# Longest first. Members beyond those who get a copy of these have no history, as after an import.
_HISTORY = (
    *("events", "history", "journeys", "refusals", "bookings", "messages", "orders", "participants"),
    *("visit_totals", "member_locations"),  # copying fires no trigger
    "at_risk",
    *("packages", "reviews", "memberships", "payments", "staff_tasks", "notes", "attributions"),
)
_KEYS = ("id", "member_id", "event_id", "journey_id", "message_id")
# Each copy's ids keep their order in time, and their version digit sets them apart from the originals.
_CHANGED = {key: f"overlay({key}::text PLACING to_hex(32768 + n) FROM 15)::uuid" for key in _KEYS}
_RENAMED = {
    "members": {
        "external_id": "external_id || '-' || n",
        "email": "n || email",
        "last_name": "last_name || n",
    },
    "events": {"external_id": "CASE source WHEN 'api' THEN id || '-' || n END"},
}


def grow(url):
    with psycopg.connect(url, autocommit=True) as db:
        while roll_up_deltas(db):
            pass
        # The demo's older bookings have no events, and copying them would double the table.
        db.execute("DELETE FROM bookings WHERE starts_at < (SELECT min(occurred_at) FROM events)")
        [(members, events)] = db.execute("SELECT (SELECT count(*) FROM members), count(*) FROM events")
        copies = dict.fromkeys(_HISTORY, ceil(EVENTS / events) - 1) | {"members": ceil(MEMBERS / members) - 1}
        assert copies["members"] >= copies["events"], "Some history would belong to no member."
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda table: _copy(url, table, copies[table]), copies))
        db.execute(
            """SELECT refill_member_locations(array_agg(studio_id), array_agg(id)) FROM members m
               WHERE NOT EXISTS (SELECT FROM member_locations WHERE member_id = m.id)"""
        )
        db.execute("UPDATE counts SET amount = amount * %s", [copies["journeys"] + 1])
        scaled = ", ".join(f"{name} = {name} * %(times)s" for name in ("count", "priced", "amount"))
        db.execute(f"UPDATE attribution_totals SET {scaled}", {"times": copies["attributions"] + 1})
        db.execute("VACUUM ANALYZE")
        db.execute("CHECKPOINT")


def _copy(url, table, copies):
    changed = _CHANGED | _RENAMED.get(table, {})
    with psycopg.connect(url) as db:
        db.execute("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'")
        indexes = db.execute(
            """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
               WHERE indrelid = %s::regclass AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)""",
            [table],
        ).fetchall()
        for name, _ in indexes:
            db.execute(f"DROP INDEX {name}")
        names = [column.name for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
        columns = ", ".join(changed.get(name, f'"{name}"') for name in names)
        # Row by row, so that a member's rows lie as far apart as they would have arrived.
        db.execute(
            f"""INSERT INTO {table} SELECT {columns}
                FROM (SELECT *, generate_series(1, {copies}) n FROM {table}) originals"""
        )
        for _, definition in indexes:
            db.execute(definition)
