"""What members did after a message, its totals, and the members for whom it must be worked out again."""

from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

from sqlalchemy import BigInteger, Identity, Index, PrimaryKeyConstraint, Uuid
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import StudioOwned, in_studio, refers_to

PURCHASE, RECOVERY, VISIT, BOOKING = "purchase", "recovery", "visit", "booking"


class Attribution(StudioOwned):
    """A purchase, recovered payment, visit or booking, under the one workflow or campaign that it followed."""

    __tablename__ = "attributions"
    __table_args__ = (
        PrimaryKeyConstraint("member_id", "kind", "external_id", "studio_id"),
        refers_to("members", "member_id"),
        refers_to("workflows", "workflow_id"),
        # These list the members behind a number without reading the table.
        Index(None, "workflow_id", "kind", "day", postgresql_include=["location", "member_id", "studio_id"]),
        Index(None, "kind", "studio_id", "day", postgresql_include=["location", "member_id"]),
        Index(None, "kind", "studio_id", "member_id", postgresql_include=["day", "location", "workflow_id"]),
    )

    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    external_id: Mapped[str] = mapped_column(primary_key=True)  # the order's, payment's or booking's
    workflow_id: Mapped[UUID]
    sent_at: Mapped[datetime]  # of the message that it followed
    at: Mapped[datetime]
    day: Mapped[date]  # in the studio's zone
    location: Mapped[str]  # folded, and blank if unknown
    amount: Mapped[Decimal | None]  # after refunds, in the studio's currency


class AttributionTotal(StudioOwned):
    """The sums of attributions. Each is in a row for its day and in one for its month."""

    __tablename__ = "attribution_totals"
    __table_args__ = (
        PrimaryKeyConstraint("studio_id", "unit", "day", "workflow_id", "location", "kind"),
        refers_to("workflows", "workflow_id"),
        Index(None, "workflow_id", "unit", "day"),
    )

    unit: Mapped[str] = mapped_column(primary_key=True)  # "day" or "month"
    day: Mapped[date] = mapped_column(primary_key=True)  # a month's first
    workflow_id: Mapped[UUID] = mapped_column(primary_key=True)
    location: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
    priced: Mapped[int]  # how many of them have an amount
    amount: Mapped[Decimal]


class AttributionBacklog(StudioOwned):
    """Members whose attributions may be out of date.

    Database triggers add a row when bookings, orders or payments change, when a message turns out not to have
    arrived, and when a home location changes. No code that writes those has to remember this table.
    """

    __tablename__ = "attribution_backlog"
    __table_args__ = (in_studio(),)

    number: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    member_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid))
