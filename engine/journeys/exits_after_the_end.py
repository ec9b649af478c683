"""Whether a journey that has run out of steps would have been ended since. Its kept email is then withdrawn."""

from datetime import datetime

import msgspec

from engine.core import Connection
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.batch import Batch
from engine.journeys.batched_queries import run_together
from engine.journeys.downtime import Downtime
from engine.journeys.member_state import MemberState
from engine.journeys.reacting import exit_by
from engine.models import Event, Journey, Member
from engine.workflows.journey_state import EventRef, JourneyState
from engine.workflows.setup import Setup


def would_have_exited(db: Connection, setup: Setup, member: Member, journey: Journey, now: datetime) -> bool:
    """Goes by the live version's rules, and writes nothing."""
    state, live = MemberState(Batch(db, [setup], Downtime()), member), setup.workflows[journey.workflow_id]
    active = ActiveJourney(journey, msgspec.convert(journey.memory, JourneyState), live, live.graph)
    state.now, answers = now, []

    async def ask() -> None:
        answers.append(await _is_cancelled(state, active) or await _met_a_rule(state, active))

    run_together([ask()])
    return answers[0]


async def _is_cancelled(state: MemberState, active: ActiveJourney) -> bool:
    trigger = active.memory.trigger
    if trigger.kind != "booking" or trigger.type == "booking.cancelled":
        return False
    await state.load_record(trigger)
    record = state.record_of(trigger)
    return bool(active.graph.settings.exit_on_cancel and record and record.state == "cancelled")


async def _met_a_rule(state: MemberState, active: ActiveJourney) -> bool:
    for _, ending in active.graph.exit_rules:
        for event in await state.past_events(ending.event, active.memory.trigger.occurred_at):
            if _came_after_the_end(event, active):
                await state.load_record(EventRef.of(event))
                if await exit_by(state, active, event):
                    return True
    return False


def _came_after_the_end(event: Event, active: ActiveJourney) -> bool:
    """The events of one request arrive at the same moment, and have their ids in order."""
    journey = active.journey
    is_later = (event.arrived_at, event.id) > (journey.ended_at, journey.event_id)
    return is_later and active.workflow.key not in event.ancestry
