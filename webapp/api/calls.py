"""Declares API calls to APIFlask, which reads their requests and writes the OpenAPI document."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from types import NoneType
from typing import Any, Generic, Self, TypeVar, get_args, get_origin, get_type_hints

from apiflask import APIBlueprint
from flask import Response, abort, request
from htmx_flask.requests import HtmxAwareRequest
from pydantic import BaseModel, ConfigDict

from engine.core import StrictModel, capitalised
from engine.core.input_limits import check_form_size
from engine.events.parsing import read_json
from engine.models import Json
from webapp import access
from webapp.api.rate_limit import limit_rate
from webapp.extensions import session
from webapp.problems import MEDIA_TYPE

PREFIX = "/api/v1"
SCHEMAS = "#/components/schemas/"
T = TypeVar("T")


class Answer(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, defer_build=True, json_schema_serialization_defaults_required=True
    )

    @classmethod
    def from_row(cls, row: object, **given: Any) -> Self:
        """The row's attributes, with those that it lacks given."""
        names = {str(field.validation_alias or name) for name, field in cls.model_fields.items()}
        return cls.model_validate({name: getattr(row, name) for name in names - given.keys()} | given)

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> Json:
        """APIFlask asks for the schema that a model reads, but an answer is only ever written."""
        return super().model_json_schema(*args, **{**options, "mode": "serialization"})


class Body(StrictModel):
    @classmethod
    def model_validate(cls, obj: Any, **_: Any) -> Self:
        """APIFlask calls this. `read` refuses with our own sentences and pointers."""
        return cls.read(obj)


class Query(Body):
    """Parameters after the question mark, which all arrive as text."""

    model_config = ConfigDict(strict=False)


@dataclass(frozen=True)
class Saved(Generic[T]):
    """Answers 201 for something new, and 200 otherwise."""

    answer: T
    created: bool


class ApiRequest(HtmxAwareRequest):  # type: ignore[misc]
    max_content_length: int

    def get_json(self, *_: Any, **__: Any) -> Any:
        """APIFlask reads bodies through this. A call whose settings are all optional may come without one."""
        return json_body() if self.get_data() else {}

    def _load_form_data(self) -> None:
        """Werkzeug limits the fields of a multipart form, but parses a URL-encoded one of any size."""
        if "form" not in vars(self) and self.mimetype == "application/x-www-form-urlencoded":
            self.max_content_length = min(self.max_content_length, self.max_form_memory_size)
            check_form_size(self.get_data())
        super()._load_form_data()


class ApiBlueprint(APIBlueprint):
    def __init__(self, name: str, import_name: str) -> None:
        # A module's docstring reads "Title: what it is about".
        title, _, about = str(sys.modules[import_name].__doc__).partition(": ")
        tag = {"name": title, "description": capitalised(about)}
        super().__init__(f"api_{name}", import_name, tag=tag, url_prefix=PREFIX)
        self.before_request(limit_rate)

    def call(
        self, method: str, rule: str, status: int = 200, body_schema: str | None = None
    ) -> Callable[[access.View], access.View]:
        """Serves a view to holders of an API key, and commits before answering anything but a GET.

        Its `query` and `body` arguments are read as their annotations, and it returns an Answer, a Saved
        or None. A view that reads `json_body()` itself names a schema from `webapp.api.openapi`.
        """

        def register(view: access.View) -> access.View:
            hints = get_type_hints(view)

            @wraps(view)
            def respond(**arguments: Any) -> Response:
                response = _response(view(**arguments), status)
                if method != "GET":
                    session().commit()
                return response

            served: Any = respond
            for name, location in (("body", "json"), ("query", "query")):
                if name in hints:
                    served = self.input(hints[name], location, arg_name=name)(served)
            returns, responses = hints["return"], dict(_REFUSALS)
            if returns is NoneType:
                served = self.output({}, 204, "Done")(served)
            elif get_origin(returns) is Saved:
                [model] = get_args(returns)
                served = self.output(model, 200, "Replaced")(served)
                responses["201"] = _holding(model.__name__, "Created")
            else:
                served = self.output(returns, status, "Accepted" if status == 202 else "Done")(served)
            own_body = {"requestBody": _holding(body_schema, "")} if body_schema else None
            self.doc(operation_id=view.__name__, responses=responses, extensions=own_body)(served)
            self.add_url_rule(rule, view_func=access.api_key(served), methods=[method])
            return view

        return register


def _holding(schema: str, description: str, media_type: str = "application/json") -> Json:
    return {"description": description, "content": {media_type: {"schema": {"$ref": SCHEMAS + schema}}}}


_REFUSALS: dict[Any, Any] = {
    "4XX": _holding("ProblemDetails", "Refused, and nothing was changed", MEDIA_TYPE),
    "503": _holding("ProblemDetails", "Storage is unavailable; send it again", MEDIA_TYPE),
}


def json_body(*, exact: bool = False) -> Any:
    """`exact` is for events: fractions are Decimals, and an object may have many unknown keys."""
    data = request.get_data()
    # Werkzeug cuts a chunked body short at the limit, rather than refusing it.
    if request.content_length is None and len(data) == request.max_content_length:
        abort(413)
    return read_json(data, exact=exact, few_keys=not exact)


def _response(result: Answer | Saved[Answer] | None, status: int) -> Response:
    if result is None:
        return Response(status=204)
    if isinstance(result, Saved):
        return _response(result.answer, 201 if result.created else 200)
    return Response(result.model_dump_json(by_alias=True), status, mimetype="application/json")
