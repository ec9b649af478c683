"""Reopens a journey that finished after a timeout without sending anything, for an event that is reported late."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from uuid import UUID

import msgspec

from engine.core import Connection
from engine.events.event_types import types_counting_as
from engine.events.intake import TOO_OLD_TO_START
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.advancing import OWN_EXITS
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.member_state import MemberState
from engine.models import Event, HistoryRow, Journey, as_json, fetch, plain
from engine.workflows.journey_state import JourneyState
from engine.workflows.setup import Setup
from engine.workflows.steps.sending import Send
from engine.workflows.steps.wait_for import WaitFor


async def reopenable_by(state: MemberState, event: Event) -> list[ActiveJourney]:
    """Returns the journeys that finished with a timeout after the event occurred. History reopens none."""
    journeys = state.journeys
    if event.history or event.type not in _awaited_types(state.studio.setup):
        return []
    if event.occurred_at < journeys.reopenable_since:
        await _load(state, event.occurred_at)
    oldest = state.now - TOO_OLD_TO_START
    journeys.reopenable = [one for one in journeys.reopenable if _ended_at(one) >= oldest]
    found = (one for one in journeys.reopenable if _ended_at(one) >= event.occurred_at)
    return sorted(found, key=lambda one: (one.journey.started_at, one.journey.id))


async def may_reopen(state: MemberState, active: ActiveJourney) -> bool:
    """Whether nothing has happened since the journey finished that would have ended it or taken its place."""
    workflow, settings, ended_at = active.workflow, active.graph.settings, _ended_at(active)
    if workflow.status_for_entry(ended_at) == "deactivated":
        return False
    if state.member.status in active.graph.keeps_out:
        return False
    if settings.entry != "every_time" and state.journeys.about(workflow):
        return False
    for ending in settings.exit_on:
        events = await state.past_events(ending.event, active.memory.trigger.occurred_at)
        if any(ending.fits(event) and event.arrived_at > ended_at for event in events):
            return False
    return True


def reopen(state: MemberState, active: ActiveJourney) -> None:
    """Makes the journey unfinished again, and takes its ending out of the counts. The caller gives it a step."""
    journey, tally, at = active.journey, state.studio.tally, _ended_at(active)
    if journey.status == "completed":
        tally.add_dated(journey.workflow_id, at, "completed", -1)
    else:
        detail = {"reason": journey.reason}
        tally.add_outcome(journey.workflow_id, at, journey.step_id, "exited", detail, None, -1)
        relabel(state, active, journey.history_length, at, journey.version, journey.step_id, "left_for_now")
    journey.status, journey.reason, journey.ended_at = "waiting", None, None
    active.had_acted = False
    state.journeys.reopenable.remove(active)
    state.journeys.add(active)


def relabel(
    state: MemberState,
    active: ActiveJourney,
    number: int,
    at: datetime,
    version: int,
    step_id: str | None,
    outcome: str,
) -> None:
    """Gives a row of the history an outcome that no count includes, so that it also leaves that count's list."""
    keys = {"studio_id": active.journey.studio_id, "journey_id": active.journey.id, "number": number}
    state.batch.touch(plain(HistoryRow)(**keys, at=at, version=version, step_id=step_id, outcome=outcome))


def _ended_at(active: ActiveJourney) -> datetime:
    assert active.journey.ended_at
    return active.journey.ended_at


@lru_cache(maxsize=1024)
def _awaited_types(setup: Setup) -> frozenset[str]:
    """The types of event for which a live workflow waits with a deadline."""
    types: set[str] = set()
    for step in (node.step for workflow in setup.running for node in workflow.graph.nodes.values()):
        if isinstance(step, WaitFor) and (step.anchor or step.max_wait is not None):
            types.update(types_counting_as(step.event))
        elif isinstance(step, Send) and step.wait_for:
            types.add(f"message.{step.wait_for}")
    return frozenset(types)


async def _load(state: MemberState, since: datetime) -> None:
    journeys, workflows = state.journeys, state.studio.setup.workflows
    wanted, journeys.reopenable_since = (state.member.id, since, journeys.reopenable_since), since
    for journey in await BatchedQuery(_finished_with_timeouts, state.batch.db, wanted):
        workflow = workflows.get(journey.workflow_id)
        # An earlier version may name things that have been deleted since. A backtest's draft matches no version.
        if workflow and workflow.version == journey.version:
            memory = msgspec.convert(journey.memory, JourneyState)
            for ref in (memory.trigger, *memory.found.values()):
                await state.load_record(ref)
            journeys.reopenable.append(ActiveJourney(journey, memory, workflow, workflow.graph))


def _finished_with_timeouts(
    db: Connection, wanted: list[tuple[UUID, datetime, datetime]]
) -> list[list[Journey]]:
    by_member = defaultdict(list)
    for journey in fetch(
        db,
        Journey,
        """JOIN json_to_recordset(%s) k(m uuid, since timestamptz, until timestamptz)
             ON t.member_id = k.m AND t.ended_at >= k.since AND t.ended_at < k.until
           WHERE t.memory ? 'timeouts' AND (t.reason IS NULL OR t.reason = ANY(%s)) AND EXISTS (
               SELECT FROM history WHERE (studio_id, journey_id, number) = (t.studio_id, t.id, 1) OFFSET 0)""",
        [as_json([{"m": one, "since": since, "until": until} for one, since, until in wanted]), [*OWN_EXITS]],
    ):
        by_member[journey.member_id].append(journey)
    return [by_member[member_id] for member_id, _, _ in wanted]
