"""How long scoring takes for one large studio and for many small ones, and how late an email is meanwhile."""

import argparse
import time

from sqlalchemy.orm import Session

from engine.models import Studio
from tests.bench.live import AT_ONCE, pings
from tests.bench.workload import BenchStudio, percentile, wait_for
from tests.support.installation import Installation
from tests.support.smtp_sink import SmtpSink

# Every member has come in the last 90 days, at a pace of their own. The oldest visits are 20 months back.
_VISITS = """
    INSERT INTO bookings (studio_id, member_id, external_id, state, stamps, late_cancel, location, checked_in_at)
    SELECT studio_id, id, n, 'attended', '{}', false, 'Place ' || seed %% 3,
           now() - (1 + seed %% 89 + n * (2 + seed %% 53) + seed * n %% 3) * interval '1 day'
    FROM members, generate_series(0, 9) n WHERE studio_id = ANY(%(studios)s)"""
_UNFINISHED = """SELECT count(*) FROM studios s WHERE id = ANY(%(studios)s) AND NOT EXISTS (
                     SELECT FROM risk_models WHERE studio_id = s.id AND expires_at > now())"""


def measure(name, studio, sink, studio_ids):
    """Waits for the workers to find and score these studios, and meanwhile times emails in `studio`."""
    wait_for(lambda: studio.value("SELECT count(*) FROM jobs WHERE finished_at IS NULL"), pause=0.05)
    started = time.perf_counter()
    delays = pings(studio, sink, lambda _: studio.value(_UNFINISHED, studios=studio_ids))
    print(f"{name}: {time.perf_counter() - started:.1f} s. {_in_words(delays)}", flush=True)


def _in_words(delays):
    return (
        f"Event to email: median {percentile(delays, 0.5) * 1000:.0f} ms, at most {max(delays) * 1000:.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=100_000, help="of the large studio")
    parser.add_argument("--studios", type=int, default=100, help="small ones, of 200 members")
    options = parser.parse_args()
    with SmtpSink() as sink, Installation(SMTP_URL=sink.url, MAIL_FROM="studio@example.com") as regulars:
        studio = BenchStudio(regulars.start())
        studio.add_members(options.members, 0)
        studio.go_live("main", AT_ONCE)
        print(f"Idle. {_in_words(pings(studio, sink, lambda delays: len(delays) < 15))}")
        studio.sql(_VISITS, studios=[studio.id])
        measure(f"First scores of {options.members:,} members with 10 visits each", studio, sink, [studio.id])
        if options.studios:
            with Session(studio.database, expire_on_commit=False) as session, session.begin():
                small = [Studio(slug=f"s{n}", name="Small", timezone="UTC") for n in range(options.studios)]
                session.add_all(small)
            for one in small:
                studio.add_members(200, 0, one.id)
            studio.sql(_VISITS, studios=(ids := [one.id for one in small]))
            measure(f"First scores of {options.studios:,} small studios", studio, sink, ids)


if __name__ == "__main__":
    main()
