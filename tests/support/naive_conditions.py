"""The rules for conditions, written again the slow and obvious way, to check the SQL against."""

import operator
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from math import ceil
from statistics import median

from dateutil.relativedelta import relativedelta
from geopy.distance import geodesic


def holds(condition, member, world):
    if "and" in condition:
        return all(holds(part, member, world) for part in condition["and"])
    if "or" in condition:
        return any(holds(part, member, world) for part in condition["or"])
    if "not" in condition:
        return not holds(condition["not"], member, world)
    name, wanted = condition["operator"], condition["value"]
    if condition["field"] == "member.segments":
        return holds(world["segments"][wanted], member, world)
    value = value_of(condition["field"], condition.get("filters", {}), member, world["now"])
    if value is None:
        return name in ("ne", "empty")
    if name in ("empty", "not_empty"):
        return name == "not_empty"
    if name == "has":
        return clean(wanted) in map(clean, value)
    if name == "within_distance":
        return geodesic(value, world["studio"]).km <= wanted["km"]
    if isinstance(value, date):
        return in_period(name, value, wanted, member["zone"], world["now"])
    if name == "in":
        return clean(value) in map(clean, wanted)
    tests = {
        "contains": operator.contains,
        "starts_with": str.startswith,
        "gte": operator.ge,
        "lte": operator.le,
    }
    return (tests.get(name) or getattr(operator, name))(clean(value), clean(wanted))


def clean(value):
    if isinstance(value, str):
        return value.strip().lower()
    return value if isinstance(value, bool) else Decimal(str(value))


def shift(moment, duration, zone, sign):
    calendar = relativedelta(months=duration.get("months", 0), days=duration.get("days", 0))
    local = moment.astimezone(zone).replace(tzinfo=None) + sign * calendar
    return local.replace(tzinfo=zone, fold=0).astimezone(UTC) + sign * timedelta(
        hours=duration.get("hours", 0)
    )


def in_period(name, value, wanted, zone, now):
    today = now.astimezone(zone).date()
    day = value.astimezone(zone).date() if isinstance(value, datetime) else value
    if name in ("days_ago", "days_ahead"):
        return (day - today).days == (wanted if name == "days_ahead" else -wanted)
    if name in ("before", "after"):
        return day < date.fromisoformat(wanted) if name == "before" else day > date.fromisoformat(wanted)
    edge = shift(now, wanted, zone, 1 if name == "within_next" else -1)
    if isinstance(value, datetime):
        return now < value <= edge if name == "within_next" else edge < value <= now
    edge_day = edge.astimezone(zone).date()
    return day == today or (today < day <= edge_day if name == "within_next" else edge_day < day < today)


def value_of(field, filters, member, now):
    if field == "member.last_visit_at":
        return max((b["at"] for b in member["bookings"] if b["state"] == "attended"), default=None)
    if field.startswith("member."):
        return member[field.rpartition(".")[2]]
    table, _, total = field.partition(".")
    states = [filters["state"]] if "state" in filters else ["booked", "attended", "completed"]
    records = [r for r in member[table] if r["state"] in states]
    if "location" in filters:
        records = [r for r in records if r["location"] and clean(r["location"]) == clean(filters["location"])]
    if "within" in filters:
        start = shift(now, filters["within"], member["zone"], -1)
        records = [r for r in records if start < (r["at"] if "state" in filters else r["first_at"]) <= now]
    return len(records) if total == "count" else sum(r["total"] for r in records)


def habits(bookings, now, zone):
    """The habit fields of a member with these bookings."""
    visits = sorted((b for b in bookings if b["state"] == "attended"), key=lambda b: b["checked_in_at"])
    today = now.astimezone(zone).date()
    days = [day for b in visits if (day := b["checked_in_at"].astimezone(zone).date()) <= today]
    last_day = today if today in days else today - timedelta(1)

    def a_week_from(start, weeks=4):
        return Decimal(sum(start <= day < start + timedelta(28) for day in days)) / weeks

    recent, usual = Decimal(0), None
    if days:
        starts = [last_day - timedelta(28 * period + 27) for period in range(6)]
        recent = a_week_from(starts[0], min(4, ceil(((last_day - days[0]).days + 1) / 7)))
        if periods := [max(start, days[0]) for start in starts[1:] if start + timedelta(27) >= days[0]]:
            usual = median([rate for start in periods if (rate := a_week_from(start))] or [Decimal(0)])
    weeks, streak = {day.isocalendar()[:2] for day in days}, 0
    day = today if today.isocalendar()[:2] in weeks else today - timedelta(7)
    while day.isocalendar()[:2] in weeks:
        day, streak = day - timedelta(7), streak + 1

    def favourite(column):
        names = [name for b in reversed(visits) if (name := (b[column] or "").strip())][:50]
        return max(names, key=lambda name: [*map(clean, names)].count(clean(name)), default=None)

    return {
        "usual_visits_per_week": usual and usual.quantize(Decimal("0.1"), ROUND_HALF_UP),
        "recent_visits_per_week": recent.quantize(Decimal("0.1"), ROUND_HALF_UP),
        "recent_visits_percent": (100 * recent / usual).quantize(1, ROUND_HALF_UP) if usual else None,
        "streak_weeks": streak,
        "favourite_class": favourite("class_name"),
        "favourite_instructor": favourite("instructor"),
    }


def booking_count(field, filters, own, everyones, now, zone):
    """Counts no-shows, late cancels or upcoming bookings."""

    def is_no_show(b):
        states = [o["state"] for o in everyones if o["starts_at"] == b["starts_at"] and same_class(o, b)]
        is_clear = "attended" in states or states.count("booked") < 3
        return (
            b["starts_at"] <= now if b["no_show"] else is_clear and b["starts_at"] + timedelta(hours=1) <= now
        )

    def same_class(one, other):
        return clean(one["class_name"] or "") == clean(other["class_name"] or "")

    own = [b for b in own if "class_name" not in filters or same_class(b, filters)]
    booked = [b for b in own if b["state"] == "booked"]
    times = {
        "no_shows.count": [b["starts_at"] for b in booked if is_no_show(b)],
        "late_cancels.count": [b["cancelled_at"] for b in own if b["late_cancel"]],
        "upcoming_bookings.count": [b["starts_at"] for b in booked if b["starts_at"] > now],
    }[field]
    side = "within_next" if field == "upcoming_bookings.count" else "within_last"
    return sum("within" not in filters or in_period(side, at, filters["within"], zone, now) for at in times)
