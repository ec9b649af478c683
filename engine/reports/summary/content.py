"""What the Monday email says. It names no member, since a copy in a mailbox cannot be erased."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple
from urllib.parse import urlencode

from sqlalchemy.orm import Session

from engine.core import DAY, counted, raw
from engine.core.settings import link_to
from engine.journeys.attribution.updating import is_catching_up
from engine.models import Studio, show_date, show_money
from engine.reports.at_risk import count_at_risk
from engine.reports.attention import attention_items
from engine.reports.concerns import Concern, concerns_in
from engine.reports.figures.counting import Counted, Rate, StudioFigures
from engine.reports.money import figures_between
from engine.reports.risk_score import score_status
from engine.workflows.setup import definitions_of

_MOST_CONCERNS, _MOST_HOLDS = 5, 3


class SummaryFigure(NamedTuple):
    label: str
    value: str
    note: str
    link: str
    direction: int = 0  # above nought if it rose, and below if it fell


@dataclass(frozen=True)
class WeeklySummary:
    studio_name: str
    home: str  # the address of Home, with its closing slash
    subject: str
    period: str
    last_week: list[SummaryFigure]
    standing: list[SummaryFigure]
    concerns: list[Concern]
    more_concerns: int


def summary_of(session: Session, figures: StudioFigures, now: datetime) -> WeeklySummary:
    """About the last whole week before the figures were counted."""
    studio = definitions_of(session).studio
    home, (week, before) = link_to(f"/s/{studio.slug}/"), figures.weeks
    concerns = concerns_in(attention_items(session, now, _MOST_HOLDS), studio)
    # A week from before the records would make any week look like a rise.
    compares = figures.visits_from is not None and figures.visits_from <= before.monday
    last_week = [
        _compared(home, "Members who came", week.visitors, before.visitors if compares else None),
        _compared(home, "First-timers", week.first_timers, before.first_timers if compares else None),
        _compared(home, "New leads", week.leads, before.leads),
        _money(session, studio, home, week.monday),
    ]
    standing = [_active(home, figures)]
    if score_status(session).refreshed_at:
        at_risk = f"{count_at_risk(session):,}"
        standing.append(SummaryFigure("At risk", at_risk, "Regulars who are slipping away", f"{home}at-risk"))
    standing += _rate(home, "Came a second time", figures.second_visit, "first-timers")
    standing += _rate(home, "Intro offer conversion", figures.intro, "who took it")
    came = f": {counted(week.visitors.count, 'member')} came" if week.visitors.count else ""
    return WeeklySummary(
        studio.name,
        home,
        f"Last week at {' '.join(studio.name.split())}{came}",
        f"{show_date(week.monday, studio)} to {show_date(week.monday + 6 * DAY, studio)}",
        last_week,
        standing,
        concerns[:_MOST_CONCERNS],
        len(concerns[_MOST_CONCERNS:]),
    )


def _link(home: str, figure: Counted) -> str:
    return f"{home}groups/{figure.group}?{urlencode(figure.arguments)}"


def _compared(home: str, label: str, figure: Counted, before: Counted | None) -> SummaryFigure:
    change = figure.count - before.count if before else 0
    note = _difference(change, "the week before") if before else ""
    return SummaryFigure(label, f"{figure.count:,}", note, _link(home, figure), change)


def _difference(change: int, then: str) -> str:
    return (
        f"{abs(change):,} {'more' if change > 0 else 'fewer'} than {then}" if change else f"As many as {then}"
    )


def _active(home: str, figures: StudioFigures) -> SummaryFigure:
    change = figures.active_change
    note = "Came in the last 30 days" if change is None else _difference(change, "four weeks ago")
    return SummaryFigure(
        "Active members", f"{figures.active.count:,}", note, _link(home, figures.active), change or 0
    )


def _money(session: Session, studio: Studio, home: str, monday: date) -> SummaryFigure:
    sunday = monday + 6 * DAY
    money = figures_between(session, monday, sunday)
    recovered = f", and {counted(money.recovered, 'failed payment')} recovered" if money.recovered else ""
    note = counted(money.purchases, "purchase") + recovered
    if is_catching_up(raw(session), studio.id):
        note = "Still being added up"
    link = f"{home}groups/followed?{urlencode({'of': 'money', 'first': monday, 'last': sunday})}"
    return SummaryFigure("Paid after a message", show_money(money.total, studio), note, link)


def _rate(home: str, label: str, rate: Rate, who: str) -> list[SummaryFigure]:
    if rate.share is None:
        return []
    note = f"{rate.yes.count:,} of {rate.closed.count:,} {who}, over the last year"
    return [SummaryFigure(label, f"{rate.share:.0%}", note, f"{home}retention")]
