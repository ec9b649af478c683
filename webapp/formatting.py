"""Template filters that write times, money and numbers the way the current studio reads them."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

import phonenumbers
from babel import dates, localedata, numbers
from flask import g

from engine.core import utcnow
from engine.core.languages import language_name
from engine.core.values import UNKNOWN_YEAR

# A timeline writes the same days and times many times over, and Babel is slow.
_format_date, _format_time = lru_cache(2048)(dates.format_date), lru_cache(2048)(dates.format_time)


def when(moment: datetime | None, seconds: bool = False) -> str:
    """Mar 2, 2027, 6:00 AM"""
    return f"{day(moment)}, {clock(moment, seconds)}" if moment else ""


def day(value: date | None) -> str:
    """Mar 2, 2027"""
    if isinstance(value, datetime):
        value = local(value).date()
    if value and value.year == UNKNOWN_YEAR:
        return dates.format_skeleton("MMMd", value, locale=_locale())
    return _format_date(value, "medium", _locale()) if value else ""


def coming_day(moment: datetime) -> str:
    """Today, Tomorrow or Friday, for a moment of the coming week."""
    ahead = (local(moment).date() - local(utcnow()).date()).days
    return {0: "Today", 1: "Tomorrow"}.get(ahead, f"{local(moment):%A}")


def clock(value: datetime | time | None, seconds: bool = False) -> str:
    """6:00 AM"""
    if value is None:
        return ""
    wall = local(value).time() if isinstance(value, datetime) else value
    wall = wall.replace(second=wall.second * seconds, microsecond=0)
    return _format_time(wall, "medium" if seconds else "short", locale=_locale())


def ago(moment: datetime | None) -> str:
    """3 hours ago, or: in 2 days"""
    if moment is None:
        return ""
    distance = moment - utcnow()
    if abs(distance) < timedelta(minutes=1):
        return "in a moment" if distance > timedelta(seconds=1) else "just now"
    return dates.format_timedelta(distance, threshold=1, add_direction=True, locale="en")


def local(moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(g.studio.timezone if "studio" in g else "UTC"))


def money(amount: Decimal | float | None) -> str:
    return "" if amount is None else numbers.format_currency(amount, g.studio.currency, locale=_locale())


def number(value: Decimal | float | None) -> str:
    return "" if value is None else numbers.format_decimal(value, locale=_locale())


def plural(count: int, one: str, many: str | None = None) -> str:
    """1 member, or: 1,200 members"""
    return f"{number(count)} {one if count == 1 else many or one + 's'}"


def phone(e164: str) -> str:
    """(617) 555-0112, with the country code only for another country's number."""
    try:
        parsed = phonenumbers.parse(e164)
    except phonenumbers.NumberParseException:
        return e164  # a text can come from a short code or a name
    at_home = parsed.country_code == phonenumbers.country_code_for_region(g.studio.country)
    style = phonenumbers.PhoneNumberFormat
    return phonenumbers.format_number(parsed, style.NATIONAL if at_home else style.INTERNATIONAL)


def initials(name: str) -> str:
    return "".join(word[0] for word in name.split()[:2]).upper()


def _locale() -> str:
    regional = f"en_{g.studio.country}" if "studio" in g else "en_US"
    return regional if localedata.exists(regional) else "en_150"


FILTERS = (when, day, coming_day, clock, ago, local, money, number, plural, phone, language_name, initials)
