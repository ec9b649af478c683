"""Tells a lease whose worker has died from one that nobody could have renewed."""

from datetime import UTC, datetime, timedelta

from engine.delivery.slots import LEASE


class LeaseWatch:
    """While the database is down or recovering, or when the clock jumps, every worker's leases run out."""

    def __init__(self) -> None:
        self._renewed_at: datetime | None = None
        self._steady_since = datetime.min.replace(tzinfo=UTC)

    def may_judge(self, now: datetime) -> bool:
        """Call it after each renewal. Says whether this worker has renewed without a break for a whole lease."""
        if self._renewed_at and not timedelta() <= now - self._renewed_at <= LEASE:
            self._steady_since = now
        self._renewed_at = now
        return now - self._steady_since >= LEASE
