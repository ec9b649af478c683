"""The pages that staff who are limited to locations can open. All others refuse them.

What these pages read is filtered by the database: see `engine.models.location_views`. A page belongs here unless
it is about the whole studio, as a workflow's results are.
"""

from flask import abort, current_app, g, request

from engine.services.accounts.staff_locations import apply_limit, limit_in_words
from webapp.access import Access, can, declared_access
from webapp.extensions import session

# Blueprints or endpoints.
OPEN_TO_LIMITED = {
    "at_risk",
    "conversation_actions",
    "conversations",
    "enrolling.choose_for_member",
    "classes",
    "group_messages",
    "groups",
    "ticked_members",
    "events.index",
    "events.show",
    "home",
    "leads",
    "loyalty.show",
    "members",
    "members_editing",
    "messages",
    "replies",
    "segments",
    "suppressions",
    "tasks",
}


def enforce_limit() -> None:
    """Limits the request's session to the person's locations, and refuses a page that is not open to them."""
    g.locations = apply_limit(session(), g.user) if g.role == Access.STAFF else None
    if not may_open(request.endpoint or ""):
        abort(403, f"This page is about the whole studio, and your access is to {own_locations()}.")


def own_locations() -> str | None:
    """The person's locations in words, if they are limited."""
    return limit_in_words(session(), g.locations) if g.get("locations") else None


def may_open(endpoint: str) -> bool:
    """Whether the person's role and locations admit them to a page of the current studio."""
    access = declared_access(current_app.view_functions[endpoint])
    is_listed = not OPEN_TO_LIMITED.isdisjoint({endpoint, endpoint.rpartition(".")[0]})
    return access is not None and can(access) and (is_listed or g.get("locations") is None)
