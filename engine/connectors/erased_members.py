"""Keeps a connection from loading again what was erased, until that person joins, books, comes or buys anew."""

from collections.abc import Iterable, Sequence
from itertools import chain

from engine.connectors.context import Context
from engine.core import raw
from engine.events.erased_people import person_key, screen_events
from engine.events.parsing import NewEvent
from engine.members.erased import has_erased

_COMING_BACK = ("member.created", "booking.attended", "order.completed")
# A scheduled check dates these when it finds them, so only a notice shows that they are new.
_COMING_BACK_BY_NOTICE = (*_COMING_BACK, "booking.created", "waitlist.joined")


def leave_out_erased(
    context: Context, events: Sequence[NewEvent], live: Iterable[NewEvent], *, by_notice: bool
) -> list[NewEvent]:
    """Returns the events that may be stored, and drops the context's memos and merges of people who stay erased.

    `live` are those of the events that are not history. An opt-out is added for someone who comes back.
    """
    db, studio_id = raw(context.session), context.studio.id
    if not has_erased(db, studio_id):
        return list(events)
    types = _COMING_BACK_BY_NOTICE if by_notice else _COMING_BACK
    returns = {id(event) for event in live if event.type in types}
    remembered = chain(*context.merges, map(context.identity, context.people_in_changes()))
    kept, still_erased = screen_events(
        db, studio_id, events, lambda event, _: id(event) in returns, remembered
    )
    for person in still_erased:
        context.drop_changes_about({one.id for one in person.ids})
        key = person_key(person.member)
        context.merges[:] = [pair for pair in context.merges if key not in map(person_key, pair)]
    return kept
