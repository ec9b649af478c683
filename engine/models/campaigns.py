"""Campaigns: one message to many members, sent by a workflow that staff never see."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Index, Uuid, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import CreatedAt, Id, Json, JsonObject, StudioOwned, in_studio, refers_to
from engine.models.uses import Uses

# Starts the key of a campaign's workflow. No key that staff choose can hold a colon.
CAMPAIGN_PREFIX = "campaign:"


class Campaign(StudioOwned):
    """draft <-> scheduled -> sending -> sent. It can be paused or cancelled on the way. Its workflow shares its id."""

    __tablename__ = "campaigns"
    __table_args__ = (
        in_studio(),
        Index(None, "key", "studio_id", unique=True),
        Index(None, "wake_at", postgresql_where=text("wake_at IS NOT NULL")),
    )
    noun = "campaign"
    audited = ("name", "purpose", "channel", "wording", "fallback", "audience", "subject_test")
    uses = Uses(
        "wording", "fallback", "audience", "subject_test", where="status NOT IN ('sent', 'cancelled')"
    )

    id: Mapped[Id]
    key: Mapped[str]
    name: Mapped[str]
    status: Mapped[str] = mapped_column(default="draft")
    purpose: Mapped[str] = mapped_column(default="marketing")
    channel: Mapped[str] = mapped_column(default="email")
    # The settings of a send step, and those of the email for members who cannot be texted. A draft's may be unfinished.
    wording: Mapped[JsonObject]
    fallback: Mapped[Json | None]
    # A member is in the audience if all three allow it. See engine.campaigns.audience.
    audience: Mapped[Json | None]
    only_picked: Mapped[bool] = mapped_column(default=False)
    follows_id: Mapped[UUID | None]
    # See engine.campaigns.subject_tests.
    subject_test: Mapped[Json | None]
    test_ends_at: Mapped[datetime | None]
    test_result: Mapped[Json | None]
    # With `local_time`, each member gets it when their own clock shows what the studio's does at `send_at`.
    send_at: Mapped[datetime | None]
    local_time: Mapped[bool] = mapped_column(default=False)
    # When a worker should next look at it. While it is scheduled, that is when it starts.
    wake_at: Mapped[datetime | None]
    recipients: Mapped[int] = mapped_column(default=0)  # the size of its audience when it started
    # Why Regulars itself stopped it, or put it back to a draft.
    problem: Mapped[str | None]
    expires_at: Mapped[datetime | None]  # of a message to a class: what has not gone by then is skipped
    sent_by: Mapped[str | None]
    created_at: Mapped[CreatedAt]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]  # also set on a draft that has a `problem`

    @property
    def workflow_key(self) -> str:
        return CAMPAIGN_PREFIX + self.key

    @property
    def is_under_way(self) -> bool:
        return self.started_at is not None and not self.has_ended

    @property
    def has_ended(self) -> bool:
        return self.status in ("sent", "cancelled")


class CampaignPick(StudioOwned):
    """A member whom staff ticked for a campaign."""

    __tablename__ = "campaign_picks"
    __table_args__ = (
        refers_to("campaigns", "campaign_id"),
        refers_to("members", "member_id"),
        Index(None, "campaign_id"),
        Index(None, "member_id"),
    )

    id: Mapped[Id]
    campaign_id: Mapped[UUID]
    member_id: Mapped[UUID]


class CampaignPart(StudioOwned):
    """Some of the audience who have yet to enter. It is deleted in the transaction that enters them."""

    __tablename__ = "campaign_parts"
    __table_args__ = (refers_to("campaigns", "campaign_id"),)

    campaign_id: Mapped[UUID] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    due_at: Mapped[datetime | None]  # empty until a subject test has its winner
    subject: Mapped[str | None]  # "A" or "B", in a subject test
    member_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid))
