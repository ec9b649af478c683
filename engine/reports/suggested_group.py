"""The members behind a suggestion's numbers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from engine.core import Key, NotFound, quoted
from engine.models import Member, SuggestedMember, VisitTotals
from engine.reports.member_groups import MemberGroup
from engine.simulation.suggestions.jobs import SuggestionSearch
from engine.simulation.suggestions.reading import last_search
from engine.workflows.recipes import Recipe, recipes


class Suggested(MemberGroup):
    name = "suggested"
    role = "admin"
    whole_studio = True
    headings = ("Would have heard from you", "Last visit")

    recipe: Key
    overlooked: bool = False

    def _recipe(self) -> Recipe:
        if self.recipe not in recipes():
            raise NotFound(f"There is no recipe {quoted(self.recipe)}.")
        return recipes()[self.recipe]

    def title(self, session: Session) -> str:
        pitch = self._recipe().pitch
        return f"{pitch.who.capitalize()}s who {pitch.did}"

    def explanation(self, session: Session) -> str:
        text = f"The recipe {quoted(self._recipe().title)} would have written to them."
        if self.overlooked:
            text += " When they were counted, none had been in since, booked ahead or had a message through Regulars."
        job = last_search(session)
        finding = SuggestionSearch.of(job).findings.get(self.recipe) if job else None
        if finding and finding.replayed < finding.possible:
            text += (
                f" These are among {finding.replayed:,} members picked at random from {finding.possible:,}."
            )
        return text

    def _rows(self, session: Session) -> list[ColumnElement[bool]]:
        job = last_search(session)
        tests = [SuggestedMember.job_id == (job and job.id), SuggestedMember.recipe == self._recipe().key]
        return [*tests, SuggestedMember.is_overlooked.is_(True)] if self.overlooked else tests

    def members(self, session: Session, now: datetime) -> Select[Member]:
        return select(Member).join(SuggestedMember).where(*self._rows(session))

    def order(self) -> list[Any]:
        return [SuggestedMember.at, SuggestedMember.member_id]

    def cells(self, session: Session, member_ids: Sequence[UUID], now: datetime) -> dict[UUID, Sequence[Any]]:
        query = select(SuggestedMember.member_id, SuggestedMember.at, VisitTotals.last_visit_at)
        query = query.outerjoin(VisitTotals, VisitTotals.member_id == SuggestedMember.member_id)
        query = query.where(*self._rows(session), SuggestedMember.member_id.in_(member_ids))
        return {member_id: times for member_id, *times in session.execute(query)}
