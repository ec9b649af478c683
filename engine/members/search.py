"""Finds members and blocked addresses by what staff type or paste."""

import re
from contextlib import suppress
from uuid import UUID

from sqlalchemy import Select, or_, select

from engine.core import Connection, values
from engine.models import SEARCH_WORDS, Studio, Suppression
from engine.models.search_words import plain_letters

MAX_MATCHES = 1000
_MAX_WORDS, _LONGEST = 8, 300


def members_matching(
    db: Connection, studio: Studio, typed: str, limit: int, *, whole_address: bool = False
) -> list[UUID]:
    """Finds members whose name, address, number or id has a word starting with each typed word.

    With `whole_address`, a complete email address finds only the members who have exactly that.
    """
    with suppress(ValueError):
        if whole_address:
            query = "SELECT id FROM members WHERE lower(email) = lower(%s) AND studio_id = %s LIMIT %s"
            return [member_id for (member_id,) in db.execute(query, [values.email(typed), studio.id, limit])]
    words = re.findall(r"[^\W_]+", plain_letters(typed[:_LONGEST]))[:_MAX_WORDS]
    if not words:
        return []
    readings = [" & ".join(f"{word}:*" for word in words)]
    readings += [f"{digits}:*" for digits in _phone_digits(typed, studio.country)]
    # Starting parallel workers takes longer than finding `limit` members without them.
    db.execute("SET LOCAL max_parallel_workers_per_gather = 0")
    # The studio's id is indexed as one of a member's words, so the index also filters by studio.
    rows = db.execute(
        f"""WITH found AS MATERIALIZED (
                SELECT id FROM members WHERE {SEARCH_WORDS} @@ %s::tsquery)
            SELECT id FROM found LIMIT %s""",
        [f"s{studio.id.hex} & ({' | '.join(readings)})", limit],
    )
    return [member_id for (member_id,) in rows]


def search_suppressions(studio: Studio, typed: str) -> Select[Suppression]:
    """Finds the blocked addresses that contain what was typed, or the digits of a number however it is written."""
    parts = [typed.strip().lower(), *_phone_digits(typed, studio.country)]
    return select(Suppression).where(
        or_(*(Suppression.address.contains(part, autoescape=True) for part in parts))
    )


def _phone_digits(typed: str, country: str) -> list[str]:
    """The digits to look for if this is a phone number, or a part of one: as typed, and with the country's code."""
    written = plain_letters(typed[:_LONGEST])
    digits = re.sub("[^0-9]", "", written).lstrip("0")
    if len(written) < 7 or not digits or re.search(r"[^\W\d]|@", written):
        return []
    try:
        return [digits, values.phone(re.sub("[^0-9+]", "", written), country).removeprefix("+")]
    except ValueError:
        return [digits]
