"""A lead's unconfirmed address holds up their marketing email, and nothing else."""

from collections import Counter
from datetime import datetime, timedelta
from random import Random

import pytest
from sqlalchemy import text, update

from engine.core import raw
from engine.journeys import advancing
from engine.journeys.counters.results import results_of
from engine.models import Member, Studio, scope_to
from engine.models.members import CONFIRM_BY
from engine.services.kept_emails import tend_kept_emails
from engine.simulation.scenarios.scenario import Scenario
from engine.simulation.scenarios.simulation import Simulation, read_outcome
from engine.workflows.document import walk
from engine.workflows.steps.base import Go
from tests.support.random_stories import MEMBERS, START, random_scenario
from tests.support.story import (
    Story,
    at,
    compare,
    delay,
    do,
    email,
    event,
    flow,
    person,
    scenario,
    sms,
    when,
)

TASK = {"type": "staff_task", "text": "Call"}
CONFIRMS = event("member.resubscribed")
SERIES = email("One"), TASK, delay(days=2), email("Two"), sms("Hi"), delay(days=2), email("Three")


class WithLeads(Simulation):
    def _load_the_past(self):
        super()._load_the_past()
        state = {CONFIRM_BY: datetime.fromisoformat(when("8")).timestamp()}
        self.session.execute(update(Member).values(email_consent=False, consent_state=state))
        self.session.execute(update(Studio).filter_by(id=self.time.studio_id).values(daily_message_cap=100))

    def act(self, entry):
        super().act(entry)
        self.tend()

    def play(self):
        super().play()
        self.tend()
        return read_outcome(self.session, self.scenario, [])

    def tend(self):
        for _ in range(2):  # to release, and then to count
            self.time.work()
            tend_kept_emails(self.session, self.time.now)
            scope_to(self.session, self.time.studio_id)  # it also sees to what other tests have left


@pytest.fixture(autouse=True)
def only_confirming_counts(monkeypatch):
    """Members in a scenario have ids, with which any event would stand in for a confirmation."""
    monkeypatch.setattr("engine.journeys.applying.stop_awaiting_confirmation", lambda *_: False)


@pytest.fixture
def follow(session):
    """Plays a workflow for a lead who signs up on the 1st, and whose link works until the 8th."""

    def follow(steps, *timeline, start="1", **settings):
        lead = person(phone="+12125550123", sms_consent=True)
        workflow = flow("custom.go", *steps, **settings)
        told = scenario(workflow, at(start, event("custom.go")), *timeline, members=[lead])
        session.rollback()
        simulation = WithLeads(session, Scenario.read(told))
        return Story(simulation, simulation.play())

    return follow


@pytest.mark.parametrize(
    ("confirms", "sent", "skipped"),
    [
        ("1 10:05", [("1 10:05", "One"), ("3 10:00", "Two"), ("3 10:00", "Hi"), ("5 10:00", "Three")], 0),
        ("4", [("3 10:00", "Hi"), ("4 10:00", "One"), ("5 10:00", "Three")], 1),
        ("7", [("3 10:00", "Hi"), ("7 10:00", "One")], 2),
        ("never", [("3 10:00", "Hi")], 3),
    ],
)
def test_tasks_and_texts_are_on_time_and_the_first_email_goes_on_confirming(follow, confirms, sent, skipped):
    story = follow(SERIES, *([] if confirms == "never" else [at(confirms, CONFIRMS)]))
    assert (story.sent, story.skipped, story.ends) == (sent, ["no_consent"] * skipped, ["completed"])
    assert story.rows("staff_tasks", "created_at") == [datetime.fromisoformat(when("1"))]
    [workflow_id] = story.rows("workflows", "id")
    results = results_of(raw(story.simulation.session), workflow_id)
    assert (results.under("sent").total(), results.under("skipped").total()) == (len(sent), skipped)
    assert story.rows("kept_emails", "number") == []


def test_a_series_of_emails_alone_starts_on_confirming(follow):
    story = follow([email("One"), delay(days=2), email("Two")], at("4", CONFIRMS))
    assert story.sent == [("4 10:00", "One"), ("6 10:00", "Two")]


def test_it_does_not_wait_for_a_text_that_is_held_overnight(follow):
    story = follow([email("One"), sms("Hi")], at("1 22:05", CONFIRMS), start="1 22:00")
    assert story.sent == [("1 22:05", "One"), ("2 09:00", "Hi")]


