"""The members behind a number. A page, an export and the API all list a group through the same query."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Annotated, Any, ClassVar
from uuid import UUID

from pydantic import ConfigDict, Field
from sqlalchemy import Select
from sqlalchemy.orm import Session

from engine.core import StrictModel
from engine.models import Member, show
from engine.workflows.setup import definitions_of

# For an argument. The bounds leave room for arithmetic on it.
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2999, 1, 1))]


class MemberGroup(StrictModel):
    """A subclass's fields are the arguments in its address. `group_registry.py` lists the subclasses."""

    model_config = ConfigDict(strict=False)  # arguments arrive as text

    name: ClassVar[str]  # in its address and its file's name
    role: ClassVar[str] = "staff"  # the lowest that may list it; exporting always takes an admin
    whole_studio: ClassVar[bool] = False  # refuses staff who are limited to locations
    headings: ClassVar[tuple[str, ...]] = ()  # of the columns that `cells` fills

    def title(self, session: Session) -> str:
        raise NotImplementedError

    def explanation(self, session: Session) -> str:
        """Says who counts, under the title."""
        return ""

    def members(self, session: Session, now: datetime) -> Select[Member]:
        """Has one row for each member. Raises NotFound or Invalid for arguments that cannot be used."""
        raise NotImplementedError

    def order(self) -> list[Any]:
        """The keys that the list falls by. Together they are unique, and none is ever null."""
        return [Member.id]

    def cells(
        self, session: Session, member_ids: Sequence[UUID], now: datetime
    ) -> Mapping[UUID, Sequence[Any]]:
        """Each member's values under `headings`. A page shows a Decimal as money and a time as its day."""
        return {}

    def rows(self, session: Session, member_ids: Sequence[UUID], now: datetime) -> list[Sequence[Any]]:
        """The cells in the members' order, empty for one who has left the group since they were listed."""
        found = self.cells(session, member_ids, now)
        return [found.get(member_id, [None] * len(self.headings)) for member_id in member_ids]

    @property
    def arguments(self) -> dict[str, str]:
        given = self.model_dump(mode="json", exclude_defaults=True)
        return {name: str(value) for name, value in given.items()}


def written(session: Session, day: date) -> str:
    """A day as the studio writes it, for a title or an explanation."""
    definitions = definitions_of(session)
    return show(day, definitions.zone_of(), definitions.studio)
