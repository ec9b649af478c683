"""SQL for which of a member's records a count takes in, where a state alone does not say."""

from engine.core import Duration
from engine.models.records import CLASS_HASH

NO_SHOW_AFTER = Duration(hours=1)
FEWEST_BOOKINGS = (
    3  # for a class without a check-in to be in doubt: one or two members may well both stay away
)

# `class_bookings` is a view of all bookings. Unlike the table, it is whole in a backtest and for limited staff.
_CLASSMATES = f"""SELECT FROM class_bookings c
    WHERE (c.starts_at, c.studio_id) = (bookings.starts_at, bookings.studio_id)
      AND {CLASS_HASH.format("c.")} = {CLASS_HASH.format("bookings.")}
      AND lower(btrim(coalesce(c.class_name, ''))) = lower(btrim(coalesce(bookings.class_name, '')))
      AND lower(btrim(coalesce(c.location, ''))) = lower(btrim(coalesce(bookings.location, '')))"""

# The classes of which staff have said that nobody came.
_SETTLED = """(starts_at, studio_id, lower(btrim(coalesce(class_name, ''))), lower(btrim(coalesce(location, '')))) IN (
    SELECT (h.detail ->> 'starts_at')::timestamptz, h.studio_id, lower(btrim(coalesce(h.detail ->> 'class_name', ''))),
           lower(btrim(coalesce(h.detail ->> 'location', '')))
    FROM holds h WHERE h.kind = 'no_attendance' AND h.decision = 'released')"""

# Marked as one, or not checked in to a class whose attendance is not in doubt.
NO_SHOW = f"""state = 'booked' AND CASE
    WHEN no_show OR stamps ? 'no_show' THEN coalesce(starts_at <= m.now, true)
    WHEN starts_at <= m.now - interval '{NO_SHOW_AFTER.hours} hour' THEN
        EXISTS ({_CLASSMATES} AND c.state = 'attended' OFFSET 0)
        OR NOT EXISTS ({_CLASSMATES} AND c.state = 'booked' OFFSET {FEWEST_BOOKINGS - 1})
        OR {_SETTLED} END"""
LATE_CANCEL = "state = 'cancelled' AND late_cancel"
UPCOMING = "state = 'booked' AND starts_at > m.now"
ACTIVE_MEMBERSHIP = "state = 'active' AND (ends_at IS NULL OR ends_at > m.now)"
ACTIVE_PACK = (
    "state = 'active' AND (expires_at IS NULL OR expires_at > m.now) AND coalesce(credits_left, 1) > 0"
)
