"""Finds the order that a payment paid for, so that the money counts once and a refund of it is seen."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from engine.core import Connection
from engine.models import as_json


class Paid(NamedTuple):
    member_id: UUID
    external_id: str
    at: datetime
    amount: Decimal | None


class PaidOrder(NamedTuple):
    external_id: str
    is_refunded: bool
    total: Decimal | None
    location: str | None


# An order is the payment's if it has, or was reported under, the same id. Failing that, it is one of the same amount
# within a day. A partial refund lowers a total, so the amount is also sought in the order's events and its returns.
_CANDIDATES = """
    SELECT p.place, o.external_id, o.state = 'refunded', o.total, o.location
    FROM json_to_recordset(%s) p(place int, member_id uuid, external_id text, at timestamptz, amount numeric),
    LATERAL (SELECT * FROM orders WHERE member_id = p.member_id OFFSET 0) o,
    LATERAL (SELECT abs(extract(epoch FROM o.paid_at - p.at)) AS seconds) apart,
    LATERAL (SELECT o.external_id = p.external_id OR bool_or(payload ->> 'reported_as' = p.external_id) AS by_id,
                    bool_or((payload #>> '{order,total}')::numeric = p.amount) AS by_amount
             FROM events WHERE member_id = p.member_id AND type = 'order.completed' AND subject = o.external_id
             AND occurred_at BETWEEN p.at - interval '1 day' AND p.at + interval '1 day') same
    WHERE same.by_id OR apart.seconds <= 86400 AND (same.by_amount OR p.amount = o.total + (
        SELECT coalesce(sum(abs(value::numeric)), 0) FROM jsonb_each_text(o.stamps) WHERE starts_with(key, 'return:')))
    ORDER BY same.by_id IS NOT TRUE, apart.seconds, p.external_id, o.external_id"""


def orders_paid_by(db: Connection, payments: list[Paid]) -> dict[Paid, PaidOrder]:
    """Pairs payments and orders one to one, the surest pairs first. A payment may have no order."""
    if not payments:
        return {}
    wanted = [payment._asdict() | {"place": place} for place, payment in enumerate(payments)]
    pairs, taken = {}, set()
    for place, *columns in db.execute(_CANDIDATES, [as_json(wanted)]):
        payment, order = payments[place], PaidOrder(*columns)
        if payment not in pairs and (payment.member_id, order.external_id) not in taken:
            pairs[payment] = order
            taken.add((payment.member_id, order.external_id))
    return pairs
