"""Lets a path hold a studio's own id, which may contain anything: `<id:name>` in a rule.

WSGI decodes a path before routing, so the member "a/journeys" would be the journeys of the member "a".
Under /api, slashes and percent signs that the client escaped stay escaped until the id has been matched.
"""

from collections.abc import Iterable
from urllib.parse import quote, unquote, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from werkzeug.routing import PathConverter


class _IdConverter(PathConverter):
    def to_python(self, value: str) -> str:
        return value.replace("%2F", "/").replace("%25", "%")

    def to_url(self, value: object) -> str:
        return quote(str(value), safe="")


def init_app(app: Flask) -> None:
    app.url_map.converters["id"] = _IdConverter
    inner = app.wsgi_app

    def keep_escapes(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"].startswith("/api/") and "%" in environ.get("RAW_URI", ""):
            parts = (unquote(part, "latin-1") for part in urlsplit(environ["RAW_URI"]).path.split("/"))
            environ["PATH_INFO"] = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
        return inner(environ, start_response)

    app.wsgi_app = keep_escapes  # type: ignore[method-assign]
