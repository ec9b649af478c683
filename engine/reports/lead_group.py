"""Leads as a group of members, for listing and exporting."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from engine.core import DAY, Label, start_of
from engine.models import Member
from engine.reports.leads import SOURCE, STAGE, Stage, leads
from engine.reports.member_groups import Day, MemberGroup, written
from engine.workflows.setup import definitions_of


class Leads(MemberGroup):
    name = "leads"
    headings = ("Joined", "Source", "Stage")

    days: int = Field(30, ge=1, le=365)
    until: Day | None = None  # the last of those days, if they do not run up to now
    stage: Stage | None = None
    source: Label | None = None
    location: Label | None = None

    def title(self, session: Session) -> str:
        return "Leads" + "".join(f" · {one}" for one in (self.stage, self.source, self.location) if one)

    def explanation(self, session: Session) -> str:
        days = (
            f"{self.days} days to {written(session, self.until)}" if self.until else f"last {self.days} days"
        )
        return f"Who signed up or joined in the {days}."

    def members(self, session: Session, now: datetime) -> Select[Member]:
        if self.until:
            zone = definitions_of(session).zone_of()
            start, end = (start_of(self.until + DAY - back * DAY, zone) for back in (self.days, 0))
            # With a day to spare, as a change of the clocks makes the period longer than so many 24 hours.
            members = leads(end, self.days + 1, self.location, self.source)
            members = members.where(Member.joined_at >= start, Member.joined_at < end)
        else:
            members = leads(now, self.days, self.location, self.source)
        return members.where(STAGE.in_([self.stage])) if self.stage else members

    def order(self) -> list[Any]:
        return [Member.joined_at, Member.id]

    def cells(self, session: Session, member_ids: Sequence[UUID], now: datetime) -> dict[UUID, Sequence[Any]]:
        query = select(Member.id, Member.joined_at, SOURCE, STAGE).where(Member.id.in_(member_ids))
        return {key: (at, source, stage.capitalize()) for key, at, source, stage in session.execute(query)}
