"""Exit rules that are goals, and the amounts that goals carry."""

from decimal import Decimal

import pytest
from sqlalchemy import select

from engine.core import Invalid, raw, utcnow
from engine.journeys.attribution.updating import catch_up
from engine.journeys.counters.recounts import summarise
from engine.journeys.counters.results import results_of
from engine.models import Journey, Member, fetch
from engine.services.erasure import erase_member
from engine.workflows.drafts import find_workflow
from tests.support.admin import parsed
from tests.support.importing import Importer
from tests.support.story import at, compare, delay, email, event, flow, person, wait_for

BOUGHT = {"event": "order.completed", "goal": "Bought"}
INTRO = flow("custom.go", email("One"), delay("rest", days=3), email("Two"), exit_on=[BOUGHT])
GOAL = {"type": "goal", "name": "Paid"}


def order(id, total=None, member="ana"):
    return event("order.completed", member, order={"id": id, **({"total": total} if total else {})})


def payment(what, amount=40):
    return event(f"payment.{what}", payment={"id": "p", "amount": amount})


def goals(story):
    return [(goal["name"], goal["amount"]) for goal in story.outcome.goals]


def test_an_exit_rule_that_is_a_goal_completes_the_journey(play):
    started = at("1", event("custom.go"), event("custom.go", "ben"))
    story = play(INTRO, started, at("2", order("a", "89.50")))
    assert story.subjects == ["One", "One", "Two"]
    assert {(j["member"], j["status"], j["reason"]) for j in story.outcome.journeys} == {
        ("ana", "completed", "goal"),
        ("ben", "completed", None),
    }
    assert goals(story) == [("Bought", 89.5)]


def test_a_goal_wins_over_an_earlier_plain_rule(play):
    large = BOUGHT | {"if": compare("order.total", "gt", 50)}
    document = INTRO | {"exit_on": [{"event": "order.completed"}, large]}
    started = at("1", event("custom.go"), event("custom.go", "ben"))
    story = play(document, started, at("2", order("a", 80), order("b", 20, "ben")))
    assert (sorted(story.ends), goals(story)) == (["completed", "exit_event"], [("Bought", 80)])


def test_one_purchase_that_ends_two_journeys_is_worth_its_amount_once(play):
    story = play(INTRO, at("1", event("custom.go")), at("2", event("custom.go")), at("3", order("a", 30)))
    assert goals(story) == [("Bought", 30), ("Bought", None)]


@pytest.mark.parametrize(
    ("trigger", "steps", "amount"),
    [
        (event("custom.go"), [wait_for("order.completed", [GOAL], None)], 25),
        (event("custom.go"), [wait_for("order.completed", None, None), GOAL], 25),
        (order("first", 99), [delay(days=2), GOAL], None),
        (payment("failed"), [wait_for("payment.succeeded", [GOAL], None, same_record=True)], 40),
        (payment("failed"), [delay(days=2), GOAL], 40),
        (payment("failed"), [GOAL], None),
    ],
)
def test_a_goal_step_carries_what_was_paid_since_the_trigger(play, trigger, steps, amount):
    document = flow(trigger["type"], *steps, entry="once")
    story = play(document, at("1", trigger), at("2", order("a", 25), payment("succeeded")))
    assert goals(story) == [("Paid", amount)]


def test_an_unsubscribe_cannot_be_a_goal(play):
    with pytest.raises(Invalid, match="cannot be a goal that a member unsubscribes"):
        play(INTRO | {"exit_on": [{"event": "member.unsubscribed", "goal": "Gone"}]})


def test_it_reads_as_a_conversion_and_its_amount_outlasts_the_steps(session, studio, owner):
    importer = Importer(session, studio)
    importer.publish(INTRO)
    importer.send(event("custom.go", person()), event("custom.go", person("ben")))
    importer.send(order("a", "89.50"), order("b", 10, "ben"))
    workflow = find_workflow(session, "main")

    results = owner.page("/workflows/main/results").text
    assert "Bought · $99.50" in results
    assert "Why members left early" not in results
    link = owner.page("/workflows/main/results/members?of=converted").select("td .title-link")[-1]
    assert "Reached the goal “Bought”, paying $89.50" in parsed(owner.get(link["href"])).text

    db = raw(session)
    summarise(db, studio, fetch(db, Journey, "WHERE workflow_id = %s", [workflow.id]))
    ana = session.scalars(select(Member).filter_by(external_id="ana")).one()
    erase_member(session, ana, utcnow())
    counted = results_of(raw(session), workflow.id)
    assert counted.goal_amounts == {"Bought": Decimal(10)}
    assert [counted.summary[name] for name in ("completed", "converted", "exited")] == [1, 1, 0]


def test_a_refund_comes_off_its_amount(session, studio):
    importer = Importer(session, studio)
    workflow = importer.publish(INTRO | {"exit_on": [BOUGHT, {"event": "payment.succeeded", "goal": "Paid"}]})
    importer.send(*(event("custom.go", who) for who in ("ana", "ben", "cy")))
    importer.send(payment("succeeded"), order("p", 40), order("b", 90, "ben"), order("c", 7, "cy"))

    def amounts():
        catch_up(session)
        return results_of(raw(session), workflow.id).goal_amounts

    assert amounts() == {"Paid": 40, "Bought": 97}
    importer.send(order("p", 30), event("order.refunded", "cy", order={"id": "c"}))
    importer.load("orders", "id,member_id,total\nb,ben,-15")
    assert amounts() == {"Paid": 30, "Bought": 75}
    importer.send(event("order.refunded", order={"id": "p"}))
    erase_member(session, importer.member(external_id="ben"), utcnow())
    assert amounts() == {} and results_of(raw(session), workflow.id).summary["converted"] == 2


def test_results_suggest_a_goal_where_buyers_count_as_having_left(desk, owner):
    desk.publish(INTRO | {"exit_on": [{"event": "order.completed"}]})
    desk.post(event("custom.go", person()), order("a", 10))
    link = owner.page("/workflows/main/results").select_one(".notice a")
    assert "Count it as a goal" in parsed(owner.get(link["href"])).select_one("#panel").text
