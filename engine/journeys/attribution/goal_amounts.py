"""Brings the amount that a goal carries up to date with its order, so that a refund comes off it."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from uuid import UUID

from engine.core import Connection
from engine.journeys.attribution.same_money import Paid, orders_paid_by
from engine.journeys.counters.tally import Tally
from engine.models import Json, Studio, as_json

# OFFSET keeps each of these a look-up by key.
_GOALS = """
    SELECT j.member_id, j.workflow_id, h.journey_id, h.number, h.at, h.detail,
           (SELECT CASE state WHEN 'refunded' THEN 0 ELSE total END FROM orders
            WHERE (member_id, external_id) = (j.member_id, h.detail ->> 'order')),
           (SELECT state_at FROM payments WHERE (member_id, external_id) = (j.member_id, h.detail ->> 'payment'))
    FROM unnest(%b::uuid[]) k(id),
    LATERAL (SELECT * FROM journeys WHERE member_id = k.id AND converted_at IS NOT NULL OFFSET 0) j,
    LATERAL (SELECT * FROM history WHERE (studio_id, journey_id) = (j.studio_id, j.id) OFFSET 0) h
    WHERE j.studio_id = %s AND h.outcome = 'goal' AND h.detail ? 'amount'"""
_REWRITE = """UPDATE history SET detail = %s WHERE ctid = (
    SELECT ctid FROM history WHERE (studio_id, journey_id, number) = (%s, %s, %s) FOR UPDATE SKIP LOCKED)"""


def correct_goal_amounts(db: Connection, studio: Studio, member_ids: list[UUID]) -> set[UUID]:
    """Returns the members who were left as they are, since another transaction has them.

    The caller holds the studio's `Lock.ATTRIBUTION`, which keeps an erasure out.
    """
    tally, locked_out = Tally(studio), set()
    goals = db.execute(_GOALS, [member_ids, studio.id], binary=True).fetchall()
    for (member_id, workflow_id, journey_id, number, at, old, *_), amount in _amounts_now(db, goals):
        if amount == Decimal(old["amount"]):
            continue
        new = {"paid": old["amount"]} | old | {"amount": f"{amount:f}"}
        if db.execute(_REWRITE, [as_json(new), studio.id, journey_id, number]).rowcount:
            tally.add_outcome(workflow_id, at, None, "goal", old, None, -1)
            tally.add_outcome(workflow_id, at, None, "goal", new, None)
        else:
            locked_out.add(member_id)
    tally.write(db)
    return locked_out


def _amounts_now(db: Connection, goals: list[Any]) -> Iterator[tuple[Any, Decimal]]:
    """Yields each goal whose order is known, with what is left of that."""
    payments = []
    for goal in goals:
        member_id, *_, detail, total, paid_at = goal
        if total is not None:
            yield goal, total
        elif paid_at:
            payments.append((goal, Paid(member_id, detail["payment"], paid_at, _first_paid(detail))))
    orders = orders_paid_by(db, list({paid for _, paid in payments}))
    for goal, paid in payments:
        if (order := orders.get(paid)) and (
            left := Decimal() if order.is_refunded else order.total
        ) is not None:
            yield goal, left


def _first_paid(detail: Json) -> Decimal:
    return Decimal(detail.get("paid") or detail["amount"])
