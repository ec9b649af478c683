"""Members, what staff and journeys write about them, and all that is kept of an erased one."""

from datetime import date, datetime
from uuid import UUID

from sqlalchemy import BigInteger, ColumnElement, Index, func, text, true
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import CreatedAt, Id, Json, JsonObject, StudioOwned, TextList, in_studio, refers_to
from engine.models.search_words import SEARCH_WORDS as SEARCH_WORDS

# What the member list sorts by. Decomposing puts an accented letter beside its plain one, in any collation.
SORT_NAME = """lower(normalize(left(coalesce(
    nullif(btrim(coalesce(first_name, '') || ' ' || coalesce(last_name, '')), ''), email, phone, ''), 60), NFD))"""

# In a lead's `consent_state`: the timestamp at which the link that confirms their sign-up expires.
CONFIRM_BY = "confirm_by"


class Member(StudioOwned):
    """Only a holder of this row's lock changes the member, their records or their journeys."""

    __tablename__ = "members"
    __table_args__ = (
        in_studio(),
        Index(None, "studio_id", "id", postgresql_where=text("needs_geocoding")),
        Index(None, "external_id", "studio_id", unique=True),
        Index("members_email_idx", text("lower(email)")),
        Index(None, "expected_email", postgresql_where=text("NOT known AND expected_email IS NOT NULL")),
        Index(None, "phone", postgresql_where=text("phone IS NOT NULL")),
        Index(
            "members_name_idx",
            # Only a name's start, as a whole one can be too long for an index.
            text("lower(left(last_name, 80))"),
            text("lower(left(first_name, 80))"),
            "studio_id",
            "id",
            postgresql_where=text("last_name IS NOT NULL"),
        ),
        Index("members_sort_name_idx", "studio_id", text(SORT_NAME), "id"),
        # Imports look up the time zones that a studio's members use.
        Index(None, "studio_id", "timezone", postgresql_where=text("timezone IS NOT NULL")),
        Index("members_joined_idx", "joined_at", "studio_id", postgresql_where=text("joined_at IS NOT NULL")),
        # A short pending list is quicker to merge into the index, and for a search to read.
        Index(
            "members_search_idx",
            text(SEARCH_WORDS),
            postgresql_using="gin",
            postgresql_with={"gin_pending_list_limit": 1024},
        ),
        Index(
            "members_not_subscribed_idx",
            "studio_id",
            "id",
            postgresql_where=text("unsubscribed_at IS NOT NULL OR bounced_at IS NOT NULL"),
        ),
        Index(None, "studio_id", "wake_at", postgresql_where=text("wake_at IS NOT NULL")),
        # Every event updates its member. Free space in each page lets PostgreSQL skip the indexes then.
        {"postgresql_with": {"fillfactor": 45}},
    )

    id: Mapped[Id]
    # The studio's own id. Empty for someone known only from a form or a mailing list.
    external_id: Mapped[str | None]
    email: Mapped[str | None]
    phone: Mapped[str | None]
    first_name: Mapped[str | None]
    last_name: Mapped[str | None]
    timezone: Mapped[str | None]
    language: Mapped[str | None]  # a BCP 47 tag; the studio's if empty
    birthday: Mapped[date | None]
    joined_at: Mapped[datetime | None]
    home_location: Mapped[str | None]
    source: Mapped[str | None]
    address: Mapped[str | None]
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]
    # Found from the address; used only where none were supplied.
    geocoded_latitude: Mapped[float | None]
    geocoded_longitude: Mapped[float | None]
    needs_geocoding: Mapped[bool] = mapped_column(default=False)
    # These five cache the current state of the member's history of consent: see engine.members.decisions.
    email_consent: Mapped[bool] = mapped_column(default=True, server_default=true())  # to marketing email
    sms_consent: Mapped[bool] = mapped_column(default=False)
    sms_stopped_at: Mapped[datetime | None]
    unsubscribed_at: Mapped[datetime | None]
    consent_state: Mapped[JsonObject] = mapped_column(server_default="{}")
    bounced_at: Mapped[datetime | None]
    fields: Mapped[JsonObject]
    tags: Mapped[JsonObject]  # folded tag -> the tag as first written
    last_active_at: Mapped[datetime | None]
    last_opened_at: Mapped[datetime | None]
    # Written by engine.risk: the chance in percent of no visit in the next 30 days, and whether they are on At risk.
    lapse_risk: Mapped[int | None]
    at_risk: Mapped[bool] = mapped_column(default=False, server_default="false")
    # False until their first event is processed: first values are not changes.
    known: Mapped[bool] = mapped_column(default=False)
    # The address in the event that created them, in lower case. It finds them until they are `known`.
    expected_email: Mapped[str | None]
    # True after their first member.created, or their import. A later member.created starts no journey.
    announced: Mapped[bool] = mapped_column(default=False)
    imported_at: Mapped[datetime | None]
    # Attribute -> when its value was stated, so that a late event cannot roll it back.
    stamps: Mapped[JsonObject]
    # The segments, of those that workflows listen to, that the member was in when last checked.
    segments: Mapped[TextList]
    # When their next date trigger is due, and the date that each such trigger last fired for.
    wake_at: Mapped[datetime | None]
    dates_fired: Mapped[JsonObject]
    # Decides their A/B branches and holdouts. It stays the same when they gain an external id.
    seed: Mapped[int] = mapped_column(BigInteger, default=0)
    created_at: Mapped[CreatedAt]

    @property
    def status(self) -> str:
        return "unsubscribed" if self.unsubscribed_at else "bounced" if self.bounced_at else "subscribed"

    @property
    def texts_only(self) -> bool:
        """Whether they signed up for texts without agreeing to marketing email."""
        return not (self.email_consent or self.unsubscribed_at)

    @property
    def is_unconfirmed(self) -> bool:
        """Whether they ticked a form's box for marketing email, and have not confirmed the address."""
        return self.texts_only and CONFIRM_BY in self.consent_state

    @property
    def full_name(self) -> str:
        return " ".join(filter(None, [self.first_name, self.last_name]))

    @property
    def display_name(self) -> str:
        return self.full_name or self.email or self.phone or f"Member {self.external_id or ''}".strip()


