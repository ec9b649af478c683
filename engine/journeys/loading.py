"""Loads a set of locked members in a few queries, and saves what changed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from operator import attrgetter
from typing import cast
from uuid import UUID

import msgspec

from engine.core import Connection
from engine.core.adapters import ArrayOf
from engine.events.event_types import record_kind
from engine.journeys.active_journey import ActiveJourney
from engine.journeys.batch import Batch
from engine.journeys.member_state import MemberState
from engine.journeys.priority import prioritise
from engine.models import RECORD_MODELS, Event, Journey, Json, Member, Message, fetch
from engine.workflows.journey_state import JourneyState


def unfinished_journeys(db: Connection, members: list[Member]) -> list[Journey]:
    query = "WHERE member_id = ANY(%b::uuid[]) AND ended_at IS NULL"
    return fetch(db, Journey, query, [ArrayOf("uuid", [member.id for member in members])])


def load_states(
    batch: Batch, members: list[Member], journeys: list[Journey], events: Iterable[Event]
) -> list[MemberState]:
    """Returns each member's state, with their journeys and the records that those and the events are about."""
    states = {member.id: MemberState(batch, member) for member in members}
    batch.snapshots.take(members)
    wanted: dict[str, dict[tuple[MemberState, str], None]] = defaultdict(dict)  # by kind, without repeats
    for state, active in _load_journeys(batch, states, journeys):
        state.journeys.add(active)
        state.journeys.index(active)
        state.studio.tally.add_unfinished([active], -1)
        for ref in (active.memory.trigger, *active.memory.found.values()):
            if ref.kind and ref.record_id:
                wanted[ref.kind][state, ref.record_id] = None
    for event in events:
        if (kind := record_kind(event)) and event.subject:
            wanted[kind][states[event.member_id], event.subject] = None
    for kind, own in wanted.items():
        records = batch.records(kind, [(state.member.id, record_id) for state, record_id in own])
        for (state, record_id), record in zip(own, records, strict=True):
            state.records[kind, record_id] = record
    _load_dated_records(batch, states)
    return list(states.values())


def _load_dated_records(batch: Batch, states: dict[UUID, MemberState]) -> None:
    by_kind = defaultdict(list)
    for member_id, state in states.items():
        for kind in state.studio.setup.dated_kinds:
            by_kind[kind].append(member_id)
    for kind, member_ids in by_kind.items():
        query = "WHERE member_id = ANY(%b) ORDER BY external_id"
        for dated in fetch(batch.db, RECORD_MODELS[kind], query, [member_ids]):
            states[dated.member_id].records.setdefault((kind, dated.external_id), dated)


def _load_journeys(
    batch: Batch, states: dict[UUID, MemberState], journeys: list[Journey]
) -> Iterator[tuple[MemberState, ActiveJourney]]:
    batch.snapshots.take(journeys)
    sending = [journey for journey in journeys if journey.message_id]
    keys = [ArrayOf("uuid", map(attrgetter(name), sending)) for name in ("studio_id", "message_id")]
    query = "JOIN unnest(%b::uuid[], %b::uuid[]) k(studio, id) ON (t.studio_id, t.id) = (k.studio, k.id)"
    found = fetch(batch.db, Message, query, keys) if sending else []
    messages: dict[UUID | None, Message] = {message.id: message for message in found}
    for journey in sorted(journeys, key=lambda journey: (journey.started_at, journey.id.int)):
        state = states[journey.member_id]
        workflow = state.studio.setup.workflows[journey.workflow_id]
        graph = workflow.graph_of(batch.db, journey.studio_id, journey.version)
        memory = msgspec.convert(journey.memory, JourneyState)
        yield state, ActiveJourney(journey, memory, workflow, graph, messages.get(journey.message_id))


def save_states(batch: Batch, states: Iterable[MemberState], woken_in_bulk: Container[Journey]) -> None:
    for state in states:
        state.studio.tally.add_unfinished(state.journeys, 1)
        for active in state.touched:
            prioritise(active, woken_in_bulk=active.journey in woken_in_bulk)
            active.journey.memory = cast(Json, active.memory)  # it is written as JSON as it is
            batch.touch(active.journey)
    batch.write()
