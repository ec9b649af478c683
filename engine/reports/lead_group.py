"""Leads as a group of members, for listing and exporting."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from engine.core import Label
from engine.models import Member
from engine.reports.leads import SOURCE, STAGE, Stage, leads
from engine.reports.member_groups import MemberGroup


class Leads(MemberGroup):
    name = "leads"
    headings = ("Joined", "Source", "Stage")

    days: int = Field(30, ge=1, le=365)
    stage: Stage | None = None
    source: Label | None = None
    location: Label | None = None

    def title(self, session: Session) -> str:
        return "Leads" + "".join(f" · {one}" for one in (self.stage, self.source, self.location) if one)

    def explanation(self, session: Session) -> str:
        return f"Who signed up or joined in the last {self.days} days."

    def members(self, session: Session, now: datetime) -> Select[Member]:
        members = leads(now, self.days, self.location, self.source)
        return members.where(STAGE.in_([self.stage])) if self.stage else members

    def order(self) -> list[Any]:
        return [Member.joined_at, Member.id]

    def cells(self, session: Session, member_ids: Sequence[UUID], now: datetime) -> dict[UUID, Sequence[Any]]:
        query = select(Member.id, Member.joined_at, SOURCE, STAGE).where(Member.id.in_(member_ids))
        return {key: (at, source, stage.capitalize()) for key, at, source, stage in session.execute(query)}
