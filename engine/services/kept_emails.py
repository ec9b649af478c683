"""Releases, withdraws and counts the emails that journeys kept for a lead. See engine.journeys.kept_emails."""

from datetime import datetime
from operator import attrgetter

import msgspec
from sqlalchemy.orm import Session

from engine.channels.email import EMAIL
from engine.channels.rules import UNCONFIRMED
from engine.conditions.facts import Facts
from engine.content.edition import edition_of
from engine.content.stored import store_designs
from engine.core import DAY, Connection, raw, wake_after_commit
from engine.delivery.outbox import HAS_INPUTS
from engine.journeys.counters.recounts import new_tally
from engine.journeys.exits_after_the_end import would_have_exited
from engine.journeys.kept_emails import WITHDRAWN
from engine.models import (
    BY_IDS,
    RECORD_MODELS,
    Journey,
    Member,
    Message,
    as_json,
    fetch,
    scope_to,
    update_all,
)
from engine.models.members import CONFIRM_BY
from engine.services.previews import PreviewRecipient
from engine.workflows.journey_state import EventRef
from engine.workflows.setup import LiveWorkflow, setup_of
from engine.workflows.steps.sending import Send

_AT_ONCE = 100
# The member's lock keeps out senders, their batches and their erasure. One that was released and has yet to go
# is looked at again after each event. The newest comes first, since it stands for any that it repeats.
_DUE = f"""
    SELECT k.studio_id, k.message_id, k.number, k.page_url, {WITHDRAWN} FROM kept_emails k
    JOIN messages t ON (t.studio_id, t.id) = (k.studio_id, k.message_id)
    JOIN members m ON (m.studio_id, m.id) = (t.studio_id, t.member_id)
    JOIN journeys j ON (j.studio_id, j.id) = (t.studio_id, t.journey_id)
    JOIN workflows w ON (w.studio_id, w.id) = (j.studio_id, j.workflow_id)
    WHERE t.settled_at IS NOT NULL OR t.status = 'queued' AND ({WITHDRAWN}
        OR 'paused' NOT IN (j.status, w.status) AND NOT {HAS_INPUTS}
        AND (t.send_at IS NULL AND t.reason IN ('{UNCONFIRMED}', 'paused') OR EXISTS (
            SELECT FROM events WHERE member_id = m.id AND arrived_at > k.released_at AND arrived_at <= %(now)s))
        AND (m.email_consent OR m.unsubscribed_at IS NOT NULL
             OR coalesce((m.consent_state ->> '{CONFIRM_BY}')::float, 0) <= extract(epoch FROM %(now)s)))
    ORDER BY t.id DESC LIMIT {_AT_ONCE} FOR NO KEY UPDATE OF m, t, k SKIP LOCKED"""
# The same step's emails from the member's other journeys, if they are on their way or have gone.
_OTHERS = """
    JOIN journeys j ON (j.studio_id, j.id) = (t.studio_id, t.journey_id)
    WHERE t.member_id = %s AND t.id <> %s AND t.step_id = %s AND j.workflow_id = %s
      AND (t.status IN ('sending', 'sent', 'unknown') OR t.status = 'queued' AND NOT EXISTS (
          SELECT FROM kept_emails k WHERE (k.studio_id, k.message_id) = (t.studio_id, t.id) AND released_at IS NULL))"""
_WORDING = attrgetter("subject", "body", "design_id")
_COLUMNS = (
    *("status", "reason", "send_at", "settled_at", "edition"),
    *("subject", "body", "inserted", "design_id", "language"),
)


def tend_kept_emails(session: Session, now: datetime) -> bool:
    """Takes the next step for some of them, from all studios. Returns whether more may remain."""
    db = raw(session)
    due = db.execute(_DUE, {"now": now}).fetchall()
    for studio_id, message_id, number, page_url, is_withdrawn in due:
        scope_to(session, studio_id)
        [message] = fetch(db, Message, BY_IDS, [studio_id, [message_id]])
        [journey] = fetch(db, Journey, BY_IDS, [studio_id, [message.journey_id]])
        if message.settled_at:
            _record(session, message, journey, number)
            continue
        if is_withdrawn:
            _settle(message, "cancelled", None, now)
        else:
            _release(session, message, journey, page_url, now)
        update_all(db, [message], _COLUMNS)
    return len(due) == _AT_ONCE


