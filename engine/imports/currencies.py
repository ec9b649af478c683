"""Keeps a file's amounts in another currency from being added to those in the studio's."""

import re
from functools import lru_cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import quoted
from engine.core.currencies import currency_in, currency_of, is_foreign
from engine.imports.mapping import Mapping
from engine.imports.targets import whole_key
from engine.models import Order, Studio
from engine.models.records import Payment

_HEADINGS = ("currency", "currencycode", "ordercurrency", "paymentcurrency", "wahrung", "devise", "moneda")
_UNIT = re.compile(r"[(\[](.{1,3})[)\]]")
# A studio has this currency until someone chooses one.
_DEFAULT = "USD"


def overlooked_currency(session: Session, studio: Studio) -> str | None:
    """Returns the currency of the studio's country, if the studio still has the default and no amount in it."""
    local = currency_of(studio.country) or _DEFAULT
    if studio.currency != _DEFAULT or local == _DEFAULT:
        return None
    amounts = (select(column).where(column != 0).limit(1) for column in (Order.total, Payment.amount))
    return None if any(map(session.scalar, amounts)) else local


class FileCurrencies:
    """Sees every row of a file of orders, and then says which to reject."""

    def __init__(self, mapping: Mapping, own: str, overlooked: str | None) -> None:
        columns = list(mapping)
        self._own, self._total_at = own, list(mapping.values()).index("total")
        self._named_at = next((at for at, one in enumerate(columns) if whole_key(one) in _HEADINGS), None)
        unit = _UNIT.search(columns[self._total_at])
        self._of_column = currency_in(unit[1]) if unit else None
        self._read = lru_cache(4096)(currency_in)
        self._seen: set[str] = set()
        self._overlooked = overlooked

    def see(self, cells: list[str]) -> None:
        if mark := self._mark(cells):
            self._seen.add(mark)

    @property
    def new_currency(self) -> str | None:
        """The currency that the studio is to take: its country's, if the file names that and no other."""
        if not (local := self._overlooked) or any(is_foreign(mark, local) for mark in self._seen):
            return None
        return local if any(is_foreign(mark, self._own) for mark in self._seen) else None

    def warning(self) -> str | None:
        if not (new := self.new_currency):
            return None
        return (
            f"These amounts are in {new}, so importing them changes the studio’s currency from {self._own}."
        )

    def rejection(self, cells: list[str]) -> str | None:
        if not (mark := self._mark(cells)) or not is_foreign(mark, self._own) or self.new_currency:
            return None
        return (
            f"{quoted(cells[self._total_at])} is in {mark}, and the studio’s currency is {self._own}. "
            f"Convert it and write {self._own} in place of {mark}, or correct the currency under Settings → Studio."
        )

    def _mark(self, cells: list[str]) -> str | None:
        named = self._named_at is not None and self._read(cells[self._named_at].upper())
        # An export may write a dollar sign in front of every currency's amounts.
        return named or self._read(cells[self._total_at]) or self._of_column
