"""What staff are shown of a file: how it was read, and what was wrong with it."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from tempfile import TemporaryFile
from typing import Any

import msgspec
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from engine.core import printable
from engine.core.spreadsheets import csv_chunks, unguarded
from engine.events.record_states import FIRST_STATES
from engine.imports.members import resolve_status
from engine.imports.plan import Plan
from engine.imports.reading import ParsedRow
from engine.imports.records import resolve_state
from engine.imports.sale_lines import is_return
from engine.imports.targets import KINDS
from engine.models import Import, ImportProblem, Json, show, show_time


def review_of(plan: Plan, as_of: datetime) -> Json:
    return {
        "blocked": plan.is_blocked,
        "faults": plan.faults,
        "doubts": [msgspec.to_builtins(q) | {"value": printable(q.value, 80)} for q in plan.all_questions],
        "samples": {name: [printable(v, 60) for v in found[:3]] for name, found in plan.samples.items()},
        "consent": msgspec.to_builtins(plan.values_of_consent),
        "sheets": plan.sheet_names,
        "first_rows": None if plan.is_blocked else _first_rows(plan, as_of),
    }


def _first_rows(plan: Plan, as_of: datetime) -> Json:
    parsed_rows = (plan.reader.read(*row) for row in plan.first_rows)
    rows = [_resolved(plan, parsed, as_of) for parsed in parsed_rows if not parsed.rejection]
    names = [name for name in plan.targets if any(name in row for row in rows)]
    return {
        "headings": [plan.targets[name].label for name in names],
        "rows": [[_shown(plan, name, row.get(name)) for name in names] for row in rows],
    }


def _resolved(plan: Plan, parsed: ParsedRow, as_of: datetime) -> Json:
    if plan.kind == "members":
        resolve_status(parsed.member, plan.state)
        return parsed.member
    resolve_state(KINDS[plan.kind], parsed.record, plan.state, as_of)
    member = {"member_id" if name == "id" else name: value for name, value in parsed.member.items()}
    row: Json = {"state": FIRST_STATES[KINDS[plan.kind]]} | member | parsed.record
    if plan.kind == "orders" and is_return(row):
        return row | {"state": "refunded", "total": row.get("total") and abs(row["total"])}
    is_no_show = row.pop("no_show", False) and row["state"] == "booked"
    return row | {"state": "no-show"} if is_no_show else row


def _shown(plan: Plan, name: str, value: Any) -> str:
    zone, studio = plan.reader.zone, plan.definitions.studio
    if isinstance(value, datetime):
        local = value.astimezone(zone)
        day = show(local.date(), zone, studio)
        return f"{day}, {show_time(local, studio)}" if local.hour or local.minute else day
    if isinstance(value, str) and plan.targets[name].type == "date":
        value = date.fromisoformat(value)
    value = ", ".join(value) if isinstance(value, list) else value
    return printable(show(value, zone, studio, as_money=isinstance(value, Decimal)), 80)


def problems_of(job: Import, rejected: bool) -> Select[ImportProblem]:
    query = select(ImportProblem).where(ImportProblem.import_id == job.id, ImportProblem.rejected == rejected)
    return query.order_by(ImportProblem.row)


def problems_csv(session: Session, job: Import, rejected: bool) -> Iterator[str]:
    """Writes the rows as they came, so that the download can be corrected and imported."""
    found = session.scalars(problems_of(job, rejected), execution_options={"yield_per": 1000})
    rows = ([problem.row, problem.reason, *map(unguarded, problem.cells)] for problem in found)
    # Written out first, so that a slow download holds no database connection.
    with TemporaryFile("w+", encoding="utf-8", newline="") as file:
        file.writelines(csv_chunks(["Row", "Problem", *job.columns], rows))
        session.rollback()
        file.seek(0)
        yield from iter(lambda: file.read(2**18), "")
