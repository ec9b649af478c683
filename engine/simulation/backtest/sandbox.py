"""A batch that keeps everything in memory, so the engine can run a draft without changing anything."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from engine.conditions.facts import Facts
from engine.conditions.queries import Verdict, evaluate
from engine.conditions.sql import Compiled
from engine.content.layout import email_text
from engine.content.text import Rendered
from engine.content.timetable import Timetable
from engine.core import Connection, preparing
from engine.core.values import START_OF_TIME
from engine.journeys.batch import Batch, RecordKey
from engine.journeys.downtime import Downtime
from engine.models import (
    RECORD_MODELS,
    Definitions,
    Json,
    Member,
    Message,
    Record,
    Refusal,
    Workflow,
    insert_all,
    plain,
)
from engine.workflows.setup import LiveWorkflow, Setup

_WORTH_A_COPY = 100  # rows
# For each table of records, the clause with which a row replaces its earlier self.
_REPLACING = {
    model.__tablename__: "ON CONFLICT (member_id, external_id) DO UPDATE SET "
    + ", ".join(
        f'"{one.name}" = excluded."{one.name}"' for one in model.__table__.columns if not one.primary_key
    )
    for model in RECORD_MODELS.values()
}
_TABLE_OF = {plain(model): model.__tablename__ for model in RECORD_MODELS.values()}
_MessageRow, _RefusalRow = plain(Message), plain(Refusal)


def setup_with_only(workflow: Workflow, document: Json, definitions: Definitions) -> Setup:
    """Returns a set-up in which this valid document has always been live, and no other workflow has."""
    always = [(START_OF_TIME, "active")]
    live = LiveWorkflow(workflow.id, workflow.key, workflow.name, "active", 0, document, always)
    # A fresh cache of compiled conditions: the studio's own is keyed by identity, and outlives this document.
    return Setup(replace(definitions, compiled={}), {workflow.id: live})


class Sandbox(Batch):
    """A batch that keeps nothing. Its conditions read temporary tables, which hold only the replayed records."""

    def __init__(self, db: Connection, setup: Setup) -> None:
        super().__init__(db, [setup], Downtime())
        [self.studio] = self.studios.values()
        self.evidence = None
        self.refusals: Counter[str] = Counter()
        self.messages: dict[UUID, list[Message]] = defaultdict(list)  # by member, until they are sent
        # By table and member, then by the record's own id.
        self._unwritten: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
        self._written: set[tuple[str, int]] = set()
        self._shadowed: set[str] = set()

    def touch(self, row: Any) -> None:
        if table := _TABLE_OF.get(type(row)):
            self._unwritten[table, row.member_id.int][row.external_id] = row

    def add(self, row: Any) -> None:
        if type(row) is _MessageRow:
            self.messages[row.member_id].append(row)
        elif type(row) is _RefusalRow:
            self.refusals[row.reason] += 1
        else:
            self.touch(row)

    def to_store(self, body: Rendered, definitions: Definitions) -> Rendered:
        """Keeps no design. A designed email becomes its text part, marked as one value so that it stays as it is."""
        if not body.design:
            return body
        return Rendered(text := email_text(definitions, body), [0, len(text)])

    def timetables(self, topic: tuple[Any, ...], readers: list[tuple[Member, datetime]]) -> list[Timetable]:
        """Lists no classes, as the bookings here are only those of the members being replayed."""
        return [()] * len(readers)

    def records(self, kind: str, keys: Sequence[RecordKey]) -> list[Record | None]:
        """Finds no record, as one that has not been replayed does not exist yet."""
        return [None] * len(keys)

    def write(self) -> None:
        raise NotImplementedError("A sandbox keeps nothing.")

    def evaluate(self, condition: Compiled, subjects: list[Facts]) -> list[Verdict]:
        if "staff_tasks" in condition.tables - self._shadowed:
            # It stays empty, as the real tasks include those that the workflow itself went on to make.
            self.db.execute("CREATE TEMP TABLE staff_tasks (LIKE staff_tasks)")
            self._shadowed.add("staff_tasks")
        tables = condition.tables & _REPLACING.keys()
        for table in tables - self._shadowed:
            self.db.execute(f"CREATE TEMP TABLE {table} (LIKE {table}, PRIMARY KEY (member_id, external_id))")
            self._shadowed.add(table)
        with preparing(self.db):
            for table in tables:
                self._write_records(table, subjects)
            return evaluate(self.db, condition, subjects)

    def _write_records(self, table: str, subjects: list[Facts]) -> None:
        """A condition reads only its subject's own records, and many members are never a subject."""
        first: list[Any] = []
        later: list[Any] = []
        for facts in subjects:
            if rows := self._unwritten.pop(owner := (table, facts.member.id.int), None):
                (later if owner in self._written else first).extend(rows.values())
                self._written.add(owner)
        if len(first) < _WORTH_A_COPY:
            first, later = [], first + later
        insert_all(self.db, first)
        insert_all(self.db, later, _REPLACING[table])


@contextmanager
def sandbox(db: Connection, setup: Setup) -> Iterator[Sandbox]:
    """Yields a sandbox and then rolls back. It hides the real record tables, so read those first."""
    with db.transaction(force_rollback=True):
        # The temporary tables have no statistics.
        db.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
        yield Sandbox(db, setup)
