"""Keeps a file from bringing back what was erased. The system that it came from may still hold all of it.

An erased person is a member again only by a row that is dated after the erasure, and then without their past.
"""

from collections import defaultdict
from collections.abc import Container
from datetime import datetime
from uuid import UUID

from engine.core import Connection
from engine.events.record_states import BEGAN_AT
from engine.imports.reading import ParsedRow
from engine.members.erased import KnownAs, find_erased, has_erased, known_by_number, note_erased, note_opt_out
from engine.members.identities import FORMER_EMAIL, OWN
from engine.members.names import Name
from engine.models import ErasedId, Member

LEFT_OUT = "This is about a member who was erased, so it was left out."
Matches = list[tuple[ParsedRow, Member | None]]


def leave_out_erased(
    db: Connection, studio_id: UUID, kind: str, matches: Matches, new: Container[UUID]
) -> Matches:
    """Returns the matches that may be written. The other rows get a warning, and lose all that they said."""
    if not has_erased(db, studio_id):
        return matches
    ids = [(row, member, _ids_in(row, member)) for row, member in matches if member and not row.member_id]
    found = find_erased(db, studio_id, {one for _, _, own in ids for one in own})
    erasures: dict[UUID, tuple[KnownAs, ErasedId]] = {}
    for _, member, own in ids:
        # Someone who was a member before the erasure is a relative or a namesake.
        if (by := next((one for one in own if one in found), None)) and member.created_at > found[
            by
        ].erased_at:
            erasures.setdefault(member.id, (own[0], found[by]))
    rows: dict[UUID, list[ParsedRow]] = defaultdict(list)
    for row, member, _ in ids:
        if member.id in erasures:
            rows[member.id].append(row)
    left_out = set[int]()
    for key, (known_as, erased) in erasures.items():
        old = _old_rows(kind, rows[key], erased.erased_at, is_member=key not in new)
        if key in new:
            opts_out = any(row.member.get("status") == "unsubscribed" for row in rows[key])
            unsubscribed = erased.unsubscribed or opts_out
            if opts_out:
                note_opt_out(db, erased)
            if known_as not in found and known_as.name.first:  # a later file may give only this id
                note_erased(db, studio_id, [known_as], erased.erased_at, unsubscribed=unsubscribed)
            for row in rows[key] if unsubscribed else ():
                row.member["status"] = "unsubscribed"
        for row in old:
            left_out.add(id(row))
            row.cells, row.member, row.record, row.warnings = [], {}, {}, [LEFT_OUT]
    return [match for match in matches if id(match[0]) not in left_out]


def _ids_in(row: ParsedRow, member: Member) -> list[KnownAs]:
    """The surest first."""
    stated = row.member
    name = Name.of(stated.get("first_name") or member.first_name, None)
    ids = [
        KnownAs(OWN, stated.get("id", ""), name),
        KnownAs(FORMER_EMAIL, stated.get("email", "").lower(), name),
    ]
    return [one for one in ids if one.id] or [known_by_number(stated.get("phone", ""), name)]


def _old_rows(kind: str, rows: list[ParsedRow], erased_at: datetime, *, is_member: bool) -> list[ParsedRow]:
    """Of one erased person's rows, those that must not be stored."""
    dated = [(row, _date_of(kind, row)) for row in rows]
    if not is_member and not any(at and at > erased_at for _, at in dated):
        return rows
    return [row for row, at in dated if kind != "member" and at and at <= erased_at]


def _date_of(kind: str, row: ParsedRow) -> datetime | None:
    """When they joined, booked, came or bought."""
    if kind == "member":
        return row.member.get("joined_at")
    return min(filter(None, map(row.record.get, (BEGAN_AT[kind], "starts_at"))), default=None)
