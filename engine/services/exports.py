"""Takes a studio's data out: lists as CSV, and everything about one member as JSON."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import count, starmap
from typing import Any
from uuid import UUID

from msgspec import defstruct, json
from sqlalchemy import Row, Select, Text, cast, delete, select
from sqlalchemy.orm import Session

from engine.content.stored import StoredBody, readable_body
from engine.core import Conflict, Lock, counted, lock_studio, raw
from engine.core.spreadsheets import csv_chunks
from engine.delivery.delivery_status import message_filters
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import end, enqueue, get_job, lock_job
from engine.jobs.running import update_job
from engine.journeys.history import FORGOTTEN, OUTCOMES
from engine.members.attributes import MEMBER_ATTRIBUTES
from engine.models import (
    Base,
    Event,
    ExportPart,
    Job,
    Journey,
    Json,
    Member,
    Message,
    Suppression,
    Workflow,
    count_rows,
    get_row,
    studio_id_of,
)
from engine.services.answers import answers_for_export
from engine.services.connection_data import notices_about
from engine.services.inbox.pictures import pictures_for_export
from engine.services.member_search import find_members
from engine.workflows.setup import definitions_of

_BATCH = 5000
# The language comes last, after the custom fields, so that the columns of earlier releases keep their places.
_ATTRIBUTES = [name for name in MEMBER_ATTRIBUTES if name != "language"]
_MEMBER_COLUMNS = [*_ATTRIBUTES, "unsubscribed_at", "bounced_at", "last_active_at", "texts_only"]
_WHO = (Member.external_id.label("member_id"), Member.email, Member.first_name, Member.last_name)
# Queues, working copies and secrets, which say nothing about the person.
_INTERNAL_TABLES = {"inputs", "set_asides", "backtest_samples", "distinct_pairs", "member_locations"}
_INTERNAL_COLUMNS = {
    *("scored_visits", "unannounced"),
    *("studio_id", "member_id", "stamps", "memory", "token", "inserted", "lease_until"),
    *("seed", "known", "announced", "dates_fired", "needs_geocoding", "history_length", "consent_state"),
    *("urgent_at", "priority", "edition", "design_id", "typing", "expected_email", "visit_days"),
}
_JOURNEYS = (
    select(Workflow.name.label("workflow"), Journey.version, *_WHO)
    .add_columns(Journey.status, Journey.reason, Journey.step_id.label("step"), Journey.started_at)
    .add_columns(Journey.wake_at.label("next_at"), Journey.converted_at, Journey.ended_at)
    .join_from(Journey, Member, Member.id == Journey.member_id)
    .join(Workflow, Workflow.id == Journey.workflow_id)
)
_MESSAGES = (
    select(Workflow.name.label("workflow"), *_WHO, Message.channel, Message.purpose, Message.status)
    .add_columns(Message.reason, Message.address.label("to"), Message.subject, Message.body)
    .add_columns(Message.provider, Message.created_at, Message.sent_at, Message.delivered_at)
    .add_columns(Message.opened_at, Message.clicked_at, Message.bounced_at, Message.undelivered_at)
    .join_from(Message, Member, Member.id == Message.member_id)
    .outerjoin(Journey, Journey.id == Message.journey_id)
    .outerjoin(Workflow, Workflow.id == Journey.workflow_id)
)
_Query = Select[*tuple[Any, ...]]


class Export(JobKind):
    """Writes a list as CSV into `export_parts`. A later attempt starts again. Progress is in rows."""

    name = "export"
    most_running = 4
    most_attempts = 3
    kept = timedelta(hours=1)

    listing: str  # members, journeys, messages or answers
    filters: dict[str, str]
    size: int = 0  # bytes
    downloaded: bool = False

    def run(self, session: Session, job: Job) -> None:
        query, key = self.query(session, job.created_at)
        total, definitions = count_rows(session, query.with_only_columns(key)), definitions_of(session)
        zone, fields, written = definitions.zone_of(), list(definitions.fields), 0

        def rows() -> Iterator[Sequence[Any]]:
            nonlocal written
            for cells in self._cells(session, query, key, fields):
                written += 1
                yield cells

        # The members' headings are the importer's field names, so the file imports again as it is.
        member_header = ["id", *_MEMBER_COLUMNS, "tags", *(f"fields.{field}" for field in fields), "language"]
        headings = query.get_execution_options().get("headings") or list(query.selected_columns.keys())
        header = member_header if self.listing == "members" else headings
        for number, text in enumerate(csv_chunks(header, rows(), zone)):
            update_job(session, job, done=written, total=total)
            if number == 0:
                session.execute(delete(ExportPart).filter_by(job_id=job.id))
            session.add(ExportPart(job_id=job.id, number=number, data=(data := text.encode())))
            session.commit()
            self.size += len(data)

    def _cells(self, session: Session, query: _Query, key: Any, fields: list[str]) -> Iterator[Sequence[Any]]:
        if self.listing == "members":
            return _member_cells(session, query, fields)
        if self.listing == "messages":
            return _message_cells(session, query)
        return (row[:-1] for rows in _in_batches(session, query, key) for row in rows)

    def query(self, session: Session, now: datetime) -> tuple[_Query, Any]:
        """Returns the list's rows and their key. Raises for filters that cannot be used."""
        if self.listing == "messages":
            return _MESSAGES.where(*message_filters(session, **self.filters)), Message.id
        if self.listing == "answers":
            return answers_for_export(session, self.filters.get("page", "")), Event.id
        if self.listing == "journeys":
            key = self.filters.get("workflow")
            of_one = [Journey.workflow_id == get_row(session, Workflow, key=key).id] if key else []
            return _JOURNEYS.where(*of_one), Journey.id
        found = find_members(session, now, **self.filters)
        if found.cut_short:
            raise Conflict("This search matches too many members to export. Narrow it, or clear it.")
        return found.query, Member.id

    def progress_text(self, job: Job) -> str:
        return f"Written {job.done:,} of {counted(job.total, 'row')}…" if job.done else "Counting the rows…"

    @classmethod
    def clean_up(cls, session: Session, job: Job) -> None:
        """Drops the filters, which may name a member, and the file unless it is whole."""
        job.data = {**job.data, "filters": {}}
        if job.status != "done":
            session.execute(delete(ExportPart).filter_by(job_id=job.id))


