"""Accepts the events that a studio's own program posts, but for those that would undo an erasure."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from engine.core import DAY, Problem, raw, utcnow
from engine.events.erased_people import screen_events
from engine.events.event_types import EVENT_TYPES
from engine.events.intake import IntakeResult, accept
from engine.events.parsing import NewEvent
from engine.members.erased import has_erased
from engine.models import studio_id_of

# These count as activity, but are as often a system tidying up after someone who has left.
_ENDINGS = ("booking.cancelled", "membership.cancelled")
# An event that is fresher than this, about a member who exists, is not worth a look for an erasure.
_FRESH = timedelta(hours=1)
_LEFT_OUT = (
    "This is about a member who was erased, so it was left out and counts as a duplicate. "
    "If they have come back, say when it happened in occurred_at."
)


def accept_posted(
    session: Session, events: Sequence[NewEvent], *, history: bool, is_list: bool
) -> tuple[IntakeResult, list[Problem]]:
    """Does as `accept`. Also returns a warning for each event that it left out."""
    left_out: list[int] = []
    added = 0  # opt-outs of those who come back

    def screen(fresh: Sequence[NewEvent], all_known: bool) -> Sequence[NewEvent]:
        nonlocal added
        if all_known and not history and not _any_before(utcnow() - _FRESH, fresh):
            return fresh
        db, studio_id = raw(session), studio_id_of(session)
        if not has_erased(db, studio_id):
            return fresh
        kept = screen_events(db, studio_id, fresh, lambda event, at: _is_return(event, at, history)).events
        dropped = set(map(id, fresh)) - set(map(id, kept))
        left_out.extend(place for place, event in enumerate(events) if id(event) in dropped)
        added = len(kept) + len(dropped) - len(fresh)
        return kept

    accepted, duplicates = accept(session, events, history=history, screen=screen)
    result = IntakeResult(accepted - added, duplicates + added)
    return result, [Problem(f"/{place}/member" if is_list else "/member", _LEFT_OUT) for place in left_out]


def _any_before(moment: datetime, events: Sequence[NewEvent]) -> bool:
    return any(event.occurred_at and event.occurred_at < moment for event in events)


def _is_return(event: NewEvent, erased_at: datetime, history: bool) -> bool:
    """Whether the event is something that the person did after their erasure. Its time is not before that."""
    if history and not event.occurred_at:
        return False
    if event.type == "member.created":  # a re-sync announces everyone again
        joined_at = event.payload.get("member", {}).get("joined_at")
        return not joined_at or joined_at > erased_at - DAY  # it may be only a date
    if not (event.occurred_at or event.payload.get("booking", {}).get("starts_at")):
        return False  # it may be of any age
    known = EVENT_TYPES.get(event.type)
    return not known or (known.is_activity and event.type not in _ENDINGS)
