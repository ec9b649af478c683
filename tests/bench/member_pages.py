"""How fast the member, home, task and event pages answer in a studio of 100,000 members.

The studio is the demo, copied many times. `--copies 120` gives two million events and a million journeys.
"""

import argparse
import re
import time
from statistics import median

import httpx
import psycopg
from bs4 import BeautifulSoup

from engine.demo import EMAIL
from tests.installation import Installation

MEMBERS = 100_000
HISTORY = ("bookings", "orders", "events", "journeys", "history", "refusals", "messages", "staff_tasks")
KEYS = ("id", "member_id", "event_id", "journey_id", "message_id")


def copy(db, table, copies):
    """Each copy's ids differ in digits that keep their order in time."""
    query = (
        "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position"
    )
    changed = {key: f"overlay({key}::text PLACING lpad(to_hex(n), 3, '0') FROM 16)::uuid" for key in KEYS}
    if table == "members":
        changed |= {
            "external_id": "external_id || '-' || n",
            "email": "n || email",
            "last_name": "last_name || n",
        }
    columns = ", ".join(changed.get(name, f'"{name}"') for (name,) in db.execute(query, [table]))
    db.execute(
        f"INSERT INTO {table} SELECT {columns} FROM {table}, generate_series(1, {copies}) n ON CONFLICT DO NOTHING"
    )


def grow(db, copies):
    db.execute("SET session_replication_role = replica")
    [(members,)] = db.execute("SELECT count(*) FROM members")
    db.execute("UPDATE members SET wake_at = NULL")
    copy(db, "members", MEMBERS // members)
    for table in HISTORY:
        copy(db, table, copies)
    db.execute("VACUUM ANALYZE")
    for table in ("members", "events", "journeys"):
        print(f"{db.execute(f'SELECT count(*) FROM {table}').fetchone()[0]:,} {table}")


def paths(db):
    [(member,)] = db.execute("SELECT member_id FROM events GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    [(event,)] = db.execute(
        "SELECT id FROM events WHERE member_id = %s AND type = 'booking.attended' LIMIT 1", [member]
    )
    lists = ("", "?q=a", "?q=maya", "?q=maya+nov", "?q=zzz", "?q=example.com", "?tag=student", "?tag=nobody")
    return [
        *(
            "",
            "attention",
            "attention/errored",
            "tasks",
            "tasks?show=done",
            "segments",
            "segments/regulars/count",
        ),
        *(f"members{query}" for query in (*lists, "?status=bounced", "?segment=regulars", "/count")),
        *(f"members/{member}{tab}" for tab in ("", "/journeys", "/why?workflow=no-show", "/edit")),
        *("events", "events?type=order.refunded", "events?type=member.unsubscribed", f"events/{event}"),
    ]


def measure(client, path):
    taken = []
    for _ in range(7):
        began = time.perf_counter()
        client.get(f"/s/demo/{path}").raise_for_status()
        taken.append(time.perf_counter() - began)
    print(f"{median(taken) * 1000:6.0f} ms  /{re.sub('[0-9a-f-]{36}', 'ID', path)}", flush=True)


def sign_in(regulars, client):
    token = BeautifulSoup(client.get("/sign-in").text, "html.parser").find(attrs={"name": "csrf_token"})[
        "value"
    ]
    password = re.search(r"the password (\w+)", regulars.output)[1]
    client.post("/sign-in", data={"email": EMAIL, "password": password, "csrf_token": token})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=8)
    copies = parser.parse_args().copies
    with Installation() as regulars, httpx.Client(base_url=regulars.url, timeout=60) as client:
        regulars.start("--demo")
        sign_in(regulars, client)
        with psycopg.connect(regulars.database_url, autocommit=True) as db:
            grow(db, copies)
            for path in paths(db):
                measure(client, path)


if __name__ == "__main__":
    main()
