"""Numbers and choices, as message text prints them."""

from decimal import Decimal

import pytest

from engine.conditions.facts import Facts
from engine.content.text import text_of
from engine.core import utcnow
from engine.models import Definitions, Member, Note, StaffTask, Studio, plain
from engine.services.task_changes import finish_task
from tests.support.story import event, flow, wait_for


@pytest.mark.parametrize(
    ("language", "country", "source", "written"),
    [
        ("de", "DE", "N km", "1234,5 km"),
        ("fr", "CA", "**N**/5, 4/N, x=N", "**1234,5**/5, 4/1234,5, x=1234,5"),
        ("es", "MX", "N", "1234.5"),
        ("en", "DE", "N", "1234.5"),
        (None, "DE", "N", "1234.5"),
        ("de", "DE", "[N](https://a.example/?km=N) N", "[1234,5](https://a.example/?km=1234.5) 1234,5"),
        ("de", "DE", "a.example/pay/{% if true %}N{% endif %}\ufdd2N", "a.example/pay/1234.5\ufdd21234,5"),
    ],
)
@pytest.mark.parametrize("number", [1234.5, Decimal("1234.5")])
def test_a_number_has_its_languages_decimal_mark_except_in_an_address(
    language, country, source, written, number
):
    definitions = Definitions(plain(Studio)(name="Flow", timezone="UTC", language="de", country=country))
    facts = Facts(utcnow(), definitions.zone_of(), plain(Member)(), data={"km": number})
    text = text_of(source.replace("N", "{{ event.data.km }}"))
    assert text.render(facts, definitions, language=language).text == written


def test_a_tasks_outcome_prints_as_staff_chose_it_and_another_events_as_it_came(desk, session):
    def note(text):
        outcome = '{{ event.data.outcome }}{% if event.data.outcome == "no_answer" %}!{% endif %}'
        return {"type": "add_note", "text": f"{text}: {outcome}"}

    desk.add()
    wait = wait_for("task.completed", [note("Waited")], None, max_wait={"days": 1})
    desk.publish(flow("custom.go", note("Custom"), {"type": "staff_task", "text": "Call"}, wait), "one")
    desk.publish(flow("task.completed", note("Started")), "two")
    desk.post(event("custom.go", data={"outcome": "no_answer"}))
    finish_task(session, desk.all(StaffTask)[0], "no_answer", None, "Sam", utcnow())
    session.commit()
    desk.work()
    assert {one.text for one in desk.all(Note)} == {
        "Custom: no_answer!",
        "Waited: No answer!",
        "Started: No answer!",
    }
