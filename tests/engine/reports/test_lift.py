"""Lift on simulated members: planted effects are found, and chance is seldom mistaken for one."""

from datetime import datetime, timedelta
from math import exp
from random import Random

import pytest

from engine.core import raw
from engine.events.intake import accept, new_member
from engine.journeys.counters.measuring import measure_due
from engine.reports.intervals import RISK, GroupStats, compare
from engine.reports.lift import lifts_of
from engine.simulation.scenarios.scenario import Scenario
from engine.simulation.scenarios.simulation import Simulation
from engine.workflows.drafts import find_workflow
from engine.workflows.steps.branching import percentile
from tests.support.story import at, booking, delay, do, email, event, flow, person, scenario, wait_for, when

# One member's outcome, given how much the messages multiply its mean. Spend has a long tail.
OUTCOMES = {
    "goal": lambda random, effect: float(random.random() < 0.25 * effect),
    "rare click": lambda random, effect: float(random.random() < 0.03 * effect),
    "visits": lambda random, effect: int(random.expovariate(1 / (3 * effect))),
    "spend": lambda random, effect: (random.random() < 0.3) * effect * exp(random.gauss(4, 1)),
}
LOOKS = [round(60 * 1.12**look) for look in range(30)]  # up to 1,600 members


def looks(random, outcome, effect, share):
    """What an owner sees who keeps coming back as members arrive."""
    sums, seen = [[0, 0, 0, 0], [0, 0, 0, 0]], 0
    for look in LOOKS:
        for _ in range(look - seen):
            is_control = random.random() < share
            value, own = outcome(random, 1 if is_control else effect), sums[is_control]
            own[:] = own[0] + 1, own[1] + bool(value), own[2] + value, own[3] + value * value
        seen = look
        yield compare(GroupStats(*sums[0]), GroupStats(*sums[1]))


