"""Sorts out the journeys of a member who has just taken over a duplicate's, so that no message repeats."""

from datetime import datetime
from itertools import combinations
from typing import NamedTuple
from uuid import UUID

from msgspec import convert

from engine.core import DAY, Connection
from engine.journeys.active_journey import NO_LONGER_NEW, ActiveJourney
from engine.journeys.advancing import advance, end, end_by_rule, end_if_cancelled, go_to
from engine.journeys.member_state import MemberState, Origin
from engine.journeys.reacting import exit_by
from engine.journeys.turns import TOOK_TURN
from engine.workflows.journey_state import EventRef

MERGED = "merged"

_FINISHED = f"""
    SELECT id, workflow_id, memory -> 'trigger', ended_at, status = 'completed', {TOOK_TURN}, ARRAY(
        SELECT step_id FROM messages WHERE journey_id = j.id AND status IN ('sending', 'sent', 'unknown') UNION
        SELECT step_id FROM history WHERE (studio_id, journey_id) = (j.studio_id, j.id) AND outcome = 'done')
    FROM journeys j WHERE member_id = %s AND ended_at IS NOT NULL AND workflow_id = ANY(%s)"""


class _Finished(NamedTuple):
    id: UUID
    workflow_id: UUID
    trigger: EventRef
    ended_at: datetime
    completed: bool
    took_turn: bool
    done: list[str]  # the ids of the steps that sent or did something


def origins_of(db: Connection, member_id: UUID) -> set[UUID]:
    """Returns the keys of the duplicate's events and journeys. Call it before they are moved."""
    query = "SELECT id FROM events WHERE member_id = %(id)s UNION ALL SELECT id FROM journeys WHERE member_id = %(id)s"
    return {key for (key,) in db.execute(query, {"id": member_id})}


async def reconcile_journeys(state: MemberState, moved: set[UUID]) -> None:
    """Ends the journeys that would repeat another, and lets the rest meet what the other record knew."""
    _end_repeats_of_finished(state, moved)
    for one, other in combinations(state.journeys, 2):
        is_pair = one.workflow is other.workflow and (one.journey.id in moved) != (other.journey.id in moved)
        if is_pair and not (one.journey.ended_at or other.journey.ended_at):
            _keep_one(state, one, other)
    for active in state.journeys:
        await _end_if_over(state, active, moved)
    # As history, so that the combined records start no journey.
    await state.check_segments(Origin(state.now, [], history=True))
    for active in state.journeys:
        if active.journey.status != "errored":
            active.memory.visit.pop("searched", None)  # a wait looks back again
            await advance(state, active)


def _end_repeats_of_finished(state: MemberState, moved: set[UUID]) -> None:
    rows = state.batch.db.execute(_FINISHED, [state.member.id, [one.workflow.id for one in state.journeys]])
    for key, workflow_id, trigger, *rest in rows.fetchall():
        finished = _Finished(key, workflow_id, convert(trigger, EventRef), *rest)
        for active in state.journeys:
            if active.workflow.id != workflow_id or (active.journey.id in moved) == (key in moved):
                continue
            is_once = active.graph.settings.entry == "once"
            is_recent = finished.ended_at > active.journey.started_at - DAY
            is_repeat = _has_same_cause(active, finished.trigger, is_recent)
            if (is_once and finished.took_turn) or (is_repeat and finished.completed):
                end(state, active, MERGED)
            elif is_repeat:
                _skip_steps(state, active, finished.done)


def _keep_one(state: MemberState, older: ActiveJourney, newer: ActiveJourney) -> None:
    """Of two journeys in one workflow, keeps the one that is further along, unless each has a cause of its own."""
    if older.graph.settings.entry != "every_time" or _has_same_cause(older, newer.memory.trigger, True):
        behind, ahead = sorted(
            (newer, older), key=lambda one: (len(_done(one)), one.journey.status != "errored")
        )
        _skip_steps(state, ahead, _done(behind))
        end(state, behind, MERGED)


def _has_same_cause(active: ActiveJourney, other: EventRef, is_recent: bool) -> bool:
    trigger = active.memory.trigger
    if trigger.record_key or other.record_key:
        return trigger.record_key == other.record_key and (is_recent or trigger.type != "date.reached")
    return trigger.type == other.type == "member.created" or (
        is_recent and (trigger.data or {}) == (other.data or {})
    )


def _done(active: ActiveJourney) -> list[str]:
    in_flight = (
        [active.node.id] if active.message_has_gone and active.node.id not in active.memory.done else []
    )
    return [*active.memory.done, *in_flight]


def _skip_steps(state: MemberState, active: ActiveJourney, step_ids: list[str]) -> None:
    """Counts these steps as done in the journey. A link is the exception: each journey needs its own."""
    nodes, done = active.graph.nodes, _done(active)
    new = [id for id in step_ids if id not in done and id in nodes and nodes[id].step.type != "landing_page"]
    if new:
        active.memory.done += new
        active.memory.timeouts.clear()
        state.touched.add(active)
        if active.node.id in new:
            go_to(state, active, active.node)  # cancels its queued message


async def _end_if_over(state: MemberState, active: ActiveJourney, moved: set[UUID]) -> None:
    trigger, member = active.memory.trigger, state.member
    if member.status in active.graph.keeps_out:
        return end(state, active, member.status)
    is_welcome = trigger.type == "member.created" and not trigger.enrolled
    if is_welcome and member.joined_at and member.joined_at < active.journey.started_at - NO_LONGER_NEW:
        return end(state, active, "not_new")
    if end_if_cancelled(state, active):
        return None
    for _, ending in active.graph.exit_rules:
        for event in await state.past_events(ending.event, trigger.occurred_at):
            ref = EventRef.of(event)
            is_own_cause = (ref.type, ref.record_key) == (trigger.type, trigger.record_key)
            if (event.id in moved) != (active.journey.id in moved) and not is_own_cause:
                await state.load_record(ref)
                if detail := await exit_by(state, active, event):
                    return end_by_rule(state, active, event, detail)
    return None
