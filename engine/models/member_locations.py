"""The locations that each member belongs to, which decide whom staff who are limited to locations see."""

from uuid import UUID

from sqlalchemy import Index, PrimaryKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import StudioOwned, refers_to

# The one row of a member who has no location. It is in capitals, so that it is no location's name.
NOWHERE = "NOWHERE"
LONGEST_NAME = 600  # the triggers keep this much of one


class MemberLocation(StudioOwned):
    """A member's home location, or one that a booking or order of theirs names.

    Read only: triggers on `members`, `bookings` and `orders` keep it, in the statement that changes them.
    """

    __tablename__ = "member_locations"
    __table_args__ = (
        PrimaryKeyConstraint("member_id", "location", "studio_id"),
        refers_to("members", "member_id"),
        Index(None, "location", "studio_id", "member_id"),
    )

    member_id: Mapped[UUID] = mapped_column(primary_key=True)
    location: Mapped[str] = mapped_column(primary_key=True)  # in lower case, whether saved or not
