"""A workflow's results over time, and the members behind each number."""

from itertools import cycle
from typing import Any
from uuid import UUID

from dateutil.relativedelta import relativedelta
from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from engine.channels.registry import member_channels
from engine.core import capitalised, raw, utcnow
from engine.journeys.counters.results import Results, results_by_day, results_of, under
from engine.journeys.history import EXIT_REASONS, REFUSALS, SKIP_REASONS
from engine.models import WHOLE, Journey, Workflow, rows_by_id
from engine.reports.drilldown import BRANCHED, CONVERTED, journeys_counted_in, outcomes_counted_in
from engine.reports.narration import Narrator
from engine.workflows.document import BRANCHES
from engine.workflows.drafts import live_document
from webapp import access
from webapp.extensions import session
from webapp.formatting import local
from webapp.pages.members.viewing import members_by_id
from webapp.pages.reports.charts import Series, chart, level_chart, series_for, start_of_unit
from webapp.pages.reports.counts import MEASURES, notes_for
from webapp.pages.workflows.tree import EXIT_RULE, Tree, tree_for, workflow_or_404
from webapp.paging import Listing

blueprint = access.studio_blueprint("results", __name__, "/workflows/<workflow_key>/results")

# By the unit of a bar: the label, and how far back the first one is.
RANGES = {
    "day": ("30 days", relativedelta(days=29)),
    "week": ("26 weeks", relativedelta(weeks=25)),
    "month": ("24 months", relativedelta(months=23)),
}
CHANNELS = [
    Series(capitalised(channel.plural), tone, (f"sent:{channel.key}",))
    for channel, tone in zip(member_channels().values(), cycle(("message", "branch", "action", "wait")))
]
REASONS = {"exited": EXIT_REASONS, "skipped": SKIP_REASONS, "refused": REFUSALS}
_LISTS = {
    "entered": "Entered",
    "in_progress": "In progress",
    "completed": "Completed",
    CONVERTED: "Reached a goal",
    "exited": "Left early",
    "errored": "Stopped by an error",
}
_PAGE = 50
_PURCHASES = ("order.completed", "payment.succeeded", "package.purchased", "membership.started")


@blueprint.app_template_global()
def counts_on(tree: Tree, workflow: Workflow, results: Results | None = None) -> dict[Any, Markup]:
    """The live counts for a tree's `notes`, each linking to its members."""
    return notes_for(
        tree,
        results or results_of(raw(session()), workflow.id),
        lambda place, measure: url_for(
            "results.members", workflow_key=workflow.key, step=place or None, of=measure
        ),
    )


@blueprint.get("")
@access.staff
def show(workflow_key: str) -> ResponseReturnValue:
    workflow, db = workflow_or_404(workflow_key), raw(session())
    unit = request.args.get("by", "day")
    if unit not in RANGES:
        abort(404)
    today = local(utcnow()).date()
    first = start_of_unit(today - RANGES[unit][1], unit)
    results, days = results_of(db, workflow.id), results_by_day(db, workflow.id, first, today)
    exits = {
        f"exited:{why}": f"Left: {EXIT_REASONS[why]}" for why, _ in results.under("exited").most_common()
    }
    goals = {f"goal:{name}": name for name, _ in results.under("goal").most_common()}
    series = {
        "How journeys ended": [
            *series_for({"completed": "Completed", **exits}),
            Series("Errors", "danger", ("errors",)),
        ],
        **({"Goals reached": series_for(goals)} if goals else {}),
        "Messages sent": CHANNELS,
    }
    changes = {
        day: did["entered"] - did["completed"] - under(did, "exited").total() for day, did in days.items()
    }
    unfinished = sum(map(results.unfinished_at, list(results.steps)))
    charts = {
        "Entered": chart(days, first, today, unit, series_for({"entered": "Journeys"})),
        "In progress": level_chart(changes, unfinished, first, today, unit, "Unfinished now"),
        **{title: chart(days, first, today, unit, lines) for title, lines in series.items()},
    }
    return render_template(
        "reports/results.html",
        workflow=workflow,
        results=results,
        unit=unit,
        ranges=RANGES,
        reasons=REASONS,
        charts=charts,
        retired=_in_retired_steps(workflow, results),
        uncounted_rule=_uncounted_purchase_rule(workflow) if results.whole["exited:exit_event"] else None,
    )


@blueprint.get("/members")
@access.staff
def members(workflow_key: str) -> ResponseReturnValue:
    workflow, db = workflow_or_404(workflow_key), raw(session())
    place, measure = request.args.get("step", WHOLE), request.args.get("of", "entered")
    results, before = results_of(db, workflow.id), request.args.get("before", type=UUID)
    if measure not in (_LISTS if place == WHOLE else (*MEASURES, *BRANCHES, BRANCHED)):
        abort(404)
    if place != WHOLE and place not in results.steps:
        abort(404)
    ids = journeys_counted_in(db, workflow, place, measure, before, _PAGE + 1)
    journeys = rows_by_id(session(), Journey, ids[:_PAGE])
    members = members_by_id(journeys.values())
    rows = [(journeys[id], members[journeys[id].member_id]) for id in ids if id in journeys]
    address: dict[str, Any] = {"workflow_key": workflow.key, "step": place or None, "of": measure}
    listing = Listing(
        rows, None, url_for(".members", **address, before=ids[_PAGE - 1]) if len(ids) > _PAGE else None
    )
    heading, sentence = _heading(workflow, place, measure)
    return render_template(
        "reports/members.html",
        workflow=workflow,
        heading=heading,
        sentence=sentence,
        listing=listing,
        unlisted=sum(results.unlisted[place, outcome] for outcome in outcomes_counted_in(measure)),
        newest_url=url_for(".members", **address) if before else None,
        positions=Narrator(session()).positions([journey for journey, _ in rows]),
        reasons=REASONS,
    )


def _live_tree(workflow: Workflow) -> Tree:
    return tree_for(workflow, live_document(session(), workflow) or workflow.draft)


def _uncounted_purchase_rule(workflow: Workflow) -> str | None:
    """The card of an exit rule by which members who pay still count as having left early."""
    rules = enumerate(workflow.draft.get("exit_on", ()))
    plain = (index for index, rule in rules if rule.get("event") in _PURCHASES and not rule.get("goal"))
    return next((f"{EXIT_RULE}{index}" for index in plain), None)


def _heading(workflow: Workflow, place: str, measure: str) -> tuple[str, str | None]:
    if place == WHOLE:
        return _LISTS[measure], None
    card = _live_tree(workflow).parts.get(place)
    labels = {arm.branch: f"Took the branch “{arm.label}”" for arm in card.arms} if card else {}
    words = labels.get(measure) or MEASURES.get(measure, ("passed",))[0].capitalize()
    return words, (card.sentence or card.title) if card else "A step of an earlier version"


def _in_retired_steps(workflow: Workflow, results: Results) -> int:
    """Unfinished journeys that the live version's tree cannot show."""
    drawn = _live_tree(workflow).parts
    return sum(results.unfinished_at(step_id) for step_id in results.steps if step_id not in drawn)
