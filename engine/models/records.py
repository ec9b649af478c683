"""What members book, buy and hold, as the studio's events describe it."""

from datetime import datetime
from decimal import Decimal
from uuid import UUID

from sqlalchemy import Index, PrimaryKeyConstraint, Select, func, select, text
from sqlalchemy.orm import Mapped, column_property, declared_attr, mapped_column, undefer

from engine.models.base import JsonObject, StudioOwned, refers_to
from engine.models.members import Member
from engine.models.visit_totals import VisitTotals


class Record(StudioOwned):
    """A booking, order or the like. Its key starts with the member, so the member's lock covers it."""

    __abstract__ = True

    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    external_id: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[str | None]
    state_at: Mapped[datetime | None]
    stamps: Mapped[JsonObject]  # see Member.stamps

    @declared_attr.directive
    @classmethod
    def __table_args__(cls) -> tuple[object, ...]:
        key = PrimaryKeyConstraint("member_id", "external_id", "studio_id")
        return key, refers_to("members", "member_id")


class Booking(Record):
    __tablename__ = "bookings"

    class_name: Mapped[str | None]
    instructor: Mapped[str | None]
    location: Mapped[str | None]
    starts_at: Mapped[datetime | None]
    ends_at: Mapped[datetime | None]
    cancel_deadline: Mapped[datetime | None]
    booked_at: Mapped[datetime | None]
    checked_in_at: Mapped[datetime | None]
    cancelled_at: Mapped[datetime | None]
    late_cancel: Mapped[bool] = mapped_column(default=False)
    # A file said that they did not come. Its state stays "booked", as for any booking without a check-in.
    no_show: Mapped[bool] = mapped_column(default=False, server_default="false")


# Counts a member's visits and finds the last one without reading their bookings, which are scattered on disk.
Index(None, Booking.member_id, Booking.checked_in_at, postgresql_where=Booking.state == "attended")
# Nearly always tells apart the classes that start together. Their names can be too long for an index.
CLASS_HASH = "hashtext(lower(btrim(coalesce({0}class_name, ''))) || lower(btrim(coalesce({0}location, ''))))"
# Finds the bookings of a class.
Index("bookings_class_idx", Booking.starts_at, Booking.studio_id, text(CLASS_HASH.format("")), Booking.state)

_stored = select(VisitTotals.visits).where(
    VisitTotals.studio_id == Member.studio_id, VisitTotals.member_id == Member.id
)
_visits = column_property(
    func.coalesce(_stored.correlate_except(VisitTotals).scalar_subquery(), 0), deferred=True
)
Member.__mapper__.add_property("visits", _visits)


def with_visits(members: Select[Member]) -> Select[Member]:
    """Loads `visits` in the same query. Otherwise it takes a query for each member."""
    return members.options(undefer(_visits.class_attribute))


class Order(Record):
    __tablename__ = "orders"

    total: Mapped[Decimal | None]
    purchase_type: Mapped[str | None]
    location: Mapped[str | None]
    paid_at: Mapped[datetime | None]
    refunded_at: Mapped[datetime | None]


class Payment(Record):
    __tablename__ = "payments"

    amount: Mapped[Decimal | None]
    due_at: Mapped[datetime | None]
    reason: Mapped[str | None]


class Package(Record):
    __tablename__ = "packages"

    name: Mapped[str | None]
    credits: Mapped[int | None]
    credits_left: Mapped[int | None]
    expires_at: Mapped[datetime | None]
    purchased_at: Mapped[datetime | None]


class Membership(Record):
    __tablename__ = "memberships"

    name: Mapped[str | None]
    renews_at: Mapped[datetime | None]
    ends_at: Mapped[datetime | None]
    started_at: Mapped[datetime | None]


class Review(Record):
    __tablename__ = "reviews"

    rating: Mapped[Decimal | None]
    text: Mapped[str | None]


RECORD_MODELS: dict[str, type[Record]] = {
    "booking": Booking,
    "order": Order,
    "payment": Payment,
    "package": Package,
    "membership": Membership,
    "review": Review,
}
