"""Whether a message may go at this moment: lateness, address, consent, quiet hours, text and the daily cap."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from engine.channels.base import Channel
from engine.channels.hours import Window, next_window, zones_to_keep
from engine.channels.registry import CHANNELS
from engine.channels.sms import SMS
from engine.members.opt_outs import UNSUBSCRIBED
from engine.models import Member, Message, Studio
from engine.models.members import CONFIRM_BY

UNCONFIRMED, AWAITING_DETAILS = "unconfirmed", "awaiting_details"
CAP_PERIOD = timedelta(hours=24)
_MOST_LATENESS = timedelta(hours=48)
_DETAILS_FOLLOW = timedelta(minutes=5)


@dataclass(frozen=True)
class Skip:
    reason: str


@dataclass(frozen=True)
class Postpone:
    until: datetime
    reason: str = "quiet_hours"


@dataclass(frozen=True)
class Clear:
    address: str


def judge(
    message: Message,
    member: Member,
    studio: Studio,
    counted: Iterable[datetime],
    suppressed: Mapping[str, str],
    now: datetime,
) -> Skip | Postpone | Clear:
    """Applies the rules. `counted` is when the member's recent marketing went; `suppressed` is why, by address."""
    channel = CHANNELS[message.channel]
    if not channel.reaches_members:
        return Clear(message.address or "")
    if message.expires_at and now > message.expires_at:
        return Skip("too_late")
    is_answer = message.reply_id is not None
    if reason := why_unreachable(channel, member, message.purpose, suppressed, is_answer=is_answer):
        if _details_may_follow(message, member, now):
            return Postpone(member.created_at + _DETAILS_FOLLOW, AWAITING_DETAILS)
        until = _confirmation_deadline(message, member)
        return Postpone(until, UNCONFIRMED) if until and until > now else Skip(reason)
    is_marketing = message.purpose == "marketing"
    opens_at, _ = sending_window(message, now, member, studio)
    if opens_at > now:
        return Postpone(opens_at)
    if not message.design_id and not message.body.strip():
        return Skip("empty")
    if is_marketing and sum(sent_at > now - CAP_PERIOD for sent_at in counted) >= studio.daily_message_cap:
        return Skip("frequency_cap")
    return Clear(channel.address_of(member) or "")


def is_only_an_id(member: Member) -> bool:
    """Whether nothing has said who they are, as when a sale overtakes the event that introduces its buyer."""
    return not (member.announced or member.email or member.phone or member.first_name or member.last_name)


def _details_may_follow(message: Message, member: Member, now: datetime) -> bool:
    is_recent = member.created_at <= now < member.created_at + _DETAILS_FOLLOW
    return bool(is_recent and message.journey_id and not message.campaign_id and is_only_an_id(member))


def _confirmation_deadline(message: Message, member: Member) -> datetime | None:
    """Until when a journey's marketing email waits for a lead to confirm. A campaign waits for nobody."""
    is_from_workflow = message.journey_id and not message.campaign_id
    if (
        member.is_unconfirmed
        and is_from_workflow
        and (message.channel, message.purpose) == ("email", "marketing")
    ):
        confirm_by = datetime.fromtimestamp(member.consent_state[CONFIRM_BY], UTC)
        return min(confirm_by, message.expires_at or confirm_by)
    return None


def why_unreachable(
    channel: Channel, member: Member, purpose: str, suppressed: Mapping[str, str], *, is_answer: bool = False
) -> str | None:
    """Returns "no_address" or "no_consent" if a message with this purpose cannot go to the member on the channel."""
    if not (address := channel.address_of(member)):
        return "no_address"
    is_marketing = purpose == "marketing"
    why = channel.is_suppressible and suppressed.get(address.lower())
    if why and (is_marketing or why != UNSUBSCRIBED):
        return "no_address" if why == "bounced" else "no_consent"
    if is_answer and not member.sms_stopped_at:
        return None  # whoever texts the studio can be answered without having agreed to texts
    if (is_marketing and not channel.takes_marketing(member)) or not channel.has_consent(member):
        return "no_consent"
    return None


def counts_towards_cap(message: Message) -> bool:
    return message.purpose == "marketing" and CHANNELS[message.channel].reaches_members


def sending_window(message: Message, moment: datetime, member: Member, studio: Studio) -> Window:
    """The first time from `moment` at which the message may go, and when that window closes."""
    if message.purpose != "marketing" and not message.keeps_hours:
        return moment, None
    return member_window(CHANNELS[message.channel], moment, member, studio)


def member_window(channel: Channel, moment: datetime, member: Member, studio: Studio) -> Window:
    """The member's first sending hours on the channel, from `moment`."""
    if not channel.has_sending_hours:
        return moment, None
    if channel is SMS and member.phone and not member.timezone:
        return next_window(studio, zones_to_keep(studio, member.phone, moment), moment)
    return next_window(studio, [ZoneInfo(member.timezone or studio.timezone)], moment)


def expiry_after_lateness(message: Message, on_time_at: datetime, member: Member, studio: Studio) -> datetime:
    """When the message becomes too late. Waiting out quiet hours does not count."""
    return sending_window(message, on_time_at, member, studio)[0] + _MOST_LATENESS
