"""Counts the figures from `member_progress`, in one pass. Each count names the group that lists its members."""

from datetime import date, datetime

import msgspec
from dateutil.relativedelta import relativedelta
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from engine.core import DAY
from engine.models import IntroOffer, MemberProgress, count_rows
from engine.reports.at_risk import AtRiskGroup
from engine.reports.figures.coverage import RecordedHistory, covers
from engine.reports.figures.groups import (
    ACTIVE_DAYS,
    COMPARED_DAYS,
    ActiveMembers,
    Cohort,
    IntroBuyers,
    Outcome,
    ProgressGroup,
    RateGroup,
    SecondVisits,
    Visitors,
    month_end,
)
from engine.reports.figures.intro_offer import names_with
from engine.reports.figures.progress import MONTHS, first_month
from engine.reports.lead_group import Leads
from engine.reports.member_groups import MemberGroup

TREND_WEEKS = 26
_MOST_NAMES = 40
_STOPPED_AFTER = 7 * DAY  # without a visit in the whole studio


class Counted(msgspec.Struct):
    count: int
    group: str
    arguments: dict[str, str]


class TrendPoint(msgspec.Struct):
    day: date
    active: Counted


class CohortRow(msgspec.Struct):
    month: date
    joined: Counted
    came: list[
        Counted | None
    ]  # in that month and each later one that is over; empty where records are missing


class Rate(msgspec.Struct):
    month: date | None  # empty for all months together
    closed: Counted
    yes: Counted
    no: Counted
    open: Counted

    @property
    def share(self) -> float | None:
        return self.yes.count / self.closed.count if self.closed.count else None


class Week(msgspec.Struct):
    monday: date
    visitors: Counted
    first_timers: Counted
    leads: Counted


class PurchaseName(msgspec.Struct):
    name: str
    count: int
    is_intro: bool


class StudioFigures(msgspec.Struct):
    counted_at: datetime
    visits_from: date | None  # the start of the latest unbroken period of visits
    visits_until: date | None
    active: Counted
    # Both empty if the records do not reach back to four weeks ago.
    gained: Counted | None
    lost: Counted | None
    trend: list[TrendPoint]  # weekly, oldest first, as far as the records reach
    at_risk: Counted
    leads: Counted
    new_leads: Counted
    weeks: list[Week]  # last week, and the one before
    cohorts: list[CohortRow]
    second_visit: Rate
    second_visit_by_month: list[Rate]
    intro: Rate
    intro_by_month: list[Rate]
    intro_days: int
    purchase_names: list[PurchaseName]  # those of the intro offer, and then the commonest others
    # The last day with a visit, if they have stopped. Active members are counted as of it, so that nobody is lost.
    stopped_on: date | None = None

    @property
    def active_change(self) -> int | None:
        return self.gained.count - self.lost.count if self.gained and self.lost else None


