"""Serves APIFlask's OpenAPI document, with the schemas that come from the engine's catalogues."""

import re
from typing import Any, cast

from apiflask import APIFlask
from flask import Blueprint, Response, current_app, json, render_template

from engine.events.json_schema import event_schema, member_schema
from engine.events.parsing import MAX_EVENTS
from engine.models import Json
from engine.workflows.json_schema import document_schema
from webapp import access
from webapp.api.calls import PREFIX, SCHEMAS, ApiRequest
from webapp.api_scopes import scope_for
from webapp.problems import ProblemDetails

blueprint = Blueprint("api_docs", __name__, url_prefix="/api")

_ABOUT = """Send a studio's API key as `Authorization: Bearer KEY`; the key decides the studio.
Each call names the scope that it needs, and answers 403 to a key without it. `messages:write` includes `members:write`,
which includes `members:read`, and `all` includes every scope.

Ids are the studio's own; percent-encode them in paths. Lists page by `cursor`. Errors are RFC 9457 problems,
whose `errors` point at each fault. After a 429 or a 503, wait for `Retry-After` seconds and send the same again."""

_EXAMPLE = {
    "id": "evt-81",
    "type": "booking.created",
    "member": {"id": "m7", "email": "ana@example.com", "first_name": "Ana"},
    "booking": {"id": "b42", "class_name": "Spin", "starts_at": "2030-03-02T06:00:00-05:00"},
}


def init_app(app: APIFlask) -> None:
    app.request_class = ApiRequest
    app.config.update(
        OPENAPI_VERSION="3.1.0",
        DESCRIPTION=_ABOUT,
        SERVERS=[{"url": PREFIX}],
        SECURITY_SCHEMES={"key": {"type": "http", "scheme": "bearer"}},
        # Every refusal is a problem, which each call declares as 4XX.
        AUTO_404_RESPONSE=False,
        AUTO_VALIDATION_ERROR_RESPONSE=False,
    )
    app.spec_processor(cast(Any, _complete))


@blueprint.get("/docs")
@access.public
def page() -> str:
    return render_template("api_docs.html")


@blueprint.get("/openapi.json")
@blueprint.get("/v1/openapi.json")
@access.public
def document() -> Response:
    made = current_app.extensions  # APIFlask would make the document anew for each request
    if "openapi" not in made:
        made["openapi"] = json.dumps(cast(APIFlask, current_app).spec, sort_keys=False)
    return Response(made["openapi"], mimetype="application/json")


def _complete(spec: Json) -> Json:
    event, workflow = {"$ref": SCHEMAS + "Event"}, document_schema(SCHEMAS)
    problem = ProblemDetails.model_json_schema(ref_template=SCHEMAS + "{model}")
    spec["components"]["schemas"] |= {
        **workflow.pop("$defs"),
        **problem.pop("$defs"),
        "WorkflowDocument": workflow,
        "ProblemDetails": problem,
        "Event": event_schema(),
        "Events": {
            "anyOf": [event, {"type": "array", "items": event, "maxItems": MAX_EVENTS}],
            "examples": [_EXAMPLE],
        },
        "MemberChanges": member_schema() | {"required": []},
    }
    tags = {tag["name"]: tag for tag in spec["tags"]}
    spec["tags"] = [tags.pop("Events"), *(tags[name] for name in sorted(tags))]
    spec["security"] = [{"key": []}]
    spec["paths"] = {path.removeprefix(PREFIX): calls for path, calls in spec["paths"].items()}
    operations = [call for calls in spec["paths"].values() for call in calls.values()]
    for call in operations:
        scope = scope_for(call["operationId"]).value
        call["security"] = [{"key": [scope]}]
        call["description"] = f"{call.get('description', '')}\n\nNeeds the scope `{scope}`.".lstrip()
    for parameter in (parameter for call in operations for parameter in call["parameters"]):
        schema = parameter["schema"]
        # A parameter is absent rather than null.
        parameter |= {
            "description": schema.get("description", ""),
            "schema": schema.get("anyOf", [schema])[0],
        }
    # APIFlask copies a nested schema as Outer.Inner, which would give generated clients a class for each copy.
    text = re.sub(rf'("|{SCHEMAS})[A-Z]\w+\.([A-Z]\w+")', r"\1\2", json.dumps(spec, sort_keys=False))
    # Pydantic refuses a plain reference to a schema that it did not make.
    return cast(Json, json.loads(text.replace('"$dynamicRef"', '"$ref"')))
