"""An upload's life: checked by a worker, reviewed by staff, then imported by a worker."""

import logging
from collections import deque
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from engine.database import Connection
from engine.errors import Conflict, Invalid
from engine.formats import show, show_time
from engine.imports import running
from engine.imports.members import settle_status
from engine.imports.options import Options, refuse_oversize
from engine.imports.plan import Plan
from engine.imports.records import FIRST_STATES, settle_state
from engine.imports.targets import KINDS
from engine.models.base import Json, new_id, utcnow
from engine.models.imports import WORKING, Import, ImportFile, ImportPart, ImportProblem
from engine.text import printable

# A run reports after each part, but not while it reads the file.
SILENCE = timedelta(minutes=3)
UPLOADS_KEPT, PROBLEMS_KEPT = timedelta(days=1), timedelta(days=30)
_MOST_ATTEMPTS = 3
_INTERRUPTED = (
    "The import was interrupted. Import the file again: rows that are in already will not be doubled."
)

log = logging.getLogger(__name__)


def upload(
    session: Session, kind: str, file_name: str, data: bytes, saved_at: datetime | None, actor: str
) -> Import:
    refuse_oversize(len(data))
    job = running.new_import(session, kind, file_name, data, saved_at, actor)
    session.add(job)
    session.flush()
    session.add(ImportFile(import_id=job.id, data=data))
    return job


def revise(session: Session, job: Import, options: Options) -> None:
    """Takes a locked row, as do `confirm` and `stop`."""
    if job.status not in ("checking", "ready"):
        raise Conflict("This import has already started.")
    job.options = msgspec.to_builtins(options)
    _queue(session, job, "checking")


def confirm(session: Session, job: Import) -> None:
    if job.status != "ready":
        raise Conflict(
            "This file is still being checked."
            if job.status == "checking"
            else "This import has already started."
        )
    if job.review["blocked"]:
        raise Conflict("Answer the questions about this file first.")
    job.started_at = utcnow()
    _queue(session, job, "importing")


def stop(session: Session, job: Import) -> None:
    if job.started_at is None:
        session.delete(job)
    elif job.finished_at:
        raise Conflict("This import has already ended.")
    else:
        running.finish(session, job.id, "failed", "It was stopped. The rows counted here were imported.")


def _queue(session: Session, job: Import, status: str) -> None:
    job.status, job.run, job.attempts, job.counts, job.touched_at = status, None, 0, {}, utcnow()
    session.execute(delete(ImportProblem).where(ImportProblem.import_id == job.id))


def work(session: Session, import_id: UUID) -> None:
    """Does whatever the import is waiting for, unless another run is at it. Commits."""
    if (job := _claim(session, import_id)) is None:
        return
    try:
        data = session.scalar(select(ImportFile.data).where(ImportFile.import_id == job.id))
        if data is None or job.attempts > _MOST_ATTEMPTS:
            raise Invalid.at("", _INTERRUPTED)
        plan = running.plan_import(session, job, data, msgspec.convert(job.options, Options))
        del data
        running.note_plan(session, job, plan)
        session.commit()
        if job.status == "checking":
            _check(session, job, plan)
        else:
            deque(running.carry_out(session, job, plan), maxlen=0)
    except running.Superseded:
        session.rollback()
    except Exception as error:
        session.rollback()
        if not isinstance(error, Invalid):
            log.exception("Import %s failed", import_id)
        running.finish(session, job.id, "failed", str(error) if isinstance(error, Invalid) else _INTERRUPTED)
    session.commit()


def _claim(session: Session, import_id: UUID) -> Import | None:
    now = utcnow()
    job = session.scalar(
        update(Import)
        .where(Import.id == import_id, Import.status.in_(WORKING))
        .where(or_(Import.run.is_(None), Import.touched_at < now - SILENCE))
        .values(run=new_id(), touched_at=now, attempts=Import.attempts + 1)
        .returning(Import),
        execution_options={"populate_existing": True},
    )
    if job:
        session.expunge(job)
    session.commit()
    return job


def _check(session: Session, job: Import, plan: Plan) -> None:
    session.execute(delete(ImportProblem).where(ImportProblem.import_id == job.id))
    blocked = bool(plan.faults or plan.questions)
    if not blocked:
        running.rehearse(session, job, plan)
    review = {
        "blocked": blocked,
        "faults": plan.faults,
        "doubts": [
            msgspec.to_builtins(doubt) | {"value": printable(doubt.value, 80)} for doubt in plan.doubts
        ],
        "samples": {name: [printable(v, 60) for v in found[:3]] for name, found in plan.samples.items()},
        "sheets": plan.sheet_names,
        "state": plan.state,
        "first_rows": [] if blocked else [_as_read(plan, job.as_of, *row) for row in plan.first_rows],
    }
    running.update_job(session, job, status="ready", run=None, review=review)


def _as_read(plan: Plan, as_of: datetime, row: int, cells: list[str]) -> Json:
    entry, studio = plan.reader.read(row, cells), plan.definitions.studio
    if plan.kind == "members":
        settle_status(entry.member, plan.state)
    else:
        settle_state(KINDS[plan.kind], entry.record, plan.state, as_of)
        entry.record.setdefault("state", FIRST_STATES[KINDS[plan.kind]])
        entry.member["member_id"] = entry.member.pop("id", None)

    def shown(name: str, value: Any) -> str:
        if isinstance(value, datetime):
            local = value.astimezone(plan.reader.zone)
            return f"{show(local.date(), plan.reader.zone, studio)}, {show_time(local, studio)}"
        if name.startswith("fields.") and plan.targets[name].type == "date":
            value = date.fromisoformat(value)
        value = ", ".join(value) if isinstance(value, list) else value
        return printable(show(value, plan.reader.zone, studio, as_money=isinstance(value, Decimal)), 80)

    return {name: shown(name, value) for name, value in (entry.member | entry.record).items()}


def member_ids_of(session: Session, job: Import) -> set[UUID]:
    parts = session.scalars(select(ImportPart.member_ids).where(ImportPart.import_id == job.id))
    return {UUID(member_id) for part in parts for member_id in part}


def unattended(db: Connection, now: datetime) -> list[tuple[UUID, UUID]]:
    """Imports of any studio whose wake-up was lost or whose run died, each after its studio."""
    query = """SELECT studio_id, id FROM imports
               WHERE finished_at IS NULL AND status = ANY(%s) AND (run IS NULL OR touched_at < %s)"""
    return db.execute(query, [list(WORKING), now - SILENCE]).fetchall()


def drop_old(db: Connection, now: datetime) -> None:
    """Files and rejected rows hold people's details, so they are not kept for long."""
    db.execute("DELETE FROM imports WHERE started_at IS NULL AND touched_at < %s", [now - UPLOADS_KEPT])
    db.execute(
        """DELETE FROM import_problems p USING imports i
           WHERE (p.studio_id, p.import_id) = (i.studio_id, i.id) AND i.finished_at < %s""",
        [now - PROBLEMS_KEPT],
    )
