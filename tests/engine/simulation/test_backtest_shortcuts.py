"""A backtest gives the same result when it leaves out members, records and queries as when it does not."""

from collections import Counter
from datetime import timedelta
from itertools import count
from random import Random
from uuid import UUID

from engine.core import raw
from engine.core.values import START_OF_TIME
from engine.models import RECORD_MODELS, Workflow, fetch
from engine.simulation.backtest import past, relevance, required_counts, running, sandbox, sweeps
from engine.simulation.backtest.relevance import unread_kinds
from engine.simulation.backtest.report import PartialReport
from engine.simulation.backtest.sandbox import setup_with_only
from engine.simulation.scenarios.scenario import Scenario
from engine.simulation.scenarios.simulation import Simulation
from engine.workflows.drafts import save_document
from engine.workflows.setup import definitions_of
from tests.support.random_stories import MEMBERS, START, random_event, random_workflow
from tests.support.story import at, booking, compare, email, event, flow, person, scenario

COUNTS = [
    compare("bookings.count", "in", [2, 5], state="attended"),
    compare("bookings.count", "eq", 3),
    compare("bookings.count", "gt", 1, state="attended", within={"hours": 30}),
    compare("bookings.count", "eq", 2, state="attended", within={"days": 2}),
    {"and": [compare("member.visits", "gte", 3), compare("orders.count", "gte", 1)]},
    compare("bookings.count", "eq", 0, state="cancelled"),
]


def lived_history(session, random):
    """Stores ten days of events, in which Di is imported with nothing in the log and Ed stops early."""
    timeline, now = [at("1", booking("attended", "only", None, "ed"))], START
    for number in range(25):
        now += timedelta(hours=random.randint(1, 18))
        member = random.choice([*MEMBERS, "di"])
        moved = {"id": random.choice(MEMBERS), "first_name": f"Name {number}"}
        more = [
            booking("attended", f"visit-{number}", now.isoformat(), member),
            event("order.completed", moved, order={"id": f"order-{number}", "total": 30}),
        ]
        events = [random_event(random, now), random_event(random, now), *more[: random.randint(1, 2)]]
        timeline.append(at(now.isoformat(), *events))
    members = [
        person(id, phone=f"+1212555010{n}", sms_consent=True) for n, id in enumerate([*MEMBERS, "di", "ed"])
    ]
    for member in members:
        member["birthday"] = (START + timedelta(days=6)).date().replace(year=1992).isoformat()
    members[0]["joined_at"] = "2020-01-01T00:00:00Z"
    segments = {"keen": COUNTS[2]} | {f"count-{index}": condition for index, condition in enumerate(COUNTS)}
    story = scenario(
        flow("custom.never", email("No")), *timeline, members=members, segments=segments, until="20"
    )
    simulation = Simulation(session, Scenario.read(story))
    simulation.play()
    raw(session).execute(
        """WITH di AS (UPDATE members SET imported_at = created_at WHERE studio_id = %s AND external_id = 'di'
                       RETURNING id)
           DELETE FROM events WHERE member_id IN (TABLE di) AND type LIKE 'booking.%%'""",
        [definitions_of(session).studio.id],
    )


def outcome(session, setup):
    db, start, end = raw(session), START + timedelta(days=2), START + timedelta(days=15)
    member_ids = relevance.possible_entrants(db, setup, start, end)
    replays, batch = running.Replayer(setup, start, end).replay(db, member_ids)
    found = PartialReport.of(replays, batch)
    history = Counter(
        (replay.member.id, row.at, row.step_id, row.outcome, message and message.body)
        for replay in replays
        for row, message in replay.history
    )
    return (history, found.counts, found.refusals), found.events


def every_record(db, kind, members):
    query = "WHERE member_id = ANY(%b) ORDER BY member_id, external_id"
    return fetch(db, RECORD_MODELS[kind], query, [[member.id for member in members]])


def test_shortcuts_change_nothing(session, monkeypatch):
    random = Random(1)
    lived_history(session, random)
    hello = email("Hi {{ member.first_name }}")
    documents = [
        *(random_workflow(random, count()) for _ in range(8)),
        *(flow({"event": "booking.attended", "if": condition}, hello) for condition in COUNTS),
        *(flow({"event": "segment.entered", "segment": f"count-{n}"}, hello) for n in range(len(COUNTS))),
        flow({"event": "date.reached", "field": "member.birthday", "time": "09:00"}, hello),
        flow("custom.go", email("Visit {{ member.visits }}")),
        flow({"event": "order.completed", "if": compare("member.last_active_at", "not_empty")}, hello),
        flow("order.completed", email("{{ member.last_visit_at | default('never') }}")),
    ]
    drafts = [save_document(session, f"w{n}", one, "Test", START) for n, one in enumerate(documents)]
    setups = [setup_with_only(draft, draft.draft, definitions_of(session)) for draft in drafts]
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "_WORTH_A_COPY", 1)
        quick = [outcome(session, setup) for setup in setups]
    monkeypatch.setattr(sweeps.Sweeps, "outside_until", lambda *_: START_OF_TIME)
    monkeypatch.setattr(running, "unread_kinds", lambda setup: set())
    monkeypatch.setattr(relevance, "_could_enter", lambda *_: ("true", {}))
    monkeypatch.setattr(past, "_unlogged_records", every_record)
    monkeypatch.setattr(required_counts.Shortfall, "rules_out", lambda *_: False)
    full = [outcome(session, setup) for setup in setups]
    for document, (found, _), (expected, _) in zip(documents, quick, full, strict=True):
        assert found == expected, document
    assert sum(bool(history) for (history, *_), _ in full) >= len(documents) - 3
    assert sum(events for _, events in quick) < sum(events for _, events in full)


def test_a_field_in_text_or_a_condition_keeps_its_records(session, studio):
    def read(*steps):
        document = flow("custom.go", *({"id": f"s{n}", **step} for n, step in enumerate(steps)))
        setup = setup_with_only(
            Workflow(id=UUID(int=1), key="w", name="W"), document, definitions_of(session)
        )
        return RECORD_MODELS.keys() - unread_kinds(setup)

    assert read(email("Hi {{ member.first_name }}")) == set()
    assert read(email("Hi") | {"body": "{{\nmember.credits_left }}"}) == {"package"}
    assert read({"type": "match", "if": compare("orders.sum", "gt", 1)}) == {"order"}
    assert read({"type": "wait_for", "event": "payment.succeeded"}) == {"payment"}
    assert read({"type": "match", "if": compare("member.last_active_at", "empty")}) == RECORD_MODELS.keys()
    assert read({"type": "send_email", "template": "any"}) == RECORD_MODELS.keys()
