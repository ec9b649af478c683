"""What a studio stands to lose with a member."""

from decimal import Decimal
from uuid import UUID

from engine.core import Connection

_THEIR_LAST_YEAR = (
    "<@ tstzrange(v.last_visit_at - interval '1 year', v.last_visit_at + interval '1 day', '()')"
)
# A connection may report one charge both as an order and as a payment, so the larger sum counts, not both.
_SPENDING = f"""
    SELECT k.id, round(greatest(o.total, p.total, 0) / least(12, greatest(1, extract(
        epoch FROM v.last_visit_at - least(v.first_visit_at, o.first_at, p.first_at)) / 86400 / 30.44)), 2)
    FROM unnest(%(members)b::uuid[]) k(id)
    JOIN visit_totals v ON (v.studio_id, v.member_id) = (%(studio)s, k.id),
    LATERAL (SELECT sum(total) AS total, min(paid_at) AS first_at FROM orders
             WHERE member_id = k.id AND state = 'completed'
               AND paid_at {_THEIR_LAST_YEAR}) o,
    LATERAL (SELECT sum(amount) AS total, min(state_at) AS first_at FROM payments
             WHERE member_id = k.id AND state = 'succeeded'
               AND state_at {_THEIR_LAST_YEAR}) p"""


def monthly_spending(db: Connection, studio_id: UUID, member_ids: list[UUID]) -> dict[UUID, Decimal]:
    """Averages the year up to each member's last visit, or their time at the studio if that is shorter."""
    params = {"studio": studio_id, "members": member_ids}
    return dict(db.execute(_SPENDING, params).fetchall()) if member_ids else {}
