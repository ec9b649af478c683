"""Exports a group of members as CSV."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from more_itertools import chunked
from sqlalchemy import Select
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.models import Member
from engine.reports.group_registry import GROUPS, read_group
from engine.services.exports import Export

# Consent comes too, since such a file often goes on to a mailing tool.
_COLUMNS = (
    Member.external_id.label("id"),
    *(Member.first_name, Member.last_name, Member.email, Member.phone, Member.home_location),
    *(Member.email_consent, Member.unsubscribed_at, Member.bounced_at),
    (Member.sms_consent & Member.sms_stopped_at.is_(None)).label("sms_consent"),
)


class GroupExport(Export):
    """An export whose `listing` may also name a group, with the group's arguments as its `filters`.

    It runs every job of the kind `export`, as groups lie in a layer above `Export`.
    """

    def query(self, session: Session, now: datetime) -> tuple[Select[*tuple[Any, ...]], Any]:
        if self.listing not in GROUPS:
            return super().query(session, now)
        group = read_group(self.listing, self.filters)
        query = group.members(session, now).with_only_columns(*_COLUMNS, Member.id).order_by(None)
        headings = [*(column.key for column in _COLUMNS), *group.headings]
        return query.execution_options(headings=headings), Member.id

    def _cells(
        self, session: Session, query: Select[*tuple[Any, ...]], key: Any, fields: list[str]
    ) -> Iterator[Sequence[Any]]:
        rows = super()._cells(session, query, key, fields)
        if self.listing not in GROUPS:
            yield from rows
            return
        group, now = read_group(self.listing, self.filters), utcnow()
        for some in chunked(rows, 1000):
            for row, own in zip(some, group.rows(session, [row[-1] for row in some], now), strict=True):
                yield [*row[:-1], *own]
