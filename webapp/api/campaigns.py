"""Campaigns: one message to many members, now or at a set time."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from engine.campaigns import drafts, lifecycle
from engine.campaigns.audience import count_audience, forecast
from engine.campaigns.progress import NOT_SENT, progress_of, subject_counts
from engine.campaigns.report import report_of
from engine.campaigns.subject_tests import SubjectTest
from engine.content.wording import Wording
from engine.core import Invalid, Key, filled_text, raw, utcnow, values
from engine.models import Campaign, Json, Member, get_row, matching, rows_by_id
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint, Body, Saved
from webapp.api.lists import ListOf, Paging, each, page_of
from webapp.api.members import member_or_404
from webapp.extensions import session

blueprint = ApiBlueprint("campaigns", __name__)

_REASONS = f"Members, by reason: {', '.join(NOT_SENT)}."


class CampaignWording(Body, Wording):
    """As in a send step."""

    def wording(self) -> Json:
        return self.model_dump(include=set(CampaignWording.model_fields), exclude_none=True)


class CampaignContent(CampaignWording):
    name: Annotated[str, filled_text(drafts.LONGEST_NAME)] | None = Field(
        None, description="Shown to staff. If absent, the present name or the key."
    )
    channel: Literal["email", "sms", "push"]
    purpose: Literal["marketing", "service"] = Field(
        "marketing",
        description="Service messages ignore opt-outs from marketing, sending hours and the daily cap.",
    )
    audience: Json | None = Field(None, description="A condition about the member. Everyone if absent.")
    members: list[str] | None = Field(None, max_length=drafts.MOST_PICKED, description="Only these, by id.")
    follows: Key | None = Field(None, description="Only those who got that campaign and have not clicked.")
    fallback: CampaignWording | None = Field(
        None, description="For a text: the email for those who cannot be texted."
    )
    subject_test: SubjectTest | None = None


class CampaignTime(Body):
    at: Annotated[datetime, BeforeValidator(values.timestamp, str)] | None = Field(
        None, description="Now if absent."
    )
    local_time: bool = Field(
        False, description="When each member's clock shows what the studio's does at `at`."
    )


class CampaignSummary(Answer):
    key: str
    name: str
    status: Literal["draft", "scheduled", "sending", "paused", "sent", "cancelled"]
    channel: str
    purpose: str
    send_at: datetime | None
    local_time: bool
    started_at: datetime | None
    finished_at: datetime | None
    problem: str | None = Field(description="Why Regulars itself stopped it, or put it back to a draft.")


class CampaignDetails(CampaignSummary):
    content: Json = Field(description="What `PUT` takes.")
    recipients: int = Field(description="The size of its audience: now, or when it started.")
    sent: int
    skipped: int
    failed: int = Field(description="Refused by the provider, and open to a retry.")
    remaining: int = Field(description="Still to go or, once it has ended, stopped.")
    skipped_because: dict[str, int] = Field(description=_REASONS)
    opened: int
    clicked: int
    subjects: Json | None = Field(
        description="Of a subject test: the counts of `A` and `B`, then the `winner`."
    )


class CampaignForecast(Answer):
    recipients: int
    reached: dict[str, int] = Field(description="Members who would get it, by channel.")
    left_out: dict[str, int] = Field(description=_REASONS)


class CampaignReport(Answer):
    delivered: int = Field(description="As far as the provider reports it.")
    undelivered: int
    refused: int
    unknown: int
    previewed: int = Field(description="Reached only the preview inbox.")
    unsubscribed: int = Field(
        description="This and the next seven count seven days from each member's message, up to their next one."
    )
    bookings: int
    members_who_booked: int
    visits: int
    members_who_came: int
    purchases: int
    members_who_bought: int
    revenue: Decimal
    links: dict[str, int] = Field(description="Members who clicked each, for the 50 most clicked.")


@blueprint.call("GET", "/campaigns")
def list_campaigns(query: Paging) -> ListOf[CampaignSummary]:
    """List campaigns"""
    return page_of(matching(Campaign), query, each(CampaignSummary.model_validate), Campaign.key)


@blueprint.call("GET", "/campaigns/<campaign_key>")
def get_campaign(campaign_key: str) -> CampaignDetails:
    """Get a campaign and its progress"""
    return _details(_find(campaign_key))


@blueprint.call("PUT", "/campaigns/<campaign_key>")
def save_campaign(campaign_key: str, body: CampaignContent) -> Saved[CampaignDetails]:
    """Save a campaign

    It sends nothing. Once a campaign has started, only its name and wording can change.
    """
    campaign, is_new = drafts.find_or_create(session(), campaign_key, campaign_key, utcnow())
    content = drafts.CampaignSettings(
        body.name or campaign.name,
        body.channel,
        body.purpose,
        body.wording(),
        body.fallback.wording() if body.fallback else None,
        body.subject_test.model_dump() if body.subject_test else None,
        body.audience,
        drafts.followable(_find(body.follows)) if body.follows else None,
        None if body.members is None else frozenset(member_or_404(name).id for name in body.members),
    )
    drafts.save(session(), campaign, content, access.actor(), utcnow(), complete=True)
    return Saved(_audited("Added" if is_new else "Changed", campaign), is_new)


@blueprint.call("DELETE", "/campaigns/<campaign_key>")
def delete_campaign(campaign_key: str) -> None:
    """Delete a campaign

    Only one that has not started.
    """
    drafts.remove(session(), campaign := _find(campaign_key))
    access.audit(f"Deleted the campaign “{campaign.name}”")


@blueprint.call("GET", "/campaigns/<campaign_key>/audience")
def forecast_campaign(campaign_key: str) -> CampaignForecast:
    """Count who would get it now"""
    return CampaignForecast.model_validate(forecast(session(), _find(campaign_key), utcnow()))


@blueprint.call("GET", "/campaigns/<campaign_key>/report")
def report_campaign(campaign_key: str) -> CampaignReport:
    """Get delivery, links, and what followed"""
    return CampaignReport.model_validate(report_of(raw(session()), _find(campaign_key)))


@blueprint.call("POST", "/campaigns/<campaign_key>/send")
def send_campaign(campaign_key: str, body: CampaignTime) -> CampaignDetails:
    """Send or schedule it

    A second call sends nothing more. With another `at`, it moves a scheduled campaign.
    """
    campaign = _find(campaign_key)
    if lifecycle.send(session(), campaign, access.actor(), utcnow(), body.at, local_time=body.local_time):
        return _audited("Sent" if campaign.started_at else "Scheduled", campaign)
    return _details(campaign)


@blueprint.call("POST", "/campaigns/<campaign_key>/pause")
def pause_campaign(campaign_key: str) -> CampaignDetails:
    """Pause a campaign"""
    lifecycle.pause(session(), campaign := _find(campaign_key), access.actor(), utcnow())
    return _audited("Paused", campaign)


@blueprint.call("POST", "/campaigns/<campaign_key>/resume")
def resume_campaign(campaign_key: str) -> CampaignDetails:
    """Resume a campaign"""
    lifecycle.resume(session(), campaign := _find(campaign_key), access.actor(), utcnow())
    return _audited("Resumed", campaign)


@blueprint.call("POST", "/campaigns/<campaign_key>/cancel")
def cancel_campaign(campaign_key: str) -> CampaignDetails:
    """Cancel a campaign

    What has not been handed to a provider is never sent.
    """
    lifecycle.cancel(session(), campaign := _find(campaign_key), access.actor(), utcnow())
    return _audited("Cancelled", campaign)


def _find(key: str) -> Campaign:
    return get_row(session(), Campaign, key=key)


def _audited(verb: str, campaign: Campaign) -> CampaignDetails:
    access.audit(f"{verb} the campaign “{campaign.name}”")
    return _details(campaign)


def _details(campaign: Campaign) -> CampaignDetails:
    db = raw(session())
    progress = progress_of(db, campaign)
    counts = {name: getattr(progress, name) for name in ("sent", "skipped", "failed", "opened", "clicked")}
    recipients = progress.recipients
    if not campaign.started_at:
        with suppress(Invalid):  # a copy of an old campaign may name a segment that is gone
            recipients = count_audience(session(), campaign, utcnow())
    return CampaignDetails.from_row(
        campaign,
        **counts,
        content=_content(campaign),
        recipients=recipients,
        remaining=progress.remaining if campaign.started_at else recipients,
        skipped_because=progress.not_sent,
        subjects=campaign.subject_test and (campaign.test_result or subject_counts(db, campaign)),
    )


def _content(campaign: Campaign) -> Json:
    content = drafts.content_of(session(), campaign)
    names = ("name", "channel", "purpose", "audience", "fallback", "subject_test")
    shown = content.wording | {name: getattr(content, name) for name in names}
    if content.picked is not None:
        picked = rows_by_id(session(), Member, content.picked).values()
        shown["members"] = sorted(member.external_id or str(member.id) for member in picked)
    if content.follows_id:
        shown["follows"] = get_row(session(), Campaign, id=content.follows_id).key
    return {name: value for name, value in shown.items() if value is not None}
