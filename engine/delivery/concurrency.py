"""How many messages a sender tries to keep in flight. The slots may allow fewer."""

from collections.abc import Collection
from threading import Lock
from time import monotonic
from uuid import UUID

from cachetools import TTLCache

from engine.delivery import slots

_HEALTHY = {"sent", "refused", "skipped"}
_LEAST = 2
# No report settles a message that never left, so a crash must find few that are marked and not yet written.
MOST_UNWRITTEN = 24

# How many a provider was taking at once when it asked to slow down, by studio and queue. The route then rests and
# its sender ends, so this is kept for the next one. Once it is forgotten, the limit is found afresh.
_ceilings: TTLCache[tuple[UUID, str], int] = TTLCache(maxsize=1024, ttl=60)
# Under a rate limit a sender ends after each turn, and the next goes on from where it was.
_latest: TTLCache[tuple[UUID, str], int] = TTLCache(maxsize=1024, ttl=2)
_lock = Lock()


class Concurrency:
    """Grows while the provider keeps up, so that one that hangs from the start holds few slots."""

    def __init__(self, studio_id: UUID, queue: str) -> None:
        self._key, self._lowered_at = (studio_id, queue), 0.0
        with _lock:
            self._wanted = _latest.get(self._key, _LEAST)
        # Whether the provider will report on each message, so that many can share a slot.
        self.is_wide = False

    @property
    def limit(self) -> int:
        if not self.is_wide:
            return max(_LEAST, min(self._wanted, slots.most_per_sender()))
        most = slots.most_per_sender() * slots.REPORTED_PER_SLOT
        with _lock:
            return max(_LEAST, min(self._wanted, most, _ceilings.get(self._key, most)))

    def note_outcomes(self, kinds: Collection[str], still_waiting: int) -> None:
        """Takes the outcomes of the attempts that have just finished, and the number of those that have not."""
        self._wanted = self.limit + len(kinds) if _HEALTHY.issuperset(kinds) else self.limit // 2
        if not self.is_wide:
            return
        with _lock:
            _latest[self._key] = self._wanted
            # Those that are turned away a moment after the first find fewer still waiting, so they do not count.
            if "unavailable" in kinds and monotonic() > self._lowered_at + 1:
                taken = still_waiting + sum(kind in _HEALTHY for kind in kinds)
                _ceilings[self._key] = max(slots.REPORTED_PER_SLOT, taken * 9 // 10)
                self._lowered_at = monotonic()

    def narrow_by(self, count: int) -> None:
        self._wanted = self.limit - count

    def widen_fully(self) -> None:
        self._wanted = max(self._wanted, slots.most_per_sender())
