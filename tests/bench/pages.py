"""How fast every page, editor action, API read and count answers in a studio of 100,000 members.

Building the studio, with 2 million events and a million journeys, takes a few minutes.
"""

import argparse
import gc
import json
import os
import re
from collections import defaultdict
from pathlib import Path
from statistics import quantiles

import httpx
from sqlalchemy.orm import Session

from engine.core import connect
from engine.demo import EMAIL, create_demo
from engine.operations.servers.postgres import PrivatePostgres
from tests.bench.big_studio import grow
from tests.bench.page_figures import bring_up_to_date
from tests.bench.page_limits import STAFF, add_limited_staff, limited_requests
from tests.bench.page_requests import API, COUNTS, EDITOR, PAGES, requests
from tests.bench.page_samples import make_samples
from tests.support.installation import Installation

TARGETS = {PAGES: 100, EDITOR: 100, API: 100, COUNTS: 1000}  # ms
TOKENS = re.compile(r'name="csrf_token"[^>]* value="([^"]+)"')


def build(regulars):
    """Returns the samples. A studio that was kept is used again."""
    kept = regulars.data_dir / "samples.json"
    if not kept.exists():
        regulars.run("migrate")
        with Session(connect(regulars.database_url), expire_on_commit=False) as session:
            password = re.search(r"the password (\w+)", create_demo(session))[1]
            samples = make_samples(session) | {"password": password}
        grow(regulars.database_url)
        kept.write_text(json.dumps(samples))
    return json.loads(kept.read_text())


def sign_in(client, samples, email=EMAIL):
    client.cookies.clear()
    client.headers["Authorization"] = f"Bearer {samples['api_key']}"
    client.headers["X-CSRFToken"] = TOKENS.search(client.get("/sign-in").text)[1]
    client.post("/sign-in", data={"email": email, "password": samples["password"]})
    client.headers["X-CSRFToken"] = TOKENS.search(client.get("/account").text)[1]


def p95(request, times, uncounted, expected):
    """In milliseconds. Each web process first compiles the templates, in requests that are not counted."""
    responses = [request() for _ in range(uncounted + times)][uncounted:]
    for response in responses:
        is_error = response.is_error and response.status_code not in expected
        if is_error or response.headers.get("Location", "").startswith("/sign-in"):
            response.raise_for_status()
    return quantiles([r.elapsed.total_seconds() * 1000 for r in responses], n=20, method="inclusive")[-1]


def everyones_requests(client, samples, times):
    """Each with the arguments of `p95`. Limited staff follow the owner, whose requests compiled their templates."""
    sign_in(client, samples)
    for kind, label, request in requests(client, samples):
        yield kind, label, (request, max(2, times // (4 if kind == COUNTS else 1)), 4, ())
    for email, location in STAFF.items():
        sign_in(client, samples, email)
        for kind, label, request in limited_requests(client, samples, location):
            # A sample, or every ticked member, may be of another location.
            yield kind, label, (request, 2 if kind == COUNTS else max(2, times // 2), 1, (404, 422))


def time_all(client, samples, only, times):
    timed, failures = defaultdict(list), []
    for kind, label, arguments in everyones_requests(client, samples, times):
        if not re.search(only, label):
            continue
        try:
            ms = p95(*arguments)
        except httpx.HTTPStatusError as error:
            failures.append(f"{label} answered {error.response.status_code}.")
            continue
        timed[kind].append((ms, label))
        if only:
            print(f"{ms:8,.0f} ms  {label}", flush=True)
    return timed, failures


def summarise(timed):
    for kind, target in TARGETS.items():
        slowest = sorted(timed[kind], reverse=True)
        over = [(ms, label) for ms, label in slowest if ms >= target]
        print(f"{len(slowest)} {kind}, {len(over)} over {target:,} ms. The worst p95:")
        for ms, label in over or slowest[:1]:
            print(f"{ms:8,.0f} ms  {label}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a directory in which the studio stays for the next run")
    parser.add_argument("--only", default="", help="time the requests that match this, and print each")
    parser.add_argument("--times", type=int, default=20, help="how often; a quarter as often for counts")
    options = parser.parse_args()
    with Installation(options.keep.resolve() if options.keep else "data") as regulars:
        regulars.data_dir.mkdir(mode=0o700, exist_ok=True)
        with PrivatePostgres(regulars.data_dir).running():
            os.environ.clear()
            os.environ.update(regulars.env, DATABASE_URL=regulars.database_url)
            samples = build(regulars)
            regulars.run("migrate")  # a kept studio may be of an earlier schema
            add_limited_staff(regulars.database_url, samples)
            bring_up_to_date(regulars.database_url, samples["studio_slug"])
            for table in ("members", "events", "journeys"):
                print(f"{regulars.sql(f'SELECT count(*) FROM {table}')[0][0]:,} {table}", flush=True)
            regulars.env["METRICS_TOKEN"] = samples["api_key"]
            regulars.start()
        gc.freeze()  # or this process's own collections would add 100 ms to a request now and then
        with httpx.Client(base_url=regulars.url, timeout=120, trust_env=False) as client:
            timed, failures = time_all(client, samples, options.only, options.times)
    summarise(timed)
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
