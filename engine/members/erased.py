"""Recognises an erased member by hashes of their ids and addresses."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from engine.core import Connection
from engine.members.names import Name
from engine.members.suppression import digest_of
from engine.models import ErasedId, fetch, insert_all, plain

_KEEP_LATEST = """ON CONFLICT (studio_id, digest, name_digest)
    DO UPDATE SET erased_at = excluded.erased_at, unsubscribed = excluded.unsubscribed"""


class KnownAs(NamedTuple):
    """An id in a source, as `Identity` has it. Relatives share addresses and numbers get reused, hence the name."""

    source: str
    id: str
    name: Name = Name()

    def digests(self, studio_id: UUID) -> tuple[str, str]:
        first_name = self.name.first and f"{self.id} {self.name.first[0]}"
        return (
            digest_of(studio_id, "id", f"{self.source}:{self.id}"),
            digest_of(studio_id, "id", first_name) if first_name else "",
        )


def known_by_number(phone: str, name: Name) -> KnownAs:
    """For a file's rows that have neither an id nor an email address."""
    return KnownAs("phone", phone, name)


def note_erased(
    db: Connection, studio_id: UUID, ids: Iterable[KnownAs], erased_at: datetime, *, unsubscribed: bool
) -> None:
    rows = [
        plain(ErasedId)(
            studio_id=studio_id,
            digest=digest,
            name_digest=name,
            erased_at=erased_at,
            unsubscribed=unsubscribed,
        )
        for digest, name in sorted({one.digests(studio_id) for one in ids})
    ]
    insert_all(db, rows, _KEEP_LATEST)


def note_opt_out(db: Connection, erased: ErasedId) -> None:
    """Remembers an opt-out that came after the erasure, for the day that they come back."""
    db.execute(
        "UPDATE erased_ids SET unsubscribed = true WHERE (studio_id, digest, name_digest) = (%s, %s, %s)",
        [erased.studio_id, erased.digest, erased.name_digest],
    )


def has_erased(db: Connection, studio_id: UUID) -> bool:
    return bool(db.execute("SELECT FROM erased_ids WHERE studio_id = %s LIMIT 1", [studio_id]).rowcount)


def find_erased(db: Connection, studio_id: UUID, ids: Collection[KnownAs]) -> dict[KnownAs, ErasedId]:
    """Returns the latest erasure of each id that has had one, unless the first name is another."""
    wanted = defaultdict(list)
    for one in ids:
        digest, name = one.digests(studio_id)
        wanted[digest].append((one, name))
    query = "WHERE studio_id = %s AND digest = ANY(%b::text[]) ORDER BY erased_at, unsubscribed"
    return {
        one: row
        for row in fetch(db, ErasedId, query, [studio_id, list(wanted)])
        for one, name in wanted[row.digest]
        if not (name and row.name_digest) or name == row.name_digest
    }
