"""Tells from a sign or a code whether an amount is in another currency than the studio's."""

import re
from functools import lru_cache

from babel.numbers import get_territory_currencies, is_currency

# The currencies that a sign can stand for. A plain dollar sign has too many to list.
_BY_SIGN = {
    "€": "EUR",
    "£": "GBP EGP GIP FKP",
    "¥": "JPY CNY",
    "₹": "INR",
    "Rs": "INR PKR LKR NPR MUR",
    "₩": "KRW",
    "₪": "ILS",
    "₺": "TRY",
    "₱": "PHP",
    "฿": "THB",
    "₽": "RUB",
    "kr": "SEK NOK DKK ISK",
    "Kr": "SEK NOK DKK ISK",
    "zł": "PLN",
    "Kč": "CZK",
    "Fr": "CHF XOF XAF XPF",
    "US$": "USD",
    "A$": "AUD",
    "AU$": "AUD",
    "C$": "CAD NIO",
    "CA$": "CAD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "MX$": "MXN",
    "R$": "BRL",
}
_NO_DOLLARS = {code for sign, codes in _BY_SIGN.items() if "$" not in sign for code in codes.split()}
_MARK = re.compile("|".join(["[A-Z]{3}", *map(re.escape, _BY_SIGN), r"\$"]))
_is_code = lru_cache(512)(is_currency)


def currency_of(country: str) -> str | None:
    return next(iter(get_territory_currencies(country)), None)


def currency_in(text: str) -> str | None:
    """Returns the sign or the code that is written with an amount."""
    return next(
        (mark for mark in _MARK.findall(text[:60]) if mark in ("$", *_BY_SIGN) or _is_code(mark)), None
    )


def is_foreign(mark: str, own: str) -> bool:
    """Whether that sign or code cannot be the currency with the code `own`. One that is unknown may be."""
    if mark == "$":
        return own in _NO_DOLLARS
    if mark in _BY_SIGN:
        return own not in _BY_SIGN[mark]
    return mark.upper() != own and _is_code(mark.upper())
