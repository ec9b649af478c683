import re

from engine.services.accounts.api_keys import create_api_key, find_api_key
from engine.services.accounts.key_scopes import KeyScope
from tests.support.admin import parsed
from tests.support.api import event
from tests.support.installation import CHECKOUT
from tests.support.routes import MARK
from tests.webapp.test_routes import call, routes  # noqa: F401
from webapp.access import Access
from webapp.api_scopes import SCOPES

# Every other test of the API has a key with `all`.
OPENS = {
    "events:write": {"events:write"},
    "figures:read": {"figures:read"},
    "members:read": {"members:read"},
    "members:write": {"members:read", "members:write"},
    "messages:write": {"members:read", "members:write", "messages:write"},
}


def described(app):
    """Each call's scope in the OpenAPI document, by its operation id and its line."""
    paths = app.test_client().get("/api/v1/openapi.json").json["paths"]
    return {
        (operation["operationId"], f"{method.upper()} {path}"): operation["security"][0]["key"][0]
        for path, operations in paths.items()
        for method, operation in operations.items()
    }


def client_with(app, session, scope):
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {create_api_key(session, 'Test', 'Test', [scope])}"
    session.commit()
    return client


def test_each_scope_opens_exactly_the_calls_that_name_it(app, session, routes, call):  # noqa: F811
    needs = {name: scope for (name, _), scope in described(app).items()}
    calls = routes(Access.API_KEY)
    assert len(needs) == len(calls) and not SCOPES.keys() - needs.keys() and {*OPENS, "all"} == set(KeyScope)
    for scope, opens in OPENS.items():
        client = client_with(app, session, scope)
        for route in calls:
            needed = needs[route.rule.endpoint.rpartition(".")[2]]
            response = call(client, route)
            assert (response.status_code != 403) == (needed in opens), f"{scope}: {route}"
            assert response.status_code != 401 and response.status_code < 500, route
            if needed not in opens:
                assert f"“{needed}”" in response.json["detail"]
            elif scope.endswith(":read"):
                assert route.method == "GET" or route.rule.rule.endswith("/members/count"), route
            if "members:read" not in opens and "/money" not in route.rule.rule:  # which names workflows
                assert MARK not in response.text, f"{scope}: {route} names a member."


def test_the_manual_names_each_calls_scope(app):
    rows = re.findall(r"^\| `(\w+:\w+)` \|(.*)", (CHECKOUT / "docs/api.md").read_text(), re.MULTILINE)
    listed = {line: scope for scope, row in rows for line in re.findall(r"`([A-Z]+ /.*?)`", row)}
    assert listed == {line: scope for (_, line), scope in described(app).items() if scope != "all"}


def test_a_key_for_events_learns_nothing_and_starts_no_workflow_by_name(app, session, api):
    api.send(event(member={"id": "known", "email": "known@example.com"}))
    client = client_with(app, session, "events:write")
    answers = [
        client.post("/api/v1/events", json=event("member.updated") | {"member": member})
        for member in (
            {"id": "known"},
            {"id": "new"},
            {"email": "known@example.com"},
            {"email": "new@example.com"},
        )
    ]
    assert {(answer.status_code, answer.text) for answer in answers} == {(202, answers[0].text)}
    assert client.post("/api/v1/events", json=event("workflow.started", workflow="any")).status_code == 422


def test_the_page_starts_from_the_narrowest_key(owner, session):
    path = f"{owner.home}/settings/api-keys"
    ticked = owner.page("/settings/api-keys").select("[name=scopes][checked]")
    assert [box["value"] for box in ticked] == ["events:write"]
    for scopes in ([], ["root"]):
        assert owner.post(path, data={"name": "CRM", "scopes": scopes}).status_code == 422
    page = parsed(
        owner.post(path, data={"name": "CRM", "scopes": ["members:write", "members:read", "events:write"]})
    )
    key, _ = find_api_key(session, page.select_one("input[aria-label='New API key']")["value"])
    assert key.scopes == ["events:write", "members:write"]
    assert "which may send events and read and change members" in owner.page("/settings/audit-log").text
