"""How fast the API's reads answer in a studio of 100,000 members, grown as for `member_pages`."""

import argparse
import time
from statistics import median

import psycopg

from engine.accounts.tokens import digest
from tests.bench.member_pages import grow
from tests.installation import Installation

KEY = "benchmark"


def paths(db):
    [(member,)] = db.execute("SELECT member_id FROM events GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    [(workflow,)] = db.execute(
        "SELECT key FROM workflows w JOIN journeys ON workflow_id = w.id GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
    )
    filters = ("", "?tag=student", "?status=bounced", "?segment=regulars", "?email=nobody@example.com")
    return [
        *(f"/members{query}" for query in filters),
        *(f"/members/{member}{part}" for part in ("", "/journeys", "/events")),
        *(f"/workflows/{workflow}{part}" for part in ("", "/stats", "/journeys", "/journeys?status=errored")),
        *(f"/messages{query}" for query in ("", "?status=failed", "?channel=sms", f"?member={member}")),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=8)
    copies = parser.parse_args().copies
    with Installation() as regulars, regulars.api(KEY) as api:
        regulars.start("--demo")
        with psycopg.connect(regulars.database_url, autocommit=True) as db:
            db.execute(
                """INSERT INTO api_keys (studio_id, id, name, digest, ending, created_by, created_at)
                   SELECT id, id, '', %s, '', '', now() FROM studios""",
                [digest(KEY)],
            )
            grow(db, copies)
            for path in paths(db):
                taken = []
                for _ in range(7):
                    began = time.perf_counter()
                    api.get(path).raise_for_status()
                    taken.append(time.perf_counter() - began)
                print(f"{median(taken) * 1000:6.0f} ms  {path}", flush=True)


if __name__ == "__main__":
    main()