class _Counter:
    """Hands out counts of nought, and fills them all in with one query."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Counted, ProgressGroup]] = []

    def __call__(self, group: ProgressGroup) -> Counted:
        self._wanted.append((counted := Counted(0, group.name, group.arguments), group))
        return counted

    def rate(self, kind: type[RateGroup], first: date, last: date) -> Rate:
        outcomes: tuple[Outcome, ...] = ("closed", "yes", "no", "open")
        counts = (self(kind(first=first, last=last, outcome=outcome)) for outcome in outcomes)
        return Rate(first if first == last else None, *counts)

    def fill(self, session: Session) -> None:
        columns = (func.count().filter(group.test()) for _, group in self._wanted)
        # The session filters by studio only if the model is named here, and not just inside the aggregates.
        counts = session.execute(select(*columns).select_from(MemberProgress)).one()
        for (counted, _), count in zip(self._wanted, counts, strict=True):
            counted.count = count


def count_figures(
    session: Session, history: RecordedHistory, offer: IntroOffer, now: datetime
) -> StudioFigures:
    """Counts the members whom the session sees."""
    count, today, ongoing = _Counter(), history.visits.today, history.visits.ongoing()
    months = [first_month(today) + relativedelta(months=n) for n in range(MONTHS + 1)]
    visits_from, visits_until = history.visits.periods[-1] if history.visits.periods else (None, None)
    span = (ACTIVE_DAYS - 1) * DAY
    has_stopped = visits_until and months[0] + span <= visits_until < today - _STOPPED_AFTER
    stopped_on = visits_until if has_stopped else None
    as_of = stopped_on or today
    weekly = (as_of - 7 * n * DAY for n in reversed(range(TREND_WEEKS)))
    # Before the records had run for a whole period, the number would climb for no other reason.
    known = [day for day in weekly if day - span >= months[0] and covers(ongoing, day - span, as_of)]
    compares, monday = as_of - COMPARED_DAYS * DAY in known, today - today.weekday() * DAY
    figures = StudioFigures(
        counted_at=now,
        visits_from=visits_from,
        visits_until=visits_until,
        stopped_on=stopped_on,
        active=count(ActiveMembers(on=as_of)),
        gained=count(ActiveMembers(on=as_of, change="gained")) if compares else None,
        lost=count(ActiveMembers(on=as_of, change="lost")) if compares else None,
        trend=[TrendPoint(day, count(ActiveMembers(on=day))) for day in known],
        at_risk=_count_one(session, AtRiskGroup(), now),
        leads=_count_one(session, Leads(), now),
        new_leads=_count_one(session, Leads(stage="new"), now),
        weeks=[_week(session, count, monday - days * DAY, now) for days in (7, 14)],
        cohorts=[_cohort(count, history, month, months) for month in months[:-1]],
        second_visit=count.rate(SecondVisits, months[0], months[-1]),
        second_visit_by_month=[count.rate(SecondVisits, month, month) for month in months],
        intro=count.rate(IntroBuyers, months[0], months[-1]),
        intro_by_month=[count.rate(IntroBuyers, month, month) for month in months],
        intro_days=offer.days,
        purchase_names=_purchase_names(history, offer),
    )
    count.fill(session)
    figures.cohorts = [row for row in figures.cohorts if row.joined.count]
    for rates in (figures.second_visit_by_month, figures.intro_by_month):
        rates[:] = [rate for rate in rates if rate.closed.count or rate.open.count]
    return figures


def _count_one(session: Session, group: MemberGroup, now: datetime) -> Counted:
    return Counted(count_rows(session, group.members(session, now)), group.name, group.arguments)


def _week(session: Session, count: _Counter, monday: date, now: datetime) -> Week:
    sunday = monday + 6 * DAY
    return Week(
        monday,
        count(Visitors(first=monday, last=sunday)),
        count(Visitors(first=monday, last=sunday, first_time=True)),
        _count_one(session, Leads(days=7, until=sunday), now),
    )


def _cohort(count: _Counter, history: RecordedHistory, month: date, months: list[date]) -> CohortRow:
    closed, came = history.visits.closed(), list[Counted | None]()
    for later, visit_month in enumerate(months[months.index(month) : -1]):
        # Nobody of the cohort joined before the records began, so its own month need not be covered from the 1st.
        first = visit_month if later else month_end(month)
        is_known = covers(closed, first, month_end(visit_month))
        came.append(count(Cohort(month=month, later=later)) if is_known else None)
    return CohortRow(month, count(Cohort(month=month)), came)


def _purchase_names(history: RecordedHistory, offer: IntroOffer) -> list[PurchaseName]:
    intro = set(names_with(offer.words, history.purchase_names))
    names = [PurchaseName(name, count, name in intro) for name, count in history.purchase_names.most_common()]
    return [
        *[one for one in names if one.is_intro][:_MOST_NAMES],
        *[one for one in names if not one.is_intro][:_MOST_NAMES],
    ]
