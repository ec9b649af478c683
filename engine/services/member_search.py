"""Finds members by what staff type, and by the filters of the member list."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Boolean, ColumnElement, Select, bindparam, func, select, text, type_coerce
from sqlalchemy.orm import Session
from sqlalchemy.types import NullType

from engine.conditions.queries import members_where
from engine.core import Invalid, fold, quoted, raw
from engine.members.search import MAX_MATCHES as MAX_MATCHES
from engine.members.search import members_matching
from engine.members.terms import is_at_location
from engine.models import Json, Member, MemberLocation, count_rows, is_among, studio_id_of
from engine.models.location_limits import whole
from engine.models.member_locations import LONGEST_NAME
from engine.workflows.setup import definitions_of

STATUS_FILTERS: dict[str, tuple[str, ColumnElement[bool]]] = {
    "subscribed": ("Subscribed", Member.unsubscribed_at.is_(None) & Member.bounced_at.is_(None)),
    "unsubscribed": ("Unsubscribed", Member.unsubscribed_at.is_not(None)),
    "bounced": ("Email bounced", Member.unsubscribed_at.is_(None) & Member.bounced_at.is_not(None)),
    "texts": ("Agreed to texts", Member.sms_consent & Member.sms_stopped_at.is_(None)),
}


@dataclass(frozen=True)
class MemberMatches:
    query: Select[Member]
    # The search matched more than MAX_MATCHES members, and `query` has only that many.
    cut_short: bool = False


def find_members(
    session: Session,
    now: datetime,
    *,
    q: str = "",
    status: str = "",
    tag: str = "",
    location: str = "",
    segment: str = "",
    ticked: str = "",
) -> MemberMatches:
    """`ticked` is members' keys, with spaces between them."""
    query = select(Member)
    if ticked:
        query = query.where(Member.id.in_([UUID(key) for key in ticked.split()]))
    if status in STATUS_FILTERS:
        query = query.where(STATUS_FILTERS[status][1])
    if tag:
        query = query.where(Member.tags.has_key(fold(tag)))
    if location:
        # The second test follows from the first, and has an index.
        query = query.where(is_at_location(Member.home_location, location), _belongs_to(session, location))
    if segment:
        if segment not in (segments := definitions_of(session).segments):
            raise Invalid.at("/segment", f"There is no segment {quoted(segment)}.")
        query = query.where(meets(session, segments[segment].condition, now))
    if not q.strip():
        return MemberMatches(query)
    ids = search(session, q, MAX_MATCHES + 1)
    return MemberMatches(query.where(is_among(Member.id, ids[:MAX_MATCHES])), len(ids) > MAX_MATCHES)


def has_members(session: Session) -> bool:
    # Planned for all of its rows, this starts from a small location's members instead of trying everyone.
    seen = select(Member.id).cte().prefix_with("MATERIALIZED")
    return bool(count_rows(session, select(seen.c.id), 1))


def search(session: Session, typed: str, limit: int) -> list[UUID]:
    return members_matching(raw(session), definitions_of(session).studio, typed, limit)


def meets(session: Session, condition: Json, now: datetime) -> ColumnElement[bool]:
    """Turns a condition into a filter for a query of members. Raises Invalid."""
    query = members_where(session, condition, definitions_of(session), now)
    sql = re.sub(r"%\((\w+)\)s", r"(:\1)", query.filter)
    # Untyped, so that each value reaches the driver as it would from the engine.
    values: list[Any] = [
        bindparam(name, value, type_=NullType())
        for name, value in query.params.items()
        if f"(:{name})" in sql
    ]
    return type_coerce(text(sql).bindparams(*values), Boolean)


def _belongs_to(session: Session, location: str) -> ColumnElement[bool]:
    saved, stored = definitions_of(session).location_named(location), whole(session, MemberLocation).c
    names = [location.strip(), *(saved.other_names if saved else ())]
    is_there = stored.location.in_([func.left(func.lower(name), LONGEST_NAME) for name in names])
    return Member.id.in_(select(stored.member_id).where(stored.studio_id == studio_id_of(session), is_there))
