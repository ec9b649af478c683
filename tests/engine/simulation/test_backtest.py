"""A backtest and a live run of the same events give the same messages."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import pytest

from engine.content.stored import StoredBody, readable_body
from engine.core import raw
from engine.journeys import brake
from engine.journeys.counters.results import results_of
from engine.simulation.backtest.brake_trips import brake_trips
from engine.simulation.backtest.relevance import possible_entrants
from engine.simulation.backtest.report import PartialReport
from engine.simulation.backtest.running import Replayer
from engine.simulation.backtest.sandbox import setup_with_only
from engine.simulation.scenarios.scenario import Scenario
from engine.simulation.scenarios.simulation import Simulation
from engine.workflows.drafts import find_workflow
from engine.workflows.recipes import recipes
from engine.workflows.setup import definitions_of
from tests.support.random_stories import MEMBERS, START, random_event, random_workflow
from tests.support.recipes import scenario_of
from tests.support.story import at, booking, compare, delay, email, event, flow, person, scenario, sms, tag


def replayed(session, key, start, end):
    """Every message, and the report."""
    workflow, combined, messages = find_workflow(session, key), PartialReport(), Counter()
    setup = setup_with_only(workflow, workflow.draft, definitions_of(session))
    member_ids = possible_entrants(raw(session), setup, start, end)
    replayer = Replayer(setup, start, end)
    for part in (member_ids[:1], member_ids[1:]):
        replays, batch = replayer.replay(raw(session), part)
        combined.add(PartialReport.of(replays, batch))
        messages.update(
            (row.at, replay.member.external_id, m.channel, m.subject, m.body, m.reason)
            for replay in replays
            for row, m in replay.history
            if m
        )
    report = combined.report()
    report.brake_trips = brake_trips(setup, combined.entries, start)
    return messages, report


def assert_same_as_live(session, story, key="main"):
    """Returns how many messages there were."""
    session.rollback()
    simulation = Simulation(session, Scenario.read(story))
    simulation.play()
    workflow, db = find_workflow(session, key), simulation.time.db
    live = db.execute(
        """SELECT t.settled_at, m.external_id, t.channel, t.subject, t.reason, t.body, t.inserted, t.design_id
           FROM messages t
           JOIN members m ON m.id = t.member_id JOIN journeys j ON j.id = t.journey_id
           WHERE j.workflow_id = %s AND t.status IN ('sent', 'skipped')""",
        [workflow.id],
    ).fetchall()
    definitions = definitions_of(session)
    live = [(*row[:4], readable_body(db, definitions, StoredBody(*row[5:])), row[4]) for row in live]
    messages, report = replayed(session, key, simulation.start, simulation.scenario.until)
    assert messages == Counter(live)
    results = results_of(db, workflow.id)
    assert (report.results.whole, report.results.steps) == (results.whole, results.steps)
    return len(live)


def test_random_workflows(session):
    compared = 0
    for seed in range(9):
        random, numbers, timeline, now = Random(seed), count(), [], START
        for _ in range(10):
            now += timedelta(hours=random.randint(1, 3))
            timeline.append(
                at(now.isoformat(), *(random_event(random, now) for _ in range(random.randint(1, 5))))
            )
        story = scenario(
            random_workflow(random, numbers),
            *timeline,
            members=[person(id, phone=f"+1212555010{n}", sms_consent=True) for n, id in enumerate(MEMBERS)],
            segments={
                "keen": {"or": [compare("bookings.count", "gte", 2), compare("member.tags", "has", "b")]}
            },
            until="9",
        )
        compared += assert_same_as_live(session, story)
    assert compared > 40


def plays_out_unaided(recipe):
    """Opens and staff's actions are what a backtest cannot know."""
    return not any("do" in entry for entry in recipe.scenario["timeline"])


@pytest.mark.parametrize("recipe", [*filter(plays_out_unaided, recipes().values())], ids=lambda r: r.key)
def test_recipes(session, recipe):
    assert assert_same_as_live(session, scenario_of(recipe), recipe.key) or "send_" not in str(
        recipe.document
    )


SEGMENTS = {
    "lapsed": {"not": compare("member.last_visit_at", "within_last", {"days": 9})},
    "quiet": {"not": compare("member.last_active_at", "within_last", {"hours": 100})},
    "fading": compare("bookings.count", "eq", 1, state="attended", within={"months": 1}),
    "a-week-on": compare("member.last_visit_at", "days_ago", 7),
    "birthday-soon": compare("member.birthday", "within_next", {"days": 3}),
    "due": compare("member.fields.check-up", "before", "now"),
    "away": recipes()["re-engagement"].segments["quiet-60-days"]["condition"],
    "no-credits": compare("member.credits_left", "eq", 0),
}


