"""Moves one journey along its graph until it parks or ends."""

from datetime import datetime

from engine.core.values import END_OF_TIME
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.error_groups import error_group_of
from engine.journeys.goals import reach_goal
from engine.journeys.history import GOAL
from engine.journeys.history_waits import ENTERED_EARLY, wait_for_history
from engine.journeys.kept_emails import holds_up_others, pass_email
from engine.journeys.member_state import MemberState
from engine.journeys.step_context import BatchStepContext
from engine.journeys.undoing import UndoableContext
from engine.models import Event, Json
from engine.workflows.document import Node
from engine.workflows.journey_state import EventRef, JourneyState, Timeout
from engine.workflows.steps.base import Error, Exit, Go, Park, StepOutcome
from engine.workflows.steps.delays import Delay
from engine.workflows.steps.staff_task import TASK

# The exits that a journey's own steps cause.
OWN_EXITS = ("exit_step", "not_matched", "rejected")


async def advance(
    state: MemberState,
    active: ActiveJourney,
    event: Event | None = None,
    *,
    arriving: bool = False,
    by_timer: bool = False,
) -> None:
    """Runs the journey's current step, and each next one, until one parks, fails or ends it."""
    journey = active.journey
    state.touched.add(active)
    held_until = END_OF_TIME if journey.status == "paused" else active.workflow.paused_until(state.now)
    while True:
        node = active.node
        if arriving and end_if_cancelled(state, active):
            return None
        context_class = UndoableContext if active.memory.timeouts else BatchStepContext
        context = context_class(state, active, node, event, arriving=arriving, by_timer=by_timer)
        outcome: StepOutcome
        if node.id in active.memory.done and node.step.acts and not _awaits_outcome(active):
            outcome = Go("already_done")
        elif held_until and not node.step.parks:
            return _hold(state, active, held_until)
        elif state.batch.downtime.backfills or ENTERED_EARLY in active.memory.visit:
            outcome = await wait_for_history(state, active) or await node.step.run(context)
        else:
            outcome = await node.step.run(context)
        if not state.member.email_consent and isinstance(outcome, Park) and holds_up_others(state, active):
            if held_until:
                return _hold(state, active, held_until)
            outcome = pass_email(state, active)
        if isinstance(outcome, Park):
            journey.wake_at, journey.held = outcome.until, False
            return state.journeys.index(active)
        if held_until:
            return _hold(state, active, held_until)
        if isinstance(outcome, Exit):
            return end(state, active, outcome.reason, outcome.detail)
        if isinstance(outcome, Error):
            return _fail(state, active, outcome.reason)
        following = _leave(context, outcome)
        if following is None:
            return complete(state, active)
        go_to(state, active, following)
        event, arriving = None, True


def _awaits_outcome(active: ActiveJourney) -> bool:
    """Whether the step has a message or a task to hear from, although its action is done."""
    return active.message is not None or TASK in active.memory.visit


def _leave(context: BatchStepContext, outcome: Go) -> Node | None:
    node = context.node
    if outcome.result:
        context.log(outcome.result, outcome.detail)
    if outcome.result == "already_done":
        # Nothing new was sent, so there is nothing to be opened.
        return node.fail
    if node.step.acts and not node.step.parks and node.id not in context.memory.done:
        context.acted()
    if outcome.on_time_at:
        context.journey.on_time_at = min(outcome.on_time_at, context.now)
    if context.memory.timeouts:
        _confirm_timeouts(context.active)
    if outcome.deadline:
        context.memory.timeouts.append(_timeout(context, outcome.deadline))
    return node.fail if outcome.result == "else" else node.next


def _timeout(context: BatchStepContext, deadline: datetime) -> Timeout:
    journey, memory = context.journey, context.memory
    return Timeout(
        context.step_id,
        deadline,
        number=journey.history_length,
        at=context.now,
        version=journey.version,
        on_time_at=journey.on_time_at,
        found=list(memory.found),
        fired=[step_id for step_id, _ in memory.fired],
        done=len(memory.done),
        page_url=memory.page_url,
        message_id=journey.message_id,
    )


def _confirm_timeouts(active: ActiveJourney) -> None:
    """Makes the journey's timeouts final if its message has gone. In the holdout group, it would have."""
    if active.message and (active.message_has_gone or active.message.reason == "holdout"):
        active.memory.timeouts.clear()


