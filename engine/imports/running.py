"""Takes a planned file through the database, a short transaction at a time, for real or as a rehearsal."""

from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
from psycopg import errors
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from engine.database import raw
from engine.errors import Conflict
from engine.imports.matching import Acquaintance, MemberVanished
from engine.imports.options import Options
from engine.imports.plan import Plan
from engine.imports.precedence import Precedence
from engine.imports.tally import Counts, Remark
from engine.imports.targets import KINDS
from engine.imports.writing import Part
from engine.models.base import utcnow
from engine.models.imports import Import, ImportFile, ImportPart, ImportProblem
from engine.models.rows import insert_all, plain
from engine.models.tenancy import studio_id_of
from engine.text import printable
from engine.values import MAX_TEXT
from engine.workflows.setup import definitions_of

MOST_WARNINGS = 1000
_PROBLEMS_PREVIEWED = 100
_RACES = (errors.DeadlockDetected, errors.UniqueViolation, MemberVanished)
_TRIES = 5


class Superseded(Conflict):
    """The import was stopped, or another run has taken it over."""


def new_import(
    session: Session, kind: str, file_name: str, data: bytes, saved_at: datetime | None, actor: str
) -> Import:
    """Not yet added to the session. A file that was imported before knows no more now than it did then."""
    digest, now = sha256(data).hexdigest(), utcnow()
    first = session.scalar(
        select(func.min(Import.as_of)).where(Import.digest == digest, Import.started_at.is_not(None))
    )
    as_of = min(filter(None, (now, saved_at, first)))
    return Import(kind=kind, file_name=printable(file_name, 200), digest=digest, as_of=as_of, actor=actor)


def plan_import(session: Session, job: Import, data: bytes, options: Options) -> Plan:
    """Commits before the long read."""
    definitions = definitions_of(session)
    last = select(Import.remembered).where(Import.kind == job.kind, Import.status == "done")
    earlier = list(session.scalars(last.order_by(Import.id.desc()).limit(20)))
    session.commit()
    today = utcnow().astimezone(ZoneInfo(definitions.studio.timezone)).date()
    return Plan(job.kind, data, options, definitions, today, earlier)


def note_plan(session: Session, job: Import, plan: Plan) -> None:
    settled = msgspec.structs.replace(plan.options, mapping=plan.mapping, state=plan.state, sheet=plan.sheet)
    update_job(
        session,
        job,
        options=msgspec.to_builtins(settled),
        remembered=plan.to_remember,
        columns=plan.columns,
        row_count=plan.row_count,
    )


def rehearse(session: Session, job: Import, plan: Plan) -> Counts:
    """Counts what importing would do, and keeps the first problems."""
    counts, kept = _counts_before(plan), {False: plan.notes[:_PROBLEMS_PREVIEWED], True: []}
    for _, part in _parts(session, job, plan, write=False):
        counts.add(part.counts)
        for remark in part.remarks:
            if len(kept[remark.rejected]) < _PROBLEMS_PREVIEWED:
                kept[remark.rejected].append(remark)
        _report(session, job, counts)
        session.commit()
    _report(session, job, counts)
    _store(session, job, kept[False] + kept[True])
    return counts


def carry_out(session: Session, job: Import, plan: Plan) -> Iterator[Counts]:
    """Goes on after the last part that was committed, and yields the counts after each."""
    done = session.scalar(select(func.count(ImportPart.number)).where(ImportPart.import_id == job.id)) or 0
    counts = msgspec.convert(job.counts, Counts) if done else _counts_before(plan)
    for number, part in _parts(session, job, plan, write=True, skip=done):
        room = max(0, MOST_WARNINGS - counts.warnings)
        counts.add(part.counts)
        _report(session, job, counts)
        warnings = [remark for remark in part.remarks if not remark.rejected]
        _store(session, job, [remark for remark in part.remarks if remark.rejected] + warnings[:room])
        session.add(ImportPart(import_id=job.id, number=number, member_ids=list(map(str, part.members))))
        session.commit()
        yield counts
    _report(session, job, counts)
    _store(session, job, plan.notes[:MOST_WARNINGS])
    finish(session, job.id, "done")
    session.commit()


def finish(session: Session, import_id: UUID, status: str, error: str | None = None) -> None:
    """Stops any run, and drops the file and what was shown of it."""
    ended: dict[str, Any] = {
        "status": status,
        "error": error,
        "review": {},
        "run": None,
        "finished_at": utcnow(),
    }
    session.execute(update(Import).where(Import.id == import_id, Import.finished_at.is_(None)).values(ended))
    session.execute(delete(ImportFile).where(ImportFile.import_id == import_id))


def _counts_before(plan: Plan) -> Counts:
    return Counts(warnings=len(plan.notes))


def _parts(
    session: Session, job: Import, plan: Plan, *, write: bool, skip: int = 0
) -> Iterator[tuple[int, Part]]:
    """A written part is not yet committed."""
    precedence, acquaintance = Precedence(job.as_of), Acquaintance(studio_id_of(session))
    for number, entries in plan.parts(skip):
        for tries_left in reversed(range(_TRIES)):
            try:
                part = Part(
                    session, KINDS[plan.kind], entries, plan.state, precedence, acquaintance, utcnow()
                )
                if write:
                    part.write()
                    acquaintance.note_written(part.new_members.values())
                else:
                    session.rollback()
                    acquaintance.note_unwritten(part.members.values(), plan.by_email)
                break
            except _RACES:
                # A live event created, or staff erased, one of these members at the same moment.
                session.rollback()
                if not tries_left:
                    raise
                acquaintance.forget()
                entries = [plan.reader.read(entry.row, entry.cells) for entry in entries]
        yield number, part


def _report(session: Session, job: Import, counts: Counts) -> None:
    update_job(session, job, counts=msgspec.to_builtins(counts))


def update_job(session: Session, job: Import, **values: Any) -> None:
    """`job` is outside the session, so its `run` stays that of this run."""
    mine = update(Import).where(Import.id == job.id, Import.run == job.run)
    if not session.scalar(mine.values(touched_at=utcnow(), **values).returning(Import.id)):
        raise Superseded("The import was stopped in the admin.")


def _store(session: Session, job: Import, remarks: list[Remark]) -> None:
    rows = [
        plain(ImportProblem)(
            studio_id=studio_id_of(session),
            import_id=job.id,
            rejected=remark.rejected,
            row=remark.row,
            reason=remark.reason,
            external_id=remark.member_id,
            cells=[printable(cell, MAX_TEXT * 20) for cell in remark.cells],
        )
        for remark in remarks
    ]
    insert_all(raw(session), rows)
