"""What Home and the Retention page read. `engine.reports.figures` works it all out again from the records."""

from datetime import date, datetime
from uuid import UUID

from sqlalchemy import Index, Text
from sqlalchemy.dialects.postgresql import ARRAY, DATEMULTIRANGE, Range
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import JsonObject, StudioOwned, TextList, in_studio, refers_to


class MemberProgress(StudioOwned):
    """One member's part in the figures. Days are the studio's."""

    __tablename__ = "member_progress"
    __table_args__ = (
        refers_to("members", "member_id"),
        Index(None, "member_id"),
        {"postgresql_with": {"fillfactor": 80}},
    )

    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    # The days with a visit, as far back as the figures go.
    visit_days: Mapped[list[Range[date]]] = mapped_column(DATEMULTIRANGE)
    started_on: Mapped[date | None]  # when they joined, or first came or bought if that was earlier
    # Whether the studio's history of visits reaches back to that day, so that their first visit is known.
    is_newcomer: Mapped[bool]
    first_visit_on: Mapped[date | None]
    second_visit_on: Mapped[date | None]
    last_visit_on: Mapped[date | None]
    intro_on: Mapped[date | None]
    converted_on: Mapped[date | None]
    # Each is "yes" or "no" once its window has closed, "open" until then, and empty if it cannot be told.
    returned: Mapped[str | None]
    converted: Mapped[str | None]


class StoredFigures(StudioOwned):
    __tablename__ = "figures"
    __table_args__ = (in_studio(),)

    # Empty for the whole studio, or else a limit that some staff have: see engine.models.location_limits.
    locations: Mapped[list[str]] = mapped_column(ARRAY(Text), primary_key=True)
    # See engine.reports.figures.counting. A release that changes its shape deletes these rows in its migration.
    data: Mapped[JsonObject]
    counted_at: Mapped[datetime]
    # New events bring no recount before this. Setting it to `counted_at` asks for one at once.
    rests_until: Mapped[datetime]


class IntroOffer(StudioOwned):
    """What a studio calls its intro offer. Without a row it has the defaults."""

    __tablename__ = "intro_offers"
    __table_args__ = (in_studio(),)

    words: Mapped[TextList]  # a purchase with one of these in its name is the offer
    conversion_words: Mapped[TextList]  # an order with one of these is a membership or a pack
    days: Mapped[int]  # to convert in
