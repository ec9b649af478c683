"""What an event does to journeys: it ends some, then resumes some, then starts some."""

from uuid import UUID

from engine.events.event_types import record_kind, types_of
from engine.journeys.active_journey import MARKETING, ActiveJourney
from engine.journeys.advancing import advance, end, end_by_rule, end_if_cancelled, rewind_if_moved
from engine.journeys.entry import triggered_by, try_entry
from engine.journeys.late_events import overturn_timeouts
from engine.journeys.member_state import MemberState
from engine.journeys.newcomers import end_welcomes
from engine.models import Event, Json
from engine.workflows.journey_state import EventRef
from engine.workflows.steps.actions import LandingPage

# The loop guard makes every cascade finite, but ten workflows can still multiply each other.
_MOST_CAUSED = 5000


async def react(state: MemberState, event: Event, *, member_changed: bool = False) -> None:
    state.processed.append(event)
    if event.type == "tag.added":
        state.studio.terms.add(("tag", event.payload["tag"]))
    elif event.type in ("message.opened", "message.clicked") and event.payload["first"]:
        state.studio.tally.reports.append(event)
    record_id = event.subject if record_kind(event) else None
    if state.journeys:
        if record_id:
            end_welcomes(state, event)
        await _end_journeys(state, event, record_id)
        if event.type in ("message.opened", "message.clicked"):
            _note_engagement(state, event)
    if event.occurred_at < state.now and not event.ignored:
        await overturn_timeouts(state, event)
    if state.journeys:
        await _resume_journeys(state, event, record_id, member_changed or event.type == "field.changed")
    if not event.ignored and not event.history:
        for workflow in triggered_by(state, event):
            await try_entry(state, workflow, event)


async def react_to_caused(state: MemberState) -> None:
    for _ in range(_MOST_CAUSED):
        if not state.caused:
            return
        await react(state, state.caused.pop(0))
    raise RuntimeError(f"Workflows caused more than {_MOST_CAUSED:,} events from one input.")


async def _end_journeys(state: MemberState, event: Event, record_id: str | None) -> None:
    status = state.member.status
    marketing = None if status == "subscribed" else MARKETING
    cancelled = record_id if event.type == "booking.cancelled" else None
    for active in state.journeys.about(record_id, *types_of(event.type), marketing):
        settings = active.graph.settings
        if marketing and status in active.graph.keeps_out:
            end(state, active, status)
        elif cancelled and active.concerns(cancelled) and end_if_cancelled(state, active):
            continue
        elif settings.exit_on and not event.ignored and (detail := await exit_by(state, active, event)):
            end_by_rule(state, active, event, detail)


async def exit_by(state: MemberState, active: ActiveJourney, event: Event) -> Json | None:
    """Returns the detail for the history if the event meets one of the journey's exit rules."""
    if not active.memory.trigger.came_before(event.occurred_at, state.real_now):
        return None
    key = active.workflow.key
    if event.workflow_key not in (None, key):
        return None
    if event.type == "booking.created" and key in (event.enrolled_in or ()):
        return None  # it is the booking that the journey was enrolled for
    if active.memory.is_anothers_answer(event) and _links_to(active, event.subject):
        return None
    for index, ending in active.graph.exit_rules:
        if event.type == "date.reached":
            fits = ending.event == event.type and event.exit_index == index
        else:
            fits = ending.fits(event)
        if not fits:
            continue
        detail = {"event": event.type, "event_id": event.id, **({"goal": ending.goal} if ending.goal else {})}
        if not ending.condition:
            return detail
        if active.memory.answers_another_text(event, active.journey.message_id):
            continue  # a "no" to another question says nothing about this one
        holds, saw = await state.evaluate(ending.condition, state.facts(EventRef.of(event), active))
        if holds:
            return detail | {"rule": index, "saw": saw}
    return None


def _links_to(active: ActiveJourney, page: str | None) -> bool:
    steps = (node.step for node in active.graph.nodes.values())
    return any(isinstance(step, LandingPage) and step.page == page for step in steps)


def _note_engagement(state: MemberState, event: Event) -> None:
    message_id = UUID(event.subject)
    for active in state.journeys.about(message_id):
        if message_id in (active.journey.message_id, active.memory.last_email):
            reports = active.memory.opened if event.type == "message.opened" else active.memory.clicked
            reports[message_id] = min(reports.get(message_id, event.occurred_at), event.occurred_at)
            state.touched.add(active)


async def _resume_journeys(
    state: MemberState, event: Event, record_id: str | None, member_changed: bool
) -> None:
    types = types_of(event.type)
    for active in state.journeys if member_changed else state.journeys.about(record_id, *types):
        if active.journey.status == "errored":
            continue
        if record_id and active.concerns(record_id):
            rewound = bool(active.memory.fired) and rewind_if_moved(state, active)
            await advance(state, active, event, arriving=rewound)
        elif member_changed or (
            not event.ignored and not set(types).isdisjoint(active.node.step.awaited_events)
        ):
            await advance(state, active, event)
