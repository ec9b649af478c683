"""Remembers plain rows as they were loaded, so that only the columns that changed are written."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

from msgspec import json
from msgspec.structs import astuple
from sqlalchemy import ARRAY, JSON, Table


class _Snapshot:
    """Rows of one table that were loaded together."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self.rows, self.values = list(rows), list(map(astuple, rows))
        self.scalars, containers = _columns_by_kind(rows[0].__table__)
        # These can be changed in place. JSON is a cheap copy and, unlike Python, tells 1 from true.
        self.copies = {name: self._copy(name) for name in containers}

    def _copy(self, name: str) -> bytes:
        return json.encode(list(map(attrgetter(name), self.rows)))

    def changed_columns(self) -> set[str]:
        changed = {name for name, copy in self.copies.items() if self._copy(name) != copy}
        same = self.scalars
        read_same = itemgetter(*same)
        for old, new in zip(self.values, map(astuple, self.rows), strict=True):
            if read_same(old) != read_same(new):
                changed.update(name for place, name in same.items() if old[place] != new[place])
                same = {place: name for place, name in same.items() if name not in changed}
                read_same = itemgetter(*same)
        return changed


class Snapshots:
    def __init__(self) -> None:
        self._taken: dict[Table, list[_Snapshot]] = defaultdict(list)

    def take(self, rows: Sequence[Any]) -> None:
        """Remembers the rows, which must all be of one table."""
        if rows:
            self._taken[rows[0].__table__].append(_Snapshot(rows))

    def changed_columns(self, rows: Sequence[Any]) -> list[str] | None:
        """Returns the columns that changed in the rows' table, or None if a row has no snapshot.

        It forgets that table's snapshots, since the caller is about to write.
        """
        taken = self._taken.pop(rows[0].__table__, [])
        if not {id(row) for snapshot in taken for row in snapshot.rows}.issuperset(map(id, rows)):
            return None
        return sorted({name for snapshot in taken for name in snapshot.changed_columns()})


@cache
def _columns_by_kind(table: Table) -> tuple[dict[int, str], list[str]]:
    """Returns the names of the plain columns by their place, and those of the JSON and array columns."""
    containers = [column.name for column in table.columns if isinstance(column.type, JSON | ARRAY)]
    names = enumerate(column.name for column in table.columns)
    return {place: name for place, name in names if name not in containers}, containers
