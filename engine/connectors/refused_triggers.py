"""Offers a trigger again that was false while a connection's history was only partly loaded.

Someone's 50th class looks like their first until then. `engine.journeys.history_waits` has the opposite case.
"""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from engine.core import raw
from engine.events.event_types import record_kind, types_counting_as
from engine.events.intake import TOO_OLD_TO_START, accept
from engine.events.parsing import NewEvent
from engine.journeys.history_waits import reads_past
from engine.models import Event, SavedConnection, fetch
from engine.workflows.setup import LiveWorkflow, setup_of

# A refused event is left alone once anything has overtaken it: a journey in that workflow, another such event or
# one that would have ended the journey, or news of the same record. So is a booking whose class has begun.
_REFUSED = """
    JOIN refusals r ON (r.studio_id, r.event_id) = (t.studio_id, t.id)
    WHERE (r.studio_id, r.workflow_id, r.reason) = (%(studio)s, %(workflow)s, 'condition')
      AND r.at >= %(since)s AND t.occurred_at > %(oldest)s AND NOT t.enrolled AND t.ancestry = '{}'
      AND NOT EXISTS (SELECT FROM journeys WHERE (member_id, workflow_id) = (t.member_id, r.workflow_id)
                      AND started_at >= %(since)s)
      AND NOT EXISTS (SELECT FROM events e WHERE e.member_id = t.member_id AND e.occurred_at >= t.occurred_at
                      AND e.ignored IS NULL AND (e.occurred_at, e.id) > (t.occurred_at, t.id)
                      AND (e.type = ANY(%(types)s) OR e.subject = t.subject OR e.workflow_key = %(key)s))
      AND NOT (%(is_before_class)s AND EXISTS (
          SELECT FROM bookings WHERE (member_id, external_id) = (t.member_id, t.subject) AND starts_at <= %(now)s))
    ORDER BY t.id"""
_BEFORE_CLASS = ("booking.created", "booking.rescheduled", "waitlist.joined", "waitlist.promoted")
# So that a wait of the new journey does not take the refused event for a further one.
_JUST_AFTER = timedelta(microseconds=1)


def offer_refused_triggers(session: Session, connection: SavedConnection, now: datetime) -> None:
    """Call it as the first backfill ends. The engine then judges each trigger on the whole history."""
    setup, events = setup_of(session), []
    for workflow in setup.by_key.values():
        condition = workflow.graph.settings.trigger.condition if workflow.status == "active" else None
        if condition and reads_past(condition, setup.definitions):
            events += [_again(event, workflow) for event in _refused(session, connection, workflow, now)]
    if events:
        accept(session, events, source=connection.source, clock=lambda: now)


def _refused(
    session: Session, connection: SavedConnection, workflow: LiveWorkflow, now: datetime
) -> list[Event]:
    trigger = workflow.graph.settings.trigger.event
    overtaking = trigger, *(rule.event for _, rule in workflow.graph.exit_rules)
    params = {
        "studio": connection.studio_id,
        "workflow": workflow.id,
        "key": workflow.key,
        "since": connection.created_at,
        "oldest": now - TOO_OLD_TO_START,
        "now": now,
        "types": [type for one in overtaking for type in types_counting_as(one)],
        "is_before_class": trigger in _BEFORE_CLASS,
    }
    return fetch(raw(session), Event, _REFUSED, params)


def _again(event: Event, workflow: LiveWorkflow) -> NewEvent:
    kind = record_kind(event)
    return NewEvent(
        "workflow.started",
        event.member_id,
        {"data": event.payload["data"]} if "data" in event.payload else {},
        subject=event.subject if kind else None,
        occurred_at=event.occurred_at + _JUST_AFTER,
        subject_kind=kind,
        workflow_key=workflow.key,
    )
