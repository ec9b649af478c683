"""Keeps a journey from acting on a member's past while a connection's first backfill is still loading it.

A journey whose trigger rests on the past waits at its first step, and is judged again afterwards. Any other
waits only at a branch that asks about the past.
"""

from datetime import datetime, timedelta
from uuid import UUID

from engine.conditions.sql import compiled
from engine.core import Connection
from engine.core.values import END_OF_TIME
from engine.journeys.active_journey import NO_LONGER_NEW, ActiveJourney
from engine.journeys.batched_queries import BatchedQuery
from engine.journeys.holds.base import DROPPED
from engine.journeys.holds.check_in_waits import LONGEST
from engine.journeys.holds.loading_history import LOADING_HISTORY
from engine.journeys.member_state import MemberState
from engine.models import Definitions, Hold, Json
from engine.workflows.steps.base import Exit, Park
from engine.workflows.steps.branching import Conditional

ENTERED_EARLY = "entered_early"  # in `JourneyState.visit`, until the trigger has been judged again
_LONGEST_FOR_SERVICE = timedelta(minutes=15)  # at a branch
_SOONEST_LOOK, _LATEST_LOOK = timedelta(seconds=10), timedelta(minutes=15)
_PAST_COLUMNS = {"joined_at", "last_active_at"}


def note_early_entry(state: MemberState, active: ActiveJourney) -> None:
    """Marks a new journey if history that is still to come could show that it should not have started."""
    if _backfills(state) and (_is_welcome(active) or _trigger_conditions(state, active)):
        active.memory.visit[ENTERED_EARLY] = True


async def wait_for_history(state: MemberState, active: ActiveJourney) -> Park | Exit | None:
    """Returns what the journey does in place of its step, or None if the step may run."""
    step, entered_early = active.node.step, ENTERED_EARLY in active.memory.visit
    if not entered_early and not (
        isinstance(step, Conditional) and reads_past(step.condition, state.definitions)
    ):
        return None
    is_brief = not entered_early and active.graph.settings.purpose == "service"
    waited = state.now - active.journey.reached_at
    left = (_LONGEST_FOR_SERVICE if is_brief else LONGEST) - waited
    for hold, ends_at in _backfills(state):
        assert state.batch.evidence
        if decided := await state.batch.evidence.decided(hold):
            if decided.decision == DROPPED and not is_brief:
                return Exit(DROPPED, {"actor": decided.decided_by})
        elif left > timedelta():
            state.hold(active, hold)
            # Looking again spares the backfill the search for held journeys, and the locks of their members.
            return Park(min(ends_at, state.now + min(max(waited / 4, _SOONEST_LOOK), _LATEST_LOOK, left)))
        elif not is_brief:
            return Exit("history_missing")
    active.journey.hold_id = None
    if entered_early and (outcome := await _judge_again(state, active)):
        return outcome
    active.memory.visit.pop(ENTERED_EARLY, None)
    return None


def _backfills(state: MemberState) -> list[tuple[Hold, datetime]]:
    """The hold and the end of each backfill that may still bring some of this member's past."""
    member = state.member
    # A join date that nobody stated is only the day on which Regulars first heard of them.
    joined_at = member.joined_at if "joined_at" in member.stamps else None
    return [
        (LOADING_HISTORY.of(member.studio_id, connected_at, state.now), loaded_at or END_OF_TIME)
        for connected_at, loaded_at in state.batch.downtime.backfills.get(member.studio_id, ())
        if state.batch.evidence and connected_at <= state.now < (loaded_at or END_OF_TIME)
        if not joined_at or joined_at < connected_at.replace(microsecond=0)
    ]


def _is_welcome(active: ActiveJourney) -> bool:
    return active.memory.trigger.type == "member.created" and active.graph.settings.purpose == "marketing"


def _trigger_conditions(state: MemberState, active: ActiveJourney) -> list[Json]:
    """Those that let the member in and that read their past: the trigger's own, and its segment's."""
    trigger = active.graph.settings.trigger
    conditions = trigger.condition, state.studio.setup.watched_segments.get(trigger.segment or "")
    return [condition for condition in conditions if condition and reads_past(condition, state.definitions)]


def reads_past(condition: Json, definitions: Definitions) -> bool:
    read = compiled(condition, definitions)
    return bool(read.tables or read.columns & _PAST_COLUMNS)


async def _judge_again(state: MemberState, active: ActiveJourney) -> Exit | None:
    if _is_welcome(active):
        since = await BatchedQuery(_first_records, state.batch.db, state.member.id)
        long_ago = active.journey.started_at - NO_LONGER_NEW
        if any(moment and moment < long_ago for moment in (since, state.member.joined_at)):
            return Exit("not_new")
    for condition in _trigger_conditions(state, active):
        if not (await state.evaluate(condition, state.facts(active.memory.trigger))).holds:
            return Exit("history_differs")
    return None


def _first_records(db: Connection, member_ids: list[UUID]) -> list[datetime | None]:
    """A backfill writes most records without an event, so this reads the records themselves."""
    rows = db.execute(
        """SELECT least((SELECT min(starts_at) FROM bookings WHERE member_id = m.id),
                        (SELECT min(paid_at) FROM orders WHERE member_id = m.id),
                        (SELECT min(purchased_at) FROM packages WHERE member_id = m.id),
                        (SELECT min(started_at) FROM memberships WHERE member_id = m.id))
           FROM unnest(%b::uuid[]) WITH ORDINALITY m(id, place) ORDER BY place""",
        [member_ids],
    )
    return [since for (since,) in rows.fetchall()]
