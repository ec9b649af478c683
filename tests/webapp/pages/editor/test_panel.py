"""The side panel can set every option, and changes nothing that it was not asked to."""

import json
from copy import deepcopy
from random import Random

import pytest

from engine.conditions.fields import FIELDS
from engine.core import utcnow
from engine.models import CustomField, Endpoint, Location, Page, Segment, Template
from engine.workflows.document import own_settings, walk
from engine.workflows.recipes import recipes
from engine.workflows.setup_changes import changing_setup
from engine.workflows.steps.catalogue import STEP_KINDS
from tests.support.admin import parsed
from tests.support.editor import Editor, fields_of, upload
from tests.support.installation import CHECKOUT
from webapp.pages.workflows.tree import EXIT_RULE

BOOKED = {"name": "Booked", "entry": "every_time", "trigger": {"event": "booking.created"}, "steps": []}
VIP = {"field": "member.tags", "operator": "has", "value": "vip"}
HAS_VIP = [{"act": "if.add"}, {"if.0.field": "member.tags"}, {"if.0.value": "vip"}]

# The controls to fill in, round by round, and the settings that should result.
STEPS = [
    (
        "send_email",
        [
            {"subject": 'Hi {{ first name or "you" }}', "body": "{{ Class start (time) }}\r\n{{ Goal }}"},
            {"wait_for": "clicked"},
            {"max_wait.0": "3"},
        ],
        {
            "subject": 'Hi {{ member.first_name | default("you") }}',
            "body": '{{ booking.starts_at | time }}\n{{ member.fields["main-goal"] }}',
            "wait_for": "clicked",
            "max_wait": {"days": 3},
        },
    ),
    ("send_sms", [{"template": "hello"}], {"template": "hello"}),
    ("send_sms", [{"body": "Kept"}, {"template": "hello"}, {"body": "Kept!"}], {"body": "Kept!"}),
    ("send_sms", [{"body": "Gone"}, {"template": "hello"}, {"act": "template.use"}], {"template": "hello"}),
    ("send_push", [{"body": "Hi", "wait_for": "opened"}, {"wait_for": ""}], {"body": "Hi"}),
    (
        "delay",
        [{"timing.0.unit": "hours"}, {"act": "timing.more"}, {"timing.1": "30"}],
        {"for": {"hours": 1, "minutes": 30}},
    ),
    (
        "delay",
        [{"timing.from": "before:starts_at"}, {"if_late": "send"}],
        {"anchor": "starts_at", "before": {"days": 1}, "if_late": "send"},
    ),
    ("wait_until", [{"time": "18:30", "weekdays.tue": "true"}], {"time": "18:30", "weekdays": ["tue"]}),
    (
        "wait_for",
        [{"event": "booking.attended"}, {"same_record": "true", "timing.from": "after:ends_at"}],
        {"event": "booking.attended", "same_record": True, "anchor": "ends_at", "max_wait": {"days": 1}},
    ),
    (
        "wait_for",
        [{"event": "tag.added"}, {"tag": "vip", "timing.from": "never"}],
        {"event": "tag.added", "tag": "vip"},
    ),
    (
        "wait_for",
        [
            {"event": "custom."},
            {"event.custom": "survey"},
            {"act": "if.add"},
            {"if.0.field": "event.data."},
            {"if.0.detail": "score"},
            {"if.0.value": "9"},
        ],
        {
            "event": "custom.survey",
            "if": {"field": "event.data.score", "operator": "eq", "value": 9},
            "max_wait": {"days": 1},
        },
    ),
    (
        "split",
        [
            {"act": "if.add"},
            {"if.0.field": "bookings.count"},
            {"if.0.value": "2", "if.0.filters.location": "@same", "if.0.filters.period": "since_trigger"},
        ],
        {
            "if": {
                "field": "bookings.count",
                "operator": "gte",
                "value": 2,
                "filters": {"same_location": True, "since_trigger": True},
            }
        },
    ),
    ("match", HAS_VIP, {"if": VIP}),
    ("reject", HAS_VIP, {"if": VIP}),
    ("ab_split", [{"percent": "12.5"}], {"percent": 12.5}),
    ("add_tag", [{"tag": " vip "}], {"tag": "vip"}),
    ("remove_tag", [{"tag": "vip"}], {"tag": "vip"}),
    ("set_field", [{"field": "member.birthday"}], {"field": "member.birthday", "value": None}),
    (
        "set_field",
        [{"field": "member.fields.waiver"}, {"value": "false"}],
        {"field": "member.fields.waiver", "value": False},
    ),
    ("add_note", [{"text": "Took {{ Class }}"}], {"text": "Took {{ booking.class_name }}"}),
    ("staff_task", [{"text": "Call"}], {"text": "Call"}),
    ("landing_page", [{"page": "offer"}], {"page": "offer"}),
    ("webhook", [{"endpoint": "crm"}], {"endpoint": "crm"}),
    ("start_workflow", [{"workflow": "onward"}], {"workflow": "onward"}),
    ("goal", [{"name": "Came back"}], {"name": "Came back"}),
    ("unsubscribe", [], {}),
    ("exit", [], {}),
]


