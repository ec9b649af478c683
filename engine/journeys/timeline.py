"""Takes one member's inputs and timers in their order in time."""

from collections.abc import Sequence
from datetime import datetime

from engine.content.edition import edition_of
from engine.journeys.active_journey import SENDING, ActiveJourney
from engine.journeys.advancing import advance
from engine.journeys.applying import apply_event
from engine.journeys.batched_queries import let_others_catch_up
from engine.journeys.dates import fire_dates, plan_dates
from engine.journeys.member_state import MemberState, Origin
from engine.journeys.reacting import react, react_to_caused
from engine.models import Event
from engine.workflows.steps.sending import Send

# When it arrived, and the event; without one, it is a request to recheck the member.
Arrival = tuple[datetime, Event | None]


async def catch_up(
    state: MemberState, arrivals: Sequence[Arrival], until: datetime | None, *, in_step: bool = False
) -> None:
    """Processes the arrivals, and then the timers due by `until`. None leaves those, as more inputs may come first.

    `in_step` is for a batch, whose members mostly have like events.
    """
    events = [event for _, event in arrivals if event]
    for at, event in arrivals:
        if (due := next_timer(state)) and due < at:
            await fire_timers(state, at, inclusive=False)
        if at > state.now:
            state.now = at
        if event:
            written = _with_queued_message(state) if event is events[-1] and state.journeys else ()
            member_changed = await apply_event(state, event)
            if in_step:
                await let_others_catch_up()
            await react(state, event, member_changed=member_changed)
            if written:
                await _rewrite(state, written)
        else:
            await recheck_member(state)
        await finish_effects(state)
    if until and (due := next_timer(state)) and due <= until:
        await fire_timers(state, until, inclusive=True)


def _with_queued_message(state: MemberState) -> list[ActiveJourney]:
    return [one for one in state.journeys if one.message and one.message.status == "queued"]


async def _rewrite(state: MemberState, journeys: Sequence[ActiveJourney]) -> None:
    """Writes their unsent messages afresh. Any event can change what a text reads, such as a count of visits."""
    await react_to_caused(state)
    for active in journeys:
        if active.message and active.message.status == "queued" and isinstance(active.node.step, Send):
            await advance(state, active)


async def recheck_member(state: MemberState) -> None:
    """Updates the member's segments, and resumes the journeys whose message has an outcome or is out of date."""
    # A recheck may be processed after a later check-in. At its own time that visit lies in the future, so the
    # member would wrongly count as having been away.
    if (state.member.last_active_at or state.now) <= state.now:
        await state.check_segments(Origin(state.now, []))
    for active in state.journeys.about(SENDING):
        if active.message and (active.message.settled_at or _is_out_of_date(state, active)):
            await advance(state, active)
            await react_to_caused(state)


def _is_out_of_date(state: MemberState, active: ActiveJourney) -> bool:
    assert active.message
    edition = edition_of(state.definitions, active.journey.version)
    return active.message.status == "queued" and active.message.edition != edition


async def fire_timers(state: MemberState, until: datetime, *, inclusive: bool) -> None:
    while (due := next_timer(state)) and (due < until or (inclusive and due == until)):
        state.now = max(state.now, due)
        while state.journeys.next_wake() == due:
            await advance(state, state.journeys.take_due(), by_timer=True)
            await react_to_caused(state)
        if state.member.wake_at == due:
            fire_dates(state)
        await finish_effects(state)


def next_timer(state: MemberState) -> datetime | None:
    journey_at, date_at = state.journeys.next_wake(), state.member.wake_at
    return min(journey_at, date_at) if journey_at and date_at else journey_at or date_at


async def finish_effects(state: MemberState) -> None:
    """Processes the events that the last input or timer caused, and sets the member's next date timer."""
    if state.caused:
        await react_to_caused(state)
    if state.studio.setup.schedules or state.member.wake_at:
        plan_dates(state)
