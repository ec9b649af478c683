"""Why a member did, or did not, go through a workflow."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from engine.campaigns.explanations import why_not_entered
from engine.channels.registry import member_channels
from engine.conditions.facts import Facts
from engine.conditions.fields import field_named
from engine.conditions.queries import evaluate
from engine.conditions.sql import compiled
from engine.conditions.wording import Check, checks_of
from engine.core import counted, raw
from engine.delivery.delivery_status import delivery_status_of, why_waiting
from engine.delivery.routes import route_states
from engine.events.event_types import types_counting_as
from engine.journeys.history import SKIP_REASONS
from engine.journeys.turns import has_taken_turn
from engine.models import Event, Journey, Member, Message, Refusal, Workflow
from engine.models.location_limits import across_locations
from engine.reports.at_risk import why_not_announced
from engine.reports.event_outcome import EntryOutcome, is_valid, outcomes_of, trigger_of
from engine.reports.event_wording import EventWords, describe_events
from engine.reports.feed_silence import why_lapse_waits
from engine.reports.narration import Line, Narrator, Position
from engine.reports.open_notices import OpenNotice, open_notices_about
from engine.risk.thresholds import AT_RISK_EVENT
from engine.workflows.steps.patterns import Trigger

MOST_ATTEMPTS = 15
_OUTCOMES = {
    "previewed": "It put {count} in the preview inbox, which members do not see.",
    "queued": "It has {messages} waiting. {why}",
    "failed": "{count} failed. {why}",
    "unknown": "It tried to send {messages}, which may or may not have gone out.",
    "skipped": "It skipped {count}, because {why}.",
    "cancelled": "It cancelled {count}. {why}",
}
_NOT_RUNNING = {
    "draft": "The workflow has not been published, so nobody can enter.",
    "paused": "The workflow is paused, so nobody can enter.",
    "deactivated": "The workflow is deactivated, so nobody can enter.",
}


@dataclass(frozen=True)
class EntryAttempt:
    """An event that started the workflow or might have, and the journey if it did."""

    event: Event
    words: EventWords
    entry: EntryOutcome
    lines: list[Line]
    position: Position | None


@dataclass(frozen=True)
class Explanation:
    answer: str
    checks: list[Check]  # behind the answer
    trigger: str | None
    obstacles: list[str]  # what would keep the member out if the trigger came now
    attempts: list[EntryAttempt]  # the latest ones, newest first
    notices: list[OpenNotice]  # that name the member and have not become events


@across_locations
def explain(session: Session, member: Member, workflow: Workflow, now: datetime) -> Explanation:
    narrator = Narrator(session)
    trigger = trigger_of(workflow, narrator)
    attempts = _attempts(session, narrator, member, workflow, trigger)
    unfinished = func.count().filter(Journey.ended_at.is_(None))
    own = select(func.count(), unfinished, unfinished.filter(Journey.status != "errored"))
    entered, present, moving = session.execute(
        own.where(Journey.member_id == member.id, Journey.workflow_id == workflow.id)
    ).one()
    checks: list[Check] = []
    if entered:
        answer = f"{member.display_name} has entered {'once' if entered == 1 else counted(entered, 'time')}."
        answer += f" {_messages(session, member, workflow, now)}"
        if attempts and not attempts[0].entry.journey:
            answer += f" The last time they could have, they did not, because {attempts[0].entry.because}."
            checks = attempts[0].entry.checks
    elif attempts:
        answer = f"{member.display_name} has not entered, because {attempts[0].entry.because}."
        checks = attempts[0].entry.checks
    elif workflow.is_campaign:
        answer = (
            f"{member.display_name} has not had it, because {why_not_entered(session, workflow, member)}."
        )
    else:
        because, checks = _no_event(session, narrator, member, trigger, now)
        answer = f"{member.display_name} has not entered, because {because}."
    if workflow.is_campaign:
        return Explanation(answer, checks, None, [], attempts, [])
    return Explanation(
        answer,
        checks,
        trigger.describe(narrator.definitions) if trigger and is_valid(trigger, narrator) else None,
        _obstacles(narrator, member, workflow, present, moving),
        attempts,
        open_notices_about(session, member),
    )


def _attempts(
    session: Session, narrator: Narrator, member: Member, workflow: Workflow, trigger: Trigger | None
) -> list[EntryAttempt]:
    """Returns the latest events that concern the workflow, and those of its latest journeys, however old."""
    journeys = select(Journey.event_id).filter_by(member_id=member.id, workflow_id=workflow.id)
    refusals = select(Refusal.event_id).filter_by(member_id=member.id, workflow_id=workflow.id)
    fitting = select(Event.id).where(Event.member_id == member.id, _concerns(workflow, trigger))
    ids = {
        event_id
        for query in (
            journeys.order_by(Journey.started_at.desc()),
            refusals.order_by(Refusal.at.desc()),
            fitting.order_by(Event.occurred_at.desc()),
        )
        for event_id in session.scalars(query.limit(MOST_ATTEMPTS))
    }
    events = list(session.scalars(select(Event).where(Event.id.in_(ids))))
    events.sort(key=lambda event: (event.occurred_at, event.id), reverse=True)
    outcomes = outcomes_of(session, events)
    pairs = [(e, one) for e in events for one in outcomes[e.id].entries if one.workflow_key == workflow.key]
    earlier_journeys = [pair for pair in pairs[MOST_ATTEMPTS:] if pair[1].journey]
    pairs = pairs[:MOST_ATTEMPTS] + earlier_journeys[:3]
    started = [entry.journey for _, entry in pairs if entry.journey]
    words = describe_events(session, [event for event, _ in pairs])
    histories, positions = narrator.histories(started), narrator.positions(started)
    attempts = []
    for event, entry in pairs:
        journey = entry.journey
        lines, position = (histories[journey.id], positions.get(journey.id)) if journey else ([], None)
        attempts.append(EntryAttempt(event, words[event.id], entry, lines, position))
    return attempts


def _messages(session: Session, member: Member, workflow: Workflow, now: datetime) -> str:
    """Says what became of the workflow's messages to the member, in the groups that the message log has."""
    own = select(Journey.id).filter_by(member_id=member.id, workflow_id=workflow.id)
    query = select(Message).where(
        Message.member_id == member.id, Message.journey_id.in_(own), Message.channel.in_(member_channels())
    )
    messages = session.scalars(query.order_by(Message.id)).all()
    latest = {(message.journey_id, message.step_id): message for message in messages}
    # A failure that staff have retried is no longer what became of that step.
    standing = [m for m in messages if m.status != "failed" or latest[m.journey_id, m.step_id] is m]
    routes, outcomes = route_states(session), Counter[tuple[str, str]]()
    for message in standing:
        group, _, _, why = delivery_status_of(message)
        if group == "queued":
            why = why_waiting(message, routes.get(message.channel), now)
        elif group == "skipped":
            why = SKIP_REASONS.get(message.reason or "", message.reason)
        outcomes[group, (why or "") if "{why}" in _OUTCOMES.get(group, "") else ""] += 1
    sentences = [
        _OUTCOMES[group].format(count=count, messages=counted(count, "message"), why=why).strip()
        for (group, why), count in outcomes.items()
        if group != "sent"
    ]
    if sent := outcomes["sent", ""]:
        sentences.insert(0, f"It has sent them {counted(sent, 'message')}.")
    elif not outcomes["unknown", ""]:
        sentences.insert(0, "It has sent them no message.")
    return " ".join(sentences)