def start_export(session: Session, export: Export, actor: str, now: datetime) -> Job:
    export.query(session, now)  # before the lock, behind which events can queue
    # An erasure that is under way either finds this job, or ends before it starts.
    lock_studio(raw(session), Lock.INTAKE, studio_id_of(session), shared=True)
    return enqueue(session, export, f"export of {export.listing}", actor, created_at=now)


def begin_download(session: Session, job_id: UUID) -> Export:
    job = lock_job(session, get_job(session, job_id, Export).id, Job.status == "done")
    if job is None:
        raise Conflict("This export has no file to download.")
    job.data = {**job.data, "downloaded": True}
    return Export.of(job)


def file_of(session: Session, job_id: UUID) -> Iterator[bytes]:
    """Yields an export's parts. No transaction stays open while a slow download catches up."""
    query = "SELECT data FROM export_parts WHERE (studio_id, job_id, number) = (%s, %s, %s)"
    for number in count():
        # The ORM would have it sent in hexadecimal.
        part = raw(session).execute(query, [studio_id_of(session), job_id, number], binary=True).fetchone()
        session.rollback()
        if part is None:
            return
        yield part[0]


def discard_exports(session: Session, reason: str) -> None:
    """Fails all of the studio's exports, running or finished, which deletes their files."""
    exports = select(Job).where(Job.kind == Export.name, Job.error.is_(None)).order_by(Job.id)
    for job in session.scalars(exports.with_for_update(key_share=True)).all():
        end(session, Export, job, "failed", reason)


def _member_cells(session: Session, query: _Query, fields: list[str]) -> Iterator[Sequence[Any]]:
    """Reads columns rather than `Member` objects, which take several times as long to make."""
    stored = [name for name in _MEMBER_COLUMNS if name in Member.__table__.columns]
    names = ["external_id", *stored, "email_consent", "tags", "fields", "language"]
    as_text = {name: cast(getattr(Member, name), Text) for name in ("tags", "fields")}
    query = query.with_only_columns(*(as_text.get(name, getattr(Member, name)) for name in names))
    member_type = defstruct("ExportedMember", [*names, "id"])
    for rows in _in_batches(session, query, Member.id):
        found: dict[str, Any] = dict(zip(names, zip(*rows, strict=True), strict=False))
        # The others, such as `status`, are properties of `Member`, which need only these attributes.
        members = list(starmap(member_type, rows))
        details = (found.get(name) or map(getattr(Member, name).fget, members) for name in _MEMBER_COLUMNS)
        tags, stated = map(_tags_cell, found["tags"]), json.decode(f"[{','.join(found['fields'])}]")
        custom = ([values.get(field) for values in stated] for field in fields)
        yield from zip(found["external_id"], *details, tags, *custom, found["language"], strict=True)


