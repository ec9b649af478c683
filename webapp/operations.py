"""What every route needs in production: the proxy's headers, a log line, and 503 during an outage."""

import logging
import time
from types import TracebackType

import sqlalchemy.exc
from flask import Flask, Response, g, request
from werkzeug.middleware.proxy_fix import ProxyFix

from engine.core import MAYBE_OUTAGE, is_outage
from engine.core.disk import is_out_of_space
from engine.core.settings import settings
from webapp.extensions import session
from webapp.problems import is_api_request, problem

log = logging.getLogger(__name__)

_SLOW_SECONDS = 2
_UNAVAILABLE = "Regulars cannot reach or write to its storage right now. Try again in a moment."
_DISK_FULL = "The server’s disk is full. Try again once whoever runs Regulars has made room."


def init_app(app: Flask) -> None:
    hops = settings().proxy_hops
    if hops is None:
        hops = int(settings().public_url.startswith("https:"))
    if hops:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=hops, x_proto=1)  # type: ignore[method-assign]
    app.before_request_funcs.setdefault(None, []).insert(0, _start_clock)
    app.after_request(_log_request)
    app.teardown_appcontext(_close_session)
    app.log_exception = _log_exception  # type: ignore[method-assign, assignment]
    for kind in MAYBE_OUTAGE:
        app.register_error_handler(kind, _unavailable)


def _close_session(_: BaseException | None) -> None:
    """Closes the session. On a lost connection that raises, which would replace the answer with a bare 500."""
    try:
        session().close()
    except sqlalchemy.exc.DBAPIError:
        session().invalidate()


def _unavailable(error: Exception) -> Response:
    if not is_outage(error):
        raise error
    log.error("Storage is unavailable", extra={"route": _route(), "error": getattr(error, "orig", error)})
    # No template: a page's frame reads the database.
    reason = _DISK_FULL if is_out_of_space(error) else _UNAVAILABLE
    response = problem(503, reason) if is_api_request() else Response(reason, 503, mimetype="text/plain")
    response.headers["Retry-After"] = "5"
    return response


def _start_clock() -> None:
    g.request_began = time.monotonic()


def _log_request(response: Response) -> Response:
    seconds = time.monotonic() - g.get("request_began", time.monotonic())
    level = logging.INFO if seconds > _SLOW_SECONDS else logging.DEBUG
    if log.isEnabledFor(level):
        facts = {"route": _route(), "status": response.status_code, "ms": round(seconds * 1000)}
        log.log(level, "Request", extra=facts)
    return response


def _log_exception(exc_info: tuple[type[BaseException], BaseException, TracebackType]) -> None:
    log.error("A request failed", extra={"route": _route()}, exc_info=exc_info)


def _route() -> str:
    """Returns the route's pattern, never its path: paths hold the tokens of invitations and members' links."""
    return f"{request.method} {request.url_rule or '(no route)'}"
