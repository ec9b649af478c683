"""Who would enter a workflow by hand, and why the others would not. Dialogs count with it, and enrolment acts on it."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from more_itertools import chunked
from sqlalchemy.orm import Session

from engine.conditions.facts import Facts
from engine.conditions.queries import StudioQuery, evaluate
from engine.conditions.sql import compiled
from engine.core import Conflict, Connection, NotFound, quoted, raw
from engine.events.event_types import types_counting_as
from engine.events.parsing import MAX_EVENTS
from engine.journeys.turns import TOOK_TURN
from engine.models import BY_IDS, Booking, Definitions, Json, Member, Template, Workflow, fetch
from engine.risk.thresholds import AT_RISK_EVENT
from engine.workflows.setup import LiveWorkflow, Setup, setup_of
from engine.workflows.steps.patterns import Trigger

# Why a member is left out. Each reads after a number of members, and after one member's name and a colon.
LEFT_OUT = {
    "no_trigger": "the trigger has not happened to them, or no longer holds",
    "no_booking": "they have no upcoming booking",
    "no_event_data": "the workflow uses details of an event that they have not had",
    "condition": "they do not meet the trigger’s condition",
    "unsubscribed": "they have unsubscribed, and this is marketing",
    "bounced": "their email address has bounced, and this marketing goes only by email",
    "in_progress": "they are in this workflow now",
    "already_entered": "they have been through this workflow, which runs once",
    "booking_entered": "their bookings have been through this workflow",
    "entered_today": "they entered this workflow in the last 24 hours",
    "been_through": "they have been through this workflow",
}
ANYONE: Json = {"field": "member.status", "operator": "not_empty"}
# These triggers are judged by how the member is now. Every other one needs its event in the member's log.
_STATES = (
    "member.created",
    "workflow.started",
    "segment.entered",
    "tag.added",
    "member.unsubscribed",
    AT_RISK_EVENT,
)

_LATEST_EVENT = """LEFT JOIN (
    SELECT DISTINCT ON (member_id) member_id, arrived_at, payload -> 'data' AS data FROM events
    WHERE lower(type) = lower(%(type)s) AND type = %(type)s AND studio_id = %(studio)s AND ignored IS NULL
      AND (%(subject)s::text IS NULL OR subject = %(subject)s) {among}
    ORDER BY member_id, occurred_at DESC, id DESC) e ON e.member_id = m.id"""
_UPCOMING = "LEFT JOIN bookings b ON b.member_id = m.id AND b.state = 'booked' AND b.starts_at > %(now)s"
# The queued events that are about to start a journey: earlier enrolments, and the trigger itself.
_ENTERING = """SELECT i.member_id, {record} FROM inputs i
    JOIN events q ON (q.studio_id, q.id) = (i.studio_id, i.event_id)
    WHERE i.studio_id = %(studio)s AND q.arrived_at >= %(live_since)s AND (q.workflow_key = %(key)s
        OR q.workflow_key IS NULL AND q.type = ANY(%(types)s) AND NOT q.history
           AND (%(subject)s::text IS NULL OR q.subject = %(subject)s))"""


@dataclass(frozen=True)
class Selection:
    """Whom staff have in mind. By default, everyone who fits the trigger and has not been through for it."""

    among: Collection[UUID] | None = None
    # Staff chose these members, which takes the trigger's place. A segment is always such a choice.
    by_choice: bool = False
    segment: str | None = None
    # Where the entry rule allows a repeat, also those whose last journey began at least this long ago.
    again_after: timedelta | None = None


class Entrant(NamedTuple):
    member_id: UUID
    booking_id: str | None
    data: Json | None  # of their latest event that fits the trigger


@dataclass(frozen=True)
class Entrants:
    entering: list[Entrant]  # one for each journey
    left_out: dict[str, int]  # members, by key of LEFT_OUT and in its order

    @property
    def members(self) -> int:
        return len({one.member_id for one in self.entering})


def obstacle_to_enrolling(trigger: Trigger, *, by_choice: bool = False) -> str | None:
    if trigger.event == "date.reached" and not by_choice:
        return "Existing members enter this workflow by themselves, when their date comes."
    if trigger.record and trigger.event != "booking.created":
        return f"Each journey needs its own {trigger.record}, so existing members cannot be enrolled."
    return None


def active_workflow(setup: Setup, workflow: Workflow) -> LiveWorkflow:
    live = setup.workflows.get(workflow.id)
    if live is None or live.status != "active":
        state = "paused" if live and live.status == "paused" else "not live"
        raise Conflict(f"This workflow is {state}, so nobody can enter it.")
    return live


def find_entrants(session: Session, workflow: Workflow, now: datetime, selection: Selection) -> Entrants:
    """Raises Conflict if the workflow takes nobody by hand."""
    setup, db = setup_of(session), raw(session)
    live = active_workflow(setup, workflow)
    settings = live.graph.settings
    by_choice = selection.by_choice or selection.segment is not None
    if obstacle := obstacle_to_enrolling(settings.trigger, by_choice=by_choice):
        raise Conflict(obstacle)
    entering, reasons = [], dict[UUID, str]()
    for reason, *entrant in _judge(db, setup.definitions, live, now, selection, by_choice):
        if reason:
            reasons[entrant[0]] = reason
        else:
            entering.append(Entrant(*entrant))
    if condition := settings.trigger.condition:
        reasons |= dict.fromkeys((one.member_id for one in entering), "condition")
        entering = list(_meeting(db, setup.definitions, condition, entering, now))
    if settings.trigger.record and settings.entry != "every_time":
        entering = list({one.member_id: one for one in reversed(entering)}.values())[::-1]  # the soonest
    for one in entering:
        reasons.pop(one.member_id, None)
    counts = Counter(reasons.values())
    return Entrants(entering, {reason: counts[reason] for reason in LEFT_OUT if counts[reason]})


def _judge(
    db: Connection,
    definitions: Definitions,
    live: LiveWorkflow,
    now: datetime,
    selection: Selection,
    by_choice: bool,
) -> list[tuple[Any, ...]]:
    """Returns a row for each member, or each upcoming booking: why it is left out, then an Entrant's fields."""
    settings, trigger = live.graph.settings, live.graph.settings.trigger
    has_event = not trigger.record and trigger.event not in (*_STATES, "date.reached")
    among = "" if selection.among is None else "AND {} = ANY(%(among)b::uuid[])"
    tests = {}
    if trigger.record:
        tests["no_booking"] = "b.member_id IS NULL"
    elif not by_choice:
        tests["no_trigger"] = "NOT {test}" + " OR e.member_id IS NULL" * has_event
        if trigger.event == "tag.added" and not trigger.tag:
            tests["no_trigger"] = "m.tags = jsonb_build_object()"
    elif has_event and "event.data" in repr(live.document) + _wording_of_templates(live, definitions):
        tests["no_event_data"] = "e.member_id IS NULL"
    tests |= {status: f"m.{status}_at IS NOT NULL" for status in live.graph.keeps_out}
    per_booking = trigger.record and settings.entry == "every_time"
    queued = _ENTERING.format(record="q.subject" if per_booking else "''")
    tests["in_progress"] = f"""(m.id, {"b.external_id" if per_booking else "''"}) IN ({queued})"""
    cases = " ".join(f"WHEN {test} THEN '{reason}'" for reason, test in tests.items())
    condition = _in_segment(selection.segment, definitions) if by_choice else _state_after(trigger)
    return (
        StudioQuery(db, condition, definitions, [now])
        .run(
            f"""SELECT CASE {cases} ELSE ({_earlier_journeys(live, selection, has_event and not by_choice)}) END,
                    m.id, {"b.external_id" if trigger.record else "NULL"}, {"e.data" if has_event else "NULL"}
                FROM {{source}} {_UPCOMING if trigger.record else ""}
                    {_LATEST_EVENT.format(among=among.format("member_id")) if has_event else ""}
                WHERE {"{test}" if by_choice else "true"} {among.format("m.id")}
                ORDER BY {"b.starts_at, b.external_id," if trigger.record else ""} m.id""",
            among=list(selection.among or ()),
            now=now,
            workflow=live.id,
            key=live.key,
            live_since=_live_since(live),
            type=trigger.event,
            types=list(types_counting_as(trigger.event)),
            subject=trigger.event_subject,
            again_before=now - (selection.again_after or timedelta()),
        )
        .fetchall()
    )


