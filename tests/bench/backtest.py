"""Backtests recipes over a year of a 5,000-member studio, and searches for what to turn on next, through the API."""

import json
import time

from engine.workflows.recipes import recipes
from tests.support.installation import Installation, wait_until

MEMBERS, BOOKINGS, ORDERS = 5000, 100_000, 15_000
SEGMENTS = {
    "quiet-60-days": recipes()["re-engagement"].segments["quiet-60-days"]["condition"],
    "keen": {
        "field": "bookings.count",
        "operator": "gte",
        "value": 6,
        "filters": {"state": "attended", "within": {"days": 30}},
    },
}
_RECIPES = ("no-show", "milestones", "re-engagement", "first-class", "birthday", "big-spender")
WORKFLOWS = {key: recipes()[key].document for key in _RECIPES}
WORKFLOWS["counting-segment"] = {
    "entry": "every_time",
    "trigger": {"event": "segment.entered", "segment": "keen"},
    "steps": [
        {
            "id": "thanks",
            "type": "send_email",
            "subject": "Thank you",
            "body": "Well done, {{ member.first_name }}",
        }
    ],
}

# A few members come most days and most come rarely. Nine bookings in ten are attended or cancelled.
HISTORY = f"""
    SELECT setseed(0.5);
    INSERT INTO members (studio_id, id, external_id, email, first_name, birthday, joined_at, seed, created_at,
        needs_geocoding, sms_consent, fields, tags, known, announced, stamps, segments, dates_fired)
    SELECT studios.id, gen_random_uuid(), n, n || '@example.com', 'Member ' || n, date '1980-01-01' + n,
        now() - interval '2 years', n, now(), false, false, '{{}}', '{{}}', true, true, '{{}}', '{{}}', '{{}}'
    FROM studios, generate_series(1, {MEMBERS}) n;
    CREATE TEMP TABLE drawn AS SELECT m.studio_id, m.id AS member_id, n::text, at, chance FROM (
        SELECT n, 1 + floor({MEMBERS} * random() ^ 1.6) AS who, random() AS chance,
            now() - interval '3 days' - random() * interval '360 days' AS at
        FROM generate_series(1, {BOOKINGS + ORDERS}) n) draws JOIN members m ON m.seed = who;
    INSERT INTO bookings (studio_id, member_id, external_id, state, state_at, stamps, class_name, location,
        starts_at, booked_at, checked_in_at, cancelled_at, late_cancel)
    SELECT studio_id, member_id, n, CASE WHEN chance < 0.75 THEN 'attended' WHEN chance < 0.85 THEN 'cancelled'
        ELSE 'booked' END, at, '{{}}', 'Spin', 'Downtown', at + interval '2 days', at,
        CASE WHEN chance < 0.75 THEN at + interval '2 days' END,
        CASE WHEN chance BETWEEN 0.75 AND 0.85 THEN at + interval '1 day' END, false
    FROM drawn WHERE n::int <= {BOOKINGS};
    INSERT INTO orders (studio_id, member_id, external_id, state, state_at, stamps, total, paid_at)
    SELECT studio_id, member_id, n, 'completed', at, '{{}}', 80, at FROM drawn WHERE n::int > {BOOKINGS};
    INSERT INTO events (studio_id, id, member_id, type, subject, occurred_at, arrived_at, payload, source, history,
        ancestry)
    SELECT studio_id, gen_random_uuid(), member_id, type, external_id, at, at, payload, 'api', false, '{{}}' FROM (
        SELECT studio_id, member_id, external_id, e.* FROM bookings, LATERAL (VALUES
            ('booking.created', booked_at, jsonb_build_object('booking', jsonb_build_object(
                'class_name', class_name, 'location', location, 'starts_at', starts_at))),
            ('booking.attended', checked_in_at, '{{"booking": {{}}}}'),
            ('booking.cancelled', cancelled_at, '{{"booking": {{}}}}')) e(type, at, payload)
        UNION ALL
        SELECT studio_id, member_id, external_id, 'order.completed', paid_at, '{{"order": {{"total": "80"}}}}'
        FROM orders) happened WHERE at IS NOT NULL ORDER BY at;
    INSERT INTO segments (studio_id, key, name, condition)
    SELECT id, key, key, value FROM studios, jsonb_each('{json.dumps(SEGMENTS)}');
    ANALYZE"""


def main():
    with Installation() as regulars:
        regulars.start()
        api = regulars.api(regulars.create_studio())
        regulars.sql(HISTORY)
        [(events,)] = regulars.sql("SELECT count(*) FROM events")
        print(f"{events:,} events of {MEMBERS:,} members")
        for key, document in WORKFLOWS.items():
            api.put(f"/workflows/{key}", json=document).raise_for_status()
            year = {"from": time.strftime("%F", time.gmtime(time.time() - 365 * 86400)), "to": "2999-01-01"}
            started = time.perf_counter()
            url = f"/backtests/{api.post(f'/workflows/{key}/backtest', json=year).json()['id']}"
            found = wait_until(lambda url=url: finished(api, url), 600)
            assert found["status"] == "done", found["error"]
            seconds = time.perf_counter() - started
            print(f"{key}: {seconds:.1f} s, {found['entered']:,} journeys, {found['messages']:,} messages")
        started = time.perf_counter()
        url = f"/jobs/{api.post('/suggestions/search').json()['job']}"
        assert wait_until(lambda: finished(api, url), 600)["status"] == "done"
        seconds, found = time.perf_counter() - started, api.get("/suggestions").json()["suggestions"]
        print(f"what to turn on next: {seconds:.1f} s, {len(found)} suggestions")


def finished(api, url):
    time.sleep(0.05)
    found = api.get(url).json()
    return found["status"] not in ("queued", "running") and found


if __name__ == "__main__":
    main()
