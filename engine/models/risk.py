"""Each studio's lapse score, and the regulars whom it finds at risk. `engine.risk` writes both."""

from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

from sqlalchemy import Index, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Json, JsonObject, StudioOwned, in_studio, refers_to


class RiskModel(StudioOwned):
    """One row for a studio that has had visits. It says nothing of any member."""

    __tablename__ = "risk_models"
    __table_args__ = (in_studio(),)

    # See engine.risk.fits for both.
    fits: Mapped[list[Json]] = mapped_column(JSONB)
    closed_days: Mapped[JsonObject]
    first_scored_on: Mapped[date]
    # When the last finished refresh of all members began. Empty during the first.
    refreshed_at: Mapped[datetime | None]
    # The studio's next midnight.
    expires_at: Mapped[datetime]
    # Visits that arrive late cause no refresh before this, so that a large studio is not refreshed all day.
    rests_until: Mapped[datetime]


class AtRisk(StudioOwned):
    """A member whose `at_risk` is true, with what the list is ordered by."""

    __tablename__ = "at_risk"
    __table_args__ = (
        refers_to("members", "member_id"),
        Index(None, "studio_id", "stake", "habit", "member_id"),
        Index(None, "studio_id", postgresql_where=text("unannounced")),
    )

    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    since: Mapped[datetime]
    last_visit_on: Mapped[date]
    stake: Mapped[Decimal]  # what they spend in a month
    habit: Mapped[int]  # days with a visit in the 12 weeks up to their last
    # Their `member.at_risk` event is still to come.
    unannounced: Mapped[bool]
