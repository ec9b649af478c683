"""Takes a planned file through the database, a short transaction at a time, for real or as a dry run."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from hashlib import sha256
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from psycopg import errors
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from engine.core import Lock, lock_studio, printable, raw, utcnow
from engine.core.values import MAX_TEXT
from engine.imports.currencies import overlooked_currency
from engine.imports.matching import MatchCache, MemberVanished
from engine.imports.options import MAX_ROWS, Counts, Options, RowProblem
from engine.imports.plan import Packed, Plan
from engine.imports.precedence import Precedence
from engine.imports.targets import KINDS
from engine.imports.writing import PartWriter
from engine.jobs.bursts import note_burst
from engine.jobs.running import update_job
from engine.models import (
    Import,
    ImportPart,
    ImportProblem,
    Job,
    Studio,
    insert_all,
    plain,
    scope_to,
    studio_id_of,
)
from engine.services.definitions import save_studio
from engine.workflows.setup import definitions_of

MOST_WARNINGS = 1000
_PREVIEWED = 100
# Parts have different members, so one can be prepared while the database writes another.
THREADS = 3
_RACES = (errors.DeadlockDetected, errors.UniqueViolation, MemberVanished)
_TRIES = 5


def new_import(session: Session, kind: str, file_name: str, data: bytes, saved_at: datetime | None) -> Import:
    """Returns an unsaved import. A file that was imported before keeps the `as_of` that it had then."""
    digest, now = sha256(data).hexdigest(), utcnow()
    first = session.scalar(
        select(func.min(Import.as_of)).where(Import.digest == digest, Import.started_at.is_not(None))
    )
    as_of = min(filter(None, (now, saved_at, first)))
    return Import(kind=kind, file_name=printable(file_name, 200), digest=digest, as_of=as_of)


def plan_import(session: Session, kind: str, data: bytes, options: Options) -> Plan:
    """Reads the file. Commits first, since that takes long."""
    definitions = definitions_of(session)
    last = select(Import.remembered, Import.options).join(Import.job).where(Job.status == "done")
    last = last.where(Import.kind == kind, Import.started_at.is_not(None))
    rows = session.execute(last.order_by(Import.id.desc()).limit(20))
    earlier = [(remembered, chosen.get("meanings", {})) for remembered, chosen in rows]
    overlooked = overlooked_currency(session, definitions.studio) if kind == "orders" else None
    session.commit()
    today = utcnow().astimezone(ZoneInfo(definitions.studio.timezone)).date()
    return Plan(kind, data, options, definitions, today, earlier, overlooked)


def save_plan(session: Session, job: Job, plan: Plan) -> None:
    settled = msgspec.structs.replace(plan.options, mapping=plan.mapping, state=plan.state, sheet=plan.sheet)
    settled = msgspec.structs.replace(
        settled, amounts=plan.amounts, prices=plan.prices, meanings=plan.meanings
    )
    update_job(session, job, total=plan.row_count)
    options = msgspec.to_builtins(settled)
    update_import(session, job, options=options, remembered=plan.to_remember, columns=plan.columns)


class ImportRun:
    """Imports a file part by part. With `write` false it only counts, and keeps the first problems."""

    def __init__(self, session: Session, job: Job, plan: Plan, as_of: datetime, *, write: bool) -> None:
        self.session, self.job, self.plan, self.write = session, job, plan, write
        self.database, self.studio_id = session.get_bind(), studio_id_of(session)
        self.precedence, self.match_cache = Precedence(as_of), MatchCache(self.studio_id)

    def run(self, on_progress: Callable[[Counts], None] = lambda _: None) -> None:
        """Imports the parts that no earlier attempt committed. The caller ends the job, and commits."""
        session, job, notes = self.session, self.job, self.plan.notes
        done = set(session.scalars(select(ImportPart.number).where(ImportPart.import_id == job.id)))
        if self.write and (currency := self.plan.new_currency):
            save_studio(session, session.get_one(Studio, self.studio_id), {"currency": currency}, utcnow())
        if not done:
            update_job(session, job, done=0)
            update_import(session, job, counts=msgspec.to_builtins(Counts(warnings=len(notes))))
            session.execute(delete(ImportProblem).where(ImportProblem.import_id == job.id))
            _store(session, job, notes[:MOST_WARNINGS])
        session.commit()
        by_id, by_email, others = (
            [part for part in parts if part[0] not in done] for parts in self.plan.parts()
        )
        self._import_parts(by_id, THREADS, on_progress)
        if self.write and (by_email or others):
            # No unique index stops two imports from each creating the same member without an id.
            lock_studio(raw(session), Lock.IMPORT, self.studio_id)
        self._import_parts(by_email, THREADS, on_progress)
        self._import_parts(others, 1, on_progress)

    def _import_parts(self, parts: list[Packed], threads: int, on_progress: Callable[[Counts], None]) -> None:
        with ThreadPoolExecutor(threads) as pool:
            for counts in pool.map(self._import_part, parts):
                on_progress(counts)
                if len(parts) > 1:
                    note_burst()

    def _import_part(self, packed: Packed) -> Counts:
        """Imports one part and adds it to the counts, in one transaction."""
        with Session(self.database) as session:
            scope_to(session, self.studio_id)
            part = self._process(session, packed)
            update_job(session, self.job, done=Job.done + part.counts.rows)
            counts = msgspec.convert(session.scalar(select(Import.counts).filter_by(id=self.job.id)), Counts)
            most_warnings, most_rejected = (
                (MOST_WARNINGS, MAX_ROWS) if self.write else (_PREVIEWED, _PREVIEWED)
            )
            warnings = [problem for problem in part.problems if not problem.rejected]
            rejected = [problem for problem in part.problems if problem.rejected]
            _store(session, self.job, warnings[: max(0, most_warnings - counts.warnings)])
            _store(session, self.job, rejected[: max(0, most_rejected - counts.rejected)])
            counts.add(part.counts)
            update_import(session, self.job, counts=msgspec.to_builtins(counts))
            if self.write:
                row = plain(ImportPart)(
                    studio_id=self.studio_id,
                    import_id=self.job.id,
                    number=packed[0],
                    member_ids=list(map(str, part.members)),
                )
                insert_all(raw(session), [row])
            session.commit()
            return counts

    def _process(self, session: Session, packed: Packed, tries: int = _TRIES) -> PartWriter:
        plan, match_cache = self.plan, self.match_cache
        try:
            part = PartWriter(
                session,
                KINDS[plan.kind],
                plan.read(packed),
                plan.state,
                self.precedence,
                match_cache,
                utcnow(),
            )
            if self.write:
                part.write()
                match_cache.note_written(part.new_members.values())
            else:
                session.rollback()
                match_cache.note_unwritten(part.members.values(), plan.by_email)
            return part
        except _RACES:
            # A live event created, or staff erased, one of these members at the same moment.
            session.rollback()
            if tries == 1:
                raise
            match_cache.forget()
            return self._process(session, packed, tries - 1)


def update_import(session: Session, job: Job, **values: Any) -> None:
    """Sets columns of the job's import. Call `update_job` first, in the same transaction."""
    session.execute(update(Import).filter_by(id=job.id).values(values))


def _store(session: Session, job: Job, problems: list[RowProblem]) -> None:
    rows = [
        plain(ImportProblem)(
            studio_id=studio_id_of(session),
            import_id=job.id,
            rejected=problem.rejected,
            row=problem.row,
            reason=problem.reason,
            external_id=problem.member_id,
            cells=[printable(cell, MAX_TEXT * 20) for cell in problem.cells],
        )
        for problem in problems
    ]
    insert_all(raw(session), rows)
