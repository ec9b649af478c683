"""Finds or makes the record of each row in a part of a file, and writes the row on to it in memory."""

from math import inf
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from engine.core import Connection, listed
from engine.events.door_entries import WALK_IN
from engine.events.record_matching import NEEDED, RecordMatcher
from engine.imports.connected_records import (
    keep_partial_refund,
    note_file_id,
    pair_with_connected,
    use_connected_ids,
)
from engine.imports.door_logs import Visits
from engine.imports.early_returns import settle_early_returns, split_early_returns
from engine.imports.precedence import Precedence
from engine.imports.reading import ParsedRow
from engine.imports.records import write_record
from engine.imports.returns import Returns
from engine.imports.sale_lines import Match, as_orders
from engine.members.attributes import MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES
from engine.models import RECORD_MODELS, Member, Record, plain

LAST_COUNTS = "Where they differ, this one counts."


class RecordChange(NamedTuple):
    before: Any  # None for a new record
    record: Any
    rows: list[ParsedRow]
    replaces: list[str]  # the ids of other records, which it now stands for


def record_changes(
    db: Connection,
    kind: str,
    rows: list[ParsedRow],
    matches: list[Match],
    existing: list[Record],
    precedence: Precedence,
    zone: ZoneInfo,
) -> list[RecordChange]:
    """Returns the records that the matched rows are about. `rows` are all of the part's, with those rejected."""
    matches, returned = as_orders(rows, matches) if kind == "order" else (matches, [])
    existing, early = split_early_returns(existing) if kind == "order" else (existing, [])
    matcher, visits = RecordMatcher(kind, existing, zone), None
    if kind == "booking" and Visits.are_needed(rows, existing):
        visits = Visits(existing, matcher)
        # Classes go first, then door entries from the earliest.
        matches = sorted(
            matches,
            key=lambda one: one[0].record["starts_at"].timestamp() if WALK_IN in one[0].record else -inf,
        )
    for row, member in matches:
        # Live events may have spelled the id as the file does, with its marks or formula.
        is_known = row.raw_record_id and (member.id, row.raw_record_id) in matcher.by_id
        if is_known and (member.id, row.record.get("id")) not in matcher.by_id:
            row.record["id"] = row.raw_record_id
    changes: dict[int, RecordChange] = {}
    use_connected_ids(matches, existing)
    stated = [(member.id, row.record) for row, member in matches]
    paired = matcher.pair(stated)
    pair_with_connected(db, matcher, stated, paired)
    for (row, member), match in zip(matches, paired, strict=True):
        found = visits.record_of(member.id, row, match) if visits else match
        if (record := _record_for(kind, row, member, found, matcher)) is None:
            continue
        first, kept = _add_row(changes, record, row), list[str]()
        if (
            first is not row
            and not row.is_same_visit
            and any(first.record.get(name, value) != value for name, value in row.record.items())
        ):
            row.warnings.append(f"Row {first.number} has the same ID. {LAST_COUNTS}")
        record.external_id = row.record.get("id", record.external_id)
        write_record(kind, record, row.record, precedence, zone, kept)
        note_file_id(record, row.record)
        note_kept(row, kept, kind)
        if visits:
            visits.add(record)
    if early:
        purchases = [change.record for change in changes.values()]
        settled = dict(settle_early_returns(early, purchases, precedence.as_of))
        for its_return, purchase in settled.items():
            changes[id(purchase)].replaces.append(its_return.external_id)
        existing += [order for order in early if order not in settled]
    if returned:
        use_connected_ids(returned, existing)
        returns = Returns({*existing, *(change.record for change in changes.values())}, precedence.as_of)
        for row, member in returned:
            order, stamp = returns.find(member, row.record)
            _add_row(changes, order, row)
            returns.apply(order, stamp, row.record)
    for before, record, its_rows, _ in changes.values() if kind == "order" else ():
        keep_partial_refund(before, record, its_rows[0].record)
    return list(changes.values())


def note_kept(row: ParsedRow, kept: list[str], kind: str) -> None:
    if kept:
        attributes = MEMBER_ATTRIBUTES | RECORD_ATTRIBUTES.get(kind, {})
        labels = (attributes[n].label if n in attributes else n.removeprefix("fields.") for n in kept)
        row.warnings.append(f"Regulars has a newer {listed(labels, 'and')}, which it kept.")


def _add_row(changes: dict[int, RecordChange], record: Any, row: ParsedRow) -> ParsedRow:
    """Notes that the row is about the record, and returns the record's first row."""
    if id(record) not in changes:
        before = replace(record, stamps=dict(record.stamps)) if record.state else None
        changes[id(record)] = RecordChange(before, record, [], [])
    changes[id(record)].rows.append(row)
    return changes[id(record)].rows[0]


def _record_for(
    kind: str, row: ParsedRow, member: Member, match: Record | None, matcher: RecordMatcher
) -> Any:
    stated, given_id = row.record, row.record.get("id", "")
    record = matcher.by_id.get((member.id, given_id)) or match
    if record is None and (needed := NEEDED[kind]) not in stated:
        row.rejection = f"The {RECORD_ATTRIBUTES[kind][needed].label} is missing."
        return None
    if record is None:
        external_id = given_id or matcher.made_up_id(member.id, stated)
        record = plain(RECORD_MODELS[kind])(
            studio_id=member.studio_id, member_id=member.id, external_id=external_id
        )
    if given_id:
        matcher.by_id[member.id, given_id] = record
    return record
