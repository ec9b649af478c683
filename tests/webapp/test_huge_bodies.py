"""Every route refuses a huge body quickly, and the largest that the manual allows is still taken."""

import json
import time
from contextlib import contextmanager
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.content.links import callback_url
from engine.core import Invalid, input_limits
from engine.events.parsing import read_json
from tests.support.api import WELCOME, event
from tests.support.provider_server import connect
from tests.webapp import test_routes
from webapp.access import Access

call, routes = test_routes.call, test_routes.routes
FORM = "application/x-www-form-urlencoded"
MANY_FIELDS = "a=1&" * 10_001
LONG_LIST = "[" + "0," * 1_000_000 + "0]"
DEEP = '{"not":' * 5000 + "0" + "}" * 5000


def unknown_keys(count):
    return {f"first_nam{number}": 0 for number in range(count)}


@contextmanager
def quickly(what):
    """In this thread's processor time, which other tests' load hardly changes."""
    began = time.thread_time()
    yield
    assert time.thread_time() - began < 1, what


def test_every_api_call_refuses_a_huge_body(routes, call, owner, database):
    test_routes.with_key(owner, database)
    paths = owner.get("/api/openapi.json").json["paths"].values()
    with_body = {each["operationId"] for path in paths for each in path.values() if "requestBody" in each}
    bodies = {"1,000,000 values": LONG_LIST, "150 levels": DEEP, " keys": json.dumps(unknown_keys(5000))}
    walked = [route for route in routes(Access.API_KEY) if route.rule.endpoint.split(".")[1] in with_body]
    assert len(walked) == len(with_body) > 20
    for route in walked:
        for cause, body in bodies.items():
            with quickly(route):
                response = call(owner, route, data=body, content_type="application/json")
            assert response.status_code == 422 and cause in response.json["detail"], route


def test_every_form_refuses_too_many_fields(routes, call, owner, session):
    owner.user.is_operator = True
    session.commit()
    try:
        for route in routes(*test_routes.ROLES, Access.OPERATOR, Access.SIGNED_IN, Access.VISITOR):
            if route.method != "GET":
                response = call(
                    owner, route, data=MANY_FIELDS, content_type=FORM, headers={"HX-Request": "true"}
                )
                assert (response.status_code, response.text) == (
                    422,
                    "A form can have at most 10,000 fields.",
                ), route
    finally:
        owner.user.is_operator = False
        session.commit()
    for route in routes(Access.PUBLIC):
        with quickly(route):
            assert (
                call(owner, route, data="a&" * 2**22, content_type=FORM).status_code < 500
                or route.method == "GET"
            )
    assert "at most 10,000 fields" in owner.post("/sign-in", data=MANY_FIELDS, content_type=FORM).text


def test_hooks_and_uploads_refuse_a_huge_body(api, owner, visitor, session, studio):
    url = api("PUT /connections/door", {"kind": "webhook"}, 201)["url"]
    for body, cause in (
        (LONG_LIST, "1,000,000 values"),
        (DEEP, "150 levels"),
        (MANY_FIELDS, "10,000 fields"),
    ):
        with quickly(cause):
            response = visitor.post(url, data=body)
        assert response.status_code == 400 and cause in response.json["message"]
    connect(session, "twilio")
    response = visitor.post(callback_url("twilio", studio.id), data=MANY_FIELDS, content_type=FORM)
    assert response.status_code == 400 and "10,000 fields" in response.text
    file = {"file": (BytesIO(LONG_LIST.encode()), "flow.json")}
    assert "1,000,000 values" in owner.post(f"{owner.home}/workflows/-/import", data=file).text


def test_faults_spread_over_a_body_are_not_all_worked_out(api):
    misspelt = {"or": [{"field": f"member.emal{number}", "operator": "empty"} for number in range(200)]}
    for line, body in (
        ("PUT /workflows/x", unknown_keys(100_000)),
        ("PUT /workflows/x", WELCOME | {"steps": [{"type": "delay", **unknown_keys(200)}] * 500}),
        ("PUT /workflows/x", WELCOME | {"steps": [{"type": "match", "if": misspelt}] * 100}),
        ("PUT /workflows/x", WELCOME | {"steps": [{"type": "add_tag", "tag": "a" * 2**23}]}),
        ("POST /events", [event(member={"id": "m1", **unknown_keys(100)})] * 999 + [{}]),
    ):
        with quickly(line):
            assert len(api(line, body, 422)["errors"]) <= 100


def test_the_largest_bodies_of_the_manual_are_read():
    full = event(data=unknown_keys(200), member={"id": "m1", "fields": unknown_keys(200)})
    assert len(read_json(json.dumps([full] * 1000).encode(), exact=True)) == 1000
    condition = {"field": "bookings.count", "operator": "gte", "value": 1, "filters": {"within": {"days": 1}}}
    for _ in range(20):
        condition = {"and": [condition]}
    step = {"type": "match", "if": condition}
    for _ in range(20):
        step = {"type": "match", "then": [step]}
    document = {"steps": [step], "description": '[{,"\\' * 300_000}
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read_json(json.dumps(document).encode(encoding), few_keys=True) == document


TEXT = st.text('[]{},"\\a', max_size=4)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        TEXT,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
        max_leaves=5,
    )
)
def test_only_real_nesting_counts(value):
    def depth(value):
        parts = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, str) else 1 + max(map(depth, parts), default=0)

    room = input_limits.MAX_JSON_DEPTH - depth(value)
    deepest = b"[" * room + json.dumps(value).encode() + b"]" * room
    input_limits.check_json_size(deepest)
    with pytest.raises(Invalid, match="nested too deeply"):
        input_limits.check_json_size(b"[%b]" % deepest)


def test_keys_are_counted_for_each_object_before_parsing():
    def nested(count):
        return json.dumps({f"{n}:": [{"a": {"b": ":"}}] for n in range(count)}).encode()

    input_limits.check_json_size(b"[%b,%b]" % (nested(1000), nested(1000)), few_keys=True)
    for body, few_keys in ((nested(1001), True), (nested(20_001), False)):
        with pytest.raises(Invalid, match="keys"):
            input_limits.check_json_size(body, few_keys=few_keys)


def test_a_label_with_quotes_is_not_quoted_again(api):
    condition = {"field": "event.data.promoCode", "operator": "empty"}
    refusal = api("PUT /segments/x", {"name": "X", "condition": condition}, 422)
    assert refusal["detail"] == "“promoCode” in the event cannot be used here: there is no event at hand."
