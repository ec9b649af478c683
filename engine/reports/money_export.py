"""What followed messages, as spreadsheet rows: one for each month, workflow and location."""

from collections import defaultdict
from datetime import date
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Session

from engine.models import Workflow, rows_by_id
from engine.reports.money import NO_LOCATION, Figures, location_names, sums_between
from engine.workflows.setup import definitions_of

_FIGURES = ("purchases", "revenue", "recovered", "recovered_amount", "visits", "bookings", "unpriced")
HEADINGS = ("month", "kind", "name", "location", "currency", *_FIGURES)


def rows_between(
    session: Session, first: date, last: date, workflow_id: UUID | None, location: str | None
) -> list[list[Any]]:
    names, cells = location_names(session), defaultdict[tuple[date, UUID, str], Figures](Figures)
    columns = "month, workflow_id, location,"
    for month, key, place, *sums in sums_between(
        session, first, last, workflow_id, location, columns, columns
    ):
        cells[month, key, names.get(place, place)].add(*sums)
    workflows = rows_by_id(session, Workflow, {key for _, key, _ in cells})
    currency = definitions_of(session).studio.currency
    return sorted(
        [
            f"{month:%Y-%m}",
            "campaign" if workflows[key].is_campaign else "workflow",
            workflows[key].name,
            "" if place == NO_LOCATION else place,
            currency,
            *(getattr(figures, name) for name in _FIGURES),
        ]
        for (month, key, place), figures in cells.items()
    )
