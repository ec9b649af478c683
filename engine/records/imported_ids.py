"""The ids that imported records get when their file gave none, and replacing one with the real id."""

from datetime import UTC, datetime
from hashlib import blake2b
from typing import NamedTuple
from uuid import UUID

from engine.database import Connection
from engine.models.rows import as_json
from engine.text import fold

PREFIX = "imported:"
# Among a record's stamps: the fingerprint of the row without an id that last wrote it.
ROW_STAMP = "row"


class Renaming(NamedTuple):
    member_id: UUID
    made_up: str
    real: str


def stem_of(*likeness: str) -> str:
    """Records that look alike share a stem and are numbered from 1."""
    return f"{PREFIX}{blake2b(repr(likeness).encode(), digest_size=8).hexdigest()}:"


def booking_stem(class_name: str | None, starts_at: datetime) -> str:
    return stem_of(fold(class_name or ""), starts_at.astimezone(UTC).isoformat())


def retire_ids(db: Connection, table: str, renamings: list[Renaming]) -> list[list[UUID]]:
    """Deletes the rows with made-up ids, and points their events and journeys at the real ones.

    Returns, for each, the workflows in which that record has started a journey.
    """
    given = [as_json([renaming._asdict() for renaming in renamings])]
    source = (
        "json_to_recordset(%s) k(member_id uuid, made_up text, real text) WHERE t.member_id = k.member_id"
    )
    db.execute(f"DELETE FROM {table} t USING {source} AND t.external_id = k.made_up", given)
    db.execute(f"UPDATE events t SET subject = k.real FROM {source} AND t.subject = k.made_up", given)
    workflows: dict[tuple[UUID, str], list[UUID]] = {renaming[:2]: [] for renaming in renamings}
    for member_id, made_up, workflow_id, started in db.execute(
        f"""UPDATE journeys t SET memory = replace(memory::text, to_json(k.made_up)::text, to_json(k.real)::text)::jsonb
            FROM {source} AND strpos(memory::text, to_json(k.made_up)::text) > 0
            RETURNING t.member_id, k.made_up, workflow_id,
                memory #>> '{{trigger,record_id}}' = k.real AND reason IS DISTINCT FROM 'deactivated'""",
        given,
    ):
        if started:
            workflows[member_id, made_up].append(workflow_id)
    return [workflows[renaming[:2]] for renaming in renamings]
