"""The outbox, whose messages are also the log and the preview inbox, and the routes out of it."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import BigInteger, ForeignKey, Index, Integer, SmallInteger, Text, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column
from sqlalchemy.types import Uuid

from engine.models.base import Base, CreatedAt, Id, Json, JsonObject, StudioOwned, in_studio, refers_to

PREVIEW = "preview"
# Stands for the studio of account mail, which has none. It is not 0, which is what an unscoped session sees.
NO_STUDIO = UUID(int=1)
# Takes the place of a channel's key where a queue is named: in wake-ups and in the slots.
SYSTEM_QUEUE = "system_email"
# A message's priority. The lowest goes first; see engine.journeys.priority.
URGENT, SOON, ORDINARY = range(3)
# The purpose of a message that staff wrote to one member.
PERSONAL = "personal"


class OutboxRow(Base):
    """queued -> sending -> sent, failed, unknown or queued again; or queued -> skipped or cancelled."""

    __abstract__ = True

    studio_id: Mapped[UUID] = mapped_column(primary_key=True, sort_order=-1)
    id: Mapped[Id] = mapped_column(sort_order=-1)
    channel: Mapped[str] = mapped_column(default="email")
    status: Mapped[str] = mapped_column(default="queued")
    # The skip reason, why it is held, or the provider's last complaint.
    reason: Mapped[str | None]
    # A member's is set when it is marked as sending. A webhook's is its endpoint's key, from the start.
    address: Mapped[str | None]
    subject: Mapped[str | None]
    language: Mapped[str | None]  # that it is written in; the studio's if empty
    created_at: Mapped[datetime]
    # When to try next. Empty while a pause or a hold keeps it back.
    send_at: Mapped[datetime | None]
    # After this it is skipped as too late.
    expires_at: Mapped[datetime | None]
    attempts: Mapped[int] = mapped_column(default=0)
    provider: Mapped[str | None]
    provider_id: Mapped[str | None]
    sent_at: Mapped[datetime | None]  # when it was marked as sending
    # While it is `sending`, its worker keeps moving this. Once it passes, the message is unknown.
    lease_until: Mapped[datetime | None]
    settled_at: Mapped[datetime | None]  # when its outcome was known, and its journey may go on


class Message(OutboxRow, StudioOwned):
    """What a journey or staff send. A batch changes only a queued one, under its member's lock."""

    __tablename__ = "messages"
    __table_args__ = (
        refers_to("members", "member_id"),
        refers_to("journeys", "journey_id"),
        Index(None, "member_id", "sent_at"),
        Index(None, "journey_id"),
        # Lists the journeys behind a step's opens and clicks. A click is also an open.
        Index(None, "step_id", "studio_id", "journey_id", postgresql_where=text("opened_at IS NOT NULL")),
        Index(
            None,
            "studio_id",
            "channel",
            "priority",
            "send_at",
            "id",
            postgresql_where=text("status = 'queued'"),
        ),
        Index(None, "channel", postgresql_where=text("status = 'sending'")),
        # The log's filters, for what is rare among a studio's messages.
        Index(
            None,
            "status",
            "studio_id",
            "id",
            postgresql_where=text("status IN ('failed', 'unknown', 'skipped', 'cancelled')"),
        ),
        Index(
            "messages_other_channels_idx",
            "channel",
            "studio_id",
            "id",
            postgresql_where=text("channel <> 'email'"),
        ),
        Index(
            "messages_undelivered_idx",
            "studio_id",
            "id",
            postgresql_where=text("status = 'failed' OR undelivered_at IS NOT NULL"),
        ),
        Index("messages_previewed_idx", "studio_id", "id", postgresql_where=text(f"provider = '{PREVIEW}'")),
        # Finds a campaign's messages, and whether one has gone to an address.
        Index(
            "messages_of_campaigns_idx",
            "campaign_id",
            text("lower(address)"),
            postgresql_where=text("campaign_id IS NOT NULL"),
        ),
        # OneSignal names a message only by its own id.
        Index(None, "provider_id", postgresql_where=text("provider = 'onesignal'")),
        Index("messages_ses_id_idx", "provider_id", postgresql_where=text("provider = 'ses'")),
        Index("messages_deferred_rechecks_idx", "settled_at", postgresql_where=text("recheck_deferred")),
    )

    member_id: Mapped[UUID]
    # A personal message has no journey, and a blank step.
    journey_id: Mapped[UUID | None]
    step_id: Mapped[str]
    # For a personal message: who wrote it, the member's text that it answers, and whether it waits for sending hours.
    author: Mapped[str | None]
    reply_id: Mapped[UUID | None]
    keeps_hours: Mapped[bool | None]
    campaign_id: Mapped[UUID | None]  # set when the outbox first looks at it
    purpose: Mapped[str]
    priority: Mapped[int] = mapped_column(SmallInteger, default=ORDINARY, server_default=str(ORDINARY))
    edition: Mapped[int | None] = mapped_column(BigInteger)  # see engine.content.edition
    body: Mapped[str]
    # Start and end offsets of the values inserted into the body, which are never markup.
    inserted: Mapped[list[int]] = mapped_column(ARRAY(Integer), default=list)
    sender_name: Mapped[str | None]  # of an email whose location has its own
    # With a design, the body holds only the member's values. Read it through engine.content.stored.
    design_id: Mapped[UUID | None]
    # What the provider said afterwards. `reason` says why it was not delivered.
    delivered_at: Mapped[datetime | None]
    undelivered_at: Mapped[datetime | None]
    opened_at: Mapped[datetime | None]
    clicked_at: Mapped[datetime | None]
    bounced_at: Mapped[datetime | None]
    clicked_links: Mapped[list[str] | None] = mapped_column(ARRAY(Text))
    # A refusal that may yet prove to be the account's. If it still stands when the message is next due, it fails.
    refusal: Mapped[str | None]
    # The provider's report will name it even if its answer is lost, so it takes only part of a slot.
    will_be_reported: Mapped[bool | None]
    # Its journey is told of its outcome later. See engine.delivery.deferred_rechecks.
    recheck_deferred: Mapped[bool | None]

    @property
    def outcome(self) -> tuple[str, Json]:
        """The code and detail for its journey's history, once it is sent, unknown, skipped or refused as a bounce."""
        if self.status == "failed":
            return "skipped", {"message_id": self.id, "reason": "no_address"}
        if self.status == "skipped":
            return "skipped", {"message_id": self.id, "reason": self.reason}
        return "sent", {"message_id": self.id, **({"unknown": True} if self.status == "unknown" else {})}


