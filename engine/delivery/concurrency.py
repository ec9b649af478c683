"""How many messages a sender tries to keep in flight. The slots may allow fewer."""

from collections.abc import Collection
from math import inf
from time import monotonic
from typing import Any
from uuid import UUID

from engine.core.redis import redis_client, try_redis
from engine.delivery import slots

_HEALTHY = {"sent", "refused", "skipped"}
_LEAST = 2
# No report settles a message that never left, so a crash must find few that are marked and not yet written.
MOST_UNWRITTEN = 24
# A sender ends while its route rests or waits for its turn under a rate limit. So Redis keeps for the next one,
# which may be another worker's, how wide it was and how many the provider was taking when it asked to slow down.
_WIDTH_SECONDS, _CEILING_SECONDS = 2, 60


class Concurrency:
    """Grows while the provider keeps up, so that one that hangs from the start holds few slots."""

    def __init__(self, studio_id: UUID, queue: str) -> None:
        self._width_key, self._ceiling_key = (f"{name}:{studio_id}:{queue}" for name in ("width", "ceiling"))
        self._wanted, self._lowered_at = _LEAST, -inf
        self._ceiling, self._ceiling_ends = 0, -inf
        self.is_wide = False

    def note_width(self, *, is_wide: bool) -> None:
        """Takes whether the provider will report on each message, so that many can share a slot."""
        if is_wide and not self.is_wide:
            reading: Any = redis_client().pipeline()
            reading.get(self._width_key).get(self._ceiling_key).ttl(self._ceiling_key)
            width, ceiling, seconds = try_redis("read a channel's width", reading.execute) or (None, None, 0)
            self._wanted = int(width or self._wanted)
            if ceiling:
                self._ceiling, self._ceiling_ends = int(ceiling), monotonic() + seconds
        self.is_wide = is_wide

    @property
    def limit(self) -> int:
        most = slots.most_per_sender() * (slots.REPORTED_PER_SLOT if self.is_wide else 1)
        ceiling = self._ceiling if monotonic() < self._ceiling_ends else most
        return max(_LEAST, min(self._wanted, most, ceiling))

    def note_outcomes(self, kinds: Collection[str], still_waiting: int) -> None:
        """Takes the outcomes of the attempts that have just finished, and the number of those that have not."""
        self._wanted = self.limit + len(kinds) if _HEALTHY.issuperset(kinds) else self.limit // 2
        if not (self.is_wide and kinds):
            return
        writing = redis_client().pipeline(transaction=False)
        writing.set(self._width_key, self._wanted, ex=_WIDTH_SECONDS)
        # Those that are turned away a moment after the first find fewer still waiting, so they do not count.
        if "unavailable" in kinds and (now := monotonic()) > self._lowered_at + 1:
            taken = still_waiting + sum(kind in _HEALTHY for kind in kinds)
            self._ceiling = max(slots.REPORTED_PER_SLOT, taken - 1)
            self._lowered_at, self._ceiling_ends = now, now + _CEILING_SECONDS
            writing.set(self._ceiling_key, self._ceiling, ex=_CEILING_SECONDS)
        try_redis("note a channel's width", writing.execute)

    def narrow_by(self, count: int) -> None:
        self._wanted = self.limit - count

    def widen_fully(self) -> None:
        self._wanted = max(self._wanted, slots.most_per_sender())
