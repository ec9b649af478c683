"""Who is in a campaign's audience, who of them would get it, and dividing them into parts when it starts."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, cast
from uuid import UUID
from zoneinfo import ZoneInfo

from psycopg import Cursor
from sqlalchemy.orm import Session

from engine.campaigns.document import channels_of
from engine.campaigns.subject_tests import SubjectTest
from engine.channels.base import Channel
from engine.channels.email import EMAIL
from engine.channels.registry import CHANNELS, member_channels
from engine.channels.rules import CAP_PERIOD, why_unreachable
from engine.conditions.queries import members_where
from engine.core import begin_keyed_work, end_keyed_work, local_moment, raw
from engine.delivery.outbox import COUNTS_TOWARDS_CAP
from engine.delivery.routes import channels_without_provider
from engine.journeys.runner import IDLE_TIMEOUT_SECONDS
from engine.members.opt_outs import blocked_among
from engine.models import Campaign, Json, Member, as_json
from engine.services.entrants import ANYONE
from engine.workflows.setup import definitions_of

PART_SIZE = 1000  # members

_PICKED = """m.id IN (
    SELECT member_id FROM campaign_picks WHERE campaign_id = %(campaign)s UNION SELECT unnest(%(picked)b::uuid[]))"""
_DID_NOT_CLICK = """m.id IN (
    SELECT member_id FROM messages WHERE campaign_id = %(follows)s AND status = 'sent' AND undelivered_at IS NULL
    GROUP BY 1 HAVING count(clicked_at) = 0)"""
_EVER_BLOCKED = """SELECT address FROM consents WHERE studio_id = %(studio)s AND outcome = 'opted_out'
                   UNION SELECT address FROM suppressions WHERE studio_id = %(studio)s"""
# A subject test takes a random sample, and at least one member for each subject.
_SAMPLED = """SELECT id, CASE WHEN tested THEN %(now)s END AS due_at,
        CASE WHEN tested THEN (ARRAY['B', 'A'])[1 + mod(place, 2)] END AS subject
    FROM (SELECT id, row_number() OVER (ORDER BY random()) AS place, count(*) OVER () AS size FROM audience) drawn,
        LATERAL (SELECT place <= greatest(2, size * %(percent)s / 100)) t(tested)"""
_BY_ZONE = """SELECT id, coalesce(%(due)s::jsonb ->> timezone, %(otherwise)s)::timestamptz AS due_at,
    NULL::text AS subject FROM audience"""
_DIVIDE = """INSERT INTO campaign_parts (studio_id, campaign_id, number, due_at, subject, member_ids)
    SELECT %(studio)s, %(campaign)s, row_number() OVER (ORDER BY due_at, part, subject), due_at, subject, array_agg(id)
    FROM (SELECT *, (row_number() OVER (PARTITION BY due_at, subject ORDER BY id) - 1) / %(size)s AS part FROM timed) t
    GROUP BY due_at, part, subject RETURNING cardinality(member_ids)"""


class _Contact(NamedTuple):
    """The columns of a member that the channels read. Whole rows would take a large studio seconds."""

    id: UUID
    email: str | None
    phone: str | None
    external_id: str | None
    email_consent: bool
    sms_consent: bool
    sms_stopped_at: datetime | None
    unsubscribed_at: datetime | None
    bounced_at: datetime | None


@dataclass
class Reach:
    """Numbers of members, if the campaign went now."""

    reached: Counter[str] = field(default_factory=Counter)  # by channel
    left_out: Counter[str] = field(default_factory=Counter)  # by key of `progress.NOT_SENT`
    # Of ticked members, those whom it would not reach even at a shared address, each with the reason.
    missed: dict[UUID, str] = field(default_factory=dict)

    @property
    def recipients(self) -> int:
        return self.reached.total() + self.left_out.total()


def channel_for(campaign: Campaign, member: Member, blocked: Mapping[str, str]) -> Channel:
    channel = CHANNELS[campaign.channel]
    if campaign.fallback is not None and why_unreachable(channel, member, campaign.purpose, blocked):
        return EMAIL
    return channel


def forecast(
    session: Session, campaign: Campaign, now: datetime, picked: Collection[UUID] | None = None
) -> Reach:
    """Puts the audience through the entry rule and the outbox's own checks. Raises Invalid for a bad condition.

    `picked` is for a campaign that has not been saved.
    """
    result, used = Reach(), set[str]()
    purpose, is_marketing = campaign.purpose, campaign.purpose == "marketing"
    cap = definitions_of(session).studio.daily_message_cap
    recent = f"SELECT count(*) FROM messages WHERE member_id = m.id AND {COUNTS_TOWARDS_CAP}"
    rows = _select(
        session,
        campaign,
        now,
        f"{', '.join(_Contact._fields)}, ({recent if is_marketing else 'SELECT 0'})",
        channels=list(member_channels()),
        picked=list(picked or ()),
        since=now - CAP_PERIOD,
        previewing=channels_without_provider(session).issuperset(channels_of(campaign)),
    )
    members = [(cast(Member, _Contact(*columns)), sent_today) for *columns, sent_today in rows.fetchall()]
    blocked = _blocked(session, [member for member, _ in members] if campaign.only_picked else None)
    for member, sent_today in members:
        channel = channel_for(campaign, member, blocked)
        reason = why_unreachable(channel, member, purpose, blocked)
        if is_marketing and (member.unsubscribed_at or (member.bounced_at and campaign.channel == EMAIL.key)):
            reason = "unsubscribed" if member.unsubscribed_at else "bounced"
        elif is_marketing and not reason and sent_today >= cap:
            reason = "frequency_cap"
        if reason:
            result.left_out[reason] += 1
            if campaign.only_picked:
                result.missed[member.id] = reason
        elif (address := (channel.address_of(member) or "").lower()) in used and channel.is_suppressible:
            result.left_out["same_address"] += 1
        else:
            used.add(address)
            result.reached[channel.key] += 1
    return result


def count_audience(session: Session, campaign: Campaign, now: datetime, who: Json | None = None) -> int:
    """Counts the audience, or those of them who meet the condition `who`."""
    [(count,)] = _select(session, campaign, now, "count(*)", who=who)
    return int(count)


def times_by_zone(session: Session, campaign: Campaign, now: datetime) -> dict[str, datetime]:
    """When it is due in each time zone of its audience, if it goes by members' own clocks."""
    if not (campaign.local_time and campaign.send_at):
        return {}
    home = definitions_of(session).zone_of()
    wall = campaign.send_at.astimezone(home)
    zones = {zone or home.key for (zone,) in _select(session, campaign, now, "DISTINCT m.timezone")}
    return {zone: local_moment(wall.date(), wall.time(), ZoneInfo(zone)) for zone in zones}


