"""One member's way through one workflow, its history, and the entries that were refused."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKeyConstraint, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Id, Json, JsonObject, StudioOwned, refers_to

UNFINISHED = ("waiting", "paused", "errored")


class Journey(StudioOwned):
    __tablename__ = "journeys"
    __table_args__ = (
        refers_to("members", "member_id"),
        refers_to("events", "event_id"),
        ForeignKeyConstraint(
            ["studio_id", "workflow_id", "version"],
            ["workflow_versions.studio_id", "workflow_versions.workflow_id", "workflow_versions.number"],
            ondelete="CASCADE",
        ),
        # One event starts at most one journey in each workflow.
        Index(None, "event_id", "workflow_id", unique=True),
        Index(None, "member_id", "ended_at", "workflow_id"),
        Index(None, "workflow_id", "status", "step_id", "id"),
        Index(
            "journeys_converted_idx", "workflow_id", "id", postgresql_where=text("converted_at IS NOT NULL")
        ),
        Index(None, "studio_id", "wake_at", postgresql_where=text("wake_at IS NOT NULL")),
        Index(
            None,
            "studio_id",
            "urgent_at",
            postgresql_where=text("urgent_at IS NOT NULL AND wake_at IS NOT NULL"),
        ),
        # Finds journeys that ended while their message was being sent; see engine.journeys.late_outcomes.
        Index(None, "message_id", postgresql_where=text("ended_at IS NOT NULL AND message_id IS NOT NULL")),
    )

    id: Mapped[Id]
    member_id: Mapped[UUID]
    workflow_id: Mapped[UUID]
    version: Mapped[int]
    event_id: Mapped[UUID]
    status: Mapped[str] = mapped_column(default="waiting")
    # Why it exited (a code), or what went wrong (a sentence).
    reason: Mapped[str | None]
    # Its latest error without the particulars. Stored, since working out thousands would slow Needs attention.
    error_group: Mapped[str | None]
    # Where it is, or where it exited. Empty once completed.
    step_id: Mapped[str | None]
    reached_at: Mapped[datetime]
    # When it would have reached the step without pauses and outages since its last message.
    on_time_at: Mapped[datetime]
    wake_at: Mapped[datetime | None]
    # The timer of an urgent journey as its step set it. A wake-up in bulk moves only `wake_at`.
    urgent_at: Mapped[datetime | None]
    # Only a pause keeps it from moving on.
    held: Mapped[bool] = mapped_column(default=False)
    # The hold that keeps it at its step; see engine.models.holds.
    hold_id: Mapped[UUID | None]
    # The message that the current step waits for. It outlasts the journey until its outcome is noted.
    message_id: Mapped[UUID | None]
    memory: Mapped[JsonObject]  # see engine.workflows.journey_state
    history_length: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime]
    converted_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


class HistoryRow(StudioOwned):
    __tablename__ = "history"
    __table_args__ = (
        refers_to("journeys", "journey_id"),
        # Lists the journeys that make up one of a step's counts.
        Index(
            None,
            "step_id",
            "outcome",
            "studio_id",
            "journey_id",
            postgresql_where=text("step_id IS NOT NULL"),
        ),
    )

    journey_id: Mapped[UUID] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    version: Mapped[int]
    step_id: Mapped[str | None]
    outcome: Mapped[str]  # see engine.journeys.history
    detail: Mapped[Json | None]


class Refusal(StudioOwned):
    """Why an event that fits a workflow's trigger started no journey."""

    __tablename__ = "refusals"
    __table_args__ = (
        refers_to("members", "member_id"),
        refers_to("workflows", "workflow_id"),
        Index(None, "member_id", "at"),
    )

    event_id: Mapped[UUID] = mapped_column(primary_key=True)
    workflow_id: Mapped[UUID] = mapped_column(primary_key=True)
    member_id: Mapped[UUID]
    version: Mapped[int]
    at: Mapped[datetime]
    reason: Mapped[str]  # see engine.journeys.history
    detail: Mapped[Json | None]


class Brake(StudioOwned):
    """What the brake knows about a workflow's pace; see engine.journeys.brake."""

    __tablename__ = "brakes"
    __table_args__ = (refers_to("workflows", "workflow_id"),)

    workflow_id: Mapped[UUID] = mapped_column(primary_key=True)
    # How many more can enter before the last hour has to be counted again.
    headroom: Mapped[int]
    # Its busiest hour had at least this many members.
    busiest: Mapped[int] = mapped_column(default=0)
    # When its last hold was decided. The hour is counted afresh from then.
    decided_at: Mapped[datetime | None]
    # Its hold, while that is undecided, and whether the owners have been emailed about it.
    hold_id: Mapped[UUID | None]
    announced: Mapped[bool] = mapped_column(default=False)
