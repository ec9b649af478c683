"""One member's visits over time."""

from collections import Counter
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import local_day, start_of
from engine.models import Booking, Member
from engine.workflows.setup import definitions_of


def visits_by_day(session: Session, member: Member, since: date) -> Counter[date]:
    """By the studio's calendar."""
    zone = definitions_of(session).zone_of()
    attended = select(Booking.checked_in_at).filter_by(member_id=member.id, state="attended")
    times = session.scalars(attended.where(Booking.checked_in_at >= start_of(since, zone)))
    return Counter(local_day(time, zone) for time in times if time)