def with_email(address: str | None) -> ColumnElement[bool]:
    """Filters members by email address, ignoring case, in the form that their index covers."""
    return func.lower(Member.email) == func.lower(address)


class Consent(StudioOwned):
    """One decision about what may go to an address. Rows are only ever added, and go with their member."""

    __tablename__ = "consents"
    __table_args__ = (refers_to("members", "member_id"), Index(None, "member_id"), Index(None, "address"))

    id: Mapped[Id]
    member_id: Mapped[UUID]
    channel: Mapped[str]
    address: Mapped[str | None]  # an email address in lower case, or a number; empty if they had none
    covers: Mapped[str]  # "marketing", or "all" that goes on the channel
    # "opted_in" by a person's own decision, or "agreed" on a system's word; "opted_out", "stopped" by a reply,
    # "undone" for a reply that was misread, or "not_agreed".
    outcome: Mapped[str]
    decided_at: Mapped[datetime]
    source: Mapped[str]  # see engine.members.decisions.Source
    name: Mapped[str | None]  # of the person on the staff, the API key or the workflow
    means: Mapped[str]  # such as "the preferences page"
    words: Mapped[str | None]  # the box that they ticked, their reply, or staff's reason
    created_at: Mapped[CreatedAt]


class Note(StudioOwned):
    __tablename__ = "notes"
    __table_args__ = (refers_to("members", "member_id"), Index(None, "member_id"))

    id: Mapped[Id]
    member_id: Mapped[UUID]
    text: Mapped[str]
    author: Mapped[str]  # a person, or the workflow's name
    created_at: Mapped[CreatedAt]


class PageLink(StudioOwned):
    """A member's personal link to a landing page; the token is the whole secret."""

    __tablename__ = "page_links"
    __table_args__ = (
        refers_to("members", "member_id"),
        Index(None, "member_id"),
        Index(None, "token", unique=True),
    )

    id: Mapped[Id]
    member_id: Mapped[UUID]
    page: Mapped[str]
    token: Mapped[str]
    about: Mapped[Json | None]  # the class at hand when it was made: see engine.events.forms.about_class
    created_at: Mapped[CreatedAt]


class ErasedOptOut(StudioOwned):
    __tablename__ = "erased_opt_outs"
    __table_args__ = (in_studio(),)

    # A hash of their id, email address or phone number: see engine.members.suppression.
    digest: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[str] = mapped_column(
        primary_key=True
    )  # unsubscribed, bounced, stopped, or declined (texts)
    at: Mapped[datetime]


class Geocode(StudioOwned):
    __tablename__ = "geocodes"
    __table_args__ = (in_studio(),)

    digest: Mapped[str] = mapped_column(primary_key=True)  # keyed hash of the address
    # Empty if the address was not found.
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]