def _message_cells(session: Session, query: _Query) -> Iterator[Sequence[Any]]:
    definitions, place = definitions_of(session), query.selected_columns.keys().index("body")
    for rows in _in_batches(session, query.add_columns(Message.inserted, Message.design_id), Message.id):
        for *cells, inserted, design_id, _ in rows:
            if design_id:
                cells[place] = readable_body(
                    raw(session), definitions, StoredBody(cells[place], inserted, design_id)
                )
            yield cells


def _in_batches(session: Session, query: _Query, key: Any) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Yields batches of the query's rows, each row ending with its key."""
    ordered, last = query.add_columns(key.label("position")).order_by(key).limit(_BATCH), UUID(int=0)
    while rows := session.execute(ordered.where(key > last)).all():
        yield rows
        last = rows[-1][-1]


@lru_cache(maxsize=1024)
def _tags_cell(stored: str) -> str:
    """Takes the tags as JSON, so that the many members with the same ones share the work."""
    return ", ".join(_quoted_tag(label) for _, label in sorted(json.decode(stored).items()))


def _quoted_tag(tag: str) -> str:
    return '"' + tag.replace('"', '""') + '"' if any(mark in tag for mark in ',;"') else tag


def everything_about(session: Session, member: Member) -> Json:
    """Returns the rows of every table that refers to the member, so a new table needs no change here."""
    whose = "t.member_id = %(member)s"
    found: Json = {
        "member": _rows(session, member, "members", "t.id = %(member)s")[0] | {"status": member.status}
    }
    for table in Base.metadata.sorted_tables:
        if "member_id" in table.columns and table.name not in _INTERNAL_TABLES:
            found[table.name] = _rows(session, member, table.name, whose)
    messages, definitions = (
        session.scalars(select(Message).filter_by(member_id=member.id)),
        definitions_of(session),
    )
    bodies = {message.id: readable_body(raw(session), definitions, message) for message in messages}
    found["messages"] = [row | {"body": bodies.get(row["id"], row["body"])} for row in found["messages"]]
    from_number = """t.member_id IS NULL AND t.address = (
        SELECT phone FROM members WHERE (studio_id, id) = (%(studio)s, %(member)s))"""
    found["replies"] = _rows(session, member, "replies", f"({whose} OR {from_number})")
    found["reply_pictures"] = pictures_for_export(session, (reply["id"] for reply in found["replies"]))
    found["notices"] = notices_about(session, member)
    journeys = "t.journey_id IN (SELECT id FROM journeys WHERE member_id = %(member)s)"
    found["history"] = _rows(session, member, "history", journeys)
    for row in found["history"]:
        if row["outcome"] == FORGOTTEN:
            row["note"] = f"{OUTCOMES[FORGOTTEN]}."
    names = {row.id: row.name for row in session.execute(select(Workflow.id, Workflow.name))}
    for journey in found["journeys"]:
        journey["workflow"] = names[journey["workflow_id"]]
    addresses = [address.lower() for address in (member.email, member.phone) if address]
    blocked = session.scalars(select(Suppression).where(Suppression.address.in_(addresses)))
    waiting = (
        """t.email = (SELECT lower(email) FROM members WHERE (studio_id, id) = (%(studio)s, %(member)s))"""
    )
    found["unmatched_events"] = _rows(session, member, "unmatched_events", waiting)
    found["suppressions"] = [
        {"address": s.address, "reason": s.reason, "created_at": s.created_at} for s in blocked
    ]
    return found


def _rows(session: Session, member: Member, table_name: str, test: str) -> list[Json]:
    table = Base.metadata.tables[table_name]
    names = [column.name for column in table.columns if column.name not in _INTERNAL_COLUMNS]
    columns, order = (
        ", ".join(f't."{name}"' for name in chosen) for chosen in (names, table.primary_key.columns.keys())
    )
    rows = raw(session).execute(
        f"SELECT {columns} FROM {table_name} t WHERE t.studio_id = %(studio)s AND {test} ORDER BY {order}",
        {"studio": member.studio_id, "member": member.id},
    )
    return [dict(zip(names, row, strict=True)) for row in rows]