def test_no_effect_is_claimed_about_as_rarely_as_promised_over_a_lifetime_of_looking():
    def is_ever_fooled(random):
        size, totals = 0, [0, 0]
        while size < 100_000:
            more = max(30 - size, 1 + size // 25)
            size, totals = size + more, [total + random.gauss(0, more**0.5) for total in totals]
            seen = compare(*(GroupStats(size, size, total, size + total * total / size) for total in totals))
            if seen.verdict in ("first", "second"):
                return True
        return False

    random, studios = Random(1), 800
    rate = sum(is_ever_fooled(random) for _ in range(studios)) / studios
    assert RISK / 3 <= rate <= RISK


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("name", OUTCOMES)
def test_lopsided_outcomes_and_groups_keep_the_promise(name, share):
    random, studios = Random(name), 150
    fooled = sum(
        any(seen.verdict in ("first", "second") for seen in looks(random, OUTCOMES[name], 1, share))
        for _ in range(studios)
    )
    assert fooled / studios <= RISK


@pytest.mark.parametrize(("name", "effect", "truth"), [("goal", 1.5, 0.125), ("spend", 2, 0.3 * exp(4.5))])
def test_a_planted_effect_is_found_and_lies_in_the_interval(name, effect, truth):
    random = Random(name)
    last = [list(looks(random, OUTCOMES[name], effect, 0.5))[-1] for _ in range(100)]
    assert sum(seen.verdict == "first" for seen in last) >= 85
    assert sum(abs(seen.estimate - truth) <= seen.margin for seen in last) >= 95


def test_few_members_are_too_early_and_very_many_alike_are_no_difference():
    assert compare(GroupStats(20, 20, 20, 20), GroupStats(20, 0, 0, 0)).verdict == "too_early"
    assert compare(GroupStats(40, 40, 40, 40), GroupStats(40, 0, 0, 0)).verdict == "first"
    assert compare(*[GroupStats(100_000, 50_000, 50_000, 50_000)] * 2).verdict == "alike"


PEOPLE = [f"m{number}" for number in range(90)]


def drawn(member, *draw):
    return percentile(new_member(None, member, None).seed, "main", *draw)


def played(session, document, *timeline, until):
    story = scenario(document, *timeline, members=[person(id) for id in PEOPLE], until=until)
    simulation = Simulation(session, Scenario.read(story))
    simulation.play()
    return simulation


def lifts(session, now):
    measure_due(raw(session), datetime.fromisoformat(when(now)))
    return lifts_of(raw(session), find_workflow(session, "main").id, [])


def test_a_holdout_is_compared_on_the_30_days_from_each_members_first_message(session):
    treated = [id for id in PEOPLE if drawn(id, "the holdout") >= 50]
    offers = [event("custom.go", id) for id in PEOPLE]
    simulation = played(
        session,
        flow("custom.go", delay(days=1), email("Come back"), holdout_percent=50),
        at("1", *offers),
        at("1 12:00", *(booking("attended", "before", None, id) for id in PEOPLE)),
        at("5", *offers, *(booking("attended", "within", None, id) for id in treated)),
        at("2027-07-03T10:00:00Z", *(booking("attended", "after", None, id) for id in PEOPLE)),
        until="2027-07-04T00:00:00Z",
    )
    [early] = lifts(session, "20")
    assert early.provisional and early.differences["visits"].verdict == "too_early"
    assert early.differences["visits"].estimate == 1
    [lift] = lifts(session, "2027-07-02T12:00:00Z")
    assert lift.members == lift.measured == (len(treated), len(PEOPLE) - len(treated))
    assert (lift.differences["visits"].estimate, lift.differences["visits"].verdict) == (1, "first")
    assert lift.differences["spend"].verdict == "too_early"

    late = event("order.completed", treated[0], "10", order={"id": "o1", "total": "19.99"})
    accept(session, [simulation._read(late)], clock=simulation.time.clock)
    simulation.time.work()
    [lift] = lifts(session, "2027-07-06T00:00:00Z")
    assert (lift.differences["spend"].first.total, lift.measured) == (19.99, lift.members)


def test_an_ab_test_counts_what_follows_the_split_and_starts_afresh_when_reworded(session):
    def document(subject):
        test = {
            "id": "test",
            "type": "ab_split",
            "percent": 50,
            "then": [email("A")],
            "else": [email(subject)],
        }
        goal = {"type": "goal", "name": "Booked"}
        wait = wait_for("booking.created", [goal], None, max_wait={"days": 2})
        return flow("custom.go", email("Before"), {**goal, "name": "Before"}, delay(hours=5), test, wait)

    a = [id for id in PEOPLE if drawn(id, "test") < 50]
    b = [id for id in PEOPLE if id not in a]
    played(
        session,
        document("B"),
        at("1", *(event("custom.go", id) for id in PEOPLE)),
        do("1 11:00", "click", member=a[0]),
        do("1 16:00", "open", member=a[1]),
        do("1 16:00", "click", member=b[0]),
        at("2", *(booking("created", "b1", None, id) for id in b)),
        do("3", "publish", document=document("Another B")),
        at("4", event("custom.go", a[0])),
        until="12",
    )
    second, first = sorted(lifts(session, "12"), key=lambda lift: sum(lift.members))
    assert (first.members, second.members) == ((len(a), len(b)), (1, 0))
    assert first.experiment.window == timedelta(days=5)
    did = {name: (seen.first.nonzero, seen.second.nonzero) for name, seen in first.differences.items()}
    assert did == {"goal": (0, len(b)), "opened": (1, 1), "clicked": (0, 1)}
    assert first.differences["goal"].verdict == "second"


def test_an_ab_test_starts_afresh_when_a_template_that_it_sends_is_reworded(api, session, owner):
    offer = {"name": "Offer", "subject": "Ten percent off", "body": "Come back."}
    api("PUT /templates/offer", offer, 201)
    api("PUT /templates/other", offer | {"name": "Other"}, 201)
    test = {"type": "ab_split", "percent": 50, "then": [{"type": "send_email", "template": "offer"}]}
    api.publish("main", flow("custom.go", test | {"else": [email("Plain")]}))

    def sizes_after(*members):
        api.send(*({"id": member, "type": "custom.go", "member": {"id": member}} for member in members))
        api.work()
        found = lifts_of(raw(session), find_workflow(session, "main").id, [])
        return sorted(sum(lift.members) for lift in found)

    assert sizes_after("ana", "ben") == [2]
    api("PUT /templates/offer", offer | {"name": "Renamed"})
    api("PUT /templates/other", offer | {"name": "Other", "body": "Changed."})
    assert sizes_after("cy") == [3]
    assert "An earlier version" not in owner.page("/workflows/main/lift").text
    api("PUT /templates/offer", offer | {"subject": "Half price"})
    assert sizes_after("di") == [1, 3]
    assert owner.page("/workflows/main/lift").text.count("An earlier version") == 1
