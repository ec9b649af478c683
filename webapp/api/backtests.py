"""Backtests: what a workflow would have done over the studio's own history."""

from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import BeforeValidator, Field

from engine.core import utcnow, values
from engine.jobs.lifecycle import cancel, get_job
from engine.models import Job
from engine.simulation.backtest import jobs
from engine.simulation.backtest.jobs import Backtest
from engine.simulation.backtest.report import unknowns
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint, Body
from webapp.api.workflows import Stats, workflow_or_404
from webapp.extensions import session

blueprint = ApiBlueprint("backtests", __name__)

DayOrMoment = Annotated[datetime | date, BeforeValidator(values.day_or_timestamp)]


class Period(Body):
    start: DayOrMoment = Field(alias="from", description="A timestamp, or a date in the studio's zone.")
    end: DayOrMoment = Field(alias="to", description="Included. The period ends now at the latest.")


class BacktestStarted(Answer):
    id: UUID


class SampleMessage(Answer):
    at: datetime
    channel: str
    subject: str | None
    body: str
    skipped: str | None = Field(description="Why it would not have been sent.")


class SampleMember(Answer):
    member: str = Field(description="The member's `id` or, without one, their `uid`.")
    sent: int
    messages: list[SampleMessage] = Field(description="The first 30.")


class BrakeDetails(Answer):
    at: datetime
    members: int = Field(description="The most who entered within an hour.")


class BacktestDetails(Answer):
    id: UUID
    status: Literal["running", "done", "failed"] = Field(description="A cancelled one has failed.")
    progress: float = Field(description="From 0 to 1. The counts are 0 until it is done.")
    error: str | None
    starts_at: datetime = Field(serialization_alias="from")
    ends_at: datetime = Field(serialization_alias="to")
    entered: int = Field(0, description="Journeys.")
    members: int = 0
    messages: int = Field(0, description="Emails, texts and push notifications that would have been sent.")
    most_messages: int = Field(0, description="The most that any one member would have got.")
    messages_by_week: dict[date, dict[str, int]] = Field({}, description="By Monday, then by channel.")
    not_entered: dict[str, int] = Field({}, description="By reason, the triggers that started nothing.")
    brakes: list[BrakeDetails] = Field(
        [],
        description="When the brake would have held marketing. The counts take each hold as released at once.",
    )
    stats: Stats | None = None
    samples: list[SampleMember] = []
    unknowns: list[str] = Field(description="What this backtest cannot know.")


@blueprint.call("POST", "/workflows/<workflow_key>/backtest", status=202)
def start_backtest(workflow_key: str, body: Period) -> BacktestStarted:
    """Start a backtest

    Replays the draft, which is the live version unless it has been edited. It sends and changes nothing.
    """
    workflow = workflow_or_404(workflow_key)
    job = jobs.request_backtest(session(), workflow, body.start, body.end, access.actor(), utcnow())
    return BacktestStarted(id=job.id)


@blueprint.call("GET", "/backtests/<uuid:backtest_id>")
def get_backtest(backtest_id: UUID) -> BacktestDetails:
    """Get a backtest"""
    return _details(get_job(session(), backtest_id, Backtest))


@blueprint.call("POST", "/backtests/<uuid:backtest_id>/cancel")
def cancel_backtest(backtest_id: UUID) -> BacktestDetails:
    """Cancel a backtest"""
    job = get_job(session(), backtest_id, Backtest)
    cancel(session(), Backtest, job)
    return _details(job)


def _details(job: Job) -> BacktestDetails:
    backtest = Backtest.of(job)
    details = BacktestDetails(
        id=job.id,
        status="done" if job.status == "done" else "failed" if job.finished_at else "running",
        progress=job.done / job.total,
        error=job.error,
        starts_at=backtest.starts_at,
        ends_at=backtest.ends_at,
        unknowns=unknowns(backtest.document),
    )
    if report := backtest.report:
        details.stats = Stats.of(report.results)
        details.entered, details.members = details.stats.entered, report.members
        details.messages, details.most_messages = report.messages, report.most_messages
        details.messages_by_week, details.not_entered = report.weeks, report.refusals
        details.brakes = [BrakeDetails.model_validate(trip) for trip in report.brake_trips]
        details.samples = [
            SampleMember(
                member=member.external_id or str(member.id),
                sent=sample.sent,
                messages=[SampleMessage.model_validate(message) for message in sample.messages],
            )
            for member, sample in jobs.samples_of(session(), job)
        ]
    return details
