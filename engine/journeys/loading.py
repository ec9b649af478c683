"""Brings a set of locked members into memory in a few queries, and hands back what changed."""

from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

import msgspec

from engine.journeys.batch import Batch, RecordKey
from engine.journeys.memory import Memory
from engine.journeys.state import MemberState
from engine.journeys.trip import Trip
from engine.models.events import Event
from engine.models.journeys import Journey
from engine.models.members import Member
from engine.models.messages import Message
from engine.models.records import RECORD_MODELS
from engine.models.rows import fetch
from engine.records.event_types import record_kind


def load_states(batch: Batch, members: list[Member], events: Iterable[Event]) -> dict[UUID, MemberState]:
    states = {member.id: MemberState(batch, member) for member in members}
    batch.remember(members)
    wanted: dict[str, set[RecordKey]] = defaultdict(set)
    for trip in _load_trips(batch, list(states)):
        member_id, memory = trip.journey.member_id, trip.memory
        states[member_id].trips.add(trip)
        states[member_id].trips.file(trip)
        for sighting in (memory.trigger, *memory.found.values()):
            if sighting.kind and sighting.record_id:
                wanted[sighting.kind].add((member_id, sighting.record_id))
    batch.tally.add_standing((trip for state in states.values() for trip in state.trips), -1)
    for event in events:
        if (kind := record_kind(event)) and event.subject:
            wanted[kind].add((event.member_id, event.subject))
    for kind, key_set in wanted.items():
        keys = list(key_set)
        for (member_id, record_id), record in zip(keys, batch.records(kind, keys), strict=True):
            states[member_id].records[kind, record_id] = record
    for kind in {schedule.trigger.record for schedule in batch.setup.schedules if schedule.trigger.record}:
        for dated in fetch(
            batch.db, RECORD_MODELS[kind], "WHERE member_id = ANY(%b) ORDER BY external_id", [list(states)]
        ):
            states[dated.member_id].records.setdefault((kind, dated.external_id), dated)
    return states


def _load_trips(batch: Batch, member_ids: list[UUID]) -> list[Trip]:
    db = batch.db
    journeys = fetch(db, Journey, "WHERE member_id = ANY(%b) AND ended_at IS NULL", [member_ids])
    batch.remember(journeys)
    message_ids = [journey.message_id for journey in journeys if journey.message_id]
    found = (
        fetch(db, Message, "WHERE studio_id = %s AND id = ANY(%b)", [batch.studio_id, message_ids])
        if message_ids
        else []
    )
    messages: dict[UUID | None, Message] = {message.id: message for message in found}
    trips = []
    for journey in sorted(journeys, key=lambda journey: (journey.started_at, journey.id)):
        workflow = batch.setup.workflows[journey.workflow_id]
        graph = workflow.graph_of(db, batch.studio_id, journey.version)
        trip = Trip(
            journey,
            msgspec.convert(journey.memory, Memory),
            workflow,
            graph,
            messages.get(journey.message_id),
        )
        trips.append(trip)
    return trips


def save_states(batch: Batch, states: Iterable[MemberState]) -> None:
    for state in states:
        batch.tally.add_standing(state.trips, 1)
        for trip in state.touched:
            trip.journey.memory = msgspec.to_builtins(trip.memory, str_keys=True)
            batch.touch(trip.journey)
    batch.write()
