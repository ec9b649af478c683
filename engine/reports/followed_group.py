"""The members behind a figure of what followed messages."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from engine.core import Label, filled_text, quoted
from engine.journeys.attribution.matching import RECOVERY_WINDOW, WINDOW
from engine.models import Member, Workflow, get_row, show
from engine.models.attributions import BOOKING, PURCHASE, RECOVERY, VISIT, Attribution
from engine.reports.member_groups import MemberGroup
from engine.reports.money import NO_LOCATION, stored_locations
from engine.workflows.setup import definitions_of

_TITLES = {
    "money": "Paid after a message",
    "purchase": "Bought after a message",
    "recovery": "Settled a failed payment after a message",
    "visit": "Came after a message",
    "booking": "Booked after a message",
}


class Followed(MemberGroup):
    name = "followed"
    whole_studio = True

    of: Literal["money", "purchase", "recovery", "visit", "booking"] = "money"
    first: date | None = None
    last: date | None = None
    workflow: Label | None = Field(None, description="A workflow's key, or `campaign:` and a campaign's.")
    location: Annotated[str, filled_text(1000)] | None = None

    @property
    def headings(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("Times", *["Amount"] * self._is_money, "Latest", "After a message from")

    @property
    def _is_money(self) -> bool:
        return self.of not in (VISIT, BOOKING)

    def title(self, session: Session) -> str:
        return _TITLES[self.of]

    def explanation(self, session: Session) -> str:
        definitions = definitions_of(session)
        first, last = (
            show(day, definitions.zone_of(), definitions.studio) for day in (self.first, self.last)
        )
        days = RECOVERY_WINDOW.days if self.of == RECOVERY else WINDOW.days
        words = f"Within {days} days of a message"
        if self.workflow:
            words += f" from {quoted(self._workflow(session).name)}"
        if self.of == "money":
            words += f" ({RECOVERY_WINDOW.days} for a failed payment)"
        if self.location:
            words += ", with no location" if self.location == NO_LOCATION else f", at {self.location}"
        if first and last:
            return f"{words}, between {first} and {last}."
        return words + (f", since {first}." if first else f", up to {last}." if last else ".")

    def members(self, session: Session, now: datetime) -> Select[Member]:
        joined = select(Member).join(Attribution, Attribution.member_id == Member.id)
        return joined.where(*self._tests(session)).group_by(
            Attribution.member_id, Member.id, Member.studio_id
        )

    def order(self) -> list[Any]:
        """By this side of the join, so that a page does not step through the members who did nothing."""
        return [Attribution.member_id]

    def cells(self, session: Session, member_ids: Sequence[UUID], now: datetime) -> dict[UUID, Sequence[Any]]:
        sums: list[Any] = [
            func.count(),
            *[func.sum(Attribution.amount)] * self._is_money,
            func.max(Attribution.day),
        ]
        query = (
            select(Attribution.member_id, *sums, func.array_agg(Workflow.name.distinct()))
            .join(Workflow, Workflow.id == Attribution.workflow_id)
            .where(Attribution.member_id.in_(member_ids), *self._tests(session))
            .group_by(Attribution.member_id)
        )
        return {key: (*own, ", ".join(names)) for key, *own, names in session.execute(query)}

    def _workflow(self, session: Session) -> Workflow:
        return get_row(session, Workflow, key=self.workflow)

    def _tests(self, session: Session) -> list[ColumnElement[bool]]:
        tests: list[ColumnElement[bool]] = [
            Attribution.kind.in_((PURCHASE, RECOVERY) if self.of == "money" else (self.of,)),
            Attribution.day.between(self.first or date.min, self.last or date.max),
        ]
        if self.workflow:
            tests.append(Attribution.workflow_id == self._workflow(session).id)
        if self.location:
            tests.append(Attribution.location.in_(stored_locations(session, self.location)))
        return tests
