"""What followed messages: for the whole studio, for a workflow and for a campaign."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta
from flask import Response, abort, g, render_template, request

from engine.core import raw, utcnow
from engine.core.spreadsheets import csv_chunks
from engine.journeys.attribution.matching import RECOVERY_WINDOW, WINDOW
from engine.journeys.attribution.updating import is_catching_up
from engine.models import Campaign, Workflow, get_row, rows_by_id
from engine.reports.lift import holdouts_of
from engine.reports.money import EARLIEST, LATEST, NO_LOCATION, Breakdown, breakdown_between, location_names
from engine.reports.money_export import HEADINGS, rows_between
from webapp import access
from webapp.extensions import session
from webapp.formatting import local
from webapp.pages.reports.charts import Chart, Series, chart
from webapp.pages.workflows.tree import workflow_or_404

blueprint = access.studio_blueprint("money", __name__, "")

_YEAR, _ALL_TIME = "Last 12 months", "All time"
_MONTHS_OFFERED, _MOST_BARS, _MOST_ROWS = 24, 36, 30
_SERIES = [
    Series("Spent on purchases", "accent", ("revenue",)),
    Series("Recovered", "branch", ("recovered",)),
]


@dataclass(frozen=True)
class ChosenDays:
    label: str
    first: date | None = None
    last: date | None = None


@blueprint.get("/money")
@access.staff
def show() -> str:
    return _render("money/studio.html", None, "year")


@blueprint.get("/workflows/<workflow_key>/money")
@access.staff
def of_workflow(workflow_key: str) -> str:
    return _render("money/workflow.html", workflow_or_404(workflow_key), "year")


@blueprint.get("/campaigns/<campaign_key>/money")
@access.staff
def of_campaign(campaign_key: str) -> str:
    campaign = get_row(session(), Campaign, key=campaign_key)
    if not (workflow := rows_by_id(session(), Workflow, [campaign.id]).get(campaign.id)):
        return render_template("money/campaign.html", campaign=campaign)
    return _render("money/campaign.html", workflow, "all", campaign=campaign)


@blueprint.post("/money/export")
@access.admin
def export() -> Response:
    key, period = request.args.get("workflow"), _period(request.args.get("period", "year"))
    workflow_id = get_row(session(), Workflow, key=key).id if key else None
    rows = rows_between(session(), period.first or EARLIEST, period.last or LATEST, workflow_id, _location())
    access.audit("Exported what followed messages as a spreadsheet")
    session().commit()
    headers = {"Content-Disposition": f'attachment; filename="{g.studio.slug}-money.csv"'}
    return Response("".join(csv_chunks(HEADINGS, rows)), mimetype="text/csv", headers=headers)


def _render(template: str, workflow: Workflow | None, default: str, **more: Any) -> str:
    chosen, location, db = request.args.get("period") or default, _location(), raw(session())
    period = _period(chosen)
    found = breakdown_between(
        session(),
        period.first or EARLIEST,
        period.last or LATEST,
        workflow.id if workflow else None,
        location,
    )
    listed = (
        [workflow.id] if workflow else list(found.workflows)[: None if "all" in request.args else _MOST_ROWS]
    )
    workflows = rows_by_id(session(), Workflow, listed)
    return render_template(
        template,
        workflow=workflow,
        found=found,
        chosen=chosen,
        period=period,
        periods={key: one.label for key, one in (_periods() | {chosen: period}).items()},
        months={month: _month(month) for month in found.months},
        location=location,
        locations=sorted({*location_names(session()).values(), location or NO_LOCATION} - {NO_LOCATION}),
        no_location=NO_LOCATION,
        workflows=[workflows[key] for key in listed],
        holdouts=holdouts_of(db, [key for key in listed if not workflows[key].is_campaign]),
        chart=_chart(found, period),
        is_catching_up=is_catching_up(db, g.studio.id),
        days=WINDOW.days,
        recovery_days=RECOVERY_WINDOW.days,
        **more,
    )


def _location() -> str | None:
    return request.args.get("location", "").strip() or None


def _periods() -> dict[str, ChosenDays]:
    today = local(utcnow()).date()
    months = [today + relativedelta(months=-back, day=1) for back in range(_MONTHS_OFFERED)]
    return {
        "30-days": ChosenDays("Last 30 days", today - timedelta(29), today),
        "year": ChosenDays(_YEAR, months[11], today),
        "all": ChosenDays(_ALL_TIME),
        **{f"{month:%Y-%m}": _month(month) for month in months},
    }


def _period(key: str) -> ChosenDays:
    try:
        return _periods().get(key) or _month(datetime.strptime(key, "%Y-%m").date())  # noqa: DTZ007
    except ValueError:
        abort(404, "There is no such period. Choose one from the list.")


def _month(first: date) -> ChosenDays:
    return ChosenDays(f"{first:%B %Y}", first, first + relativedelta(day=31))


def _chart(found: Breakdown, period: ChosenDays) -> Chart | None:
    if len(found.months) < 2 or not found.whole.total:
        return None
    last = period.last or max(found.months)
    first = max(period.first or min(found.months), last - relativedelta(months=_MOST_BARS - 1))
    months = {
        month: {"revenue": round(own.revenue), "recovered": round(own.recovered_amount)}
        for month, own in found.months.items()
    }
    return chart(months, first, last, "month", _SERIES)