def _earlier_journeys(live: LiveWorkflow, selection: Selection, since_event: bool) -> str:
    """Returns a query for the reason, if any, for which the member's journeys in this workflow leave them out."""
    settings = live.graph.settings
    this_booking = "j.memory -> 'trigger' ->> 'record_id' = b.external_id"
    per_booking = settings.trigger.record and settings.entry == "every_time"
    unfinished = "j.ended_at IS NULL" + (f" AND {this_booking}" if per_booking else "")
    if settings.entry == "once":
        reason, counts = "already_entered", TOOK_TURN
    elif settings.trigger.record:
        reason, counts = "booking_entered", f"{this_booking} AND j.reason IS DISTINCT FROM 'deactivated'"
    elif selection.again_after is not None:
        reason, counts = "entered_today", f"j.started_at > %(again_before)s AND {TOOK_TURN}"
    else:
        reason, counts = "been_through", "j.started_at >= e.arrived_at AND " * since_event + TOOK_TURN
    return f"""SELECT CASE WHEN bool_or({unfinished}) THEN 'in_progress' WHEN bool_or({counts}) THEN '{reason}' END
               FROM journeys j WHERE j.member_id = m.id AND j.workflow_id = %(workflow)s"""


def _live_since(live: LiveWorkflow) -> datetime:
    """When it was last activated. A pause does not count: what was queued before one still enters."""
    return max((at for at, status in live.changes if status == "deactivated"), default=live.changes[0][0])


