"""Groups: the members behind a figure."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import ConfigDict, Field

from engine.core import key_from, utcnow
from engine.models import Json, Member
from engine.reports.group_registry import read_group
from webapp.api.calls import Answer, ApiBlueprint
from webapp.api.lists import ListOf, Paging, page_of
from webapp.extensions import session

blueprint = ApiBlueprint("groups", __name__)


class GroupMember(Answer):
    id: str | None = Field(validation_alias="external_id", description="The studio's own id for the member.")
    uid: UUID = Field(validation_alias="id", description="Stands in for `id` in a path.")
    first_name: str | None
    last_name: str | None
    email: str | None
    phone: str | None
    home_location: str | None
    details: Json = Field(description="What the group's page shows about them, by its headings.")


class GroupArguments(Paging):
    """Any other parameter is one of the group's own."""

    model_config = ConfigDict(extra="allow")


@blueprint.call("GET", "/groups/<group_name>/members")
def list_group(group_name: str, query: GroupArguments) -> ListOf[GroupMember]:
    """List the members behind a figure

    The name and the other parameters are those in the address of the page that the figure opens.
    """
    group, now = read_group(group_name, query.model_extra or {}), utcnow()
    keys = [key_from(heading, (), "value").replace("-", "_") for heading in group.headings]

    def show(members: Sequence[Member]) -> list[GroupMember]:
        rows = group.rows(session(), [member.id for member in members], now)
        return [
            GroupMember.from_row(member, details=dict(zip(keys, map(_as_json, row), strict=True)))
            for member, row in zip(members, rows, strict=True)
        ]

    return page_of(group.members(session(), now), query, show, *group.order(), newest_first=True)


def _as_json(cell: Any) -> Any:
    return float(cell) if isinstance(cell, Decimal) else cell
