"""Errors, time, text, settings and the database connection. Other packages import from here."""

from engine.core.database import (
    ENGINE_OPTIONS,
    MAYBE_OUTAGE,
    Connection,
    Lock,
    begin_keyed_work,
    connect,
    driver_url,
    end_frozen_work,
    end_kept_plans,
    end_keyed_work,
    is_outage,
    lock_key,
    lock_studio,
    preparing,
    raw,
    resume_after_commit,
    try_lock_studios,
    wake_after_commit,
)
from engine.core.errors import Conflict, Invalid, NotFound, OperatorError, Problem, converted, pointer_to
from engine.core.strict_models import Key, Label, StrictModel, filled_text
from engine.core.text import (
    capitalised,
    counted,
    fold,
    key_from,
    listed,
    printable,
    quoted,
    suggestion,
    unaccented,
)
from engine.core.times import (
    DAY,
    INSTANT,
    WEEKDAYS,
    Clock,
    ClockTime,
    Duration,
    Weekday,
    local_day,
    local_moment,
    next_local_time,
    start_of,
    utcnow,
)
