"""What followed a studio's messages in a period: in all, and by month, workflow and location."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

from dateutil.relativedelta import relativedelta
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import DAY, raw
from engine.models import Term, studio_id_of
from engine.models.attributions import BOOKING, PURCHASE, RECOVERY, VISIT
from engine.workflows.setup import definitions_of

# The ends of a period that has none. They leave room for calendar arithmetic.
EARLIEST, LATEST = date(1900, 1, 1), date(2999, 12, 31)
# Stands for a missing location in an address, where a blank would mean every location.
NO_LOCATION = "(none)"

# Whole months come from their own rows, and the days at either end from theirs.
_SUMS = """
    SELECT {columns} kind, sum(count), sum(priced), sum(amount) FROM (
        SELECT *, date_trunc('month', day::timestamp)::date AS month FROM attribution_totals
        WHERE studio_id = %(studio)s AND count > 0 {filters} AND (
            unit = 'month' AND day >= %(first_month)s AND day < %(after_months)s
            OR unit = 'day' AND day >= %(first)s AND day < least(%(first_month)s, %(after)s)
            OR unit = 'day' AND day >= greatest(%(after_months)s, %(first_month)s) AND day < %(after)s)) t
    GROUP BY {groups} kind"""


@dataclass
class Figures:
    """Nothing is in two of the amounts, or under two workflows, so all of them can be added up."""

    purchases: int = 0
    revenue: Decimal = Decimal(0)  # of the purchases, after refunds
    recovered: int = 0
    recovered_amount: Decimal = Decimal(0)
    visits: int = 0
    bookings: int = 0
    unpriced: int = 0  # purchases and recovered payments whose amount is unknown, or in another currency

    @property
    def total(self) -> Decimal:
        return self.revenue + self.recovered_amount

    def add(self, kind: str, count: int, priced: int, amount: Decimal) -> None:
        if kind == PURCHASE:
            self.purchases, self.revenue = self.purchases + count, self.revenue + amount
        elif kind == RECOVERY:
            self.recovered, self.recovered_amount = self.recovered + count, self.recovered_amount + amount
        self.visits += count * (kind == VISIT)
        self.bookings += count * (kind == BOOKING)
        self.unpriced += (count - priced) * (kind in (PURCHASE, RECOVERY))


@dataclass
class Breakdown:
    """Months come newest first, and the others with the most money first. None has only zeros."""

    whole: Figures = field(default_factory=Figures)
    months: dict[date, Figures] = field(default_factory=lambda: defaultdict(Figures))
    workflows: dict[UUID, Figures] = field(default_factory=lambda: defaultdict(Figures))
    locations: dict[str, Figures] = field(
        default_factory=lambda: defaultdict(Figures)
    )  # by name, or NO_LOCATION


def figures_between(session: Session, first: date, last: date, workflow_id: UUID | None = None) -> Figures:
    """The days are the studio's, and both count."""
    figures = Figures()
    for sums in sums_between(session, first, last, workflow_id, None, "", ""):
        figures.add(*sums)
    return figures


def breakdown_between(
    session: Session, first: date, last: date, workflow_id: UUID | None = None, location: str | None = None
) -> Breakdown:
    found, names = Breakdown(), location_names(session)
    columns = "month, workflow_id, location,"
    groups = "GROUPING SETS (month, workflow_id, location),"
    for month, workflow, place, *sums in sums_between(
        session, first, last, workflow_id, location, columns, groups
    ):
        if month:
            found.whole.add(*sums)
            found.months[month].add(*sums)
        elif workflow:
            found.workflows[workflow].add(*sums)
        else:
            found.locations[names.get(place, place)].add(*sums)
    found.months = dict(sorted(found.months.items(), reverse=True))
    found.workflows = dict(sorted(found.workflows.items(), key=_largest_first))
    found.locations = dict(sorted(found.locations.items(), key=_largest_first))
    return found


def location_names(session: Session) -> dict[str, str]:
    """The name to show for each stored location. A renamed one's earlier names lead to its present name."""
    used = {term.key: term.label for term in session.scalars(select(Term).filter_by(kind="location"))}
    saved = {key: place.name for key, place in definitions_of(session).locations_by_name.items()}
    return used | saved | {"": NO_LOCATION}


def stored_locations(session: Session, name: str) -> list[str]:
    return [""] if name == NO_LOCATION else definitions_of(session).names_of_location(name)


def _largest_first(item: tuple[Any, Figures]) -> tuple[Decimal, int, int, Any]:
    key, figures = item
    return -figures.total, -figures.visits, -figures.bookings, key


def sums_between(
    session: Session,
    first: date,
    last: date,
    workflow_id: UUID | None,
    location: str | None,
    columns: str,
    groups: str,
) -> list[tuple[Any, ...]]:
    first, after = min(max(first, EARLIEST), LATEST), min(last, LATEST) + DAY
    params = {
        "studio": studio_id_of(session),
        "first": first,
        "after": after,
        "first_month": first - DAY + relativedelta(months=1, day=1),
        "after_months": after.replace(day=1),
        "workflow": workflow_id,
        "locations": location and stored_locations(session, location),
    }
    filters = " AND workflow_id = %(workflow)s" * bool(workflow_id)
    filters += " AND location = ANY(%(locations)s)" * bool(location)
    return (
        raw(session).execute(_SUMS.format(columns=columns, groups=groups, filters=filters), params).fetchall()
    )
