"""Seconds from pressing Export until the file is downloaded. Give the members as an argument: 100,000 by default."""

import re
import sys
import time

import httpx

from engine.core import utcnow
from engine.models import CustomField
from engine.services.accounts.team import add_teammate
from engine.workflows.setup_changes import changing_setup
from tests.bench.pages import TOKENS
from tests.bench.workload import BODY, NO_SHOW, BenchStudio, bookings, lead_time, wait_for
from tests.support.admin import PASSWORD, new_user
from tests.support.installation import Installation

FIELDS = {"plan": "text", "credits": "number", "waiver": "boolean"}
DETAILS = """
    UPDATE members SET phone = '+1212' || (5000000 + seed), birthday = date '1960-01-01' + (seed * 7 %% 15000)::int,
        joined_at = now() - seed * interval '17 min', last_active_at = now() - seed * interval '1 min',
        home_location = 'Downtown', source = 'Instagram', address = seed || ' Lotus Lane, Springfield',
        sms_consent = seed %% 3 = 0, tags = '{"vip": "VIP", "mornings": "Mornings"}',
        fields = jsonb_build_object('plan', 'Unlimited', 'credits', seed %% 20, 'waiver', true)"""
MESSAGES = """
    INSERT INTO messages (studio_id, id, member_id, step_id, purpose, channel, status, address, subject, body,
        inserted, attempts, provider, created_at, sent_at)
    SELECT studio_id, id, id, '', 'marketing', 'email', 'sent', email, 'We missed you', %(body)s, '{}', 1, 'smtp',
        joined_at, joined_at FROM members"""


def fill(studio, members):
    """Gives each member details, a journey and a message. Returns the owner's email address."""
    with studio.session() as session, changing_setup(session, utcnow()):
        session.add_all(CustomField(key=key, name=key, type=type) for key, type in FIELDS.items())
        add_teammate(session, owner := new_user(session, "Owner"), "owner")
        email = owner.email
    studio.add_members(members, visits_each=1)
    studio.sql(DETAILS)
    studio.sql(MESSAGES, body=BODY)
    studio.go_live("no-show", NO_SHOW)
    studio.drain(bookings(range(members), lead_time(86_400)))
    studio.sql("VACUUM ANALYZE")
    return email


def processor_seconds(regulars):
    return {
        kind: sum(sum(p.cpu_times()[:4]) for p in regulars.children(kind)) for kind in ("worker", "postgres")
    }


def measure(regulars, studio, browser, listing):
    before, began = processor_seconds(regulars), time.perf_counter()
    job_id = re.search("[0-9a-f-]{36}", browser.post(f"/s/bench/{listing}/export").headers["Location"])[0]
    wait_for(lambda: studio.value("SELECT finished_at FROM jobs WHERE id = %(job)s", job=job_id), pause=0.05)
    file = browser.get(f"/s/bench/exports/{job_id}").raise_for_status().content
    seconds, after = time.perf_counter() - began, processor_seconds(regulars)
    used = ", ".join(f"{kind} {after[kind] - before[kind]:.2f} s" for kind in after)
    rows = file.count(b"\r\n") - 1
    print(
        f"{listing}: {rows:,} rows, {len(file) / 1e6:.0f} MB in {seconds:.2f} s (processor: {used})",
        flush=True,
    )


def main():
    members = int(sys.argv[1].replace(",", "")) if sys.argv[1:] else 100_000
    with (
        Installation() as regulars,
        httpx.Client(base_url=regulars.url, timeout=60, trust_env=False) as browser,
    ):
        email = fill(studio := BenchStudio(regulars.start()), members)
        for page, form in (("/sign-in", {"email": email, "password": PASSWORD}), ("/account", None)):
            browser.headers["X-CSRFToken"] = TOKENS.search(browser.get(page).text)[1]
            if form:
                browser.post(page, data=form)
        for listing in ("members", "members", "journeys", "messages"):
            measure(regulars, studio, browser, listing)


if __name__ == "__main__":
    main()
