"""Works out each member's row of `member_progress` from their records. It never waits for a member's lock."""

from collections.abc import Iterator
from datetime import date, datetime
from uuid import UUID

from dateutil.relativedelta import relativedelta
from sqlalchemy.orm import Session

from engine.core import raw
from engine.models import IntroOffer, MemberProgress, Studio
from engine.reports.figures.coverage import PURCHASES, SAME_SALE, VISITS, RecordedHistory
from engine.reports.figures.intro_offer import names_with

MONTHS = 12  # that the figures go back, before this one
RETURN_DAYS = 30  # for a second visit
# Without a stated join date, someone who turns up this soon after the records begin was probably a member already.
SETTLING_DAYS = 60
PART = 2000  # members to a transaction

_COLUMNS = [column.name for column in MemberProgress.__table__.columns if not column.primary_key]
_KEPT, _FOUND = (", ".join(f"{row}.{name}" for name in _COLUMNS) for row in ("kept", "found"))
_PART_END = """SELECT id FROM (SELECT id FROM members WHERE studio_id = %(studio)s AND id > %(after)s
                               ORDER BY id LIMIT %(size)s) part ORDER BY id DESC LIMIT 1"""


def _day(moment: str) -> str:
    return f"({moment} AT TIME ZONE %(zone)s)::date"


def _is_new_to(records: str) -> str:
    """Whether those records reach back to the member's start."""
    return f"""coalesce(CASE WHEN is_stated THEN %({records}_ongoing)s::datemultirange
                             ELSE %({records}_settled)s::datemultirange END @> started_on, false)"""


def _outcome(records: str, opened: str, met: str, days: str) -> str:
    """An open window stays out of a rate even if it is met already, since only successes can be known early."""
    window = f"daterange(started_on, {opened} + {days}, '[]')"
    return f"""CASE WHEN {opened} IS NULL OR NOT {_is_new_to(records)} THEN NULL
                    WHEN %({records}_closed)s::datemultirange @> {window}
                        THEN CASE WHEN {met} <= {opened} + {days} THEN 'yes' ELSE 'no' END
                    WHEN %({records}_ongoing)s::datemultirange @> {window} THEN 'open' END"""


_UPDATE = f"""
    WITH found AS (
        SELECT m.id, coalesce(visit_days, '{{}}') AS visit_days, started_on,
            {_is_new_to("visits")} AND NOT has_undated AS is_newcomer,
            days[1] AS first_visit_on, days[2] AS second_visit_on, days[cardinality(days)] AS last_visit_on,
            intro_on, converted_on,
            CASE WHEN NOT has_undated THEN {_outcome("visits", "days[1]", "days[2]", str(RETURN_DAYS))} END AS returned,
            CASE WHEN had_plan IS NOT TRUE
                 THEN {_outcome("purchases", "intro_on", "converted_on", "%(days)s")} END AS converted
        FROM members m,
        LATERAL (
            SELECT array_agg(day ORDER BY day) FILTER (WHERE day IS NOT NULL) AS days,
                   range_agg(daterange(day, day + 1)) FILTER (WHERE day >= %(earliest)s) AS visit_days,
                   count(*) > count(day) AS has_undated
            FROM (SELECT DISTINCT {_day("at")} AS day FROM ({VISITS}) v WHERE at IS NULL OR at <= %(now)s) d) visits,
        LATERAL (
            SELECT {_day("min(at)")} AS first_purchase_on, {_day("min(intro_at)")} AS intro_on,
                   {_day(f"min(at) FILTER (WHERE is_regular AND at > intro_at + {SAME_SALE})")}
                       AS converted_on,
                   bool_or(is_regular AND coalesce(at < intro_at - {SAME_SALE}, true)) AS had_plan
            FROM (SELECT at, min(at) FILTER (WHERE is_intro) OVER () AS intro_at,
                         NOT is_intro AND (is_plan OR is_paid AND name = ANY(%(regular)s::text[])) IS TRUE AS is_regular
                  FROM ({PURCHASES}) p, LATERAL (SELECT (name = ANY(%(intro)s::text[])) IS TRUE) i(is_intro)
                  WHERE at IS NULL OR at <= %(now)s) p) purchases,
        LATERAL (SELECT {_day("m.joined_at")}, least({_day("m.joined_at")}, days[1], first_purchase_on) OFFSET 0
            ) dates(joined_on, started_on),
        -- A join date well after someone's first record is only the day that they were entered somewhere.
        LATERAL (SELECT m.stamps ? 'joined_at' AND joined_on <= started_on + 7) stated(is_stated)
        WHERE m.studio_id = %(studio)s AND m.id > %(after)s AND m.id <= %(last)s),
    changed AS MATERIALIZED (
        SELECT found.* FROM found
        LEFT JOIN LATERAL (SELECT * FROM member_progress
                           WHERE (member_id, studio_id) = (found.id, %(studio)s) OFFSET 0) kept ON true
        WHERE ({_KEPT}) IS DISTINCT FROM ({_FOUND}))
    INSERT INTO member_progress (studio_id, member_id, {", ".join(_COLUMNS)})
    SELECT %(studio)s, found.id, {_FOUND} FROM changed found,
        -- Passes over a member who is being merged or erased.
        LATERAL (SELECT FROM members WHERE (studio_id, id) = (%(studio)s, found.id) FOR KEY SHARE SKIP LOCKED) there
    ORDER BY found.id
    ON CONFLICT (studio_id, member_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)}"""


def first_month(today: date) -> date:
    return today.replace(day=1) - relativedelta(months=MONTHS)


def update_progress(
    session: Session, studio: Studio, history: RecordedHistory, offer: IntroOffer, now: datetime
) -> Iterator[None]:
    """Yields after each part of the members, where the caller may commit. Only rows that changed are written."""
    params = {
        "studio": studio.id,
        "zone": studio.timezone,
        "now": now,
        "size": PART,
        "earliest": first_month(history.visits.today),
        "days": offer.days,
        "intro": names_with(offer.words, history.purchase_names),
        "regular": names_with(offer.conversion_words, history.purchase_names),
        "after": UUID(int=0),
    }
    for name, coverage in (("visits", history.visits), ("purchases", history.purchases)):
        params[f"{name}_closed"], params[f"{name}_ongoing"] = coverage.closed(), coverage.ongoing()
        params[f"{name}_settled"] = coverage.ongoing(after_days=SETTLING_DAYS)
    while end := raw(session).execute(_PART_END, params).fetchone():
        raw(session).execute(_UPDATE, params | {"last": end[0]})
        params["after"] = end[0]
        yield
