"""Durations and local clock times, as people mean them."""

import re
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from pydantic import AfterValidator, Field, model_validator

from engine.core.strict_models import StrictModel
from engine.core.text import counted, listed

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
DAY = timedelta(days=1)
INSTANT = timedelta(microseconds=1)
_TEN_YEARS_IN_DAYS = 3653

_Count = Annotated[int, Field(ge=0, le=10**9)]


class Duration(StrictModel):
    """Months, weeks and days follow the calendar; hours, minutes and seconds are elapsed time."""

    months: _Count = 0
    weeks: _Count = 0
    days: _Count = 0
    hours: _Count = 0
    minutes: _Count = 0
    seconds: _Count = 0

    @model_validator(mode="after")
    def _is_given_and_bounded(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("Say how long, in months, weeks, days, hours, minutes or seconds.")
        days = self.months * 30.44 + self.weeks * 7 + self.days + self.elapsed / DAY
        if days > _TEN_YEARS_IN_DAYS:
            raise ValueError("A duration can be at most ten years.")
        return self

    @cached_property
    def elapsed(self) -> timedelta:
        return timedelta(hours=self.hours, minutes=self.minutes, seconds=self.seconds)

    def after(self, moment: datetime, zone: ZoneInfo) -> datetime:
        return self._shift(moment, zone, 1)

    def before(self, moment: datetime, zone: ZoneInfo) -> datetime:
        return self._shift(moment, zone, -1)

    def _shift(self, moment: datetime, zone: ZoneInfo, sign: int) -> datetime:
        if self.months or self.weeks or self.days:
            local = moment.astimezone(zone)
            moment = local_moment(self.shift_day(local.date(), sign), local.time(), zone)
        return moment + self.elapsed if sign > 0 else moment - self.elapsed

    def shift_day(self, day: date, sign: int) -> date:
        if self.months:
            day += relativedelta(months=sign * self.months)
        return day + timedelta(sign * (self.weeks * 7 + self.days))

    def __bool__(self) -> bool:
        return bool(self.months or self.weeks or self.days or self.elapsed)

    def __str__(self) -> str:
        parts = [
            counted(count, unit.removesuffix("s")) for unit, count in self if count and unit != "elapsed"
        ]
        return listed(parts, "and") if parts else "no time"


def _clock_time(value: str) -> str:
    if not re.fullmatch(r"([01][0-9]|2[0-3]):[0-5][0-9]", value):
        raise ValueError("Write the time of day as in 09:00 or 18:30.")
    return value


ClockTime = Annotated[str, AfterValidator(_clock_time)]


def local_moment(day: date, clock: time, zone: ZoneInfo) -> datetime:
    """Returns a local time in UTC. One that the clocks skip moves forward; a repeated one is the first."""
    return datetime.combine(day, clock.replace(fold=0) if clock.fold else clock, zone).astimezone(UTC)


def start_of(day: date, zone: ZoneInfo) -> datetime:
    return local_moment(day, time(), zone)


def local_day(value: date | datetime, zone: ZoneInfo) -> date:
    return value.astimezone(zone).date() if isinstance(value, datetime) else value


def next_local_time(
    earliest: datetime, clock: time, zone: ZoneInfo, weekdays: Collection[Weekday] = WEEKDAYS
) -> datetime:
    day = local_day(earliest, zone)
    while WEEKDAYS[day.weekday()] not in weekdays or local_moment(day, clock, zone) < earliest:
        day += DAY
    return local_moment(day, clock, zone)


def utcnow() -> datetime:
    return datetime.now(UTC)


Clock = Callable[[], datetime]
