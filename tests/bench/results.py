"""How fast a workflow's results, lift and lists of members answer as its journeys add up.

It copies the demo's no-show workflow. `--copies 260` gives a million journeys.
"""

import argparse

import httpx
import psycopg
from bs4 import BeautifulSoup

from tests.bench.member_pages import copy, measure, sign_in
from tests.installation import Installation, wait_until


def grow(db, copies):
    db.execute("DELETE FROM workflows WHERE key <> 'no-show'")
    db.execute("UPDATE journeys SET wake_at = NULL")
    db.execute("SET session_replication_role = replica")
    wait_until(lambda: not db.execute("SELECT FROM count_deltas").rowcount)
    for table in ("members", "journeys", "history", "messages", "participants"):
        copy(db, table, copies)
    db.execute("UPDATE counts SET amount = amount * %s", [copies + 1])
    db.execute("VACUUM ANALYZE")
    print(f"{db.execute('SELECT count(*) FROM journeys').fetchone()[0]:,} journeys")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=25)
    copies = parser.parse_args().copies
    with Installation() as regulars, httpx.Client(base_url=regulars.url, timeout=60) as client:
        regulars.start("--demo")
        sign_in(regulars, client)
        with psycopg.connect(regulars.database_url, autocommit=True) as db:
            grow(db, copies)
        for tab in ("", "/edit", "/results", "/results?by=month", "/lift", "/try"):
            measure(client, f"workflows/no-show{tab}")
        overview = BeautifulSoup(client.get("/s/demo/workflows/no-show").text, "html.parser")
        for link in overview.select("a.count, a.stat"):
            measure(client, link["href"].removeprefix("/s/demo/"))


if __name__ == "__main__":
    main()
