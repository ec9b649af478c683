"""What a studio has defined for its events, conditions and steps to refer to."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from engine.database import Connection
from engine.models.members import Member
from engine.models.pages import SignupForm
from engine.models.rows import fetch
from engine.models.studios import CustomField, Endpoint, Location, Page, Segment, Studio, Template

FIELD_TYPES = ("text", "number", "boolean", "date")


@dataclass(eq=False)
class Definitions:
    studio: Studio
    fields: dict[str, CustomField] = field(default_factory=dict)
    locations: dict[str, Location] = field(default_factory=dict)
    segments: dict[str, Segment] = field(default_factory=dict)
    templates: dict[str, Template] = field(default_factory=dict)
    pages: dict[str, Page] = field(default_factory=dict)
    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    signup_forms: dict[str, SignupForm] = field(default_factory=dict)
    # Every workflow's name, and the keys of those that other workflows can start.
    workflow_names: dict[str, str] = field(default_factory=dict)
    startable: Collection[str] = ()
    # Conditions compiled against these definitions; see engine.conditions.sql.
    compiled: dict[int, Any] = field(default_factory=dict)

    @property
    def forms(self) -> dict[str, Page | SignupForm]:
        """Whatever a member can submit: the two kinds never share a key."""
        return {**self.signup_forms, **self.pages}

    def zone_of(self, member: Member | None = None) -> ZoneInfo:
        return ZoneInfo((member and member.timezone) or self.studio.timezone)


def load_definitions(db: Connection, studio_id: UUID) -> Definitions:
    [studio] = fetch(db, Studio, "WHERE id = %s", [studio_id])
    keyed: list[Any] = [
        {row.key: row for row in fetch(db, model, "WHERE studio_id = %s ORDER BY name", [studio_id])}
        for model in (CustomField, Location, Segment, Template, Page, Endpoint, SignupForm)
    ]
    return Definitions(studio, *keyed)