def _state_after(trigger: Trigger) -> Json:
    """The condition that holds for a member for as long as the trigger's event has not been reversed."""
    if trigger.segment:
        return {"field": "member.segments", "operator": "has", "value": trigger.segment}
    if trigger.tag:
        has_tag = {"field": "member.tags", "operator": "has", "value": trigger.tag}
        return has_tag if trigger.event == "tag.added" else {"not": has_tag}
    if trigger.event == AT_RISK_EVENT:
        return {"field": "member.at_risk", "operator": "eq", "value": True}
    status: Json = {"field": "member.status", "operator": "eq", "value": "unsubscribed"}
    return {"member.unsubscribed": status, "member.resubscribed": {"not": status}}.get(trigger.event, ANYONE)


def _in_segment(key: str | None, definitions: Definitions) -> Json:
    if key is not None and key not in definitions.segments:
        raise NotFound(f"There is no segment {quoted(key)}.")
    return ANYONE if key is None else definitions.segments[key].condition


def _wording_of_templates(live: LiveWorkflow, definitions: Definitions) -> str:
    keys = (getattr(node.step, "template", None) for node in live.graph.nodes.values())
    saved = [definitions.templates[key] for key in keys if key]
    return repr([[getattr(one, name) for name in Template.__table__.columns.keys()] for one in saved])  # noqa: SIM118


def _meeting(
    db: Connection, definitions: Definitions, condition: Json, entrants: list[Entrant], now: datetime
) -> Iterator[Entrant]:
    for chunk in chunked(entrants, MAX_EVENTS):
        ids = list({one.member_id for one in chunk})
        members = {m.id: m for m in fetch(db, Member, BY_IDS, [definitions.studio.id, ids])}
        upcoming = "WHERE member_id = ANY(%b) AND state = 'booked' AND starts_at > %s"
        bookings = fetch(db, Booking, upcoming, [ids, now]) if chunk[0].booking_id else []
        records = {(booking.member_id, booking.external_id): booking for booking in bookings}
        subjects = [
            Facts(
                now,
                definitions.zone_of(members[member_id]),
                members[member_id],
                records.get((member_id, booking_id or "")),
                data or {},
                trigger_at=now,
                trigger_record=("booking", booking_id) if booking_id else None,
            )
            for member_id, booking_id, data in chunk
        ]
        verdicts = evaluate(db, compiled(condition, definitions), subjects)
        yield from (one for one, verdict in zip(chunk, verdicts, strict=True) if verdict.holds)
