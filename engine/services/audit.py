"""Writes the audit log. An entry holds the old and new values of the settings that its transaction changed.

Only a studio's set-up is recorded in this way: nothing about a member, and no secret.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction
from sqlalchemy.orm.attributes import instance_state

from engine.conditions.facts import Scope
from engine.conditions.syntax import check_condition
from engine.conditions.wording import describe_condition
from engine.core import capitalised
from engine.models import AuditEntry, Campaign, Keyed, SavedProvider, Studio
from engine.workflows.setup import definitions_of

_RECORDED = (Studio, Keyed, SavedProvider, Campaign)
_BOOKKEEPING = {
    "studio_id",
    "key",
    "revision",
    "segments_swept_at",
    "requires_second_factor",  # its entry says it all
    "created_at",
    "updated_at",
    "quota",
    "quota_read_at",
}
# Some mail services want their API key as the user name too.
_SECRET_WORDS = {"encrypted", "secret", "username"}
_HIDDEN = "(hidden)"
_LABELS = {
    "timezone": "Time zone",
    "url": "Address",
    "body": "Text",
    "brand_color": "Colour",
    "brand_background": "Background",
    "brand_font": "Font",
    "logo_url": "Logo",
    "encrypted_secret": "Secret",
}
_CONTAINERS = {
    "content",
    "encrypted_secrets",
    "settings",
    "options",
    "wording",
}  # columns whose own names say nothing

Path = tuple[str, ...]


def add_entry(session: Session, actor: str, email: str | None, summary: str) -> None:
    """Adds a sentence to the log, with what has changed in this transaction since the last one."""
    session.flush()
    changes = []
    for (_, column), (old, new) in session.info.pop("setting_changes", {}).items():
        before, after = (dict(_in_words(session, (column,), value)) for value in (old, new))
        for path in {**before, **after}:
            was, now = before.get(path, ""), after.get(path, "")
            if was == now:
                continue
            if _SECRET_WORDS & {word for name in path for word in name.split("_")}:
                was, now = was and _HIDDEN, now and _HIDDEN
            changes.append({"label": _label(path), "old": was, "new": now})
    session.add(AuditEntry(actor=actor, actor_email=email, summary=summary, changes=changes or None))


def _in_words(session: Session, path: Path, value: Any) -> Iterator[tuple[Path, str]]:
    """Yields each single value inside a column, as text."""
    if path in (("condition",), ("audience",)) and value:
        scope = Scope(definitions_of(session))
        yield path, str(value) if check_condition(value, scope) else describe_condition(value, scope)
    elif isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        yield path, ", ".join(map(str, value))
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _in_words(session, (*path, str(name)), item)
    elif isinstance(value, bool):
        yield path, "yes" if value else "no"
    elif value is not None:
        yield path, str(value)


def _label(path: Path) -> str:
    names = path[1:] if path[0] in _CONTAINERS and len(path) > 1 else path
    return capitalised(" ".join(_LABELS.get(name) or name.replace("_", " ") for name in names))


@event.listens_for(Session, "before_flush")
def _note_changes(session: Session, *_: object) -> None:
    for row in (*session.dirty, *session.deleted):
        if not isinstance(row, _RECORDED):
            continue
        state = instance_state(row)
        noted: dict[Any, tuple[Any, Any]] = session.info.setdefault("setting_changes", {})
        for column in getattr(row, "audited", state.mapper.columns.keys()):
            history, is_deleted = state.attrs[column].history, row in session.deleted
            if column not in _BOOKKEEPING and (is_deleted or history.has_changes()):
                old = next(iter(history.non_added()), None)
                first = noted[state, column][0] if (state, column) in noted else old
                noted[state, column] = first, None if is_deleted else getattr(row, column)


@event.listens_for(Session, "after_transaction_end")
def _forget_changes(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is None:
        session.info.pop("setting_changes", None)
