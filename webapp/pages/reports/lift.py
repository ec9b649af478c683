"""Whether a workflow made a difference."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from engine.core import raw
from engine.journeys.counters.experiments import experiments_of
from engine.reports.intervals import MIN_MEMBERS
from engine.reports.lift import QUICKLY_MEASURED, lifts_of
from engine.workflows.setup import setup_of
from webapp import access
from webapp.extensions import session
from webapp.pages.workflows.tree import tree_for, workflow_or_404

blueprint = access.studio_blueprint("lift", __name__, "/workflows/<workflow_key>/lift")


@blueprint.get("")
@access.staff
def show(workflow_key: str) -> ResponseReturnValue:
    workflow = workflow_or_404(workflow_key)
    live = (setup := setup_of(session())).workflows.get(workflow.id)
    experiments = experiments_of(live.graph).values() if live else ()
    current = [one.with_templates(setup.definitions.templates) for one in experiments]
    # The page asks again with "all" for what it could not measure at once.
    most_open = None if "all" in request.args else QUICKLY_MEASURED
    return render_template(
        "reports/lift.html",
        workflow=workflow,
        lifts=lifts_of(raw(session()), workflow.id, current, most_open),
        current=current,
        cards=tree_for(workflow, live.document).parts if live else {},
        fewest=MIN_MEMBERS,
    )
