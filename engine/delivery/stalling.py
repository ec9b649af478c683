"""Takes slots back from a channel whose provider has stopped answering."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import datetime, timedelta
from operator import attrgetter

from sqlalchemy.orm import Session

from engine.channels.providers.send_attempt import SendAttempt
from engine.core import MAYBE_OUTAGE, raw
from engine.delivery import slots
from engine.delivery.route_states import note_trouble
from engine.models import OutboxRow

# Beyond every time-out. A server that answers a byte at a time loses its slot then.
LONGEST_ATTEMPT = timedelta(minutes=3)
_NOT_ANSWERING = "The provider is not answering"
_REST_SECONDS = 30


def free_a_slot(
    in_flight: Mapping[SendAttempt, OutboxRow],
    per_slot: int,
    open_session: Callable[[], AbstractContextManager[Session]],
    now: datetime,
) -> bool:
    """While no slot is free, a stalled channel gives up one of its slots. Returns whether it is stalled.

    It keeps the last, unless so many channels are stalled that their last ones would crowd out all others.
    It then rests, or it would take the slot again at once.
    """
    waited = {attempt: now - (row.sent_at or now) for attempt, row in in_flight.items() if not attempt.done()}
    if not (stalled := [attempt for attempt in waited if waited[attempt] >= slots.STALLED]):
        return False
    for attempt in stalled:
        if waited[attempt] > LONGEST_ATTEMPT:
            attempt.abandon()
    with suppress(*MAYBE_OUTAGE), open_session() as session:
        usage, is_last = slots.usage(raw(session), now), len(waited) <= per_slot
        if not usage.is_full or (is_last and usage.stalled_queues <= slots.most_per_sender()):
            return True
        if is_last:
            row = in_flight[stalled[0]]
            route = raw(session), row.studio_id, row.channel
            note_trouble(*route, "unavailable", _NOT_ANSWERING, _REST_SECONDS, now)
            session.commit()
        for attempt in sorted(stalled, key=attrgetter("has_written"))[: len(waited) % per_slot or per_slot]:
            attempt.abandon()
    return True