def go_to(state: MemberState, active: ActiveJourney, node: Node) -> None:
    journey = active.journey
    _drop_message(state, active, None)
    journey.step_id, journey.reached_at, journey.wake_at, journey.held = node.id, state.now, None, False
    active.memory.visit, journey.hold_id = {}, None


def _hold(state: MemberState, active: ActiveJourney, until: datetime) -> None:
    """Keeps the journey at its step for a pause. In a backlog the pause may have a known end, which is a timer."""
    active.journey.held, active.journey.wake_at = True, None if until == END_OF_TIME else until
    state.journeys.index(active)


def _fail(state: MemberState, active: ActiveJourney, reason: str) -> None:
    journey = active.journey
    _confirm_timeouts(active)
    _drop_message(state, active, None)
    journey.status, journey.reason, journey.wake_at, journey.held = "errored", reason, None, False
    journey.error_group = error_group_of(reason)
    state.journeys.index(active)
    state.log(active, "errored", {"reason": reason})


def complete(state: MemberState, active: ActiveJourney, reason: str | None = None) -> None:
    active.journey.step_id = None
    state.studio.tally.add_dated(active.workflow.id, state.now, "completed")
    _finish(state, active, "completed", reason)


def end_by_rule(state: MemberState, active: ActiveJourney, event: Event, detail: Json) -> None:
    """Ends the journey for an event that met an exit rule. If the rule is a goal, the journey completes."""
    if name := detail.pop("goal", None):
        state.log(active, "goal", reach_goal(state, active, name, EventRef.of(event)) | detail)
        complete(state, active, GOAL)
    else:
        end(state, active, "exit_event", detail)


def end(state: MemberState, active: ActiveJourney, reason: str, detail: Json | None = None) -> None:
    state.log(active, "exited", {"reason": reason, **(detail or {})})
    _finish(state, active, "exited", reason)


def _finish(state: MemberState, active: ActiveJourney, status: str, reason: str | None = None) -> None:
    journey, message, memory = active.journey, active.message, active.memory
    active.had_acted = active.has_acted
    awaits_outcome = message and message.status != "queued" and "settled" not in memory.visit
    _drop_message(state, active, reason)
    if message and awaits_outcome:
        journey.message_id = message.id  # for engine.journeys.late_outcomes
    journey.status, journey.reason, journey.ended_at = status, reason, state.now
    journey.wake_at, journey.held = None, False
    if memory.timeouts and reason in (None, *OWN_EXITS):
        state.journeys.reopenable.append(active)
    else:
        active.memory = JourneyState(memory.trigger, memory.ancestry, links=memory.links)
    state.journeys.remove(active)


def _drop_message(state: MemberState, active: ActiveJourney, reason: str | None) -> None:
    if (message := active.message) and message.status == "queued":
        message.status, message.reason = "cancelled", reason
        message.send_at, message.settled_at = None, state.now
        state.batch.touch(message)
    active.message = active.journey.message_id = None


def end_if_cancelled(state: MemberState, active: ActiveJourney) -> bool:
    """Ends the journey if the booking at hand was cancelled after the event that brought it."""
    source = active.source_at(active.node)
    if source.kind != "booking" or not active.graph.settings.exit_on_cancel:
        return False
    cancelled_at = getattr(state.record_of(source), "cancelled_at", None)
    if cancelled_at is None or not source.came_before(cancelled_at, state.real_now):
        return False
    if source.type == "booking.cancelled" and cancelled_at == source.occurred_at:
        return False
    end(state, active, "booking_cancelled")
    return True


def rewind_if_moved(state: MemberState, active: ActiveJourney) -> bool:
    """Goes back to the first anchored delay, since the last action, whose moment is in the future again."""
    memory = active.memory
    if active.message_has_gone:
        return False
    for index, (step_id, waits_met) in enumerate(memory.fired):
        node = active.graph.nodes.get(step_id)
        if not node or node is active.node or not isinstance(node.step, Delay) or not node.step.anchor:
            continue
        context = BatchStepContext(state, active, node)
        anchor = context.anchor(node.step.anchor)
        if anchor and node.step.moment_from(anchor, context) > state.now:
            memory.found = {key: found for key, found in memory.found.items() if key in waits_met}
            del memory.fired[index:]
            memory.timeouts = [timeout for timeout in memory.timeouts if step_id not in timeout.fired]
            go_to(state, active, node)
            state.log(active, "rewound")
            return True
    return False
