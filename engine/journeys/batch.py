"""The database side of a batch: it answers the members' queries and writes their changes, in sets."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from engine.conditions.facts import Facts
from engine.conditions.queries import Verdict, evaluate
from engine.conditions.sql import Compiled
from engine.content.stored import store_designs
from engine.content.text import Design, Rendered
from engine.content.timetable import Timetable, timetables_for
from engine.core import Connection, fold, utcnow
from engine.core.adapters import ArrayOf
from engine.core.values import MAX_ID, START_OF_TIME
from engine.journeys.brake import apply_brakes
from engine.journeys.counters.tally import Tally, write_tallies
from engine.journeys.downtime import Downtime
from engine.journeys.holds.base import store_holds
from engine.journeys.holds.evidence import Evidence
from engine.journeys.holds.lapses import absences_in
from engine.journeys.turns import turns_taken
from engine.models import (
    RECORD_MODELS,
    Base,
    Definitions,
    Event,
    Hold,
    Member,
    Record,
    Snapshots,
    Term,
    as_json,
    fetch,
    insert_all,
    plain,
    update_all,
)
from engine.workflows.setup import LiveWorkflow, Setup

RecordKey = tuple[UUID, str]  # member and the record's own id

# Parents before the rows that refer to them.
_TABLE_ORDER = [table.name for table in Base.metadata.sorted_tables]


class StudioBatch:
    """One studio's part of a batch. A member is given only that of their own studio."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.terms: set[tuple[str, str]] = set()
        self.tally = Tally(setup.definitions.studio, setup.definitions.templates)
        self.entries: dict[LiveWorkflow, list[datetime]] = defaultdict(list)  # for the brake

    @cached_property
    def absences(self) -> dict[str, list[str]]:
        """For each segment that time alone can enter, the types of event whose absence it rests on."""
        timed, definitions = self.setup.timed_segments, self.setup.definitions
        return {key: sorted(set(absences_in(condition, definitions))) for key, condition in timed.items()}


class Batch:
    def __init__(self, db: Connection, setups: Iterable[Setup], downtime: Downtime) -> None:
        self.db, self.downtime = db, downtime
        self.studios = {setup.definitions.studio.id: StudioBatch(setup) for setup in setups}
        # By table, then by the identity of the row.
        self.added: dict[str, dict[int, Any]] = defaultdict(dict)
        self.changed: dict[str, dict[int, Any]] = defaultdict(dict)
        self.snapshots = Snapshots()
        self.now = START_OF_TIME  # the real time, where the batch has one
        self.evidence: Evidence | None = Evidence(db)  # None for made-up events, which the log lacks
        self.holds: dict[UUID, Hold] = {}  # those that have held something back
        self.designs: set[tuple[UUID, Design]] = set()  # by studio

    def to_store(self, body: Rendered, definitions: Definitions) -> Rendered:
        """Returns a message's body as its row is to hold it, and stores its design with the batch."""
        if body.design:
            self.designs.add((definitions.studio.id, body.design))
        return body

    def keep_alive(self) -> None:
        """Resets the connection's idle timeout, which would end a batch that computes for long."""
        self.db.execute("SELECT")

    def add(self, row: Any) -> None:
        self.added[row.__table__.name][id(row)] = row

    def touch(self, row: Any) -> None:
        """Marks a row as changed."""
        table = row.__table__.name
        if id(row) not in self.added[table]:
            self.changed[table][id(row)] = row

    def write(self) -> None:
        for table in _TABLE_ORDER:
            if table in self.added or table in self.changed:
                self._write_table(table)
        store_designs(self.db, self.designs, utcnow())
        store_holds(self.db, self.holds.values())
        write_terms(self.db, {studio_id: studio.terms for studio_id, studio in self.studios.items()})
        write_tallies(self.db, [studio.tally for studio in self.studios.values()])
        apply_brakes(self.db, {studio_id: studio.entries for studio_id, studio in self.studios.items()})

    def _write_table(self, table: str) -> None:
        insert_all(self.db, list(self.added.pop(table, {}).values()))
        if rows := list(self.changed.pop(table, {}).values()):
            columns = self.snapshots.changed_columns(rows)
            if columns != []:
                update_all(self.db, rows, columns)

    def evaluate(self, condition: Compiled, subjects: list[Facts]) -> list[Verdict]:
        for table in condition.tables:
            self._write_table(table)
        return evaluate(self.db, condition, subjects)

    def records(self, kind: str, keys: Sequence[RecordKey]) -> list[Record | None]:
        found = fetch(
            self.db,
            RECORD_MODELS[kind],
            "JOIN unnest(%b::uuid[], %b::text[]) k(m, id) ON t.member_id = k.m AND t.external_id = k.id",
            [ArrayOf("uuid", [key[0] for key in keys]), ArrayOf("text", [key[1] for key in keys])],
        )
        self.snapshots.take(found)
        by_key = {(record.member_id, record.external_id): record for record in found}
        return [by_key.get(key) for key in keys]

    def earlier_events(
        self, types: tuple[str, ...], wanted: list[tuple[UUID, datetime]]
    ) -> list[list[Event]]:
        """Returns each member's events of these types since a moment, if processed, in order of arrival."""
        by_member = defaultdict(list)
        for event in fetch(
            self.db,
            Event,
            """JOIN json_to_recordset(%s) k(m uuid, since timestamptz)
                 ON t.member_id = k.m AND t.occurred_at >= k.since
               WHERE t.type = ANY(%s) AND t.ignored IS NULL AND NOT EXISTS (
                   SELECT FROM inputs WHERE member_id = t.member_id AND at = t.arrived_at AND event_id = t.id)
               ORDER BY t.arrived_at, t.id""",
            [as_json([{"m": member_id, "since": since} for member_id, since in wanted]), list(types)],
        ):
            by_member[event.member_id].append(event)
        return [by_member[member_id] for member_id, _ in wanted]

    def timetables(
        self, topic: tuple[Definitions, str, str], readers: list[tuple[Member, datetime]]
    ) -> list[Timetable]:
        self._write_table("bookings")
        return timetables_for(self.db, *topic, readers)

    def turns(self, _: None, wanted: list[tuple[UUID, UUID]]) -> list[list[UUID]]:
        return turns_taken(self.db, wanted)


def write_terms(db: Connection, by_studio: Mapping[UUID, set[tuple[str, str]]]) -> None:
    """Stores the terms that are new, each given as its kind and label."""
    labels = {
        (studio_id, kind, fold(label)): label
        for studio_id, used in by_studio.items()
        for kind, label in sorted(used)
        if len(label) <= MAX_ID
    }
    rows = [
        plain(Term)(studio_id=studio_id, kind=kind, key=key, label=label)
        for (studio_id, kind, key), label in sorted(labels.items())
    ]
    insert_all(db, rows, "ON CONFLICT DO NOTHING")
