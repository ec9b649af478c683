"""What became of a campaign's messages, and what their readers did next."""

from dataclasses import dataclass
from decimal import Decimal

from engine.core import Connection
from engine.journeys.attribution.matching import WINDOW
from engine.models import PREVIEW, Campaign
from engine.models.attributions import BOOKING, PURCHASE, VISIT

MOST_LINKS, _MOST_SPELLINGS = 50, 10

_OWN = "campaign_id = %(campaign)s AND studio_id = %(studio)s"
_SENT = f"""sent AS MATERIALIZED (
    SELECT member_id, sent_at, sent_at + %(window)s AS until FROM messages
    WHERE {_OWN} AND status IN ('sent', 'unknown'))"""
_DELIVERY = f"""SELECT count(delivered_at),
        count(*) FILTER (WHERE bounced_at IS NOT NULL OR undelivered_at IS NOT NULL),
        count(*) FILTER (WHERE status = 'failed' AND bounced_at IS NULL), count(*) FILTER (WHERE status = 'unknown'),
        count(*) FILTER (WHERE provider = '{PREVIEW}')
    FROM messages WHERE {_OWN}"""
# A link that holds a member's value has many spellings, which count as one.
_LINKS = f"""WITH clicks AS (
        SELECT id, link, split_part(link, '?', 1) AS page FROM messages, unnest(clicked_links) link
        WHERE {_OWN} AND clicked_links IS NOT NULL),
    pages AS (SELECT page, count(DISTINCT link) > {_MOST_SPELLINGS} AS is_personal FROM clicks GROUP BY 1)
    SELECT CASE WHEN is_personal THEN page || '?…' ELSE link END, count(DISTINCT id) FROM clicks JOIN pages USING (page)
    GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_LINKS}"""
# An opt-out counts against the last marketing that the member was sent before it.
_UNSUBSCRIBED = f"""WITH {_SENT}
    SELECT count(DISTINCT member_id) FROM consents c JOIN sent s USING (member_id)
    WHERE c.studio_id = %(studio)s AND outcome IN ('opted_out', 'stopped') AND decided_at >= %(start)s
      AND decided_at BETWEEN sent_at AND until AND NOT EXISTS (
          SELECT FROM messages later WHERE later.member_id = s.member_id AND later.purpose = 'marketing'
          AND later.sent_at > s.sent_at AND later.sent_at <= decided_at)"""
_FOLLOWED = """SELECT count(*), count(DISTINCT member_id), coalesce(sum(amount), 0) FROM attributions
    WHERE workflow_id = %s AND kind = %s"""


@dataclass(frozen=True)
class Report:
    links: dict[str, int]  # members who clicked each, most first
    delivered: int  # as far as the provider reports it
    undelivered: int  # bounced, or reported as not delivered
    refused: int
    unknown: int
    previewed: int  # reached only the preview inbox
    # Within WINDOW of each member's own message.
    unsubscribed: int
    bookings: int
    members_who_booked: int
    visits: int
    members_who_came: int
    purchases: int
    members_who_bought: int
    revenue: Decimal


def report_of(db: Connection, campaign: Campaign) -> Report:
    params = {
        "campaign": campaign.id,
        "studio": campaign.studio_id,
        "start": campaign.started_at,
        "window": WINDOW,
    }
    [delivery], [left] = db.execute(_DELIVERY, params), db.execute(_UNSUBSCRIBED, params)
    [booked], [came], [bought] = (
        db.execute(_FOLLOWED, [campaign.id, kind]) for kind in (BOOKING, VISIT, PURCHASE)
    )
    links: dict[str, int] = dict(db.execute(_LINKS, params).fetchall())
    return Report(links, *delivery, *left, *booked[:2], *came[:2], *bought)
