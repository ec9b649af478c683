"""The regulars who are at risk, each with a reason in plain words."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from engine.channels.registry import member_channels
from engine.conditions.habits import habits_of
from engine.core import DAY, Label, capitalised, counted, local_day, raw
from engine.members.terms import is_at_location
from engine.models import PREVIEW, Booking, Member, Message, count_rows
from engine.models.risk import AtRisk
from engine.reports.member_groups import MemberGroup
from engine.risk.thresholds import ANNOUNCED_FROM
from engine.workflows.setup import definitions_of

MOST_AT_STAKE = (AtRisk.stake, AtRisk.habit, AtRisk.member_id)  # the list falls by these
_RECENT_WEEKS = 3


class RiskDetails(NamedTuple):
    reason: str  # such as "usually 3 a week, once in the last 3 weeks"
    lapse_risk: int | None
    monthly_spend: Decimal
    last_visit_on: date
    since: datetime
    next_class_at: datetime | None
    last_messaged_at: datetime | None  # since they joined the list, not counting service messages


def at_risk_members(location: str | None = None) -> Select[Member]:
    query = select(Member).join(AtRisk, AtRisk.member_id == Member.id)
    return query.where(is_at_location(Member.home_location, location)) if location else query


def count_at_risk(session: Session) -> int:
    return count_rows(session, select(AtRisk.member_id))


def most_at_stake(session: Session, now: datetime, count: int) -> list[tuple[Member, RiskDetails]]:
    """The top of the list."""
    query = at_risk_members().order_by(*(key.desc() for key in MOST_AT_STAKE)).limit(count)
    members = session.scalars(query).all()
    details = details_of(session, [member.id for member in members], now)
    return [(member, details[member.id]) for member in members if member.id in details]


def details_of(session: Session, member_ids: Sequence[UUID], now: datetime) -> dict[UUID, RiskDetails]:
    """Has an entry for those of the members who are at risk."""
    definitions = definitions_of(session)
    recent = select(func.count()).where(
        Booking.member_id == AtRisk.member_id,
        Booking.state == "attended",
        Booking.checked_in_at > now - 7 * _RECENT_WEEKS * DAY,
    )
    next_class = select(func.min(Booking.starts_at)).where(
        Booking.member_id == AtRisk.member_id, Booking.state == "booked", Booking.starts_at > now
    )
    messaged = select(func.max(Message.sent_at)).where(
        Message.member_id == AtRisk.member_id,
        Message.sent_at > AtRisk.since,
        Message.status == "sent",
        Message.purpose != "service",
        Message.channel.in_(member_channels()),
        Message.provider.is_distinct_from(PREVIEW),
    )
    own = (one.scalar_subquery() for one in (recent, next_class, messaged))
    query = select(AtRisk, Member.lapse_risk, *own).join(Member, Member.id == AtRisk.member_id)
    rows = session.execute(query.where(AtRisk.member_id.in_(member_ids))).all()
    habits = habits_of(raw(session), definitions, [listed.member_id for listed, *_ in rows], now)
    today, details = local_day(now, definitions.zone_of()), {}
    for listed, percent, recent_visits, next_class_at, messaged_at in rows:
        usual = habits[listed.member_id].usual_visits_per_week
        reason = reason_in_words(usual, recent_visits, (today - listed.last_visit_on).days)
        details[listed.member_id] = RiskDetails(
            reason, percent, listed.stake, listed.last_visit_on, listed.since, next_class_at, messaged_at
        )
    return details


def why_not_announced(session: Session, member: Member) -> str:
    """Completes "They have not entered, because ...", for a member without a `member.at_risk` event."""
    listed = session.scalar(select(AtRisk).filter_by(member_id=member.id))
    if not listed:
        return "they are not at risk: the workflow starts when a regular has been away for unusually long"
    if listed.unannounced:
        return f"they have only just become at risk, which starts workflows from {ANNOUNCED_FROM:%H:%M} in the morning"
    return (
        "they were already at risk when their visits were first scored, which starts nothing. "
        "“Enrol existing members” includes them"
    )


def reason_in_words(usual_per_week: Decimal | None, recent_visits: int, days_away: int) -> str:
    """Names their visits in the last three weeks if those show the drop, and otherwise their time away."""
    away = counted(days_away, "day") if days_away < 14 else counted(days_away // 7, "week")
    if not usual_per_week:
        return f"no visit for {away}"
    if usual_per_week >= Decimal("0.9"):
        usual = f"{_times(int(usual_per_week + Decimal('0.5')))} a week"
    else:
        usual = f"{_times(max(1, round(usual_per_week * Decimal('4.35'))))} a month"
    if 0 < recent_visits <= usual_per_week * _RECENT_WEEKS / 2:
        return f"usually {usual}, {_times(recent_visits, ' times')} in the last {_RECENT_WEEKS} weeks"
    return f"usually {usual}, no visit for {away}"


def _times(count: int, unit: str = "") -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count}{unit}")


class AtRiskGroup(MemberGroup):
    name: ClassVar[str] = "at-risk"
    headings: ClassVar[tuple[str, ...]] = ("Reason", "Lapse risk (%)", "Monthly spend", "Last visit")

    location: Label | None = None

    def title(self, session: Session) -> str:
        return f"At risk at {self.location}" if self.location else "At risk"

    def explanation(self, session: Session) -> str:
        return "Regulars who have stopped coming and may not be back. Those who spend most are first."

    def members(self, session: Session, now: datetime) -> Select[Member]:
        return at_risk_members(self.location)

    def order(self) -> list[Any]:
        return list(MOST_AT_STAKE)

    def cells(
        self, session: Session, member_ids: Sequence[UUID], now: datetime
    ) -> Mapping[UUID, Sequence[Any]]:
        return {
            member_id: (capitalised(one.reason), one.lapse_risk, one.monthly_spend, one.last_visit_on)
            for member_id, one in details_of(session, member_ids, now).items()
        }