def _release(
    session: Session, message: Message, journey: Journey, page_url: str | None, now: datetime
) -> None:
    """Writes it afresh and makes it due. The outbox skips it if the lead's link has expired."""
    db, setup = raw(session), setup_of(session)
    definitions, live = setup.definitions, setup.workflows[journey.workflow_id]
    node = live.graph.nodes.get(message.step_id or "")
    if not (node and isinstance(step := node.step, Send) and step.channel == EMAIL.key):
        return _settle(message, "cancelled", None, now)
    facts = _facts(session, journey, page_url, now)
    if journey.ended_at and would_have_exited(db, setup, facts.member, journey, now):
        return _settle(message, "cancelled", None, now)
    recipient = PreviewRecipient(session, definitions, facts, [])
    try:
        subject, body = recipient.written(step.wording_in(definitions), EMAIL)
    except ValueError as error:
        return _settle(message, "failed", str(error), now)
    store_designs(db, {(message.studio_id, body.design)} if body.design else set(), now)
    message.subject, message.body, message.inserted = subject, body.text, body.inserted
    message.design_id, message.language = body.design.id if body.design else None, body.language
    if _is_repeat(db, message, live):
        return _settle(message, "cancelled", None, now)
    message.edition, message.send_at, message.reason = edition_of(definitions, live.version), now, None
    query = "UPDATE kept_emails SET released_at = %s WHERE (studio_id, message_id) = (%s, %s)"
    db.execute(query, [now, message.studio_id, message.id])
    return wake_after_commit(session, message.studio_id)


def _settle(message: Message, status: str, reason: str | None, now: datetime) -> None:
    message.status, message.reason, message.send_at, message.settled_at = status, reason, None, now


def _is_repeat(db: Connection, message: Message, workflow: LiveWorkflow) -> bool:
    """A lead can enter again, or be merged, while it waits. All that waited would then go at the same moment."""
    entry = workflow.graph.settings.entry
    return any(
        (entry == "once" or not other.sent_at or other.sent_at > message.created_at - DAY)
        and (entry != "every_time" or _WORDING(other) == _WORDING(message))
        for other in fetch(
            db, Message, _OTHERS, [message.member_id, message.id, message.step_id, workflow.id]
        )
    )


def _facts(session: Session, journey: Journey, page_url: str | None, now: datetime) -> Facts:
    """A kept email is inside no wait, so it reads the trigger's record and data."""
    db, trigger = raw(session), msgspec.convert(journey.memory["trigger"], EventRef)
    [member] = fetch(db, Member, BY_IDS, [journey.studio_id, [journey.member_id]])
    facts = Facts(now, setup_of(session).definitions.zone_of(member), member, data=trigger.data or {})
    facts.trigger_at, facts.trigger_record = trigger.occurred_at, trigger.record_key
    facts.event_type, facts.page_url = trigger.type, page_url
    if trigger.kind:
        own = "WHERE (studio_id, member_id, external_id) = (%s, %s, %s)"
        found = fetch(db, RECORD_MODELS[trigger.kind], own, [member.studio_id, member.id, trigger.record_id])
        facts.record = found[0] if found else None
    return facts


def _record(session: Session, message: Message, journey: Journey, number: int) -> None:
    """Puts its outcome into its row of the history, and counts it."""
    db = raw(session)
    keys = [message.studio_id, message.id]
    db.execute("DELETE FROM kept_emails WHERE (studio_id, message_id) = (%s, %s)", keys)
    if message.status in ("sent", "unknown", "skipped") or message.bounced_at:
        (outcome, detail), tally = message.outcome, new_tally(db, message.studio_id)
        for (at,) in db.execute(
            """UPDATE history SET outcome = %s, detail = %s
               WHERE (studio_id, journey_id, number) = (%s, %s, %s) AND outcome = 'kept' RETURNING at""",
            [outcome, as_json(detail), journey.studio_id, journey.id, number],
        ):
            tally.add_outcome(journey.workflow_id, at, message.step_id, outcome, detail, message.channel)
        tally.write(db)
