"""What a studio stands to lose with a member."""

from decimal import Decimal
from uuid import UUID

from engine.core import Connection

# An amount that repeats pays for the time until its next turn: two monthly fees are two months' spending.
_PAID = """(
    SELECT sum(total) AS total, min(first_at) AS first_at,
           max(last_at + (last_at - first_at) / nullif(days - 1, 0)) AS until
    FROM (SELECT sum({amount}) AS total, min({at}) AS first_at, max({at}) AS last_at,
                 count(DISTINCT {at}::date) AS days
          FROM {table} WHERE member_id = k.id AND state = '{state}' AND {amount} > 0
           AND {at} > v.last_visit_at - interval '1 year' AND {at} < v.last_visit_at + interval '1 day'
          GROUP BY {amount}) alike)"""
# A year's membership is paid for at once. One that has renewed since says nothing about the earlier fees.
_PREPAID = """(
    SELECT max(renews_at) AS until FROM memberships
    WHERE member_id = k.id AND started_at < v.last_visit_at + interval '1 day'
      AND NOT EXISTS (SELECT FROM orders WHERE member_id = k.id AND state = 'completed'
                      AND paid_at >= v.last_visit_at + interval '1 day')
      AND NOT EXISTS (SELECT FROM payments WHERE member_id = k.id AND state = 'succeeded'
                      AND state_at >= v.last_visit_at + interval '1 day'))"""
# A connection may report one charge both as an order and as a payment, so the larger sum counts, not both.
_SPENDING = f"""
    SELECT k.id, round(greatest(o.total, p.total, 0) / least(12, greatest(1, extract(
        epoch FROM greatest(v.last_visit_at, o.until, p.until, m.until)
                   - least(v.first_visit_at, o.first_at, p.first_at)) / 86400 / 30.44)), 2)
    FROM unnest(%(members)b::uuid[]) k(id)
    JOIN visit_totals v ON (v.studio_id, v.member_id) = (%(studio)s, k.id),
    LATERAL {_PAID.format(table="orders", amount="total", at="paid_at", state="completed")} o,
    LATERAL {_PAID.format(table="payments", amount="amount", at="state_at", state="succeeded")} p,
    LATERAL {_PREPAID} m"""


def monthly_spending(db: Connection, studio_id: UUID, member_ids: list[UUID]) -> dict[UUID, Decimal]:
    """Averages the year up to each member's last visit or, for a newer member, the time that they have paid for."""
    params = {"studio": studio_id, "members": member_ids}
    return dict(db.execute(_SPENDING, params).fetchall()) if member_ids else {}
