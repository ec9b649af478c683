"""The groups of members that the stored figures count. A figure and its list share one `test`."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any, ClassVar, Literal
from uuid import UUID

from dateutil.relativedelta import relativedelta
from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from engine.core import DAY
from engine.models import Member
from engine.models import MemberProgress as Progress
from engine.reports.figures.progress import MONTHS, RETURN_DAYS
from engine.reports.member_groups import Day, MemberGroup, written
from engine.workflows.recipes.intro_words import intro_offer_of

ACTIVE_DAYS = 30
COMPARED_DAYS = 28  # whole weeks, so that like days are compared

Month = Annotated[Day, AfterValidator(lambda day: day.replace(day=1))]
Outcome = Literal["closed", "yes", "no", "open"]


def month_end(month: date) -> date:
    return month + relativedelta(day=31)


def _came(first: date, last: date) -> ColumnElement[bool]:
    return Progress.visit_days.bool_op("&&")(func.daterange(first, max(first, last + DAY)))


def _is_active(day: date) -> ColumnElement[bool]:
    return _came(day - (ACTIVE_DAYS - 1) * DAY, day)


class ProgressGroup(MemberGroup):
    headings: ClassVar[tuple[str, ...]] = ("First visit", "Last visit")
    columns: ClassVar[Sequence[Any]] = (Progress.first_visit_on, Progress.last_visit_on)

    def test(self) -> ColumnElement[bool]:
        """A filter for rows of `MemberProgress`."""
        raise NotImplementedError

    def members(self, session: Session, now: datetime) -> Select[Member]:
        return select(Member).join(Progress, Progress.member_id == Member.id).where(self.test())

    def cells(self, session: Session, member_ids: Sequence[UUID], now: datetime) -> dict[UUID, Sequence[Any]]:
        query = select(Progress.member_id, *self.columns).where(Progress.member_id.in_(member_ids))
        return {row[0]: row[1:] for row in session.execute(query)}


class ActiveMembers(ProgressGroup):
    name = "active"

    on: Day
    change: Literal["gained", "lost"] | None = None  # since `COMPARED_DAYS` before

    def test(self) -> ColumnElement[bool]:
        now, before = _is_active(self.on), _is_active(self.on - COMPARED_DAYS * DAY)
        return {None: now, "gained": now & ~before, "lost": before & ~now}[self.change]

    def title(self, session: Session) -> str:
        return {None: "Active members", "gained": "Became active", "lost": "No longer active"}[self.change]

    def explanation(self, session: Session) -> str:
        period = f"in the {ACTIVE_DAYS} days to {written(session, self.on)}"
        return {
            None: f"They came {period}.",
            "gained": f"They came {period}, and were not active four weeks before.",
            "lost": f"They did not come {period}, but were active four weeks before.",
        }[self.change]


class Visitors(ProgressGroup):
    name = "visitors"

    first: Day
    last: Day
    first_time: bool = False

    def test(self) -> ColumnElement[bool]:
        if self.first_time:
            return Progress.is_newcomer & Progress.first_visit_on.between(self.first, self.last)
        return _came(self.first, self.last)

    def title(self, session: Session) -> str:
        return "First-timers" if self.first_time else "Members who came"

    def explanation(self, session: Session) -> str:
        return f"From {written(session, self.first)} to {written(session, self.last)}."


class Cohort(ProgressGroup):
    name = "cohort"
    headings = ("Joined", "First visit", "Last visit")
    columns = (Progress.started_on, Progress.first_visit_on, Progress.last_visit_on)

    month: Month
    later: int | None = Field(None, ge=0, le=MONTHS)  # only those who came so many months after it

    def test(self) -> ColumnElement[bool]:
        joined = Progress.is_newcomer & Progress.started_on.between(self.month, month_end(self.month))
        return joined if self.later is None else joined & _came(self.visit_month, month_end(self.visit_month))

    @property
    def visit_month(self) -> date:
        return self.month + relativedelta(months=self.later or 0)

    def title(self, session: Session) -> str:
        came = "" if self.later is None else f", and came in {self.visit_month:%B %Y}"
        return f"Joined in {self.month:%B %Y}{came}"


class RateGroup(ProgressGroup):
    """Those whose window opened in some months, by what came of it. "closed" is what a rate divides by."""

    titles: ClassVar[dict[str, str]]  # by outcome
    fields: ClassVar[tuple[InstrumentedAttribute[Any], ...]]  # the day that opens the window, and the outcome

    first: Month
    last: Month
    outcome: Outcome = "closed"

    def test(self) -> ColumnElement[bool]:
        opened_on, outcome = self.fields
        outcomes = ("yes", "no") if self.outcome == "closed" else (self.outcome,)
        return opened_on.between(self.first, month_end(self.last)) & outcome.in_(outcomes)

    def title(self, session: Session) -> str:
        return self.titles[self.outcome]

    def _explained(self, opening: str, days: int, purpose: str) -> str:
        months = f"{self.first:%B %Y}" + f" to {self.last:%B %Y}" * (self.first != self.last)
        over = "not over yet" if self.outcome == "open" else "over"
        return f"{opening} in {months}. Their {days} days {purpose} are {over}."


class SecondVisits(RateGroup):
    name = "second-visit"
    headings = ("First visit", "Second visit")
    columns = (Progress.first_visit_on, Progress.second_visit_on)
    fields = (Progress.first_visit_on, Progress.returned)
    titles = {
        "closed": "First-timers",
        "yes": "First-timers who came back",
        "no": f"First-timers who did not come back within {RETURN_DAYS} days",
        "open": "Recent first-timers",
    }

    def explanation(self, session: Session) -> str:
        return self._explained("First came", RETURN_DAYS, "to come again")


class IntroBuyers(RateGroup):
    name = "intro-offer"
    headings = ("Took the offer", "Membership or pack")
    columns = (Progress.intro_on, Progress.converted_on)
    fields = (Progress.intro_on, Progress.converted)
    titles = {
        "closed": "Took the intro offer",
        "yes": "Converted from the intro offer",
        "no": "Did not convert from the intro offer in time",
        "open": "Took the intro offer recently",
    }

    def explanation(self, session: Session) -> str:
        return self._explained("Took it", intro_offer_of(session).days, "to buy a membership or a pack")
