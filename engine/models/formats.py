"""How dates, times and money are written, in a language and the studio's region. Staff read English."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from babel import Locale, localedata
from babel.dates import format_date, format_skeleton, format_time, get_datetime_format
from babel.numbers import format_currency, get_decimal_symbol

from engine.core.languages import base_of
from engine.core.translations import TRANSLATED, translations
from engine.core.values import UNKNOWN_YEAR
from engine.models.studios import Studio

# Babel's non-breaking spaces would more than double the cost of a text message, which needs Unicode for them.
_PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ")
# In a pattern: quoted words, a short weekday and a short month.
_SHORT_NAMES = re.compile(r"'[^']*'|([Ec]+)|(MMM+)")


def show(value: Any, zone: ZoneInfo, studio: Studio, *, as_money: bool = False, language: str = "en") -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        words = translations(language)
        return words.gettext("yes") if value else words.gettext("no")
    if isinstance(value, datetime):
        local = value.astimezone(zone)
        return _joined(show_date(local, studio, language), show_time(local, studio, language), language)
    if isinstance(value, date) and value.year == UNKNOWN_YEAR:
        return format_skeleton("MMMMd", value, locale=_locale(language, studio.country, "en_150"))
    if isinstance(value, date):
        return _date(value, language, studio.country, with_year=True)
    if as_money:
        return show_money(value, studio, language)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def show_date(value: date, studio: Studio, language: str = "en") -> str:
    """Such as "Friday, January 8" or "viernes, 8 de enero"."""
    return _date(date(value.year, value.month, value.day), language, studio.country, with_year=False)


def show_time(value: datetime, studio: Studio, language: str = "en") -> str:
    return _time(time(value.hour, value.minute), language, studio.country)


def show_money(value: Decimal | float | str, studio: Studio, language: str = "en") -> str:
    return _money(Decimal(str(value)), studio.currency, language, studio.country)


def show_number(value: Decimal | float, studio: Studio, language: str) -> str:
    """Keeps its digits ungrouped, as it may be a year or a code. English always has a decimal point."""
    digits = f"{value:f}" if isinstance(value, Decimal) else str(value)
    if base_of(language) == "en":
        return digits
    return digits.replace(".", get_decimal_symbol(_locale(language, studio.country, "en")))


# Babel takes tens of microseconds for each, and a campaign writes the same few many times over.
@lru_cache(maxsize=4096)
def _date(day: date, language: str, country: str, *, with_year: bool) -> str:
    locale = _locale(language, country, "en_150")
    pattern = "long" if with_year else _weekday_pattern(locale)
    return format_date(day, pattern, locale).translate(_PLAIN_SPACES)


@lru_cache(maxsize=4096)
def _time(clock: time, language: str, country: str) -> str:
    return format_time(clock, "short", locale=_locale(language, country, "en_150")).translate(_PLAIN_SPACES)


@lru_cache(maxsize=4096)
def _money(amount: Decimal, currency: str, language: str, country: str) -> str:
    return format_currency(amount, currency, locale=_locale(language, country, "en")).translate(_PLAIN_SPACES)


def _joined(day: str, clock: str, language: str) -> str:
    if base_of(language) not in TRANSLATED:
        pattern = str(get_datetime_format("long", _locale(language, "", "en")))
        return pattern.replace("'", "").format(clock, day).translate(_PLAIN_SPACES)
    # Spanish says "a la 1:00" but "a las 2:00".
    hour = 1 if re.match(r"0?1\D", clock) else 2
    words = translations(language).ngettext("%(date)s at %(time)s", "%(date)s at %(time)s", hour)
    return words % {"date": day, "time": clock}


@lru_cache(maxsize=1024)
def _locale(language: str, country: str, other_english: str) -> Locale:
    """The tag's own region, else the studio's country, else the language alone, whichever Babel knows first.

    `other_english` serves a country that has no English of its own.
    """
    base, *rest = language.split("-")
    script = [part for part in rest if len(part) == 4]
    names = [[base, *rest]] if rest != script else []
    names += [[base, *script, country], [base, *script], [base]] if base != "en" else [[base, country]]
    return Locale.parse(next(filter(localedata.exists, map("_".join, names)), other_english))


def _weekday_pattern(locale: Locale) -> str:
    """The weekday, day and month in full. Most locales give this only with short names, which are widened here."""
    skeletons = locale.datetime_skeletons
    pattern = next(skeletons[name] for name in ("MMMMEEEEd", "MMMMEd", "MMMEd") if name in skeletons).pattern
    widened = _SHORT_NAMES.sub(
        lambda found: "EEEE" if found[1] else "MMMM" if found[2] else found[0], pattern
    )
    return widened.replace("EEEE d", "EEEE, d") if locale.language == "en" else widened
