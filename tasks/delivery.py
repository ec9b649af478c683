"""The actor that empties the outbox."""

from engine.messages.outbox import deliver_to_preview
from engine.models.base import utcnow
from tasks.broker import actor, session_for, wake


@actor(queue="sending")
def deliver(studio_id: str, channel: str) -> None:
    with session_for(studio_id) as session:
        examined = deliver_to_preview(session, [channel], utcnow())
        session.commit()
    if examined:
        wake("deliver", studio_id, channel, queue="sending")
