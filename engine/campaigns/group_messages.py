"""A message that staff write and send in one step, to a class or to ticked members. Each is a campaign."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.campaigns import drafts, lifecycle
from engine.campaigns.audience import Reach, forecast
from engine.campaigns.document import problems_of
from engine.campaigns.progress import Progress, progress_of
from engine.channels.email import EMAIL
from engine.channels.sms import SMS
from engine.core import DAY, Conflict, Invalid, NotFound, Problem, quoted, raw
from engine.delivery.routes import channels_without_provider
from engine.models import Campaign, CampaignPick, count_rows, get_row
from engine.models.location_limits import across_locations, location_limit
from engine.workflows.setup import definitions_of

# A key is "desk_GROUP_DIGEST". No key that is made from a campaign's name has an underscore.
_PREFIX = "desk_"
TICKED = "ticked"
_CLASS_LENGTH = timedelta(hours=1)


@dataclass(frozen=True)
class GroupMessage:
    group: str  # a class's key, or TICKED
    name: str
    member_ids: frozenset[UUID]
    purpose: str
    subject: str = ""  # of the email
    body: str = ""
    starts_at: datetime | None = None  # of its class


@dataclass(frozen=True)
class GroupReach:
    reach: Reach
    sends_texts: bool
    # The channels that it would use and that have no provider, so that members would get nothing by them.
    previewed: list[str]


@across_locations
def reach_of(session: Session, message: GroupMessage, now: datetime) -> GroupReach:
    content = _content(session, message)
    reach = forecast(session, content.apply_to(Campaign()), now, message.member_ids)
    previewed = sorted(channels_without_provider(session) & reach.reached.keys())
    return GroupReach(reach, content.channel == SMS.key, previewed)


@across_locations
def send(
    session: Session,
    message: GroupMessage,
    token: str,
    actor: str,
    now: datetime,
    undo: timedelta = timedelta(),
) -> tuple[Campaign, bool]:
    """Returns its campaign, and whether that is new. The same words with the same `token` are sent only once."""
    digest = sha256(repr((token, message.subject, message.body, _audience(message))).encode()).hexdigest()
    key = f"{_PREFIX}{message.group}_{digest[:16]}"
    campaign, is_new = drafts.find_or_create(session, key, message.name, now)
    if not is_new:
        return campaign, False
    if not message.member_ids:
        raise Conflict("There is nobody to send it to.")
    if len(message.member_ids) > drafts.MOST_PICKED:
        raise Conflict(f"This can go to at most {drafts.MOST_PICKED} members. For more, use a campaign.")
    drafts.save(session, campaign, _content(session, message), actor, now)
    if problems := problems_of(campaign, definitions_of(session)):
        # The text and the email have the same words, so they would have each problem twice.
        own = ((one.pointer.removeprefix("/fallback"), one.detail) for one in problems)
        raise Invalid(Problem(*one) for one in dict.fromkeys(own))
    if message.starts_at:
        # "Starting late" is of no use once the class is over. What is written afterwards keeps for a day.
        is_over = now > message.starts_at + _CLASS_LENGTH
        campaign.expires_at = now + DAY if is_over else max(now, message.starts_at) + _CLASS_LENGTH
    lifecycle.send(session, campaign, actor, now, undo=undo)
    return campaign, True


@across_locations
def undo(session: Session, campaign: Campaign, actor: str, now: datetime) -> None:
    """Cancels one that has not started. Raises Conflict once it has."""
    lifecycle.lock(session, campaign)
    if campaign.started_at:
        raise Conflict("It is too late to undo: this message has started to go.")
    lifecycle.cancel(session, campaign, actor, now)


def find(session: Session, key: str) -> Campaign:
    """Finds no other kind of campaign, since only admins may change those.

    Staff who are limited to locations find it only if they see everyone whom it is for.
    """
    campaign = get_row(session, Campaign, key=key, only_picked=True)
    picks = select(CampaignPick.id).filter_by(campaign_id=campaign.id)
    is_hidden = location_limit(session) is not None and (
        count_rows(session, picks) < across_locations(count_rows)(session, picks)
    )
    if is_hidden or not key.startswith(_PREFIX):
        raise NotFound(f"There is no message {quoted(key)}.")
    return campaign


@across_locations
def progress(session: Session, campaign: Campaign) -> Progress:
    return progress_of(raw(session), campaign)


def sent_to(session: Session, group: str) -> Sequence[Campaign]:
    """The group's latest ten, newest first."""
    own = Campaign.key.startswith(f"{_PREFIX}{group}_", autoescape=True)
    return session.scalars(select(Campaign).where(own).order_by(Campaign.id.desc()).limit(10)).all()


def group_of(campaign: Campaign) -> str:
    return campaign.key.removeprefix(_PREFIX).rpartition("_")[0]


def _audience(message: GroupMessage) -> list[UUID]:
    """What tells two sends apart. A booking that arrives between a send and its repeat must not."""
    return sorted(message.member_ids) if message.group == TICKED else []


def _content(session: Session, message: GroupMessage) -> drafts.CampaignSettings:
    """A text, with an email for the rest. A studio that can send email but not texts emails everyone."""
    email, missing = {"subject": message.subject, "body": message.body}, channels_without_provider(session)
    name = message.name[: drafts.LONGEST_NAME]
    content = drafts.CampaignSettings(name, EMAIL.key, message.purpose, email, picked=message.member_ids)
    if SMS.key in missing and EMAIL.key not in missing:
        return content
    return replace(content, channel=SMS.key, wording={"body": message.body}, fallback=email)
