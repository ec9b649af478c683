"""Moves a duplicate's rows to the member who is kept, in every table that names a member."""

from collections.abc import Callable
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Index, PrimaryKeyConstraint, Table

from engine.core import Connection
from engine.journeys.attribution.totals import add_to_backlog, withdraw_member
from engine.journeys.counters.recounts import new_tally
from engine.models import RECORD_MODELS, Base, Member
from engine.services.merging.records import move_records


class RowMove(NamedTuple):
    db: Connection
    gone: Member
    kept: Member
    zone: ZoneInfo

    def run(self, statement: str) -> None:
        """Runs SQL that knows the `studio` and the two members' keys, `gone` and `kept`."""
        keys = {"studio": self.kept.studio_id, "gone": self.gone.id, "kept": self.kept.id}
        self.db.execute(statement, keys)


def move_rows(db: Connection, gone: Member, kept: Member, zone: ZoneInfo) -> None:
    move = RowMove(db, gone, kept, zone)
    for table in Base.metadata.sorted_tables:
        if table.name not in OWN_WAY and "member_id" in table.columns:
            _repoint(move, table)
    # These come second, as renaming a record looks for its events and journeys under the kept member.
    for name, own_way in OWN_WAY.items():
        own_way(move, Base.metadata.tables[name])


def unique_keys(table: Table) -> list[list[str]]:
    """Returns each set of other columns that is unique together with the member."""
    keys: list[PrimaryKeyConstraint | Index] = [
        table.primary_key,
        *(index for index in table.indexes if index.unique),
    ]
    names = [[column.name for column in key.columns] for key in keys]
    return [[name for name in key if name != "member_id"] for key in names if "member_id" in key]


def _repoint(move: RowMove, table: Table) -> None:
    """Moves the rows, except those that the kept member has too. They go with the duplicate."""
    clashes = "".join(
        f""" AND NOT EXISTS (SELECT FROM {table.name} k WHERE k.member_id = %(kept)s
            {"".join(f' AND k."{name}" = t."{name}"' for name in key)})"""
        for key in unique_keys(table)
    )
    move.run(
        f"""UPDATE {table.name} t SET member_id = %(kept)s
            WHERE member_id = %(gone)s AND studio_id = %(studio)s {clashes}"""
    )


def _records(move: RowMove, table: Table) -> None:
    [kind] = [kind for kind, model in RECORD_MODELS.items() if model.__tablename__ == table.name]
    move_records(move.db, kind, move.gone.id, move.kept.id, move.zone)


def _participants(move: RowMove, table: Table) -> None:
    """One person counts once in an experiment, in the arm that they reached first."""
    tally = new_tally(move.db, move.kept.studio_id)
    for workflow_id, key, arm, outcomes in move.db.execute(
        """DELETE FROM participants t USING participants k
           WHERE t.member_id = ANY(%(both)s) AND k.member_id = ANY(%(both)s)
             AND (k.workflow_id, k.trial) = (t.workflow_id, t.trial) AND (k.at, k.member_id) < (t.at, t.member_id)
           RETURNING t.workflow_id, t.trial, t.arm, t.outcomes""",
        {"both": [move.gone.id, move.kept.id]},
    ):
        tally.add(workflow_id, key, f"{arm}:members", -1)
        tally.add_measured(workflow_id, key, arm, outcomes, -1)
    tally.write(move.db)
    _repoint(move, table)


def _attributions(move: RowMove, _: Table) -> None:
    """They are worked out again, since one record's purchase may have followed the other's message."""
    withdraw_member(move.db, move.kept.studio_id, move.gone.id)
    add_to_backlog(move.db, move.kept.studio_id, [move.kept.id])


def _distinct_pairs(move: RowMove, _: Table) -> None:
    move.run(
        """INSERT INTO distinct_pairs (studio_id, member_id, other_id)
           SELECT %(studio)s, least(other, %(kept)s), greatest(other, %(kept)s) FROM (
               SELECT other_id FROM distinct_pairs WHERE member_id = %(gone)s UNION
               SELECT member_id FROM distinct_pairs WHERE other_id = %(gone)s) others(other)
           WHERE other <> %(kept)s ON CONFLICT DO NOTHING"""
    )


def _conversations(move: RowMove, table: Table) -> None:
    """What was waiting in either conversation is waiting in the one that is kept."""
    move.run(
        """UPDATE conversations k SET is_open = k.is_open OR g.is_open, unread = k.unread + g.unread,
               address = CASE WHEN g.is_open AND NOT k.is_open THEN g.address ELSE coalesce(k.address, g.address) END,
               last_at = greatest(k.last_at, g.last_at), waiting_since = least(k.waiting_since, g.waiting_since),
               assignee_id = coalesce(k.assignee_id, g.assignee_id)
           FROM conversations g WHERE k.member_id = %(kept)s AND g.member_id = %(gone)s"""
    )
    _repoint(move, table)


def _list_of_members(move: RowMove, table: Table) -> None:
    """Replaces the duplicate in a column `member_ids`, which may hold keys or their text."""
    cast = "::text" if table.columns["member_ids"].type.item_type.python_type is str else ""  # type: ignore[attr-defined]
    gone, kept = f"%(gone)s{cast}", f"%(kept)s{cast}"
    move.run(
        f"""UPDATE {table.name} SET member_ids = array_replace(array_remove(member_ids, {kept}), {gone}, {kept})
            WHERE studio_id = %(studio)s AND member_ids @> ARRAY[{gone}]"""
    )


# The tables in which changing `member_id` is not all. A test fails for one that should be here and is not.
OWN_WAY: dict[str, Callable[[RowMove, Table], None]] = {
    **{model.__tablename__: _records for model in RECORD_MODELS.values()},
    **{
        table.name: _list_of_members for table in Base.metadata.sorted_tables if "member_ids" in table.columns
    },
    "at_risk": lambda move, table: None,  # goes with the duplicate; the member who is kept is scored afresh
    "attributions": _attributions,
    "conversations": _conversations,
    "distinct_pairs": _distinct_pairs,
    "member_locations": lambda move, table: None,  # they follow the records and the home location
    "member_progress": _repoint,  # the next recount works it out afresh
    "participants": _participants,
    "suggested_members": _repoint,  # one who is in both lists is listed once
    "visit_totals": lambda move, table: None,  # they follow the bookings
    "set_asides": _repoint,  # never has a row: such members are not merged
}
