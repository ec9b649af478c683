"""Lets a journey go on past a marketing email that waits for a lead to confirm their address.

The first such email stays in the outbox, and `engine.services.kept_emails` sees to it from there. Later ones are
skipped. Either way the journey goes on as it does after any skipped email.
"""

from engine.channels.email import EMAIL
from engine.channels.rules import UNCONFIRMED
from engine.core import Connection
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.member_state import MemberState
from engine.models import KeptEmail, Message, plain
from engine.workflows.document import Node
from engine.workflows.steps.actions import LandingPage
from engine.workflows.steps.base import Go, Park
from engine.workflows.steps.sending import Send

# Whether journey `j` of workflow `w` was ended by something other than its own steps.
WITHDRAWN = """(j.status = 'exited' AND j.reason NOT IN ('exit_step', 'not_matched', 'rejected')
    OR j.status = 'completed' AND j.reason IS NOT NULL OR w.status = 'deactivated')"""


def holds_up_others(state: MemberState, active: ActiveJourney) -> bool:
    """Whether the journey waits at an email for a confirmation, ahead of any action but more emails."""
    message = active.message
    if not (
        message and (message.channel, message.purpose, message.status) == (EMAIL.key, "marketing", "queued")
    ):
        return False
    if not state.member.is_unconfirmed:
        return False
    if active.memory.has_kept_email:
        return True  # or both would go at the same moment
    seen, ahead = set[Node](), [active.node]
    while ahead:
        step = (node := ahead.pop()).step
        if step.acts and not isinstance(step, LandingPage) and getattr(step, "channel", None) != EMAIL.key:
            return True
        later = {one for one in (node.next, node.fail) if one} - seen
        ahead += later
        seen |= later
    return False


def pass_email(state: MemberState, active: ActiveJourney) -> Go | Park:
    """Keeps or skips the email. One that waits for an open or a click waits that long for the confirmation."""
    step, message, memory, journey = active.node.step, active.message, active.memory, active.journey
    assert message and isinstance(step, Send)
    state.batch.touch(message)
    if step.max_wait:
        limit = step.max_wait.after(journey.reached_at, state.zone)
        message.expires_at = min(limit, message.expires_at or limit)
        return Park(None)
    # A late event or a moved class could still take the journey back to before this step.
    may_go_back = memory.timeouts or memory.fired
    if memory.has_kept_email or may_go_back or active.node.inside:
        message.status, message.reason, message.send_at = "skipped", "no_consent", None
        message.settled_at = state.now
        return Go(*message.outcome)
    message.send_at, message.reason = None, UNCONFIRMED
    keys = {"studio_id": message.studio_id, "message_id": message.id}
    state.batch.add(plain(KeptEmail)(**keys, number=journey.history_length + 1, page_url=memory.page_url))
    memory.done.append(active.node.id)
    memory.has_kept_email, memory.last_email, active.message = True, message.id, None
    return Go("kept", {"message_id": message.id})


def is_still_kept(db: Connection, message: Message) -> bool:
    """Whether a message that its journey has left behind is a kept email that nothing has withdrawn."""
    query = f"""SELECT FROM kept_emails k JOIN journeys j ON (j.studio_id, j.id) = (k.studio_id, %s)
        JOIN workflows w ON (w.studio_id, w.id) = (j.studio_id, j.workflow_id)
        WHERE (k.studio_id, k.message_id) = (%s, %s) AND NOT {WITHDRAWN}"""
    return bool(db.execute(query, [message.journey_id, message.studio_id, message.id]).rowcount)
