"""What the geocoder has answered, so that it is asked about an address once."""

from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import StudioOwned, in_studio


class Geocode(StudioOwned):
    __tablename__ = "geocodes"
    __table_args__ = (in_studio(),)

    digest: Mapped[str] = mapped_column(primary_key=True)  # keyed hash of the address
    # Empty if the address was not found.
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]