class SystemEmail(OutboxRow):
    """An email that no journey sends: a sign-up's confirmation or, under NO_STUDIO, account mail.

    It holds a secret link, so it is kept apart from the messages that a studio can list, count and export.
    """

    __tablename__ = "system_emails"
    __table_args__ = (
        refers_to("signups", "signup_id"),
        Index(None, "status", "studio_id", "send_at"),
    )

    # Account mail's text, until it is settled. A confirmation's is written when it is sent.
    encrypted_body: Mapped[str | None]
    # What its link opens. When that is deleted, so is the email.
    signup_id: Mapped[UUID | None] = mapped_column(index=True)
    invitation_digest: Mapped[str | None] = mapped_column(
        ForeignKey("invitations.digest", ondelete="CASCADE"), index=True
    )
    token_digest: Mapped[str | None] = mapped_column(
        ForeignKey("tokens.digest", ondelete="CASCADE"), index=True
    )


class SavedProvider(StudioOwned):
    """The account through which a studio sends on one channel. It changes inside `changing_setup`."""

    __tablename__ = "providers"
    __table_args__ = (in_studio(),)

    channel: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    options: Mapped[JsonObject]
    encrypted_secret: Mapped[str | None]
    per_minute: Mapped[int | None]
    # What the provider says that the account may send; see `engine.channels.providers.base.Quota`.
    quota: Mapped[Json | None]
    quota_read_at: Mapped[datetime | None]

    @property
    def limits(self) -> tuple[int | None, int | None]:
        """The most messages a minute and in 24 hours: the lower of the owner's and the provider's."""
        quota = self.quota or {}
        per_minute = min(filter(None, (self.per_minute, quota.get("per_minute"))), default=None)
        return per_minute, min(
            filter(None, (self.options.get("per_day"), quota.get("per_day"))), default=None
        )


class _RouteState(Base):
    """Why, and until when, a route is not sending. Most routes have no row."""

    __abstract__ = True

    studio_id: Mapped[UUID] = mapped_column(primary_key=True, sort_order=-1)
    channel: Mapped[str] = mapped_column(primary_key=True)
    ready_at: Mapped[datetime]
    # "unavailable", "blocked" or "misconfigured". Empty when only a rate limit holds it.
    trouble: Mapped[str | None]
    detail: Mapped[str | None]
    since: Mapped[datetime | None]
    # What tells the account's refusals from a message's own. See engine.delivery.refusals.
    runs: Mapped[Json] = mapped_column(server_default="{}")
    suspects: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid), server_default="{}")
    overtaken: Mapped[bool] = mapped_column(server_default="false")
    # The first and the latest complaint, to a test too, since anything last went. They delay nothing.
    failing_since: Mapped[datetime | None]
    failure: Mapped[str | None]
    # Nothing has gone since the provider's settings were saved.
    untested: Mapped[bool] = mapped_column(server_default="false")


class RouteState(_RouteState, StudioOwned):
    __tablename__ = "route_states"
    __table_args__ = (in_studio(),)


class AccountRouteState(_RouteState):
    """That of account mail, whose NO_STUDIO no foreign key would accept."""

    __tablename__ = "account_route_states"


class Suppression(StudioOwned):
    """An address that gets nothing, whichever member has it."""

    __tablename__ = "suppressions"
    __table_args__ = (in_studio(),)

    address: Mapped[str] = mapped_column(primary_key=True)  # an email address in lower case, or a number
    reason: Mapped[str]  # bounced, complained or stopped
    created_at: Mapped[CreatedAt]


class MessageHold(StudioOwned):
    """Keeps marketing messages in the outbox until a person decides. See engine.members.message_holds."""

    __tablename__ = "message_holds"
    __table_args__ = (in_studio(),)

    target: Mapped[str] = mapped_column(primary_key=True)  # a workflow's id, or an address in lower case
    reason: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[CreatedAt]
