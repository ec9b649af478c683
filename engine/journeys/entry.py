"""Whether an event starts a journey, and starting it."""

from collections.abc import Sequence

from engine.journeys.active_journey import ActiveJourney
from engine.journeys.advancing import advance, end
from engine.journeys.history_waits import note_early_entry
from engine.journeys.member_state import MemberState
from engine.journeys.undoing import note_started
from engine.journeys.unknown_past import rests_on_unknown_past
from engine.models import WHOLE, Event, Journey, Json, Refusal, plain
from engine.workflows.journey_state import EventRef, JourneyState
from engine.workflows.setup import LiveWorkflow

LONGEST_CHAIN = 10

_JourneyRow, _RefusalRow = plain(Journey), plain(Refusal)


def triggered_by(state: MemberState, event: Event) -> Sequence[LiveWorkflow]:
    setup = state.studio.setup
    if event.workflow_key:
        addressed = setup.by_key.get(event.workflow_key)
        workflows = [addressed] if addressed and event.exit_index is None else []
        return [w for w in workflows if w.graph.settings.trigger.record == event.subject_kind]
    candidates = setup.by_trigger.get(event.type)
    return [w for w in candidates if w.graph.settings.trigger.fits(event)] if candidates else ()


async def try_entry(state: MemberState, workflow: LiveWorkflow, event: Event) -> None:
    if (status := workflow.status_for_entry(state.now)) == "deactivated":
        return None
    settings, trigger = workflow.graph.settings, EventRef.of(event)
    if reason := await _obstacle(state, workflow, status, event):
        return _refuse(state, workflow, event, reason)
    detail = None
    if settings.trigger.condition:
        holds, saw = await state.evaluate(settings.trigger.condition, state.facts(trigger))
        detail = {"saw": saw}
        if not holds:
            return _refuse(state, workflow, event, "condition", detail)
    if (detail or settings.trigger.segment) and await rests_on_unknown_past(state, settings.trigger):
        return _refuse(state, workflow, event, "unknown_past")
    if workflow.key in event.ancestry or len(event.ancestry) >= LONGEST_CHAIN:
        reason = "loop" if workflow.key in event.ancestry else "chain_too_long"
        return _refuse(state, workflow, event, reason, {"ancestry": event.ancestry})
    if settings.entry == "one_at_a_time":
        for errored in state.journeys.about(workflow):
            end(state, errored, "superseded")
    active = enter(state, workflow, event, trigger, detail)
    if not event.enrolled:
        state.studio.entries[workflow].append(state.now)
        if state.batch.downtime.backfills:
            note_early_entry(state, active)
    if event.ancestry:
        note_started(state, active)
    await advance(state, active, arriving=True)
    return None


async def _obstacle(state: MemberState, workflow: LiveWorkflow, status: str, event: Event) -> str | None:
    """Returns the code of the entry rule that keeps the member out, if any."""
    settings = workflow.graph.settings
    # An enrolment was accepted while the workflow was live, so a pause that overtook it only holds the journey.
    if status == "paused" and not event.enrolled:
        return "paused"
    if state.member.status in workflow.graph.keeps_out:
        return state.member.status
    if workflow.key in (event.enrolled_in or ()):
        return "booking_enrolled"
    if settings.entry == "once" and await state.has_had_turn(workflow.id):
        return "already_entered"
    if settings.entry == "one_at_a_time":
        others = (one.journey.status != "errored" for one in state.journeys.about(workflow))
    elif event.enrolled:
        # Enrolling adds nobody who is there already.
        others = (one.memory.trigger.record_id == event.subject for one in state.journeys.about(workflow))
    else:
        return None
    return "in_progress" if any(others) else None


def enter(
    state: MemberState, workflow: LiveWorkflow, event: Event, trigger: EventRef, detail: Json | None
) -> ActiveJourney:
    journey = _JourneyRow(
        studio_id=event.studio_id,
        member_id=event.member_id,
        workflow_id=workflow.id,
        version=workflow.version,
        event_id=event.id,
        started_at=state.now,
        reached_at=state.now,
        on_time_at=state.now,
    )
    active = ActiveJourney(journey, JourneyState(trigger, event.ancestry), workflow, workflow.graph)
    state.begin(active)
    state.log(active, "entered", detail)
    assert active.graph.first
    journey.step_id = active.graph.first.id
    return active


def _refuse(
    state: MemberState, workflow: LiveWorkflow, event: Event, reason: str, detail: Json | None = None
) -> None:
    if workflow.is_campaign:
        state.studio.tally.add(workflow.id, WHOLE, f"refused:{reason}")
    state.batch.add(
        _RefusalRow(
            studio_id=event.studio_id,
            event_id=event.id,
            workflow_id=workflow.id,
            member_id=event.member_id,
            version=workflow.version,
            at=state.now,
            reason=reason,
            detail=detail,
        )
    )