def divide(session: Session, campaign: Campaign, now: datetime) -> int:
    """Stores the audience as it is now, in parts that each have a time. Returns its size."""
    due, test = times_by_zone(session, campaign, now), campaign.subject_test
    sizes = _select(
        session,
        campaign,
        now,
        "m.id, m.timezone",
        f"WITH audience AS ({{}}), timed AS ({_BY_ZONE if test is None else _SAMPLED}) {_DIVIDE}",
        due=as_json(due),
        otherwise=(campaign.send_at if due and campaign.send_at else now).isoformat(),
        percent=test and SubjectTest.read(test).percent,
        size=PART_SIZE,
    )
    return sum(size for (size,) in sizes)


def _select(
    session: Session,
    campaign: Campaign,
    now: datetime,
    columns: str,
    around: str = "{}",
    who: Json | None = None,
    **params: Any,
) -> Cursor[tuple[Any, ...]]:
    """Selects these columns of each member `m` of the audience."""
    tests = ["{test}", *[_PICKED] * campaign.only_picked, *[_DID_NOT_CLICK] * bool(campaign.follows_id)]
    condition: Json = ANYONE if campaign.audience is None else campaign.audience
    condition = {"and": [condition, who]} if who else condition
    return members_where(session, condition, definitions_of(session), now).run(
        around.format(f"SELECT {columns} FROM {{source}} WHERE {' AND '.join(tests)}"),
        campaign=campaign.id,
        follows=campaign.follows_id,
        now=now,
        **{"picked": [], **params},
    )


def _blocked(session: Session, members: list[Member] | None) -> dict[str, str]:
    """The blocked addresses of these members, or of the whole studio."""
    db, studio_id = raw(session), definitions_of(session).studio.id
    if members is None:
        addresses = [address for (address,) in db.execute(_EVER_BLOCKED, {"studio": studio_id})]
    else:
        addresses = [address for member in members for address in (member.email, member.phone)]
    begin_keyed_work(db, IDLE_TIMEOUT_SECONDS)
    blocked = blocked_among(db, studio_id, addresses)
    end_keyed_work(db)
    return blocked
