"""Writes the Monday email as HTML and as text."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template
from mjml import mjml2html

from engine.reports.summary.content import SummaryFigure, WeeklySummary


def summary_html(summary: WeeklySummary) -> str:
    # Without `fonts`, MJML would have every reader fetch one from Google.
    return str(mjml2html(_template().render(summary=summary).strip(), fonts={}))


def summary_text(summary: WeeklySummary) -> str:
    concerns = [f"- {one.title}. {one.text}" for one in summary.concerns] or ["Nothing. All is well."]
    more = [f"And {summary.more_concerns} more."] if summary.more_concerns else []
    parts = (
        [f"Last week at {summary.studio_name}", summary.period],
        ["THE WEEK", *map(_line, summary.last_week)],
        ["WHERE YOU STAND", *map(_line, summary.standing)],
        ["NEEDS ATTENTION", *concerns, *more],
        ["Open Regulars:", summary.home],
        ["You get this on Mondays as an owner. Turn it off:", f"{summary.home}monday-email"],
    )
    return "\n\n".join("\n".join(lines) for lines in parts) + "\n"


def _line(figure: SummaryFigure) -> str:
    return f"{figure.label}: {figure.value}" + (f" ({figure.note})" if figure.note else "")


@cache
def _template() -> Template:
    source = Path(__file__).with_name("email.mjml").read_text(encoding="utf-8")
    return Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
