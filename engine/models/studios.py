"""A studio and the things it defines for its workflows to use."""

from datetime import datetime, time
from typing import ClassVar
from uuid import UUID

from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Base, CreatedAt, Id, Json, JsonObject, StudioOwned, TextList, in_studio, new_id


class Studio(Base):
    __tablename__ = "studios"

    id: Mapped[Id]
    slug: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    timezone: Mapped[str]
    # [Unix time, zone] for each zone that it had until that time, oldest first.
    earlier_zones: Mapped[list[tuple[float, str]]] = mapped_column(JSONB, default=list, server_default="[]")
    currency: Mapped[str] = mapped_column(default="USD")
    # ISO 3166 code: how to read phone numbers that have no country code.
    country: Mapped[str] = mapped_column(default="US")
    # A BCP 47 tag: the language of its main wording, and of members who have none of their own.
    language: Mapped[str] = mapped_column(default="en", server_default="en")
    address: Mapped[str | None]
    phone: Mapped[str | None]
    website: Mapped[str | None]
    # How its emails look, and where replies go.
    brand_color: Mapped[str] = mapped_column(default="#0d7264")
    brand_background: Mapped[str | None]
    brand_font: Mapped[str | None]  # a key of engine.models.brand.FONTS
    logo_url: Mapped[str | None]
    logo_width: Mapped[int | None]
    email_footer: Mapped[str | None]
    social_links: Mapped[Json | None]  # an address for each network
    reply_to: Mapped[str | None]
    # Sending rules, for marketing only.
    texts_from: Mapped[time] = mapped_column(default=time(9))
    texts_from_on_sunday: Mapped[time] = mapped_column(default=time(12))
    texts_until: Mapped[time] = mapped_column(default=time(20))
    daily_message_cap: Mapped[int] = mapped_column(default=3)
    # Demo studios deliver to the preview inbox whatever providers exist.
    preview_only: Mapped[bool] = mapped_column(default=False)
    requires_second_factor: Mapped[bool] = mapped_column(default=False, server_default="false")
    # Replaced at each change to the studio's set-up, so that workers drop their cached copy.
    revision: Mapped[UUID] = mapped_column(default=new_id)
    segments_swept_at: Mapped[datetime | None]
    created_at: Mapped[CreatedAt]


class Keyed(StudioOwned):
    """Something that workflow documents name by its key."""

    __abstract__ = True
    noun: ClassVar[str]  # what people call it

    key: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]


class CustomField(Keyed):
    __tablename__ = "custom_fields"
    __table_args__ = (in_studio(),)
    noun = "custom field"

    type: Mapped[str]  # text, number, boolean or date


class Location(Keyed):
    """Its key is its folded name, which is how bookings and orders refer to it."""

    __tablename__ = "locations"
    __table_args__ = (in_studio(),)
    noun = "location"

    address: Mapped[str | None]
    phone: Mapped[str | None]
    link: Mapped[str | None]
    booking_link: Mapped[str | None]
    sender_name: Mapped[str | None]  # for its emails
    timezone: Mapped[str | None]
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]
    # Earlier names and other spellings, which match as its name does.
    other_names: Mapped[TextList] = mapped_column(server_default="{}")


class Segment(Keyed):
    __tablename__ = "segments"
    __table_args__ = (in_studio(),)
    noun = "segment"

    condition: Mapped[Json]


class Template(Keyed):
    __tablename__ = "templates"
    __table_args__ = (in_studio(),)
    noun = "template"

    subject: Mapped[str | None]
    body: Mapped[str]  # empty if it has blocks
    preheader: Mapped[str | None]
    variants: Mapped[Json | None] = mapped_column(JSONB(none_as_null=True))
    blocks: Mapped[list[Json] | None] = mapped_column(JSONB(none_as_null=True))
    rewordings: Mapped[int] = mapped_column(default=0, server_default="0")  # each restarts its A/B tests


class Page(Keyed):
    __tablename__ = "pages"
    __table_args__ = (in_studio(),)
    noun = "landing page"

    content: Mapped[JsonObject]


class Endpoint(Keyed):
    __tablename__ = "endpoints"
    __table_args__ = (in_studio(),)
    noun = "webhook"

    url: Mapped[str | None]
    encrypted_secret: Mapped[str | None]
    disabled_at: Mapped[datetime | None]


class Term(StudioOwned):
    """A tag, class, instructor, location, purchase type or custom event the studio has used, for pickers."""

    __tablename__ = "terms"
    __table_args__ = (in_studio(),)

    kind: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str]
