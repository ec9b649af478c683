"""Finds the record that a row is about, which without an id is the one that looks the same."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, time
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.models.base import Json
from engine.models.records import Record
from engine.records.imported_ids import PREFIX, booking_stem, stem_of
from engine.text import fold

# What makes two records alike, and what else must agree wherever both have it.
_LIKENESS = {
    "booking": (("starts_at",), ("class_name",)),
    "order": (("total", "paid_at"), ("paid_at", "purchase_type", "location")),
    "package": (("name",), ("purchased_at", "credits")),
    "membership": (("name",), ("started_at",)),
}


class Twins:
    """Each record stands for one row, so identical rows stay separate and a second import finds them all."""

    def __init__(self, kind: str, existing: Iterable[Record], zone: ZoneInfo) -> None:
        self.kind, self.zone = kind, zone
        self._alike, self._agreeing = _LIKENESS[kind]
        self.by_id: dict[tuple[UUID, str], Record] = {}
        self._unclaimed: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
        self._numbers: Counter[tuple[UUID, str]] = Counter()
        for record in sorted(existing, key=lambda record: (len(record.external_id), record.external_id)):
            self.by_id[record.member_id, record.external_id] = record
            self._unclaimed[self._key(record.member_id, {n: getattr(record, n) for n in self._alike})].append(
                record
            )
        self._adopters = {
            (record.member_id, made_up): record
            for record in self.by_id.values()
            if (made_up := getattr(record, "imported_as", None))
        }

    def reserve(self, named: set[tuple[UUID, str]]) -> None:
        """Records that other rows name by id are not the twins of rows without one."""
        for records in self._unclaimed.values():
            records[:] = [record for record in records if (record.member_id, record.external_id) not in named]

    def claim(self, member_id: UUID, stated: Json, *, only_made_up: bool = False) -> Record | None:
        if not self._unclaimed:
            return None
        records, best = self._unclaimed.get(self._key(member_id, stated), []), None
        for index, record in enumerate(records):
            if only_made_up and not record.external_id.startswith(PREFIX):
                continue
            if all(self._agree(stated.get(name), getattr(record, name)) for name in self._agreeing):
                if self._is_exact(record, stated):
                    return records.pop(index)
                best = index if best is None else best
        return None if best is None else records.pop(best)

    def made_up_id(self, member_id: UUID, stated: Json) -> str | Record:
        """A free id, or the live booking that took this row's place and has since moved to another time."""
        if self.kind == "booking":
            stem = booking_stem(stated.get("class_name"), stated["starts_at"])
        else:
            stem = stem_of(*map(str, self._key(member_id, stated)[1:]))
        while True:
            self._numbers[member_id, stem] += 1
            key = member_id, f"{stem}{self._numbers[member_id, stem]}"
            adopter = self._adopters.get(key)
            if adopter and self._key(member_id, stated) != self._key(
                member_id, {"starts_at": _start(adopter)}
            ):
                return adopter
            if key not in self.by_id and not adopter:
                return key[1]

    def _is_exact(self, record: Record, stated: Json) -> bool:
        """Packs that differ only in expiry, or a booking and its cancelled double, must not swap places."""
        return all(
            stated[name] == getattr(record, name)
            for name in ("state", "expires_at", "ends_at")
            if name in stated
        )

    def _key(self, member_id: UUID, stated: Json) -> tuple[Any, ...]:
        if self.kind == "booking":
            return member_id, stated.get("starts_at")
        if self.kind == "order":
            paid_at = stated.get("paid_at")
            return member_id, stated.get("total"), paid_at and paid_at.astimezone(self.zone).date()
        return member_id, fold(stated.get("name") or "")

    def _agree(self, given: Any, held: Any) -> bool:
        if given is None or held is None or given == held:
            return True
        if isinstance(given, datetime):
            return (
                is_whole_day(given, self.zone)
                and given.astimezone(self.zone).date() == held.astimezone(self.zone).date()
            )
        return isinstance(given, str) and fold(given) == fold(held)


def is_whole_day(moment: datetime, zone: ZoneInfo) -> bool:
    """Midnight is how a date without a time is read."""
    return moment.astimezone(zone).time() == time()


def _start(booking: Any) -> Any:
    return booking.starts_at