def test_a_step_that_ends_the_journey_does_not_lose_it(follow):
    leave = {"type": "match", "if": compare("member.first_name", "eq", "Ben")}
    story = follow([email("One"), TASK, leave, sms("Hi")], at("2", CONFIRMS))
    assert (story.sent, story.ends) == ([("2 10:00", "One")], ["not_matched"])


def test_an_exit_rule_withdraws_it_and_a_pause_holds_it(follow):
    story = follow(
        SERIES, at("2", event("custom.stop")), at("3", CONFIRMS), exit_on=[{"event": "custom.stop"}]
    )
    assert (story.sent, story.ends) == ([], ["exit_event"])
    story = follow(SERIES, do("1 11:00", "pause"), at("1 12:00", CONFIRMS), do("2", "resume"))
    assert story.sent[:2] == [("2 10:00", "One"), ("3 10:00", "Two")]


def test_it_goes_in_the_wording_and_with_the_details_of_that_moment(follow):
    first = email("Hello {{ member.first_name }}", id="first")
    reworded = flow("custom.go", first | {"subject": "Welcome {{ member.first_name }}"}, TASK)
    renamed = event("member.resubscribed", {"id": "ana", "first_name": "Anna"})
    story = follow([first, TASK], do("2", "publish", document=reworded), at("3", renamed))
    assert story.sent == [("3 10:00", "Welcome Anna")]


def test_an_email_that_waits_for_an_open_holds_its_journey_no_longer_than_that(follow):
    step = email("One", wait_for="opened", max_wait={"days": 2}, **{"else": [sms("Hi")]})
    assert follow([step]).sent == [("3 10:00", "Hi")]


def actions_and_emails(session, simulation, steps):
    """Each journey's actions other than email, with the branches before them, and the emails that it sent."""
    simulation.play()
    rows = session.execute(
        text(
            """SELECT j.id, m.external_id, j.started_at, h.step_id, h.outcome, h.at
               FROM history h JOIN journeys j ON (j.studio_id, j.id) = (h.studio_id, h.journey_id)
               JOIN members m ON (m.studio_id, m.id) = (j.studio_id, j.member_id)
               WHERE h.studio_id = :studio AND h.step_id IS NOT NULL ORDER BY j.id, h.number"""
        ),
        {"studio": simulation.time.studio_id},
    ).all()
    emails = session.execute(
        text(
            """SELECT journey_id, step_id, external_id, sent_at FROM messages t JOIN members m ON m.id = t.member_id
               WHERE t.studio_id = :studio AND channel = 'email' AND t.status = 'sent'"""
        ),
        {"studio": simulation.time.studio_id},
    ).all()
    session.rollback()
    actions, branches = Counter(), {}
    for journey, member, started_at, step_id, outcome, moment in rows:
        if outcome in ("then", "else"):
            branches[journey] = (*branches.get(journey, ()), (step_id, outcome, moment))
        elif outcome in ("sent", "skipped", "done") and steps[step_id] != "send_email":
            actions[member, started_at, branches.get(journey), step_id, outcome, moment] += 1
    return actions, emails


def skip_email(state, active):
    active.message.status, active.message.reason, active.message.settled_at = (
        "skipped",
        "no_consent",
        state.now,
    )
    return Go(*active.message.outcome)


@pytest.mark.parametrize("seed", range(3))
def test_all_else_happens_as_if_their_emails_were_skipped(session, seed, monkeypatch):
    random, steps = Random(seed), {}
    story = random_scenario(random)
    for workflow in story["workflows"].values():
        workflow["purpose"] = "marketing"
        workflow["steps"] = [email("First"), *workflow["steps"], dict(TASK)]
        for step in walk(workflow["steps"]):
            steps[step.setdefault("id", f"s{len(steps)}")] = step["type"]
    confirms = {name: START + timedelta(minutes=random.randint(1, 1500)) for name in MEMBERS}
    for entry in story["timeline"]:
        for one in entry.get("events", ()):
            if one["type"] in ("member.resubscribed", "member.unsubscribed"):
                one["type"] = "custom.go"
    story["timeline"] += [
        at(moment.isoformat(), event("member.resubscribed", name)) for name, moment in confirms.items()
    ]
    story["timeline"].sort(key=lambda entry: datetime.fromisoformat(entry["at"]))
    actions, emails = actions_and_emails(session, WithLeads(session, Scenario.read(story)), steps)
    monkeypatch.setattr(advancing, "pass_email", skip_email)
    expected, usual = actions_and_emails(session, WithLeads(session, Scenario.read(story)), steps)
    assert actions == expected
    assert len({email[:2] for email in emails}) == len(emails) >= len(usual)
    assert all(moment >= confirms[member] for _, _, member, moment in emails)
