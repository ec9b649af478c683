"""The opt-outs that stand for an address or a number, whichever member they were recorded for."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import Connection, raw
from engine.core.adapters import ArrayOf
from engine.members.suppression import suppressed_among
from engine.models import Member

UNSUBSCRIBED, DECLINED = "unsubscribed", "declined"

# OFFSET keeps each look-up on an index of addresses: given the studio, a plan without statistics reads all of it.
_DECISIONS = "(SELECT * FROM consents WHERE address = given.address OFFSET 0)"
# A person's later yes lifts every opt-out of its kind; a system's lifts only its own. A STOP is a suppression.
_RECORDED = f"""
    SELECT c.member_id, c.covers, c.decided_at, c.source FROM {_DECISIONS} c
    WHERE c.studio_id = %(studio)s AND c.outcome = 'opted_out' AND NOT EXISTS (
        SELECT FROM {_DECISIONS} l WHERE (l.studio_id, l.covers) = (c.studio_id, c.covers)
        AND (l.decided_at, l.id) > (c.decided_at, c.id) AND (l.outcome = 'opted_in'
            OR l.outcome = 'agreed' AND (l.member_id, l.source) = (c.member_id, c.source)) OFFSET 0)"""
# The members who have the address, or whom an event that opts them out gives it.
_HOLDERS = " UNION ".join(
    f"""SELECT studio_id, id FROM members WHERE {column} = given.address AND {fits} UNION
        SELECT studio_id, member_id FROM events WHERE lower((payload -> 'member') ->> '{name}') = given.address
        AND (type = 'member.unsubscribed' OR payload #>> '{{member,status}}' = 'unsubscribed') AND {fits}
        AND EXISTS (SELECT FROM inputs WHERE member_id = events.member_id AND event_id = events.id OFFSET 0)"""
    for name, column, fits in (
        ("email", "lower(email)", "strpos(given.address, '@') > 0"),
        ("phone", "phone", "strpos(given.address, '@') = 0"),
    )
)
# Those that were accepted for a holder of the address, and that no worker has come to. Repeats are left out.
_UNPROCESSED = f"""
    SELECT m.id, said.covers, e.occurred_at, NULL FROM ({_HOLDERS} OFFSET 0) holder,
    LATERAL (SELECT event_id FROM inputs WHERE member_id = holder.id OFFSET 0) i,
    LATERAL (SELECT studio_id, id, consent_state, sms_consent, phone FROM members
             WHERE (studio_id, id) = (holder.studio_id, holder.id) AND i.event_id IS NOT NULL OFFSET 0) m,
    LATERAL (SELECT type, payload, occurred_at FROM events
             WHERE (studio_id, id) = (m.studio_id, i.event_id) OFFSET 0) e,
    LATERAL (
        SELECT 'marketing' WHERE e.type = 'member.unsubscribed'
            OR e.payload #>> '{{member,status}}' = 'unsubscribed'
            AND m.consent_state ->> 'events.marketing' IS DISTINCT FROM 'false'
        UNION ALL
        SELECT 'all' WHERE m.phone = given.address AND e.payload #>> '{{member,sms_consent}}' = 'false'
            AND (e.payload ? 'consent' AND e.type = 'member.updated'
                 OR m.sms_consent AND m.consent_state ->> 'events.texts' IS DISTINCT FROM 'false')) said(covers)
    WHERE holder.studio_id = %(studio)s AND NOT EXISTS (
        SELECT FROM {_DECISIONS} l WHERE (l.studio_id, l.covers) = (m.studio_id, said.covers)
        AND l.outcome = 'opted_in' AND l.decided_at > e.occurred_at OFFSET 0)"""
_STANDING = f"""
    SELECT given.address, found.* FROM unnest(%(addresses)b::text[]) given(address),
    LATERAL ({_RECORDED} UNION ALL {_UNPROCESSED}) found"""
# An SQL condition: `blocked_among` would keep the message `t` from `given.address`, which is in lower case.
IS_BLOCKED = f"""(EXISTS (SELECT FROM suppressions WHERE (studio_id, address) = (%(studio)s, given.address) OFFSET 0)
    OR EXISTS (SELECT FROM ({_RECORDED} UNION ALL {_UNPROCESSED}) found
               WHERE found.covers <> 'marketing' OR t.purpose = 'marketing' OFFSET 0))"""


class OptOut(NamedTuple):
    address: str
    member_id: UUID  # for whom it was recorded
    covers: str  # as on `Consent`
    since: datetime
    source: str | None  # None until it is processed

    @property
    def cause(self) -> str:
        return UNSUBSCRIBED if self.covers == "marketing" else DECLINED


def standing_opt_outs(
    db: Connection, studio_id: UUID, addresses: Iterable[str | None], *, prepare: bool = False
) -> list[OptOut]:
    """Lists them with the widest last. One counts from when it is accepted, even if unprocessed."""
    if not (wanted := list({address.lower() for address in addresses if address})):
        return []
    rows = db.execute(_STANDING, {"studio": studio_id, "addresses": ArrayOf("text", wanted)}, prepare=prepare)
    return sorted((OptOut(*row) for row in rows), key=lambda one: one.covers == "all")


def blocked_among(db: Connection, studio_id: UUID, addresses: Iterable[str | None]) -> dict[str, str]:
    """Why each of these gets nothing or, if UNSUBSCRIBED, no marketing. By address in lower case.

    Call it in keyed work: its plan is kept, as planning would cost more than the look-ups.
    """
    addresses = list(addresses)
    opted_out = {one.address: one.cause for one in standing_opt_outs(db, studio_id, addresses, prepare=True)}
    return opted_out | suppressed_among(db, studio_id, addresses)


def gets_marketing_email(session: Session, member: Member) -> bool:
    """Whether consent allows it, their own and that of all who share their address."""
    has_own = member.email_consent and not member.unsubscribed_at
    return has_own and not standing_opt_outs(raw(session), member.studio_id, [member.email])


def shared_opt_outs(db: Connection, studio_id: UUID, member_ids: list[UUID]) -> list[tuple[UUID, OptOut]]:
    """Pairs each of these members with the opt-outs that stand for their addresses, whoever made them.

    It leaves out what a workflow did to the member themselves, since a replay decides that anew.
    """
    holders = defaultdict(list)
    query = "SELECT id, lower(email), phone FROM members WHERE id = ANY(%b) AND studio_id = %s"
    for member_id, *addresses in db.execute(query, [member_ids, studio_id]):
        for address in addresses:
            holders[address].append(member_id)
    found = standing_opt_outs(db, studio_id, holders)
    pairs = ((member_id, one) for one in found for member_id in holders[one.address])
    return [
        (member_id, one) for member_id, one in pairs if (one.member_id, one.source) != (member_id, "workflow")
    ]
