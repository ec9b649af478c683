"""Finds and locks the member that each row is about, or makes a new one."""

from collections import defaultdict
from collections.abc import Collection, Container
from datetime import datetime
from uuid import UUID

from engine.core import Connection, Lock, fold, lock_studio, quoted
from engine.events.member_matching import give_own_ids, new_member, only_fitting
from engine.imports.reading import ParsedRow
from engine.members.holders import Holder, holders_of
from engine.members.identities import find_member_ids
from engine.members.names import Name
from engine.models import BY_IDS, Member, fetch

PhoneAndName = tuple[str, str, str]  # phone number, first and last name


class MemberMatcher:
    """Matches one part of a file. Afterwards `new` has the members to insert."""

    def __init__(self, db: Connection, studio_id: UUID, now: datetime) -> None:
        self.db, self.studio_id, self.now = db, studio_id, now
        self.new: dict[UUID, Member] = {}
        self.adopted: set[UUID] = set()
        # By row number, all who have its address, for rows that opt it out.
        self.sharing: dict[int, list[Member]] = {}

    def match(self, rows: list[ParsedRow], cache: "MatchCache") -> list[tuple[ParsedRow, Member | None]]:
        """Returns each row with its member. It has none if it was rejected, or only opts out a shared address."""
        by_id = self._find_ids([row for row in rows if "id" in row.member and not row.member_id])
        others = [row for row in rows if "id" not in row.member and not row.member_id]
        if others:
            lock_studio(self.db, Lock.ADOPTION, self.studio_id, shared=True)
        by_address = [row for row in others if "email" in row.member]
        holders = holders_of(self.db, self.studio_id, {fold(row.member["email"]) for row in by_address})
        by_name = cache.find_alike(self.db, {_phone_and_name(e) for e in others if "email" not in e.member})
        keys = {holder.id for own in holders.values() for holder in own}
        members = self._lock(
            keys.union(by_id.values(), by_name.values(), filter(None, (e.member_id for e in rows)))
        )
        members |= cache.add_unwritten(holders, {fold(row.member["email"]) for row in by_address})
        # Rows with a first name go first, so that one without is judged against the whole family.
        by_address.sort(key=lambda row: "first_name" not in row.member)
        chosen = {row.number: self._choose(row, holders[fold(row.member["email"])]) for row in by_address}
        matches = []
        for row in rows:
            stated, key = row.member, row.member_id
            if key is None and "id" in stated:
                key = by_id.get(stated["id"]) or by_id.setdefault(stated["id"], self._add(stated["id"]))
            elif key is None and row.number in chosen:
                key = chosen[row.number]
            elif key is None and (
                "phone" in stated or (row.warnings and not row.record and any(_phone_and_name(row)))
            ):
                alike = _phone_and_name(row)
                key = by_name.get(alike) or by_name.setdefault(alike, self._add(None))
            elif key is None:
                why = f" {row.warnings[0].removesuffix(' It was left out.')}" if row.warnings else ""
                row.rejection = f"There is no member ID or email address to say who this is.{why}"
            matches.append((row, key))
        members |= self.new
        for row in filter(_opts_out, by_address):
            self.sharing[row.number] = [members[holder.id] for holder in holders[fold(row.member["email"])]]
        return [(row, members[key] if key else None) for row, key in matches]

    def keep_only(self, matches: list[tuple[ParsedRow, Member | None]]) -> None:
        """Forgets the new members whom none of these rows is about."""
        unwanted = self.new.keys() - {member.id for _, member in matches if member}
        self.new = {key: member for key, member in self.new.items() if key not in unwanted}
        for own in self.sharing.values():
            own[:] = [member for member in own if member.id not in unwanted]

    def _add(self, external_id: str | None) -> UUID:
        member = new_member(self.studio_id, external_id, self.now)
        self.new[member.id] = member
        return member.id

    def _choose(self, row: ParsedRow, holders: list[Holder]) -> UUID | None:
        """Picks the row's member among those who have its address. Another first name is another person."""
        name, email = Name.stated_in(row.member), fold(row.member["email"])
        fitting = [
            holder
            for holder in holders
            if not (name.first and holder.name.first and name.contradicts(holder.name))
        ]
        if not fitting:
            if holders:
                row.warnings.append(
                    "Someone with another first name has this email address too, so this is taken for another person."
                )
            holders.append(Holder(self._add(None), None, email, None, name))
            return holders[-1].id
        for narrower in (
            fitting,
            [holder for holder in fitting if name.first and holder.name.first == name.first],
            [holder for holder in fitting if holder.name == name and name.first],
            [holder for holder in fitting if holder.name.confirms(name)],
            [holder for holder in fitting if holder.external_id is None and not _opts_out(row)],
        ):
            if len(narrower) == 1:
                [holder] = narrower
                holder.name = holder.name if holder.name.first else name
                # It may be their address from before a merge, which must not replace the one that was kept.
                row.is_about_duplicate = holder.email != email
                return holder.id
        if not _opts_out(row) or row.record:
            address = quoted(row.member["email"])
            row.rejection = f"{len(holders)} members share the address {address}. Add the member’s ID."
        return None

    def _find_ids(self, rows: list[ParsedRow]) -> dict[str, UUID]:
        spellings = {spelling for row in rows for spelling in (row.member["id"], row.raw_member_id)}
        found = find_member_ids(self.db, self.studio_id, spellings - {""})
        for row in rows:
            if row.raw_member_id in found:
                row.member["id"] = row.raw_member_id
        unknown = [row for row in rows if "email" in row.member and row.member["id"] not in found]
        if self._adoptions(unknown):
            lock_studio(self.db, Lock.ADOPTION, self.studio_id)
            give_own_ids(self.db, self.studio_id, adoptions := self._adoptions(unknown))
            adopted = find_member_ids(self.db, self.studio_id, adoptions.values())
            self.adopted.update(adopted.values())
            found |= adopted
        return found

    def _adoptions(self, rows: list[ParsedRow]) -> dict[UUID, str]:
        """Gives each new id to the one member without an id who has its address, unless the name contradicts."""
        holders = holders_of(self.db, self.studio_id, {fold(row.member["email"]) for row in rows})
        adoptions: dict[str, UUID] = {}
        for row in sorted(rows, key=lambda row: "first_name" not in row.member) if holders else ():
            without_id = [
                one for one in holders.get(fold(row.member["email"]), ()) if one.external_id is None
            ]
            if row.member["id"] not in adoptions and (holder := only_fitting(without_id, row.member)):
                holder.external_id, adoptions[row.member["id"]] = row.member["id"], holder.id
        return {key: own_id for own_id, key in adoptions.items()}

    def _lock(self, member_ids: set[UUID]) -> dict[UUID, Member]:
        query = f"{BY_IDS} ORDER BY t.id FOR NO KEY UPDATE OF t"
        found = fetch(self.db, Member, query, [self.studio_id, list(member_ids)]) if member_ids else []
        if len(found) < len(member_ids):
            raise MemberVanished
        return {member.id: member for member in found}