def _concerns(workflow: Workflow, trigger: Trigger | None) -> ColumnElement[bool]:
    addressed = Event.workflow_key == workflow.key
    if trigger is None or trigger.event in ("date.reached", "workflow.started"):
        return addressed
    types, subject = types_counting_as(trigger.event), trigger.event_subject
    return addressed | (Event.type.in_(types) & (Event.subject == subject if subject else True))


def _no_event(
    session: Session, narrator: Narrator, member: Member, trigger: Trigger | None, now: datetime
) -> tuple[str, list[Check]]:
    definitions = narrator.definitions
    if trigger is None:
        return "the workflow’s trigger is not finished", []
    facts = Facts(now, definitions.zone_of(member), member)
    if segment := definitions.segments.get(trigger.segment or ""):
        [verdict] = evaluate(raw(session), compiled(segment.condition, definitions), [facts])
        checks = checks_of(segment.condition, verdict.saw, definitions)
        if not verdict.holds:
            return f"they are not in the segment “{segment.name}”", checks
        if segment.key not in member.segments and (
            waits := why_lapse_waits(session, segment, definitions, now)
        ):
            return waits, checks
        return (
            f"they have not been seen to move into the segment “{segment.name}”. Members who were already in it "
            "when it was saved or the workflow went live do not enter, and a move by time alone can take an hour"
        ), checks
    if trigger.event == "date.reached" and (field := field_named(trigger.field or "", definitions)):
        if not trigger.record and field.read and field.read(facts) is None:
            return f"their {field.label} is not known", []
        return f"no {field.label} of theirs has come round while the workflow was live", []
    if trigger.event == AT_RISK_EVENT:
        return why_not_announced(session, member), []
    event = trigger.describe_event(definitions)
    because = f"the workflow starts when a member {event}, and there is no such event of theirs"
    return because + (". What an import brings in starts nothing" if member.imported_at else ""), []


def _obstacles(
    narrator: Narrator, member: Member, workflow: Workflow, present: int, moving: int
) -> list[str]:
    """`present` counts the member's unfinished journeys, and `moving` those of them that have not errored."""
    obstacles = [_NOT_RUNNING[workflow.status]] if workflow.status in _NOT_RUNNING else []
    if live := narrator.setup.workflows.get(workflow.id):
        settings = live.graph.settings
        if member.status in live.graph.keeps_out:
            state = "They have unsubscribed" if member.unsubscribed_at else "Their email address has bounced"
            obstacles.append(f"{state}, and this is a marketing workflow.")
        if settings.entry == "once" and present:
            obstacles.append("They are in this workflow now, and it runs once for each member.")
        elif settings.entry == "once" and has_taken_turn(raw(narrator.session), member.id, workflow.id):
            obstacles.append("This workflow runs once for each member, and they have had their turn.")
        elif (
            settings.entry == "one_at_a_time"
            and moving
            and not any(rule.is_same_event(settings.trigger) for rule in settings.exit_on)
        ):
            obstacles.append("They cannot enter again until their present journey has ended.")
    return obstacles