@pytest.fixture
def furnished(session, owner):
    with changing_setup(session, utcnow()):
        session.add_all(
            [
                CustomField(key="waiver", name="Signed the waiver", type="boolean"),
                CustomField(key="main-goal", name="Goal", type="text"),
                Location(key="soho", name="Soho", latitude=40.72, longitude=-74.0),
                Segment(key="vips", name="VIPs", condition=VIP),
                Template(key="hello", name="Hello", subject="Hi", body="Hello"),
                Page(key="offer", name="Offer"),
                Endpoint(key="crm", name="CRM"),
            ]
        )
    session.commit()
    Editor.importing(owner, BOOKED | {"name": "Onward", "trigger": {"event": "workflow.started"}})


def test_every_kind_of_step_is_set_up_from_its_panel(owner, furnished):
    assert {kind for kind, _, _ in STEPS} == set(STEP_KINDS)
    editor = Editor.importing(owner, BOOKED)
    for kind, rounds, _ in STEPS:
        editor.fill(editor.do("add", type=kind), *rounds)
    made = [{key: value for key, value in step.items() if key != "id"} for step in editor.draft["steps"]]
    assert made == [{"type": kind, **settings} for kind, _, settings in STEPS]
    assert editor.publish().status_code == 204


def test_the_trigger_exit_rules_and_settings_are_set_from_their_panels(owner, furnished):
    editor = Editor.opened_by(owner, owner.post(f"{owner.home}/workflows/-/new"))
    editor.fill(
        "@trigger",
        {"event": "field.changed"},
        {"field": "member.source"},
        {"event": "date.reached"},
        {"field": "package.expires_at", "timing.from": "before", "entry": "once"},
    )
    editor.fill(editor.do("add-exit-rule"), {"event": "segment.entered"}, {"segment": "vips"})
    editor.fill("@settings", {"name": "Expiring", "exit_on_cancel": "", "holdout_percent": "10"})
    assert editor.draft == {
        "name": "Expiring",
        "entry": "once",
        "trigger": {
            "event": "date.reached",
            "field": "package.expires_at",
            "before": {"days": 1},
            "time": "09:00",
        },
        "exit_on": [{"event": "segment.entered", "segment": "vips"}],
        "exit_on_cancel": False,
        "holdout_percent": 10,
        "steps": [],
    }
    editor.do("delete", step="@exit-0")
    assert "exit_on" not in editor.draft


@pytest.mark.parametrize("key", recipes())
def test_a_recipe_opens_and_saves_back_unchanged(owner, furnished, key):
    editor = Editor.opened_by(owner, owner.post(f"{owner.home}/workflows/-/new", data={"recipe": key}))
    opened = editor.draft
    assert not editor.page.select(".step-problem")
    assert len(list(walk(opened["steps"]))) == len(list(walk(recipes()[key].document["steps"])))
    for part in editor.parts:
        editor.fill(part)
    assert (editor.draft, editor.revision) == (opened, "1")


def test_variables_show_by_name_and_survive_a_change_to_the_text(owner):
    body = 'Hi {{member.first_name | default("there")}}{% if member.phone %}, {{ member.phone | upper }}{% endif %}'
    editor = Editor.importing(owner, BOOKED | {"steps": [{"id": "a", "type": "send_sms", "body": body}]})
    shown = fields_of(editor.panel("a"))["body"]
    assert shown.startswith('Hi {{ First name or "there" }}{% if')
    editor.fill("a", {"body": shown + "!"})
    assert editor.draft["steps"][0]["body"] == body.replace("{{m", "{{ m").replace(")}}", ") }}") + "!"


def test_problems_show_on_cards_in_an_owners_words(owner):
    steps = [
        {"id": "wait", "type": "delay", "anchor": "starts_at", "after": {"hours": 2}},
        {"id": "text", "type": "send_sms", "body": "{{ booking.class_name }} {{ location.name }}"},
    ]
    editor = Editor.importing(owner, BOOKED | {"steps": steps})
    assert editor.card("wait") == "Wait Wait until 2 hours after the class starts"
    assert "“[class] [location name]”" in editor.card("text")
    editor.fill("@trigger", {"event": "member.created"})
    for kind in STEP_KINDS:
        editor.do("add", type=kind)
    assert "Choose another" in editor.card("wait") and "“Class” cannot be used here" in editor.card("text")
    problems = [problem.text for problem in editor.page.select(".step-problem")]
    assert len(problems) > 12 and not [text for text in problems if "_" in text or "required" in text]


