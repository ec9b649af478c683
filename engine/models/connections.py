"""A studio's connections to other systems, and what those have sent."""

from datetime import date, datetime
from uuid import UUID

from sqlalchemy import ARRAY, ForeignKeyConstraint, Index, Integer, Text, text
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import CreatedAt, Id, Json, JsonObject, StudioOwned, TextList, in_studio, new_id
from engine.models.studios import Keyed
from engine.models.uses import Uses

# With a connection's key, this is the `source` of its events.
CONNECTION_SOURCE = "connection:"


def _of_connection() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["studio_id", "connection"], ["connections.studio_id", "connections.key"], ondelete="CASCADE"
    )


class SavedConnection(Keyed):
    __tablename__ = "connections"
    __table_args__ = (in_studio(),)
    noun = "connection"
    uses = Uses("settings")
    audited = ("name", "settings", "encrypted_secrets")  # the rest is working state

    kind: Mapped[str]
    settings: Mapped[JsonObject]
    encrypted_secrets: Mapped[JsonObject]  # by setting
    # Part of the address that the other system posts to, so replacing it retires that address.
    address_id: Mapped[UUID] = mapped_column(default=new_id)
    created_at: Mapped[CreatedAt]
    # The last request that was turned away, and why.
    refused_at: Mapped[datetime | None]
    refusal: Mapped[str | None]
    # No look-up is made before then, since the last one failed for this reason.
    resting_until: Mapped[datetime | None]
    rest_reason: Mapped[str | None]
    upkeep_at: Mapped[datetime | None]  # when it is next due
    upkeep_cursor: Mapped[Json | None]
    upkeep_error: Mapped[str | None]
    kept_up_at: Mapped[datetime | None]
    backfill_cursor: Mapped[Json | None]  # set while one is unfinished
    backfill_resumes_at: Mapped[datetime | None]
    backfilled_at: Mapped[datetime | None]

    @property
    def source(self) -> str:
        return CONNECTION_SOURCE + self.key


class Notice(StudioOwned):
    """Something that another system reported, in its own terms.

    waiting     Not tried yet.
    retrying    A look-up failed.
    early       It needs another notice, which has not come.
    translated  It became events.
    ignored     It is of no use to Regulars.
    unmapped    No mapping fits it.
    failed      It waits for someone to retry or dismiss it.
    """

    __tablename__ = "notices"
    __table_args__ = (
        _of_connection(),
        Index(
            None,
            "external_id",
            "connection",
            "studio_id",
            unique=True,
            postgresql_where=text("external_id IS NOT NULL"),
        ),
        Index(None, "studio_id", "connection", "type", "id"),
        Index(None, "studio_id", "connection", "status", "id"),
        Index(None, "studio_id", "connection", "due_at", "id", postgresql_where=text("due_at IS NOT NULL")),
        Index(None, "event_ids", postgresql_using="gin"),  # for a member's export
    )

    id: Mapped[Id]
    connection: Mapped[str]
    external_id: Mapped[str | None]  # the sender's idempotency key
    type: Mapped[str]
    body: Mapped[Json | None]  # None once it has been erased
    occurred_at: Mapped[datetime | None]
    received_at: Mapped[datetime]
    status: Mapped[str] = mapped_column(default="waiting")
    due_at: Mapped[datetime | None]  # when it is next tried
    attempts: Mapped[int] = mapped_column(default=0)
    detail: Mapped[str | None]  # why it has this status, or what was left out of its events
    event_ids: Mapped[TextList]  # as in `Event.external_id`
    # Of whom the body may name; see engine.members.mentions. Without them, erasure has to search the body.
    hashes: Mapped[list[int] | None] = mapped_column(ARRAY(Integer))


class Memo(StudioOwned):
    """What a connector remembers between notices, such as whose booking an id names."""

    __tablename__ = "memos"
    __table_args__ = (
        _of_connection(),
        Index(None, "about", postgresql_where=text("about IS NOT NULL")),
        Index(None, "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
    )

    connection: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(Text(collation="C"), primary_key=True)  # "C", to search by prefix
    value: Mapped[Json]
    about: Mapped[str | None]  # a person's id in the other system or their address, so that erasure finds it
    expires_at: Mapped[datetime | None]


class CallCount(StudioOwned):
    """The look-ups that a connection made on one of the studio's days."""

    __tablename__ = "call_counts"
    __table_args__ = (_of_connection(),)

    connection: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    calls: Mapped[int]
