"""What staff can do to journeys. Each takes its place after the inputs that the member already has."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.database import wake_after_commit
from engine.errors import Conflict
from engine.journeys.advancing import advance, end, go_to, rewind_if_moved
from engine.journeys.rounds import Round
from engine.journeys.state import MemberState
from engine.journeys.trip import Trip
from engine.models.events import SetAside
from engine.models.journeys import Journey

# Returns why it cannot be done, if so.
Intervention = Callable[[MemberState, Trip, str], Awaitable[str | None]]


def intervene(session: Session, journeys: Sequence[Journey], action: str, actor: str, now: datetime) -> int:
    """Does `action` (pause, resume, retry or stop) wherever it applies, and returns to how many.

    Raises Conflict if it applies to none.
    """
    wanted, member_ids = (
        {journey.id for journey in journeys},
        list({journey.member_id for journey in journeys}),
    )
    if session.scalar(select(SetAside.member_id).where(SetAside.member_id.in_(member_ids)).limit(1)):
        raise Conflict("An event of this member could not be processed. The operator must retry it first.")
    results: list[str | None] = []

    async def act(state: MemberState) -> None:
        for trip in [trip for trip in state.trips if trip.journey.id in wanted]:
            if not trip.journey.ended_at:
                results.append(await INTERVENTIONS[action](state, trip, actor))

    batch = Round(session, now)
    if members := batch.claim(member_ids):
        batch.run(members, then=act)
    wake_after_commit(session, batch.studio_id)
    for journey in journeys:
        session.expire(journey)
    if journeys and None not in results:
        raise Conflict(results[0] if results else "This journey has already ended.")
    return results.count(None)


async def _pause(state: MemberState, trip: Trip, actor: str) -> str | None:
    if trip.journey.status == "errored":
        return "This journey has stopped on an error. Retry it or stop it."
    if trip.journey.status != "paused":
        trip.journey.status = "paused"
        state.log(trip, "paused", {"actor": actor})
    return None


async def _resume(state: MemberState, trip: Trip, actor: str) -> str | None:
    if trip.journey.status == "errored":
        return "This journey has stopped on an error. Retry it or stop it."
    if trip.journey.status == "paused":
        trip.journey.status = "waiting"
        state.log(trip, "resumed", {"actor": actor})
        if trip.message and trip.message.status == "queued" and trip.message.send_at is None:
            trip.message.send_at, trip.message.reason = state.now, None
            state.batch.touch(trip.message)
        await advance(state, trip)
    return None


async def _retry(state: MemberState, trip: Trip, actor: str) -> str | None:
    journey = trip.journey
    if journey.status != "errored":
        return "Only a journey that has stopped on an error can be retried."
    journey.status, journey.reason, journey.on_time_at = "waiting", None, state.now
    state.log(trip, "retried", {"actor": actor})
    if not rewind_if_moved(state, trip):
        go_to(state, trip, trip.node)
    await advance(state, trip, arriving=True)
    return None


async def _stop(state: MemberState, trip: Trip, actor: str) -> str | None:
    end(state, trip, "stopped_by_staff", {"actor": actor})
    return None


INTERVENTIONS: dict[str, Intervention] = {"pause": _pause, "resume": _resume, "retry": _retry, "stop": _stop}
