"""Reads visits from bookings, as days on the studio's calendar."""

from collections.abc import Sequence
from datetime import date
from uuid import UUID

import numpy as np

from engine.core import Connection
from engine.journeys.holds.rolls import CHECK_IN
from engine.models import Studio
from engine.risk.fits import ACTIVE_FOR, SOURCE, ClosedDays
from engine.risk.visit_log import VisitDays

# Only a visit that a silence may have followed is worth this look-up.
_SILENT_SOURCE = f"""CASE WHEN checked_in_at >= %(since)s::date THEN (
    SELECT '{SOURCE}' || source FROM events WHERE (member_id, occurred_at) = (k.id, checked_in_at)
    AND type = '{CHECK_IN}' AND '{SOURCE}' || source = ANY(%(silent)s) LIMIT 1) END"""
# One row for each location, with each visit as 8 bytes. A row for each visit would take ten times as long.
_VISITS = f"""
    SELECT coalesce(lower(b.location), '') || coalesce(b.source, ''), string_agg(
        int4send(k.number::int - 1) || int4send((b.checked_in_at AT TIME ZONE %(zone)s)::date - date '2000-01-01'
                                                + {date(2000, 1, 1).toordinal()}), '')
    FROM unnest(%(members)b::uuid[]) WITH ORDINALITY k(id, number), LATERAL (
        SELECT location, checked_in_at, {_SILENT_SOURCE} AS source FROM bookings
        WHERE member_id = k.id AND studio_id = %(studio)s
        AND state = 'attended' AND checked_in_at > '1900-01-01' OFFSET 0) b
    GROUP BY 1 ORDER BY 1"""
_MEMBERS_AT_ONCE = 5000


def load_visits(
    db: Connection, studio: Studio, member_ids: Sequence[UUID], closures: ClosedDays
) -> VisitDays:
    """Members are numbered by their place in `member_ids`. `closures` tells which sources to tell apart."""
    silent = [name for name in closures if name.startswith(SOURCE)]
    days = {day for name in silent for day in closures[name]}.difference(closures.get("", ()))
    since = date.fromordinal(min(days) - ACTIVE_FOR) if days else None
    locations: dict[str, int] = {}
    parts = [np.empty((0, 3), np.int64)]
    for start in range(0, len(member_ids), _MEMBERS_AT_ONCE):
        members = list(member_ids[start : start + _MEMBERS_AT_ONCE])
        params = {
            "zone": studio.timezone,
            "studio": studio.id,
            "members": members,
            "silent": silent,
            "since": since,
        }
        for name, packed in db.execute(_VISITS, params, binary=True):
            pairs = np.frombuffer(packed, ">i4").reshape(-1, 2) + np.array([start, 0])
            parts.append(np.insert(pairs, 2, locations.setdefault(name, len(locations)), axis=1))
    numbers, ordinals, places = np.concatenate(parts).T
    return VisitDays(numbers, ordinals, places, list(locations))
