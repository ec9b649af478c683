"""History rows, refusals and waiting journeys in plain words, for pages, the API and backtests."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from threading import Lock
from uuid import UUID

from cachetools import LRUCache, cached
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.channels.registry import CHANNELS
from engine.conditions.wording import Check, checks_of
from engine.content.text import one_line
from engine.core import raw, utcnow
from engine.delivery.delivery_status import why_waiting
from engine.delivery.routes import route_states
from engine.events.event_types import event_type
from engine.journeys.history import EXIT_REASONS, GOAL, OUTCOMES, REFUSALS, SKIP_REASONS
from engine.journeys.holds.registry import HOLD_KINDS
from engine.models import (
    PREVIEW,
    Definitions,
    HistoryRow,
    Hold,
    Journey,
    Json,
    Message,
    Refusal,
    RouteState,
    WorkflowVersion,
    rows_by_id,
    show,
    show_money,
)
from engine.models.location_limits import limited_to
from engine.models.tasks import TASK_OUTCOMES
from engine.reports.known_values import KnownValues, values_now, values_then
from engine.workflows.document import Graph, Node
from engine.workflows.setup import setup_of
from engine.workflows.steps.base import Step
from engine.workflows.steps.branching import AbSplit, Reject
from engine.workflows.steps.sending import Outgoing, Send
from engine.workflows.steps.staff_task import AssignTask
from engine.workflows.steps.wait_for import WaitFor
from engine.workflows.validation import Validation

# The first word of a step's sentence, once it has been taken.
_PAST = {
    "Add": "Added",
    "Ask": "Asked",
    "Call": "Called",
    "Check": "Checked",
    "Clear": "Cleared",
    "Make": "Made",
    "Remove": "Removed",
    "Send": "Sent",
    "Start": "Started",
    "Unsubscribe": "Unsubscribed",
    "Wait": "Waited",
}
_TONES = {
    "entered": "trigger",
    "goal": "success",
    "errored": "danger",
    "skipped": "warning",
    "held": "warning",
    "exited": "end",
}
_NOTICEABLE = timedelta(minutes=5)
_MOST_AHEAD = 4
_STAFF_OUTCOMES = ("paused", "resumed", "retried", "moved")


@dataclass(frozen=True)
class Line:
    """One history row. `tone` is a step family, or trigger, success, warning or danger."""

    at: datetime
    outcome: str
    tone: str
    text: str
    note: str | None = None
    checks: list[Check] = field(default_factory=list)
    message_id: UUID | None = None

    def __str__(self) -> str:
        parts = [self.text, self.note, *map(str, self.checks)]
        return ". ".join(part.rstrip(".") for part in parts if part) + "."


@dataclass(frozen=True)
class Position:
    """Where an unfinished journey is: its step, what keeps it there, and when it next moves by itself."""

    step: str
    note: str | None = None
    until: datetime | None = None
    # What comes next: a label, which is empty unless this step branches, and the steps up to the next message.
    ahead: list[tuple[str, list[str]]] = field(default_factory=list)

    @property
    def is_due(self) -> bool:
        return bool(self.until and self.until <= utcnow())


class VersionWording:
    """Describes the steps and history of one version, which may name things that have since been deleted."""

    def __init__(self, document: Json, definitions: Definitions) -> None:
        validation = Validation(document, definitions)
        self.definitions, self.trigger = definitions, validation.trigger
        self.exits: list[Json] = document.get("exit_on", [])
        self.steps: dict[str | None, Step] = {p.step.id: p.step for p in validation.steps if p.step}
        self.sentences = {p.step.id: p.sentence or p.step.title for p in validation.steps if p.step}
        self._scopes = {p.step.id: p.scope for p in validation.steps if p.step}
        self._document = document

    def sentence(self, step_id: str | None, known: KnownValues | None = None) -> str:
        if step_id not in self.steps:
            return "A step that has been removed"
        sentence = self.sentences[step_id]
        return known.fill(sentence, self.steps[step_id], self._scopes[step_id]) if known else sentence

    def line(self, row: HistoryRow, message: Message | None = None, known: KnownValues | None = None) -> Line:
        """Describes a history row. Given the row's message, it uses the subject as the member saw it."""
        detail, step = row.detail or {}, self.steps.get(row.step_id)
        text, note = self._words(row, detail, step, message, self.sentence(row.step_id, known))
        if row.outcome == "entered":
            checks = self.trigger_checks(detail)
        elif "rule" in detail:
            rule = self.exits[detail["rule"]]
            checks = checks_of(rule.get("if"), detail.get("saw"), self.definitions, event=rule.get("event"))
        else:
            condition, negated = getattr(step, "condition", None), isinstance(step, Reject)
            event = self.trigger.event if self.trigger else None
            checks = checks_of(condition, detail.get("saw"), self.definitions, negated=negated, event=event)
        tone = "end" if row.outcome in _STAFF_OUTCOMES or not step else step.family
        message_id = UUID(str(detail["message_id"])) if "message_id" in detail else None
        return Line(row.at, row.outcome, _TONES.get(row.outcome, tone), text, note, checks, message_id)

    def trigger_checks(self, detail: Json | None) -> list[Check]:
        condition, event = (self.trigger.condition, self.trigger.event) if self.trigger else (None, None)
        return checks_of(condition, (detail or {}).get("saw"), self.definitions, event=event)

    def _words(
        self, row: HistoryRow, detail: Json, step: Step | None, message: Message | None, sentence: str
    ) -> tuple[str, str | None]:
        plain = OUTCOMES.get(row.outcome, row.outcome.capitalize())
        by = f" by {detail['actor']}" if "actor" in detail else ""
        match row.outcome:
            case "waited" if detail.get("late"):
                return "Did not wait, as the moment had already passed", sentence
            case "done" if detail.get("unassigned"):
                return _past(sentence), "They are not on the team, so anyone can take the task."
            case "then" | "else" if isinstance(step, AssignTask):
                if outcome := detail.get("outcome"):
                    return f"Staff finished the task: {TASK_OUTCOMES[outcome]}", None
                return "Staff did not finish the task in time", None
            case "waited" | "done":
                return _past(sentence), None
            case "then" | "else" if step and step.branch_labels:
                label = step.branch_labels[row.outcome == "else"]
                if isinstance(step, Send):
                    return f"The {step.noun} was {label.lower()}", None
                if isinstance(step, AbSplit):
                    return f"Put in {_lower(label)} of the A/B test", None
                came_close = isinstance(step, WaitFor) and row.outcome == "else" and "saw" in detail
                note = "The last such event did not fit." if came_close else None
                return f"{_past(sentence)}. {label}.", f"Released{by}." if by else note
            case "passed":
                return "Went on", sentence
            case "sent":
                after_end = "It was already on its way when the journey ended." * ("after_end" in detail)
                notes = [after_end, self._delay_note(message), _delivery_note(message, detail)]
                return _past(_send_sentence(step, sentence, message)), " ".join(filter(None, notes)) or None
            case "skipped":
                reason = SKIP_REASONS.get(detail.get("reason", ""), detail.get("reason"))
                return f"Did not {_lower(_send_sentence(step, sentence, message))}", f"Because {reason}."
            case "goal":
                return self._goal_words(detail)
            case "exited":
                return f"Left: {_exit_words(detail)}", sentence if step and step.family == "branch" else None
            case "errored":
                return f"{plain} at: {_send_sentence(step, sentence, message)}", detail.get("reason")
            case "held":
                title = HOLD_KINDS[detail["kind"]].title(detail["about"], self.definitions, row.at)
                return f"{plain}: {_lower(title)}", None
            case "moved":
                return f"Moved to version {row.version}{by and ', published' + by}", None
            case "forgotten" if detail.get("reason") == GOAL:
                return plain, "It ended when they reached its goal."
            case "forgotten":
                return plain, f"It ended early: {_exit_words(detail)}." if "reason" in detail else None
            case "already_done" | "rewound" | "kept":
                return plain, sentence
        return plain + by, None

    def _goal_words(self, detail: Json) -> tuple[str, str | None]:
        amount = detail.get("paid", detail.get("amount"))  # before any refund
        paid = f", paying {show_money(amount, self.definitions.studio)}" if amount else ""
        known = event_type(detail.get("event", ""))
        why = f"This workflow is complete when a member {known.phrase}." if known else None
        return f"Reached the goal “{detail.get('name')}”{paid}", why

    def _delay_note(self, message: Message | None) -> str | None:
        """Explains a message that went late. Why it was held is not stored, so this goes by its times."""
        if not (message and message.sent_at) or message.sent_at - message.created_at < _NOTICEABLE:
            return None
        studio, zone = self.definitions.studio, self.definitions.zone_of()
        ready = f"It was ready on {show(message.created_at, zone, studio)}"
        if message.attempts > 1:
            return f"{ready}, and the provider took it at attempt {message.attempts}."
        if message.purpose == "marketing" and CHANNELS[message.channel].has_sending_hours:
            return f"{ready}, and was held by quiet hours, a pause or a delay in sending."
        return f"{ready}, and was held by a pause or a delay in sending."

    def position(
        self,
        journey: Journey,
        message: Message | None,
        known: KnownValues,
        workflow_status: str,
        hold_note: str | None,
        route: RouteState | None,
    ) -> Position:
        step, sentence = self.steps.get(journey.step_id), self.sentence(journey.step_id, known)
        if journey.status == "errored":
            return Position(_send_sentence(step, sentence, None), journey.reason)
        if journey.status == "paused":
            return Position(sentence, "Paused by staff. It goes no further until it is resumed.")
        if workflow_status == "paused":
            return Position(sentence, "The workflow is paused. It goes no further until that is resumed.")
        if hold_note:
            return Position(_send_sentence(step, sentence, message), hold_note)
        if message and message.status in ("queued", "sending"):
            now = known.facts.now
            # While its route rests, a message's own time says nothing of when it will go.
            until = (
                message.send_at if message.reason == "quiet_hours" or not (route and route.trouble) else None
            )
            return Position(_send_sentence(step, sentence, message), why_waiting(message, route, now), until)
        if isinstance(step, Send) and step.wait_for:
            return Position(f"Wait for the {step.noun} to be {step.wait_for}", None, journey.wake_at)
        return Position(sentence, None if journey.wake_at else "There is no deadline.", journey.wake_at)

    def ahead(self, step_id: str | None, known: KnownValues) -> list[tuple[str, list[str]]]:
        """What follows a step, for each way in which it can end."""
        if not (node := self._graph.nodes.get(step_id or "")):
            return []
        ways = zip(node.step.branch_labels or [""], (node.next, node.fail), strict=False)
        return [(label, self._up_to_message(first, known)) for label, first in ways]

    def _up_to_message(self, node: Node | None, known: KnownValues) -> list[str]:
        sentences: list[str] = []
        while node and len(sentences) < _MOST_AHEAD:
            sentences.append(self.sentence(node.id, known))
            if node.step.branch_labels or node.step.family in ("message", "end"):
                break
            node = node.next
        return sentences if node else [*sentences, "The journey ends"]

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._document)


