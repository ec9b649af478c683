"""Walks one member through a draft from now on, as someone chooses what happens at each wait."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import raw
from engine.core.values import END_OF_TIME
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.advancing import advance
from engine.journeys.applying import apply_event
from engine.journeys.batched_queries import run_together
from engine.journeys.entry import enter
from engine.journeys.reacting import react
from engine.journeys.turns import has_taken_turn
from engine.models import RECORD_MODELS, Event, HistoryRow, Member, Message, Workflow, fetch
from engine.simulation.backtest.outbox import load_outboxes
from engine.simulation.backtest.replay import Replay
from engine.simulation.backtest.sample_events import sample_events
from engine.simulation.backtest.sandbox import sandbox, setup_with_only
from engine.workflows.drafts import validate_document
from engine.workflows.journey_state import EventRef
from engine.workflows.setup import Setup, definitions_of
from engine.workflows.steps.patterns import EventPattern
from engine.workflows.steps.sending import Send
from engine.workflows.steps.staff_task import OUTCOME, TASK, AssignTask
from engine.workflows.steps.wait_for import WaitFor

_SOON = timedelta(hours=1)


@dataclass
class Rehearsal:
    history: list[tuple[HistoryRow, Message | None]] = field(default_factory=list)
    record: Any = None  # the one that the trigger is about
    # The reason, as in a refusal, why the member would not really have entered.
    obstacle: str | None = None
    # For each choice that was taken, the length of the history before it.
    choices_at: list[int] = field(default_factory=list)
    waiting_at: str | None = None  # the step that needs the next choice
    deadline: datetime | None = None
    completed: bool = False


def rehearse(
    session: Session, workflow: Workflow, member_id: UUID, choices: Sequence[bool], now: datetime
) -> Rehearsal:
    """Walks the draft. Each choice says whether the next awaited thing happens. Raises Invalid if unfinished."""
    db, definitions = raw(session), definitions_of(session)
    validate_document(workflow.draft, workflow.key, definitions).raise_problems()
    setup, key = setup_with_only(workflow, workflow.draft, definitions), [member_id, workflow.studio_id]
    [member] = fetch(db, Member, "WHERE id = %s AND studio_id = %s", key)
    records = {
        (kind, record.external_id): record
        for kind, model in RECORD_MODELS.items()
        for record in fetch(db, model, "WHERE member_id = %s AND studio_id = %s", key)
    }
    outbox = load_outboxes(db, workflow.studio_id, [member_id], workflow.id, now)[member_id]
    rehearsal = Rehearsal()
    if workflow.draft["entry"] == "once" and has_taken_turn(db, member_id, workflow.id):
        rehearsal.obstacle = "already_entered"
    # The sandbox's set-up has no workflows, so no made-up event can start a second journey.
    with sandbox(db, Setup(setup.definitions, {})) as batch:
        member.wake_at = None
        replay = Replay(batch, member, END_OF_TIME, outbox)
        replay.now = now
        for record_key, record in records.items():
            replay.records[record_key] = record
            batch.add(record)
        run_together([_walk(replay, setup, list(choices), rehearsal)])
    return rehearsal


async def _walk(replay: Replay, setup: Setup, choices: list[bool], rehearsal: Rehearsal) -> None:
    [workflow] = setup.running
    settings, detail = workflow.graph.settings, None
    event = await _apply_sample(replay, settings.trigger, None)
    trigger = EventRef.of(event)
    rehearsal.history, rehearsal.record = replay.history, copy(replay.record_of(trigger))
    if settings.trigger.condition:
        holds, saw = await replay.evaluate(settings.trigger.condition, replay.facts(trigger))
        detail, rehearsal.obstacle = {"saw": saw}, rehearsal.obstacle or (None if holds else "condition")
    if replay.member.status in workflow.graph.keeps_out:
        rehearsal.obstacle = replay.member.status
    active = enter(replay, workflow, event, trigger, detail)
    await advance(replay, active, arriving=True)
    await replay.run_to(replay.now, inclusive=True)
    while replay.journeys and active.journey.status != "errored":
        deadline = replay.next_due()
        if _needs_choice(active):
            if not choices or not (choices[0] or deadline):
                rehearsal.waiting_at, rehearsal.deadline = active.journey.step_id, deadline
                return
            rehearsal.choices_at.append(len(replay.history))
            if choices.pop(0):
                await _meet_wait(replay, active, deadline)
                continue
        assert deadline
        await replay.run_to(deadline, inclusive=True)
    rehearsal.completed = active.journey.status == "completed"


def _needs_choice(active: ActiveJourney) -> bool:
    step = active.node.step
    if isinstance(step, AssignTask):
        return TASK in active.memory.visit
    return isinstance(step, WaitFor) or (isinstance(step, Send) and "settled" in active.memory.visit)


async def _meet_wait(replay: Replay, active: ActiveJourney, deadline: datetime | None) -> None:
    step, memory = active.node.step, active.memory
    soon = replay.now + (min(_SOON, (deadline - replay.now) / 2) if deadline else _SOON)
    if isinstance(step, WaitFor):
        refs = (ref for ref in active.refs_at(active.node) if ref.kind == step.record)
        same = next(refs) if step.same_record else None
        starts_at = getattr(replay.record_of(same), "starts_at", None) if same else None
        if starts_at and step.event == "booking.attended":
            soon = min(max(replay.now, starts_at), deadline or END_OF_TIME)
        replay.now = soon
        event = await _apply_sample(replay, step, same.record_id if same else None)
        # The made-up event meets the wait, whatever the wait's condition would say of it.
        memory.found[active.node.id], memory.visit["arrived_at"] = EventRef.of(event), replay.now.isoformat()
        if not step.kind.internal:
            await react(replay, event)
    elif isinstance(step, AssignTask) and step.wait_for:
        replay.now, memory.visit[OUTCOME] = soon, step.wait_for[0]
    else:
        assert isinstance(step, Send) and active.message
        replay.now = replay.member.last_opened_at = memory.opened[active.message.id] = soon
        if step.wait_for == "clicked":
            memory.clicked[active.message.id] = soon
    if replay.journeys:
        await advance(replay, active)
    await replay.run_to(replay.now, inclusive=True)


async def _apply_sample(replay: Replay, pattern: EventPattern, record_id: str | None) -> Event:
    events = sample_events(replay, pattern, record_id)
    for event in events:
        if not pattern.kind.internal or event.type != pattern.event:
            await apply_event(replay, event)
    return events[-1]
