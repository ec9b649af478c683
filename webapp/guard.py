"""Enforces each route's declared access before its view runs, and sets the security headers."""

from typing import Any

from flask import Flask, Response, abort, current_app, g, request
from flask import session as cookie

from engine.models import scope_to
from engine.services.accounts.api_keys import find_api_key, note_use
from engine.services.accounts.team import studios_of
from engine.workflows.setup import setup_of
from webapp.access import Access, can, declared_access
from webapp.api_scopes import enforce_scope
from webapp.extensions import csrf, session
from webapp.location_access import enforce_limit
from webapp.signed_in import current_user, enforce_second_factor
from webapp.stale_forms import take_turn

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'self'"
)


def init_app(app: Flask) -> None:
    app.url_value_preprocessor(_take_slug)
    app.url_defaults(_fill_slug)
    app.before_request(_check_access)
    app.after_request(_add_headers)


def _take_slug(_endpoint: str | None, values: dict[str, Any] | None) -> None:
    if values and "studio_slug" in values:
        g.studio_slug = values.pop("studio_slug")


def _fill_slug(endpoint: str, values: dict[str, Any]) -> None:
    is_known = endpoint in current_app.view_functions
    if "studio" in g and is_known and current_app.url_map.is_endpoint_expecting(endpoint, "studio_slug"):
        values.setdefault("studio_slug", g.studio.slug)


def _check_access() -> None:
    if request.endpoint in (None, "static"):
        return
    view = current_app.view_functions[request.endpoint]
    access = declared_access(view)
    if access is None:
        current_app.logger.error("The route %s declares no access.", request.endpoint)
        abort(403)
    if limit := getattr(view, "body_limit", None):
        request.max_content_length = limit
    refuse_nul(request.path, *request.args.listvalues())
    if access is Access.API_KEY:
        _admit_key()
        enforce_scope()
    elif access is not Access.PUBLIC:
        _admit_person(access)
        csrf.protect()
        refuse_nul(*request.form.listvalues())
        take_turn()


def _admit_key() -> None:
    bearer = request.authorization
    found = find_api_key(session(), bearer.token or "") if bearer and bearer.type == "bearer" else None
    if found is None:
        abort(401, "Send a valid API key as “Authorization: Bearer KEY”.")
    g.api_key, revision = found
    scope_to(session(), g.api_key.studio_id)
    g.definitions = setup_of(session(), revision).definitions
    g.studio = g.definitions.studio
    if note_use(session(), g.api_key):
        session().commit()


def _admit_person(access: Access) -> None:
    g.user = current_user()
    g.studios = studios_of(session(), g.user) if g.user else []
    if access is Access.VISITOR:
        return
    if g.user is None:
        abort(401, "Your sign-in has expired.")
    if access is Access.OPERATOR:
        if not g.user.is_operator:
            abort(403, "Only the person who runs this installation can do that.")
        enforce_second_factor()
    if access in (Access.STAFF, Access.ADMIN, Access.OWNER):
        _enter_studio()
        enforce_second_factor()
        if not can(access):
            who = "an owner" if access is Access.OWNER else "an admin or an owner"
            abort(403, f"Only {who} of this studio can do that.")
        enforce_limit()


def _enter_studio() -> None:
    for studio, role in g.studios:
        if studio.slug == g.get("studio_slug"):
            g.studio, g.role = studio, role
            scope_to(session(), studio.id)
            if cookie.get("studio") != studio.slug:
                cookie["studio"] = studio.slug
            return
    abort(404)


def refuse_nul(*texts: str | list[str]) -> None:
    if any("\0" in "".join(text) for text in texts):
        abort(400, "The request holds a NUL character, which cannot be stored.")


def _add_headers(response: Response) -> Response:
    """Defaults: a view that sets one of these keeps its own."""
    response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
    response.headers.setdefault("X-Content-Type-Options", "nosniff")
    response.headers.setdefault("Referrer-Policy", "same-origin")
    response.headers.setdefault("Cache-Control", "no-store")
    return response