def test_a_damaged_file_is_refused_or_opens_for_repair(owner):
    random, opened = Random(4), 0
    scenarios = sorted((CHECKOUT / "tests" / "scenarios").glob("*.json"))
    documents = [each for path in scenarios for each in json.loads(path.read_text())["workflows"].values()]
    junk = [None, 0, -1.5, True, "", "x", [], {}, [{}], {"days": "x"}, {"not": []}, {"and": [3]}, ["a", None]]

    def objects_in(value):
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [value] * isinstance(value, dict) + [
            found for child in children for found in objects_in(child)
        ]

    for _ in range(40):
        document = deepcopy(random.choice(documents))
        target = random.choice([each for each in objects_in(document) if each])
        key = random.choice(list(own_settings(target)))
        target[key] = random.choice(junk)
        response = upload(owner, json.dumps(document).encode())
        assert response.status_code in (303, 422), document
        if response.status_code == 303:
            editor, opened = Editor.opened_by(owner, response), opened + 1
            marked = [card["data-card"] for card in editor.page.select("[data-card]:has(.step-problem)")]
            for part in marked[:2]:
                editor.fill(part)
    assert opened > 20
    assert parsed(owner.get(f"{owner.home}/workflows")).select("tbody tr")


SURVEY = {
    "questions": [
        {"key": "score", "label": "How was it?", "kind": "choice", "choices": ["1", "5"]},
        {"key": "again", "label": "Come again?", "kind": "checkbox"},
    ]
}
TAG = {"type": "add_tag", "tag": "happy"}


@pytest.fixture
def forms(session, studio):
    with changing_setup(session, utcnow()):
        session.add(Page(key="survey", name="Survey", content=SURVEY))
        session.add(Page(key="other", name="Other", content={"questions": [{"key": "why", "label": "Why?"}]}))
    session.commit()


def answers_offered(editor, part):
    editor.fill(part, {"act": "if.add"})
    return [option.text for option in editor.panel(part).select("[label='The form'] option")]


def test_a_condition_offers_the_questions_of_the_form_at_hand(owner, forms):
    def split(step_id):
        return {"id": step_id, "type": "split", "if": VIP, "then": [TAG]}

    wait = {"id": "wait", "type": "wait_for", "event": "form.submitted", "form": "survey"}
    steps = [wait | {"then": [split("inside")], "else": [split("outside")]}]
    editor = Editor.importing(owner, BOOKED | {"steps": steps, "exit_on": [{"event": "form.submitted"}]})
    survey = ["The answer to “How was it?”", "The answer to “Come again?”"]
    assert answers_offered(editor, "wait") == survey
    assert answers_offered(editor, "inside") == survey * 2
    assert answers_offered(editor, "outside") == []
    assert answers_offered(editor, f"{EXIT_RULE}0") == ["The answer to “Why?”", *survey]


def test_an_answer_is_compared_as_its_question_gives_it(owner, forms):
    trigger = {"event": "form.submitted", "form": "survey"}
    unusual = {"field": "event.data.score", "operator": "gt", "value": 3}
    steps = [{"id": "ask", "type": "split", "then": [TAG]}, {"id": "odd", "type": "match", "if": unusual}]
    editor = Editor.importing(owner, BOOKED | {"trigger": trigger, "steps": steps})
    editor.fill("ask", {"act": "if.add"}, {"if.0.field": "event.data.score"}, {"if.0.value": "5"})
    editor.fill("odd")
    assert [step["if"] for step in editor.draft["steps"]] == [
        unusual | {"operator": "eq", "value": "5"},
        unusual,
    ]
    assert "the answer to “How was it?” is “5”" in editor.card("ask")


@pytest.mark.parametrize("path", [path for path, field in FIELDS.items() if field.filters])
def test_a_count_with_a_period_opens_even_if_none_applies(owner, path):
    counted = {"field": path, "operator": "gte", "value": 1, "filters": {"within": {"months": 6}}}
    editor = Editor.importing(owner, BOOKED | {"steps": [{"id": "a", "type": "match", "if": counted}]})
    editor.fill("a")
    assert editor.draft["steps"][0]["if"] == counted
    assert bool(editor.page.select(".step-problem")) == ("within" not in FIELDS[path].filters)
