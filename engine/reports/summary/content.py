"""What the Monday email says. It names no member, since a copy in a mailbox cannot be erased."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from engine.core import DAY, counted, raw
from engine.core.settings import link_to
from engine.journeys.attribution.updating import is_catching_up
from engine.models import Studio, show, show_date, show_money
from engine.reports.at_risk import count_at_risk
from engine.reports.attention import attention_items
from engine.reports.concerns import Concern, concerns_in
from engine.reports.figures.counting import Counted, Rate, StudioFigures
from engine.reports.money import figures_between
from engine.reports.risk_score import score_status
from engine.workflows.setup import definitions_of

_MOST_CONCERNS, _MOST_HOLDS = 5, 3
_FRIDAY = 4  # a week without its weekend may still be whole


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
    if (
        (until := figures.visits_until)
        and until < week.monday
        and all(one.kind != "silent" for one in concerns)
    ):
        title = f"No visit has been recorded since {_day(until, studio)}"
        text = "Unless you have been closed, import your latest attendance or check your booking system’s connection."
        concerns.insert(0, Concern("silent", "warning", title, text))
    last_week = [
        _of_visits(home, "Members who came", week.visitors, before.visitors, figures, studio),
        _of_visits(home, "First-timers", week.first_timers, before.first_timers, figures, studio),
        _compared(home, "New leads", week.leads, before.leads),
        _money(session, studio, home, week.monday),
    ]
    standing = [_active(home, figures, studio)]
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


def _of_visits(
    home: str, label: str, figure: Counted, before: Counted, figures: StudioFigures, studio: Studio
) -> SummaryFigure:
    """Compares two weeks only if the records cover both, since a missing part would look like a rise or a fall."""
    week, earlier = figures.weeks
    if not figures.visits_from or not figures.visits_until or figures.visits_until < week.monday:
        return SummaryFigure(label, "–", "No visits are on record for the week", home)
    if figures.visits_until < week.monday + _FRIDAY * DAY:
        note = f"Visits are on record up to {show_date(figures.visits_until, studio)}"
        return _compared(home, label, figure, None)._replace(note=note)
    return _compared(home, label, figure, before if figures.visits_from <= earlier.monday else None)


def _day(day: date, studio: Studio) -> str:
    return show(day, ZoneInfo(studio.timezone), studio)


def _difference(change: int, then: str) -> str:
    return (
        f"{abs(change):,} {'more' if change > 0 else 'fewer'} than {then}" if change else f"As many as {then}"
    )


def _active(home: str, figures: StudioFigures, studio: Studio) -> SummaryFigure:
    change = None if figures.stopped_on else figures.active_change
    period = f"30 days to {_day(figures.stopped_on, studio)}" if figures.stopped_on else "last 30 days"
    note = f"Came in the {period}" if change is None else _difference(change, "four weeks ago")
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