@pytest.mark.parametrize("segment", SEGMENTS)
def test_segments_that_time_alone_changes(session, segment):
    """Over the ends of short months and a change of the clocks."""
    random, timeline, now = Random(segment), [], datetime(2027, 1, 27, tzinfo=UTC)
    for number in range(9):
        now += timedelta(minutes=random.randint(1, 4 * 24 * 60 if number < 3 else 14 * 24 * 60))
        member, later = random.choice(["ana", "ben"]), now + timedelta(hours=random.randint(20, 200))
        stated = {"id": member, "fields": {"check-up": later.date().isoformat()}}
        pack = {"id": number, "credits": 5, "expires_at": later.isoformat()}
        timeline.append(
            at(
                now.isoformat(),
                booking("attended", number, None, stated),
                event("package.purchased", member, package=pack),
            )
        )
    story = scenario(
        flow({"event": "segment.entered", "segment": segment}, email("In")),
        *timeline,
        members=[
            person(birthday="1992-02-29"),
            person("ben", birthday="1990-03-16", timezone="Asia/Kolkata"),
        ],
        timezone="America/New_York",
        fields={"check-up": "date"},
        segments={segment: SEGMENTS[segment]},
        until="2027-06-01T00:00:00Z",
    )
    assert assert_same_as_live(session, story) >= 2


def test_the_past_counts_in_aggregates_but_starts_nothing_and_the_future_does_not_count(session):
    third = {"event": "booking.attended", "if": compare("bookings.count", "eq", 3, state="attended")}
    story = scenario(
        flow(third, email("Third")),
        *(at(str(day), booking("attended", day)) for day in range(3, 8)),
        history=[booking("attended", "old", occurred="2027-01-05T10:00:00Z")],
    )
    assert assert_same_as_live(session, story) == 1
    [(sent_at, *_)], report = replayed(session, "main", START, START + timedelta(days=30))
    assert (sent_at.day, report.refusals, report.events) == (4, {"condition": 4}, 5)


def test_profiles_are_as_they_were_then(session):
    story = scenario(
        flow(
            "custom.go",
            {"type": "match", "if": compare("member.tags", "has", "vip")},
            sms("{{ member.first_name }} on {{ member.fields.plan }}"),
        ),
        at("1", event("custom.go"), event("tag.added", tag="VIP")),
        at("2", event("custom.go")),
        at("3", event("custom.go", {"id": "ana", "sms_consent": True})),
        at("4", event("custom.go", {"id": "ana", "first_name": "Anna", "fields": {"plan": "gold"}})),
        at("5", event("member.unsubscribed"), event("custom.go")),
        members=[person(phone="+12125550100", fields={"plan": "basic"})],
        fields={"plan": "text"},
    )
    assert assert_same_as_live(session, story) == 3


def test_what_other_workflows_did_is_part_of_history(session):
    sets_source = {"type": "set_field", "field": "member.source", "value": "gym"}
    workflows = {
        "other": flow("custom.go", email("1"), email("2"), tag("keen"), sets_source),
        "tagged": flow({"event": "tag.added", "tag": "keen"}, delay(hours=1), email("3"), email("Capped")),
        "changed": flow(
            {"event": "field.changed", "field": "member.source"},
            delay(hours=1),
            email("{{ member.source }}"),
            purpose="service",
        ),
    }
    story = scenario(workflows, at("1", event("custom.go")))
    assert [assert_same_as_live(session, story, key) for key in ("tagged", "changed")] == [2, 1]


@pytest.mark.parametrize(
    ("purpose", "crowds", "expected"),
    [
        ("marketing", {"3": 1, "9": 5}, []),
        ("marketing", {"3": 1, "9": 6}, [6]),
        ("marketing", {"3": 6, "9": 7}, []),  # too new for the brake, and then not unusual
        ("service", {"9": 6}, []),
    ],
)
def test_the_report_says_when_the_live_brake_trips(session, monkeypatch, purpose, crowds, expected):
    monkeypatch.setattr(brake, "MOST_MEMBERS", 3)
    timeline = [
        at(day, *(event("custom.go", person(f"m{number // 2}")) for number in range(2 * size)))
        for day, size in crowds.items()
    ]
    story = scenario(
        flow("custom.go", email("Hi"), purpose=purpose), at("1", event("custom.idle")), *timeline
    )
    simulation = Simulation(session, Scenario.read(story))
    simulation.play()
    query = "SELECT (detail ->> 'since')::timestamptz, (detail ->> 'members')::int FROM holds WHERE studio_id = %s"
    live = raw(session).execute(query, [find_workflow(session, "main").studio_id]).fetchall()
    _, report = replayed(session, "main", simulation.start, simulation.scenario.until)
    assert [(trip.at, trip.members) for trip in report.brake_trips] == live
    assert [members for _, members in live] == expected
