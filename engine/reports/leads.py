"""Leads: the members who joined lately, each at the furthest stage that their records show."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Select, case, func, literal_column, select
from sqlalchemy.orm import Session

from engine.journeys.active_journey import NO_LONGER_NEW
from engine.members.terms import is_at_location
from engine.models import (
    Booking,
    Member,
    Membership,
    Message,
    Order,
    Package,
    StaffTask,
    VisitTotals,
    is_among,
)
from engine.models.messages import PERSONAL

Stage = Literal["new", "contacted", "booked", "attended", "bought"]
STAGES = ("new", "contacted", "booked", "attended", "bought")
# Each lead's stage takes several look-ups, so a page counts only this many of the newest.
MOST_COUNTED = 2000
NO_SOURCE = "Not known"


def _has(model: Any, *tests: ColumnElement[bool]) -> ColumnElement[bool]:
    # As an EXISTS, PostgreSQL may choose to read the whole table once instead.
    one = select(model.member_id).where(model.member_id == Member.id, *tests).limit(literal_column("1"))
    return one.correlate(Member).scalar_subquery().is_not(None)


_PAID = _has(Order, Order.state == "completed", Order.total.is_distinct_from(0))
# A pack has no price of its own. Beside an order for nothing, it is a free trial.
_BOUGHT = _PAID | _has(Membership) | (_has(Package) & ~_has(Order, Order.total == 0))
_CONTACTED = _has(StaffTask, StaffTask.outcome != "no_answer") | _has(
    Message, Message.purpose == PERSONAL, Message.status == "sent"
)
STAGE = case(
    (_BOUGHT, "bought"),
    (_has(Booking, Booking.state == "attended"), "attended"),
    (_has(Booking, Booking.state != "cancelled"), "booked"),
    (_CONTACTED, "contacted"),
    else_="new",
)
SOURCE = func.coalesce(Member.source, NO_SOURCE)
# A join date well after someone's first visit is only the day that they were entered somewhere.
_FIRST_VISIT = select(VisitTotals.first_visit_at).where(VisitTotals.member_id == Member.id).correlate(Member)
_CAME_LONG_BEFORE = _FIRST_VISIT.scalar_subquery() < Member.joined_at - NO_LONGER_NEW


def leads(now: datetime, days: int, location: str | None = None, source: str | None = None) -> Select[Member]:
    query = select(Member).where(Member.joined_at > now - timedelta(days=days), Member.joined_at <= now)
    # Of a test for null, PostgreSQL would expect hardly anyone to pass, and read all who joined.
    query = query.where(_CAME_LONG_BEFORE.is_not(True))
    if location:
        query = query.where(is_at_location(Member.home_location, location))
    return query.where(func.lower(SOURCE) == func.lower(source)) if source else query


class StagedLead(NamedTuple):
    id: UUID
    source: str
    stage: str


@dataclass
class Funnel:
    leads: list[StagedLead]  # newest first
    is_cut_short: bool

    @property
    def by_stage(self) -> Counter[str]:
        return Counter(lead.stage for lead in self.leads)

    @property
    def by_source(self) -> list[tuple[str, Counter[str]]]:
        """The largest source first. Sources that differ only by case are one, under the latest spelling."""
        names: dict[str, str] = {}
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for lead in self.leads:
            counts[names.setdefault(lead.source.lower(), lead.source)][lead.stage] += 1
        return sorted(counts.items(), key=lambda pair: (-pair[1].total(), pair[0]))

    def members_at(self, stage: str | None) -> Select[Member]:
        """Those who were counted at this stage, or at any."""
        keys = [one.id for one in self.leads if stage in (None, one.stage)]
        return select(Member).where(is_among(Member.id, keys))


def funnel_of(session: Session, members: Select[Member]) -> Funnel:
    newest = members.with_only_columns(Member.id, SOURCE, STAGE).order_by(
        Member.joined_at.desc(), Member.id.desc()
    )
    rows = session.execute(newest.limit(MOST_COUNTED + 1)).all()
    return Funnel([StagedLead(*row) for row in rows[:MOST_COUNTED]], len(rows) > MOST_COUNTED)


def stages_of(session: Session, member_ids: Collection[UUID]) -> dict[UUID, str]:
    return dict(session.execute(select(Member.id, STAGE).where(Member.id.in_(member_ids))).all())


def current_tasks(session: Session, member_ids: Collection[UUID]) -> dict[UUID, StaffTask]:
    """Each member's newest open task, or else the one that was finished last."""
    tasks = select(StaffTask).where(StaffTask.member_id.in_(member_ids))
    return {task.member_id: task for task in session.scalars(tasks.order_by(StaffTask.done_at, StaffTask.id))}