class Narrator:
    """Describes a studio's journeys, each in the words of the version that ran it."""

    def __init__(self, session: Session) -> None:
        self.session, self.setup = session, setup_of(session)
        self.definitions = self.setup.definitions

    @cached(
        LRUCache(maxsize=512),
        key=lambda self, workflow_id, version: (self.definitions.studio.revision, workflow_id, version),
        lock=Lock(),
    )
    def wording(self, workflow_id: UUID, version: int) -> VersionWording:
        query = select(WorkflowVersion.document).filter_by(workflow_id=workflow_id, number=version)
        return VersionWording(self.session.scalars(query).one(), self.definitions)

    def lines(self, rows: list[tuple[Journey, HistoryRow]]) -> list[Line]:
        ids = [row.detail["message_id"] for _, row in rows if row.detail and "message_id" in row.detail]
        messages = {str(m.id): m for m in self.session.scalars(select(Message).where(Message.id.in_(ids)))}
        journeys = list({journey.id: journey for journey, _ in rows}.values())
        known, lines = values_then(self.session, journeys, self.definitions, utcnow()), []
        for journey, row in rows:
            message = messages.get((row.detail or {}).get("message_id", ""))
            lines.append(self.wording(journey.workflow_id, row.version).line(row, message, known[journey.id]))
        return lines

    def histories(self, journeys: Sequence[Journey]) -> dict[UUID, list[Line]]:
        """Describes each journey step by step."""
        return {key: [line for _, line in rows] for key, rows in self.history_rows(journeys).items()}

    def history_rows(self, journeys: Sequence[Journey]) -> dict[UUID, list[tuple[HistoryRow, Line]]]:
        by_id = {journey.id: journey for journey in journeys}
        query = select(HistoryRow).where(HistoryRow.journey_id.in_(by_id)).order_by(HistoryRow.number)
        rows = [(by_id[row.journey_id], row) for row in self.session.scalars(query)]
        histories: dict[UUID, list[tuple[HistoryRow, Line]]] = {journey_id: [] for journey_id in by_id}
        for (journey, row), line in zip(rows, self.lines(rows), strict=True):
            histories[journey.id].append((row, line))
        return histories

    def positions(self, journeys: list[Journey]) -> dict[UUID, Position]:
        """Says where each unfinished journey is, and what comes next."""
        journeys = [journey for journey in journeys if not journey.ended_at]
        ids = [journey.message_id for journey in journeys if journey.message_id]
        messages = {m.journey_id: m for m in self.session.scalars(select(Message).where(Message.id.in_(ids)))}
        hold_ids = {journey.hold_id for journey in journeys if journey.hold_id}
        holds = rows_by_id(self.session, Hold, hold_ids) if hold_ids else {}
        notes: dict[UUID | None, str | None] = {key: self._why_held(hold) for key, hold in holds.items()}
        known = values_now(self.session, journeys, self.definitions, utcnow())
        routes, positions = route_states(self.session) if messages else {}, {}
        for journey in journeys:
            wording, message = self.wording(journey.workflow_id, journey.version), messages.get(journey.id)
            position = wording.position(
                journey,
                message,
                known[journey.id],
                self.setup.workflows[journey.workflow_id].status,
                notes.get(journey.hold_id),
                routes.get(message.channel) if message else None,
            )
            positions[journey.id] = replace(position, ahead=wording.ahead(journey.step_id, known[journey.id]))
        return positions

    def _why_held(self, hold: Hold) -> str | None:
        kind, now = HOLD_KINDS[hold.kind], utcnow()
        if hold.decision:
            return None
        with limited_to(self.session, None):  # other members' check-ins decide it
            is_open = kind.is_open(raw(self.session), hold, 1, now)
        if not is_open:
            return "It was held, and now allows 15 minutes for the rest of the check-ins."
        return f"Held: {_lower(kind.title(hold.detail, self.definitions, now))}."

    def refusal(self, refusal: Refusal) -> tuple[str, list[Check]]:
        """Returns a clause that follows "because", and what the trigger's condition saw."""
        reason = REFUSALS.get(refusal.reason, refusal.reason)
        if chain := (refusal.detail or {}).get("ancestry"):
            reason += f" ({' → '.join(self.definitions.workflow_names.get(key, key) for key in chain)})"
        return reason, self.wording(refusal.workflow_id, refusal.version).trigger_checks(refusal.detail)


