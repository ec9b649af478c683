"""Lets a button notice that the thing it acts on was changed after its page was opened.

The page posts `seen(row)` with the button, and the view calls `refuse_if_changed(row)` before it acts.
"""

from typing import Any

from flask import g, request

from engine.core import Conflict, Lock, lock_studio, raw
from engine.models import Campaign, Conversation, Import, Reply, StaffTask, Workflow
from webapp.extensions import session
from webapp.stale_forms import digest_of

_SEEN = "seen"
# What a person goes by in pressing a button for it. For anything else, that is every column.
_COLUMNS: dict[type, tuple[str, ...]] = {
    Campaign: ("status", "wording", "fallback", "audience"),
    Conversation: ("assignee_id",),
    Import: ("options",),
    Reply: ("is_opt_out",),
    StaffTask: ("taken_by_id", "done_at"),
    Workflow: ("version", "draft_revision"),
}


def seen(row: Any, **values: Any) -> dict[str, Any]:
    """The `values` of a button that acts on the row."""
    names = _COLUMNS.get(type(row)) or row.__table__.columns.keys()
    return values | {_SEEN: digest_of([getattr(row, name) for name in names])}


def refuse_if_changed(row: Any) -> None:
    """Raises Conflict. It takes the lock by which forms save one at a time, so call it before any other."""
    if _SEEN in request.form:
        lock_studio(raw(session()), Lock.FORMS, g.studio.id)
        session().refresh(row)
        if request.form[_SEEN] != seen(row)[_SEEN]:
            raise Conflict(
                "This was changed after you opened the page, so nothing was done. Reload to see it."
            )
