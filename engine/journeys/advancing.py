"""Moves one journey along its graph until it parks or ends."""

from datetime import datetime

from engine.journeys.memory import Memory
from engine.journeys.state import MemberState
from engine.journeys.trip import Trip
from engine.journeys.visit import Visit
from engine.models.base import Json
from engine.models.events import Event
from engine.steps.base import Error, Exit, Go, Outcome, Park
from engine.steps.delays import Delay
from engine.values import END_OF_TIME
from engine.workflows.document import Node


async def advance(
    state: MemberState,
    trip: Trip,
    event: Event | None = None,
    *,
    arriving: bool = False,
    by_timer: bool = False,
) -> None:
    journey = trip.journey
    state.touched.add(trip)
    held_until = END_OF_TIME if journey.status == "paused" else trip.workflow.paused_until(state.now)
    while True:
        node = trip.node
        if arriving and end_if_cancelled(state, trip):
            return None
        visit = Visit(state, trip, node, event, arriving=arriving, by_timer=by_timer)
        outcome: Outcome
        if node.id in trip.memory.done and node.step.acts and trip.message is None:
            outcome = Go("already_done")
        elif held_until and not node.step.parks:
            return _hold(state, trip, held_until)
        else:
            outcome = await node.step.run(visit)
        if isinstance(outcome, Park):
            journey.wake_at, journey.held = outcome.until, False
            return state.trips.file(trip)
        if held_until:
            return _hold(state, trip, held_until)
        if isinstance(outcome, Exit):
            return end(state, trip, outcome.reason, outcome.detail)
        if isinstance(outcome, Error):
            return _fail(state, trip, outcome.reason)
        following = _leave(visit, outcome)
        if following is None:
            journey.step_id = None
            state.tenant.tally.add_dated(trip.workflow.id, state.now, "completed")
            return _finish(state, trip, "completed")
        go_to(state, trip, following)
        event, arriving = None, True


def _leave(visit: Visit, outcome: Go) -> Node | None:
    node = visit.node
    if outcome.result:
        visit.log(outcome.result, outcome.detail)
    if outcome.result == "already_done":
        # Nothing new was sent, so there is nothing to be opened.
        return node.fail
    if node.step.acts and not node.step.parks:
        visit.acted()
    if outcome.on_time_at:
        visit.journey.on_time_at = min(outcome.on_time_at, visit.now)
    return node.fail if outcome.result == "else" else node.next


def go_to(state: MemberState, trip: Trip, node: Node) -> None:
    journey = trip.journey
    _drop_message(state, trip, None)
    journey.step_id, journey.reached_at, journey.wake_at, journey.held = node.id, state.now, None, False
    trip.memory.visit = {}


def _hold(state: MemberState, trip: Trip, until: datetime) -> None:
    """The step stays current. A pause that has already ended, as seen from a backlog, is a timer."""
    trip.journey.held, trip.journey.wake_at = True, None if until == END_OF_TIME else until
    state.trips.file(trip)


def _fail(state: MemberState, trip: Trip, reason: str) -> None:
    journey = trip.journey
    _drop_message(state, trip, None)
    journey.status, journey.reason, journey.wake_at, journey.held = "errored", reason, None, False
    state.trips.file(trip)
    state.log(trip, "errored", {"reason": reason})


def end(state: MemberState, trip: Trip, reason: str, detail: Json | None = None) -> None:
    state.log(trip, "exited", {"reason": reason, **(detail or {})})
    _finish(state, trip, "exited", reason)


def _finish(state: MemberState, trip: Trip, status: str, reason: str | None = None) -> None:
    journey, message = trip.journey, trip.message
    is_unheard = message and message.status != "queued" and "settled" not in trip.memory.visit
    _drop_message(state, trip, reason)
    if message and is_unheard:
        journey.message_id = message.id  # for engine.journeys.stragglers
    journey.status, journey.reason, journey.ended_at = status, reason, state.now
    journey.wake_at, journey.held = None, False
    trip.memory = Memory(trip.memory.trigger, trip.memory.ancestry)
    state.trips.remove(trip)


def _drop_message(state: MemberState, trip: Trip, reason: str | None) -> None:
    if (message := trip.message) and message.status == "queued":
        message.status, message.reason, message.send_at, message.settled_at = (
            "cancelled",
            reason,
            None,
            state.now,
        )
        state.batch.touch(message)
    trip.message = trip.journey.message_id = None


def end_if_cancelled(state: MemberState, trip: Trip) -> bool:
    """Ends the journey if the booking at hand was cancelled after the event that brought it."""
    source = trip.source_at(trip.node)
    if source.kind != "booking" or not trip.graph.settings.exit_on_cancel:
        return False
    cancelled_at = getattr(state.record_of(source), "cancelled_at", None)
    if cancelled_at is None or cancelled_at < source.occurred_at:
        return False
    if source.type == "booking.cancelled" and cancelled_at == source.occurred_at:
        return False
    end(state, trip, "booking_cancelled")
    return True


def rewind_if_moved(state: MemberState, trip: Trip) -> bool:
    """Goes back to the first anchored delay, since the last action, whose moment is in the future again."""
    memory = trip.memory
    if trip.message and trip.message.status in ("sending", "sent", "unknown"):
        return False
    for index, (step_id, waits_met) in enumerate(memory.fired):
        node = trip.graph.nodes.get(step_id)
        if node is None or node is trip.node or not isinstance(node.step, Delay) or node.step.anchor is None:
            continue
        visit = Visit(state, trip, node)
        anchor = visit.anchor(node.step.anchor)
        if anchor and node.step.moment_from(anchor, visit) > state.now:
            memory.found = {key: found for key, found in memory.found.items() if key in waits_met}
            del memory.fired[index:]
            go_to(state, trip, node)
            state.log(trip, "rewound")
            return True
    return False
