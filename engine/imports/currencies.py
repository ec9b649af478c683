"""Keeps a file's amounts in another currency from being added to those in the studio's."""

import re
from functools import lru_cache

from engine.core import quoted
from engine.core.currencies import currency_in, is_foreign
from engine.imports.mapping import Mapping
from engine.imports.targets import whole_key

_HEADINGS = ("currency", "currencycode", "ordercurrency", "paymentcurrency", "wahrung", "devise", "moneda")
_UNIT = re.compile(r"[(\[](.{1,3})[)\]]")
# A studio has this currency until someone chooses one.
_DEFAULT = "USD"


class FileCurrencies:
    """Sees every row of a file of orders, and then says which to reject."""

    def __init__(self, mapping: Mapping, own: str) -> None:
        columns = list(mapping)
        self._own, self._total_at = own, list(mapping.values()).index("total")
        self._named_at = next((at for at, one in enumerate(columns) if whole_key(one) in _HEADINGS), None)
        unit = _UNIT.search(columns[self._total_at])
        self._of_column = currency_in(unit[1]) if unit else None
        self._read = lru_cache(4096)(currency_in)
        self._seen: set[str] = set()

    def see(self, cells: list[str]) -> None:
        if mark := self._mark(cells):
            self._seen.add(mark)

    def warning(self) -> str | None:
        if not (mark := self._only_foreign()):
            return None
        return (
            f"These amounts are in {mark}, but will count as {self._own}, the studio’s currency. "
            "Change that under Settings → Studio, or convert them first."
        )

    def rejection(self, cells: list[str]) -> str | None:
        if not (mark := self._mark(cells)) or not is_foreign(mark, self._own) or self._only_foreign():
            return None
        return (
            f"{quoted(cells[self._total_at])} is in {mark}, and the studio’s currency is {self._own}. "
            f"Convert it, and write {self._own} in place of {mark}."
        )

    def _mark(self, cells: list[str]) -> str | None:
        named = self._named_at is not None and self._read(cells[self._named_at].upper())
        # An export may write a dollar sign in front of every currency's amounts.
        return named or self._read(cells[self._total_at]) or self._of_column

    def _only_foreign(self) -> str | None:
        """The file's one currency, if it is likelier that the studio's has never been set."""
        if self._own != _DEFAULT or len(self._seen) != 1:
            return None
        return next((mark for mark in self._seen if is_foreign(mark, self._own)), None)
