"""Who is in a class, and what is worth saying to each of them at the desk."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ScalarSelect, func, select
from sqlalchemy.orm import Session

from engine.classes.schedule import ON_ROSTER, ScheduledClass
from engine.conditions.facts import Moment
from engine.conditions.periods import anniversaries
from engine.core import DAY, raw, unaccented
from engine.members.earlier_visits import starts_without_history
from engine.members.plans import CurrentPlan, plans_of
from engine.models import Booking, Member, plain, studio_id_of
from engine.models.location_limits import limited_to, whole

MOST_LISTED = 500
_BIRTHDAY_NOTICE = 7  # days, counting the class's own
_NAMING = (Member.external_id, Member.first_name, Member.last_name, Member.email, Member.phone)
_JOINING = (Member.joined_at, Member.stamps, Member.announced, Member.created_at)
_OF_MEMBER = (Member.id, *_NAMING, *_JOINING, Member.birthday)


@dataclass(frozen=True)
class RosterEntry:
    member: Member
    booking_id: str
    state: str
    late_cancel: bool
    # Which of their classes this is, or will be if they come to those booked before it.
    # Empty without a place, and for someone whose earlier visits are not on record.
    visit_number: int | None
    birthday_on: date | None  # if it falls in the week from the class
    plan: CurrentPlan  # as it is now

    @property
    def has_place(self) -> bool:
        return self.state in ON_ROSTER

    @property
    def is_first_visit(self) -> bool:
        return self.visit_number == 1

    @property
    def milestone(self) -> int | None:
        number = self.visit_number
        return number if number and (number in (10, 25) or number % 50 == 0) else None

    @property
    def last_credits(self) -> int | None:
        """One or none, for a member who is about to need another pack."""
        credits = self.plan.credits_left
        return credits if self.plan.depends_on_credits and credits in (0, 1) else None


def roster_of(session: Session, scheduled: ScheduledClass, now: datetime) -> list[RosterEntry]:
    """Its bookings by name, up to MOST_LISTED. Past that, cancelled ones are left out first."""
    listed = (
        select(Booking.member_id, Booking.external_id, Booking.state, Booking.late_cancel)
        .add_columns(_earlier_classes(session, now).label("earlier"))
        .where(scheduled.has_booking())
        .order_by(Booking.state == "cancelled", Booking.state == "waitlisted", Booking.member_id)
        .limit(MOST_LISTED)
        .subquery()
    )
    shown = listed.c.external_id, listed.c.state, listed.c.late_cancel, listed.c.earlier
    query = select(*shown, *_OF_MEMBER).join_from(listed, Member, Member.id == listed.c.member_id)
    names, member_row = [column.key for column in _OF_MEMBER], plain(Member)
    rows: list[Any] = [
        (member_row(**dict(zip(names, row[4:], strict=True))), *row[:4]) for row in session.execute(query)
    ]
    birthdays = _week_from(scheduled)
    with limited_to(session, None):  # these members are in view, and imported history is the whole studio's
        plans = plans_of(session, {row[0].id for row in rows}, now)
        start = min(starts_without_history(raw(session), studio_id_of(session)).values(), default=None)
    entries = [
        RosterEntry(
            member,
            booking_id,
            state,
            late_cancel,
            earlier + 1 if state in ON_ROSTER and not (start and start.is_after_joining(member)) else None,
            member.birthday and birthdays.get(f"{member.birthday:%m-%d}"),
            plans[member.id],
        )
        for member, booking_id, state, late_cancel, earlier in rows
    ]
    return sorted(entries, key=lambda one: (unaccented(one.member.display_name).lower(), one.booking_id))


def members_in(session: Session, scheduled: ScheduledClass, states: tuple[str, ...]) -> frozenset[UUID]:
    query = select(Booking.member_id).where(scheduled.has_booking(), Booking.state.in_(states))
    return frozenset(session.scalars(query))


def _earlier_classes(session: Session, now: datetime) -> ScalarSelect[int]:
    """Those attended, or booked and still to come: the rule of the condition `booking.is_first`."""
    other = whole(session, Booking).alias("other").c
    return (
        select(func.count())
        .where(
            other.member_id == Booking.member_id,
            (other.state == "attended") | ((other.state == "booked") & (other.starts_at > now)),
            func.coalesce(other.starts_at, other.checked_in_at) < Booking.starts_at,
        )
        .scalar_subquery()
    )


def _week_from(scheduled: ScheduledClass) -> dict[str, date]:
    """The day on which each MM-DD is celebrated."""
    at = Moment(scheduled.starts_at, scheduled.zone)
    return {
        birthday: scheduled.starts_at.date() + ahead * DAY
        for ahead in range(_BIRTHDAY_NOTICE)
        for birthday in anniversaries("days_ahead", ahead, at)
    }
