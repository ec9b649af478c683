"""The orders of the member list, and the visits and plan that it shows for each member."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    Select,
    String,
    func,
    literal_column,
    select,
    true,
    tuple_,
)
from sqlalchemy.orm import Session

from engine.core.values import END_OF_TIME
from engine.members.plans import CurrentPlan, plans_of
from engine.models import Member, VisitTotals, is_among
from engine.models.location_limits import read_whole
from engine.models.members import SORT_NAME

# Up to this many members, looking up each one's totals is quicker than ranking the studio's.
FEW_MEMBERS = 3000
# Ranking only this many is quicker than sorting all, and nearly always fills a page.
FIRST_RANKED = 4000
_LONG_AGO = datetime(1800, 1, 1, tzinfo=UTC)
_VISITS, _LAST_VISIT = VisitTotals.visits, VisitTotals.last_visit_at
_OWN = (VisitTotals.studio_id == Member.studio_id) & (VisitTotals.member_id == Member.id)


@dataclass(frozen=True)
class MemberOrder:
    label: str  # completes "200 members, ..."
    descending: bool
    column: Any = None
    # Or one of a member's visit totals, with its value for those who have none.
    total: Any = None
    without_visits: Any = None

    @property
    def keys(self) -> list[Any]:
        if self.total is None:
            return [Member.id] if self.column is None else [self.column, Member.id]
        own = select(self.total).where(_OWN).correlate(Member).scalar_subquery()
        return [func.coalesce(own, self.without_visits), Member.id]


ORDERS = {
    "newest": MemberOrder("newest first", True),
    "name": MemberOrder("by name", False, literal_column(SORT_NAME, String)),
    "most_visits": MemberOrder("most visits first", True, total=_VISITS, without_visits=0),
    "fewest_visits": MemberOrder("fewest visits first", False, total=_VISITS, without_visits=0),
    "last_visit": MemberOrder("latest visit first", True, total=_LAST_VISIT, without_visits=_LONG_AGO),
    "longest_away": MemberOrder("longest away first", False, total=_LAST_VISIT, without_visits=END_OF_TIME),
}


class Activity(NamedTuple):
    visits: int
    last_visit_at: datetime | None
    plan: CurrentPlan


def activity_of(session: Session, members: Sequence[Member], now: datetime) -> dict[UUID, Activity]:
    plans = plans_of(session, [member.id for member in members], now)
    query = select(VisitTotals.member_id, _VISITS, _LAST_VISIT).where(VisitTotals.member_id.in_(plans))
    totals = {row[0]: row for row in session.execute(query)}
    return {
        member_id: Activity(row[1], row[2], plan)
        if (row := totals.get(member_id))
        else Activity(0, None, plan)
        for member_id, plan in plans.items()
    }


def shortlist_for(
    session: Session, members: Select[Member], order: MemberOrder
) -> Callable[[list[Any] | None, bool, int], ColumnElement[bool]] | None:
    """For paging members by their visits, which no index holds in order."""
    ids = members.with_only_columns(Member.id)
    if order.total is None:
        return None
    if len(few := _all_of(session, ids.limit(FEW_MEMBERS + 1))) <= FEW_MEMBERS:
        return lambda *_: is_among(Member.id, few)  # a rare tag took reading every member, and once is enough
    return partial(_shortlist, session, ids, order)


def _shortlist(
    session: Session, ids: Select[UUID], order: MemberOrder, after: list[Any] | None, falling: bool, size: int
) -> ColumnElement[bool]:
    """Keeps the next `size` members. Those without visits all lie at one end, and are found apart."""
    visitors = [_first_ranked(ids, order, after, falling), _visitors(ids, order, after, falling)]
    groups = [visitors, [_non_visitors(ids, order, after, falling)]]
    if falling == (order.without_visits == END_OF_TIME):
        is_past_them = after is not None and after[0].value != order.without_visits
        groups = [visitors] if is_past_them else groups[::-1]
    found: list[UUID] = []
    for group in groups:
        more: list[UUID] = []
        for attempt in group:
            if len(found) + len(more) < size:
                # Ranking everyone is quicker than first finding whom limited staff see, which `ids` then checks.
                more = _all_of(session, read_whole(session, attempt.limit(size), VisitTotals))
        found += more
    return Member.id.in_(found)


def _first_ranked(
    ids: Select[UUID], order: MemberOrder, after: list[Any] | None, falling: bool
) -> Select[UUID]:
    keys = order.total.label("total"), VisitTotals.member_id
    totals = select(*keys).where(order.total.is_not(None), _is_past(keys, after, falling))
    # Sorted before the join, so that members are looked up only until there are enough.
    ranked = totals.order_by(*_directed(keys, falling)).limit(FIRST_RANKED).subquery()
    listed = ids.where(Member.id == ranked.c.member_id).limit(1).lateral()
    return (
        select(listed.c.id).select_from(ranked).join(listed, true()).order_by(*_directed(ranked.c, falling))
    )


def _visitors(ids: Select[UUID], order: MemberOrder, after: list[Any] | None, falling: bool) -> Select[UUID]:
    keys = order.total, VisitTotals.member_id
    theirs = ids.join(VisitTotals, _OWN).where(order.total.is_not(None), _is_past(keys, after, falling))
    return theirs.order_by(*_directed(keys, falling))


def _non_visitors(
    ids: Select[UUID], order: MemberOrder, after: list[Any] | None, falling: bool
) -> Select[UUID]:
    has_visited = select(VisitTotals.member_id).where(_OWN, order.total.is_not(None)).exists()
    among_them = after[1:] if after and after[0].value == order.without_visits else None
    query = ids.where(~has_visited, _is_past([Member.id], among_them, falling))
    return query.order_by(*_directed([Member.id], falling))


def _all_of(session: Session, ids: Select[UUID]) -> list[UUID]:
    return list(session.scalars(ids))


def _is_past(keys: Sequence[Any], after: list[Any] | None, falling: bool) -> ColumnElement[bool]:
    if after is None:
        return true()
    return tuple_(*keys) < tuple_(*after) if falling else tuple_(*keys) > tuple_(*after)


def _directed(keys: Iterable[Any], falling: bool) -> list[Any]:
    return [key.desc() if falling else key.asc() for key in keys]