def _past(sentence: str) -> str:
    verb, space, rest = sentence.partition(" ")
    return _PAST.get(verb, verb) + space + rest


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _send_sentence(step: Step | None, sentence: str, message: Message | None) -> str:
    if isinstance(step, Send) and message and (words := message.subject or _start_of(message.body)):
        return f"Send the {step.noun} “{words}”"
    return sentence.partition(", and wait up to ")[0] if isinstance(step, Outgoing) else sentence


def _start_of(body: str) -> str:
    return text if len(text := one_line(body[:1000])) <= 80 else text[:79] + "…"


def _delivery_note(message: Message | None, detail: Json) -> str | None:
    if message.status == "unknown" if message else detail.get("unknown"):
        return "The provider did not say whether it went."
    if message is None:
        return None
    if message.bounced_at or message.undelivered_at:
        what = "bounced" if message.bounced_at else "was not delivered"
        return f"It {what}. {message.reason or ''}".strip()
    return "To the preview inbox only." if message.provider == PREVIEW else None


def _exit_words(detail: Json) -> str:
    reason = EXIT_REASONS.get(detail.get("reason", ""), str(detail.get("reason")))
    if known := event_type(detail.get("event", "")):
        return f"this workflow ends when a member {known.phrase}"
    return f"{reason} ({detail['actor']})" if "actor" in detail else reason