class MemberVanished(Exception):
    """Someone was erased between being found and being locked, so the part must be matched again."""


class MatchCache:
    """What one part of a file must know about the parts before it."""

    def __init__(self, studio_id: UUID) -> None:
        self.studio_id = studio_id
        # For rows with neither an id nor an email address. No index serves them, so members are listed once.
        self._alike: dict[PhoneAndName, UUID] | None = None
        # A dry run writes nothing, so it keeps those whom a later row will look up by email address.
        self.unwritten: dict[str, list[Member]] = defaultdict(list)

    def find_alike(self, db: Connection, wanted: set[PhoneAndName]) -> dict[PhoneAndName, UUID]:
        if wanted and self._alike is None:
            found = db.execute(
                """SELECT phone, first_name, last_name, id FROM members
                   WHERE studio_id = %s AND (phone IS NOT NULL OR (external_id IS NULL AND email IS NULL))
                   ORDER BY id DESC""",
                [self.studio_id],
            )
            self._alike = {_folded(*row[:3]): row[3] for row in found}
        return {key: self._alike[key] for key in wanted if key in self._alike} if self._alike else {}

    def note_written(self, members: Collection[Member]) -> None:
        if (alike := self._alike) is not None:
            for member in members:
                if not (member.external_id or member.email):
                    alike[_folded(member.phone, member.first_name, member.last_name)] = member.id

    def note_unwritten(self, members: Collection[Member], wanted: Container[str]) -> None:
        for member in members:
            if member.external_id and member.email and fold(member.email) in wanted:
                self.unwritten[fold(member.email)].append(member)

    def add_unwritten(self, holders: dict[str, list[Holder]], emails: set[str]) -> dict[UUID, Member]:
        """Adds to `holders` those whom earlier parts of a dry run would have given these addresses. Returns them."""
        found: dict[UUID, Member] = {}
        for email in emails & self.unwritten.keys():
            found |= (own := {member.id: member for member in self.unwritten[email]})
            holders[email] = [holder for holder in holders[email] if holder.id not in own] + [
                Holder(key, one.external_id, email, one.phone, Name.of(one.first_name, one.last_name))
                for key, one in own.items()
            ]
        return found

    def forget(self) -> None:
        self._alike = None


def _phone_and_name(row: ParsedRow) -> PhoneAndName:
    return _folded(*map(row.member.get, ("phone", "first_name", "last_name")))


def _folded(phone: str | None, first: str | None, last: str | None) -> PhoneAndName:
    return phone or "", fold(first or ""), fold(last or "")


def _opts_out(row: ParsedRow) -> bool:
    return bool(row.member.get("status", "subscribed") != "subscribed")
