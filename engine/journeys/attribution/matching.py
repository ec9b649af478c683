"""Works out which message, if any, each of some members' purchases, visits and bookings followed.

The result depends only on what is stored now, so the order in which things were reported does not matter.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from engine.channels.registry import member_channels
from engine.core import DAY, Connection, fold
from engine.journeys.attribution.same_money import Paid, orders_paid_by
from engine.journeys.counters.tally import Tally
from engine.models import PREVIEW, Studio
from engine.models.attributions import BOOKING, PURCHASE, RECOVERY, VISIT, Attribution
from engine.models.rows import plain

WINDOW, RECOVERY_WINDOW = 7 * DAY, 30 * DAY

# OFFSET keeps each of these a look-up by member.
_OF_MEMBERS = "SELECT t.* FROM unnest(%(members)b::uuid[]) k(id), LATERAL ({} OFFSET 0) t"
# The trigger that watches `messages` has the same test of whether one went.
_MESSAGES = _OF_MEMBERS.format(f"""
    SELECT m.member_id, m.sent_at, j.workflow_id, m.purpose, j.memory #>> '{{trigger,kind}}',
           j.memory #>> '{{trigger,type}}', j.memory #>> '{{trigger,record_id}}'
    FROM messages m, LATERAL (SELECT * FROM journeys WHERE (studio_id, id) = (m.studio_id, m.journey_id) OFFSET 0) j
    WHERE m.member_id = k.id AND m.sent_at IS NOT NULL AND m.studio_id = %(studio)s AND m.channel = ANY(%(channels)s)
      AND m.status IN ('sending', 'sent', 'unknown') AND m.bounced_at IS NULL AND m.undelivered_at IS NULL
      AND m.provider IS DISTINCT FROM '{PREVIEW}'""")
_PAYMENTS = _OF_MEMBERS.format("""
    SELECT member_id, external_id, state_at, amount FROM payments
    WHERE member_id = k.id AND state = 'succeeded' AND state_at IS NOT NULL""")
_ORDERS = _OF_MEMBERS.format("""
    SELECT member_id, external_id, paid_at, location, total FROM orders
    WHERE member_id = k.id AND state = 'completed' AND paid_at > %(since)s AND coalesce(total > 0, true)""")
_BOOKINGS = _OF_MEMBERS.format("""
    SELECT member_id, external_id, booked_at, CASE state WHEN 'attended' THEN checked_in_at END, location
    FROM bookings WHERE member_id = k.id AND state IN ('booked', 'attended')
    AND greatest(booked_at, checked_in_at) > %(since)s""")
_HOMES = "SELECT id, home_location FROM members WHERE studio_id = %s AND id = ANY(%b)"


class Sent(NamedTuple):
    at: datetime
    workflow_id: UUID


class _Found(NamedTuple):
    member_id: UUID
    kind: str
    external_id: str
    message: Sent
    at: datetime
    location: str | None
    amount: Decimal | None = None


def attributions_of(db: Connection, studio: Studio, member_ids: list[UUID]) -> list[Attribution]:
    general, about_payments = _messages(db, studio.id, member_ids)
    recoveries, recovered_orders = _recoveries(db, about_payments)
    purchases = [
        one for one in _purchases(db, general) if (one.member_id, one.external_id) not in recovered_orders
    ]
    found = [*recoveries, *purchases, *_bookings_and_visits(db, general)]
    homeless = list({one.member_id for one in found if not one.location})
    homes: dict[UUID, str | None] = dict(db.execute(_HOMES, [studio.id, homeless]).fetchall())
    day_of = Tally(studio).day_of
    return [
        plain(Attribution)(
            studio_id=studio.id,
            member_id=one.member_id,
            kind=one.kind,
            external_id=one.external_id,
            workflow_id=one.message.workflow_id,
            sent_at=one.message.at,
            at=one.at,
            day=day_of(one.at),
            location=fold(one.location or homes.get(one.member_id) or ""),
            amount=one.amount,
        )
        for one in found
    ]


def _messages(
    db: Connection, studio_id: UUID, member_ids: list[UUID]
) -> tuple[dict[UUID, list[Sent]], dict[tuple[UUID, str], list[Sent]]]:
    """Returns the messages that anything can follow, by member, and those about each failed payment."""
    general, about_payments = defaultdict(list), defaultdict(list)
    params = {"studio": studio_id, "members": member_ids, "channels": list(member_channels())}
    for member_id, at, workflow_id, purpose, kind, trigger, record_id in db.execute(
        _MESSAGES, params, binary=True
    ):
        if kind == "payment" and trigger in ("payment.failed", "date.reached"):
            about_payments[member_id, record_id].append(Sent(at, workflow_id))
        # A class reminder comes before nearly all that a regular does, and would take the credit for it.
        if not (purpose == "service" and kind in ("booking", "payment")):
            general[member_id].append(Sent(at, workflow_id))
    for messages in (*general.values(), *about_payments.values()):
        messages.sort()
    return general, about_payments


def _last_before(messages: list[Sent], moment: datetime, not_before: datetime) -> Sent | None:
    place = bisect_left(messages, moment, key=lambda message: message.at)
    return messages[place - 1] if place and messages[place - 1].at >= not_before else None


def _recoveries(
    db: Connection, messages: dict[tuple[UUID, str], list[Sent]]
) -> tuple[list[_Found], set[tuple[UUID, str]]]:
    """Returns the recovered payments, and the orders that are the same money."""
    recovered = {}
    for row in db.execute(_PAYMENTS, {"members": list({member_id for member_id, _ in messages})}):
        paid = Paid(*row)
        own = messages.get((paid.member_id, paid.external_id), [])
        if message := _last_before(own, paid.at, paid.at - RECOVERY_WINDOW):
            recovered[paid] = message
    orders, found = orders_paid_by(db, list(recovered)), []
    for paid, message in recovered.items():
        order = orders.get(paid)
        if not (order and order.is_refunded):
            amount = order.total if order and order.total is not None else paid.amount
            location = order.location if order else None
            found.append(
                _Found(paid.member_id, RECOVERY, paid.external_id, message, paid.at, location, amount)
            )
    return found, {(paid.member_id, order.external_id) for paid, order in orders.items()}


def _purchases(db: Connection, messages: dict[UUID, list[Sent]]) -> Iterator[_Found]:
    for member_id, order_id, at, location, total in _records(db, _ORDERS, messages):
        if message := _last_before(messages[member_id], at, at - WINDOW):
            yield _Found(member_id, PURCHASE, order_id, message, at, location, total)


def _bookings_and_visits(db: Connection, messages: dict[UUID, list[Sent]]) -> Iterator[_Found]:
    for member_id, booking_id, booked_at, came_at, location in _records(db, _BOOKINGS, messages):
        # A walk-in's booking is often entered after the check-in.
        decided_at = min(filter(None, (booked_at, came_at)))
        for kind, at in ((BOOKING, booked_at and decided_at), (VISIT, came_at)):
            if at and (message := _last_before(messages[member_id], decided_at, at - WINDOW)):
                yield _Found(member_id, kind, booking_id, message, at, location)


def _records(db: Connection, query: str, messages: dict[UUID, list[Sent]]) -> list[tuple[Any, ...]]:
    if not messages:
        return []
    params = {"members": list(messages), "since": min(own[0].at for own in messages.values())}
    return db.execute(query, params, binary=True).fetchall()
