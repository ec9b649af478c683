"""Each member's number of visits, with their first and last, for pages that cannot add up a studio's bookings."""

from datetime import datetime
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import StudioOwned, refers_to


class VisitTotals(StudioOwned):
    """Read only: triggers on `bookings` keep it, in the statement that changes them. No visits means no row.

    Conditions do not read it, as a backtest must count only the bookings that it has replayed.
    """

    __tablename__ = "visit_totals"
    # With no index on the totals and free space in each page, a check-in changes no index.
    __table_args__ = (refers_to("members", "member_id"), {"postgresql_with": {"fillfactor": 80}})

    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    visits: Mapped[int]
    first_visit_at: Mapped[datetime | None]
    last_visit_at: Mapped[datetime | None]
    # The one column that is written elsewhere: `visits` as it was when engine.risk last scored the member.
    scored_visits: Mapped[int | None]
