"""Works out what one part of a file changes, holding its members' locks, and writes that in sets."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import partial
from uuid import UUID
from zoneinfo import ZoneInfo

from msgspec.structs import astuple
from sqlalchemy.orm import Session

from engine.core import begin_keyed_work, raw, wake_after_commit
from engine.core.values import START_OF_TIME
from engine.events.record_matching import ROW_STAMP, fingerprint
from engine.events.record_states import BEGAN_AT
from engine.imports.change_events import ChangeEvents
from engine.imports.erased_rows import leave_out_erased
from engine.imports.matching import MatchCache, MemberMatcher
from engine.imports.members import fill_in_member, resolve_status, write_consent, write_member, write_status
from engine.imports.options import Counts, RowProblem
from engine.imports.precedence import Precedence
from engine.imports.reading import ParsedRow
from engine.imports.record_changes import LAST_COUNTS, note_kept, record_changes
from engine.imports.records import last_activity, resolve_state
from engine.imports.sale_lines import is_return
from engine.journeys.batch import write_terms
from engine.journeys.record_renaming import Renaming, retire_ids
from engine.members.attributes import BETWEEN_ITEMS, TERMS
from engine.members.decisions import History, history_of
from engine.members.shared_addresses import inherit_opt_out, readers_opt_outs
from engine.members.suppression import erased_opt_outs, honour_erased
from engine.members.updates import Changes
from engine.models import RECORD_MODELS, Consent, Member, Record, fetch, insert_all, update_all
from engine.workflows.baselines import update_after_import
from engine.workflows.setup import lock_setup


class PartWriter:
    """Making one works out the changes and the counts. A dry run then rolls back, and a real one calls `write`."""

    def __init__(
        self,
        session: Session,
        kind: str,
        rows: list[ParsedRow],
        default_state: str | None,
        precedence: Precedence,
        match_cache: MatchCache,
        now: datetime,
    ) -> None:
        self.session, self.db, self.kind, self.now = session, raw(session), kind, now
        self.rows, self.precedence = rows, precedence
        self.setup = lock_setup(session)
        self.studio = self.setup.definitions.studio
        begin_keyed_work(self.db, 60)  # seconds: the rows are matched while their locks are held
        self.counts = Counts()
        self.members: dict[UUID, Member] = {}
        self._changes: dict[UUID, Changes] = defaultdict(dict)
        self._touched: set[UUID] = set()
        self._new_records: list[Record] = []
        self._changed_records: list[Record] = []
        self._renamed: list[Renaming] = []
        self._consents: list[Consent] = []
        for row in rows:
            if kind == "member":
                resolve_status(row.member, default_state)
            else:
                resolve_state(kind, row.record, default_state, precedence.as_of)
        matcher = MemberMatcher(self.db, self.studio.id, now)
        found = matcher.match([row for row in rows if not row.rejection], match_cache)
        matches = leave_out_erased(self.db, self.studio.id, kind, found, matcher.new)
        if len(matches) < len(found):
            self.counts.unchanged += len(found) - len(matches)
            matcher.keep_only(matches)
        self.new_members = matcher.new
        matched = [(row, member) for row, member in matches if member]
        known = {member.id for _, member in matched} | {m.id for own in matcher.sharing.values() for m in own}
        known -= matcher.new.keys()
        self._events = ChangeEvents(
            self.db, known, precedence.as_of, from_file=not any(row.member_id for row in rows)
        )
        for row, member in matched:
            row.is_about_duplicate |= row.member.get("id", member.external_id) != member.external_id
        if kind == "member":
            self._apply_members(matches, matcher)
        else:
            self._apply_records(matched, known)
        self.new_members = {key: member for key, member in matcher.new.items() if key in self.members}
        self.counts.new_members = len(self.new_members)
        self.problems = self._problems()

    def _apply_members(self, matches: list[tuple[ParsedRow, Member | None]], matcher: MemberMatcher) -> None:
        first_rows: dict[UUID, ParsedRow] = {}
        for row, member in matches:
            if member:
                self._apply_to_member(member, partial(self._write_member, row))
                if (
                    first := first_rows.setdefault(member.id, row)
                ).member != row.member and not row.is_about_duplicate:
                    row.warnings.append(f"Row {first.number} is about the same member. {LAST_COUNTS}")
        # An opt-out covers all who share its address, including those of later rows.
        for row, member in matches:
            for other in matcher.sharing.get(row.number, ()):
                if other is not member:
                    self._apply_to_member(
                        other, partial(write_status, stated=row.member, precedence=self.precedence)
                    )
        fresh = matcher.adopted.union(self.new_members)
        for row, member in matches:
            members = matcher.sharing.get(row.number) or ([member] if member else [])
            if member and member.id in self.new_members and first_rows[member.id] is row:
                self.counts.created += 1
            elif any(self._changes[one.id] for one in members) or (member and member.id in fresh):
                self.counts.updated += 1
            elif members:
                self.counts.unchanged += 1

    def _write_member(self, row: ParsedRow, member: Member, history: History) -> Changes:
        stated, kept = row.member, list[str]()
        if row.is_about_duplicate:
            changes = fill_in_member(member, stated, self.precedence, history)
            return changes | write_consent(member, stated, None, self.precedence, history)
        if row.has_no_mobile and member.sms_consent and member.phone:
            # A landline would take the place of the number that gets their texts.
            stated = {name: value for name, value in stated.items() if name != "phone"}
        changes = write_member(member, stated, self.precedence, kept, history)
        self._note_activity(member, stated.get("joined_at"))
        note_kept(row, kept, "member")
        return changes

    def _apply_to_member(self, member: Member, write: Callable[..., Changes]) -> None:
        self.members[member.id], said_before = member, dict(member.consent_state)
        self._note(member, write(member, history=self._history(member)))
        if member.consent_state != said_before:
            self._touched.add(member.id)

    def _apply_records(self, matches: list[tuple[ParsedRow, Member]], known: set[UUID]) -> None:
        kind, as_of = self.kind, self.precedence.as_of
        existing = fetch(self.db, RECORD_MODELS[kind], "WHERE member_id = ANY(%b::uuid[])", [list(known)])
        changes = record_changes(
            self.db, kind, self.rows, matches, existing, self.precedence, ZoneInfo(self.studio.timezone)
        )
        self._fill_in_members([(row, member) for row, member in matches if not row.rejection])
        for before, record, its_rows, replaces in changes:
            if before is not None and astuple(before) == astuple(record):
                self.counts.unchanged += len(its_rows)
                continue
            if "id" not in its_rows[0].record and not (kind == "order" and is_return(its_rows[0].record)):
                record.stamps[ROW_STAMP] = fingerprint(its_rows[0].record)
            self.counts.created += before is None
            self.counts.updated += len(its_rows) - (before is None)
            self.counts.further_lines += len(its_rows) - 1 if before is None and kind == "order" else 0
            self._events.about_record(kind, before, record)
            self._note_activity(self.members[record.member_id], last_activity(kind, record, as_of))
            self._renamed += [Renaming(record.member_id, kind, old, record.external_id) for old in replaces]
            renamed = before is not None and before.external_id != record.external_id
            if renamed:
                self._renamed.append(Renaming(record.member_id, kind, before.external_id, record.external_id))
                self._renamed[-1].carry_dates(self.members[record.member_id])
                self._touched.add(record.member_id)
            (self._new_records if renamed or before is None else self._changed_records).append(record)

    def _fill_in_members(self, matches: list[tuple[ParsedRow, Member]]) -> None:
        """Fills the gaps of the records' members. Of consent, each one's latest row counts."""
        with_consent = []
        for row, member in matches:
            self.members[member.id] = member
            self._note(member, fill_in_member(member, row.member, self.precedence, self._history(member)))
            if ("status" in row.member or "sms_consent" in row.member) and not row.member_id:
                with_consent.append(
                    (row.record.get(BEGAN_AT[self.kind]) or row.record.get("starts_at"), row, member)
                )
        with_consent.sort(key=lambda one: one[0] or START_OF_TIME)
        for at, row, member in {one[2].id: one for one in with_consent}.values():
            self._apply_to_member(
                member, partial(write_consent, stated=row.member, at=at, precedence=self.precedence)
            )

    def _history(self, member: Member) -> History:
        return history_of(member, self.now, self._consents.append)

    def _note(self, member: Member, changes: Changes) -> None:
        """Adds to the member's net changes, since a member's later row may undo an earlier one."""
        if changes and member.id not in self.new_members:
            net = self._changes[member.id]
            for name, (old, new) in changes.items():
                if name in net and (old := net.pop(name)[0]) == new:
                    continue
                net[name] = old, new

    def _note_activity(self, member: Member, at: datetime | None) -> None:
        if at and at <= self.precedence.as_of and (not member.last_active_at or at > member.last_active_at):
            member.last_active_at = at
            self._touched.add(member.id)

    def _problems(self) -> list[RowProblem]:
        problems = []
        for row in self.rows:
            rejected, member_id = bool(row.rejection), row.member.get("id")
            for reason in [row.rejection] if row.rejection else row.warnings:
                problems.append(RowProblem(row.number, reason, row.cells, rejected, member_id))
        self.counts.rejected = sum(one.rejected for one in problems)
        self.counts.warnings = len(problems) - self.counts.rejected
        return problems

    def write(self) -> None:
        db = self.db
        older = [member for key, member in self.members.items() if key not in self.new_members]
        readdressed = [m for m in older if not m.known or self._changes[m.id].keys() & {"email", "phone"}]
        readdressed += self.new_members.values()
        self._honour_earlier_opt_outs(readdressed)
        changed = [m for m in older if not m.imported_at or m.id in self._touched or self._changes[m.id]]
        for member in self.members.values():
            member.known = member.announced = True
            member.imported_at = member.imported_at or self.now
        for member in changed:
            self._events.about_member(member, self._changes[member.id])
        # In the order in which live events create members, so that the two cannot deadlock.
        insert_all(db, sorted(self.new_members.values(), key=lambda member: member.external_id or ""))
        update_all(db, changed)
        insert_all(db, self._consents)
        if self._renamed:
            retire_ids(db, self._renamed)
        insert_all(db, self._new_records)
        update_all(db, self._changed_records)
        records = self._new_records + self._changed_records
        write_terms(db, {self.studio.id: self._terms([*self.new_members.values(), *changed], records)})
        self._events.store(self.session, self.now)
        if self.new_members or changed or records:
            update_after_import(db, self.setup, self.members, self.now)
            wake_after_commit(self.session, self.studio.id)

    def _honour_earlier_opt_outs(self, members: list[Member]) -> None:
        inherited = readers_opt_outs(self.db, [(member, self.now) for member in members])
        for member, since, kept in zip(members, inherited, erased_opt_outs(self.db, members), strict=True):
            if since or kept:
                status, history = member.status, self._history(member)
                inherit_opt_out(member, since, history)
                honour_erased(member, kept, history)
                self._touched.add(member.id)
                if member.status != status:
                    self._changes[member.id].setdefault("status", ("subscribed", member.status))

    def _terms(self, members: list[Member], records: list[Record]) -> set[tuple[str, str]]:
        terms = {("tag", tag) for member in members for tag in member.tags.values()}
        for kind, changed in (("member", members), (self.kind, records)):
            for name, term in TERMS[kind]:
                terms.update((term, value) for one in changed if (value := getattr(one, name)))
        items = {
            (term, item)
            for term, label in terms
            if term == "purchase_type"
            for item in label.split(BETWEEN_ITEMS)
        }
        return {term for term in terms if term[0] != "purchase_type"} | items
