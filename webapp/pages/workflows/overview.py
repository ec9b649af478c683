"""The list of workflows, a workflow's own page, and switching it on and off."""

from collections import Counter

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import raw, utcnow
from engine.journeys.bulk import count_overdue, count_unfinished
from engine.journeys.counters.results import results_of, results_of_each
from engine.models import CAMPAIGN_PREFIX, Workflow, first_rows, matching
from engine.services import publishing
from engine.workflows.differences import event_sentence
from engine.workflows.drafts import delete_workflow, live_document
from engine.workflows.setup import setup_of
from webapp import access
from webapp.extensions import session
from webapp.pages.workflows.enrolling import enrolment_view
from webapp.pages.workflows.tree import tree_for, workflow_or_404
from webapp.responses import done
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("workflows", __name__, "/workflows")

STATUSES = ("active", "paused", "draft", "deactivated")
_SWITCHES = {
    "activate": (publishing.activate, "Activated"),
    "pause": (publishing.pause, "Paused"),
    "deactivate": (publishing.deactivate, "Deactivated"),
}


@blueprint.get("")
@access.staff
def index() -> ResponseReturnValue:
    setup = setup_of(session())
    every = sorted(
        first_rows(session(), matching(Workflow, is_campaign=False)),
        key=lambda w: (STATUSES.index(w.status), w.name.lower()),
    )
    shown = [workflow for workflow in every if request.args.get("status") in (None, workflow.status)]
    live = {id: workflow.document for id, workflow in setup.workflows.items()}
    return render_template(
        "workflows/index.html",
        workflows=shown,
        statuses=Counter(workflow.status for workflow in every),
        live=live,
        triggers={
            w.id: event_sentence(live.get(w.id, w.draft).get("trigger"), setup.definitions) for w in shown
        },
        counts={id: r.summary for id, r in results_of_each(raw(session()), [w.id for w in shown]).items()},
    )


@blueprint.get("/<workflow_key>")
@access.staff
def show(workflow_key: str) -> ResponseReturnValue:
    if workflow_key.startswith(CAMPAIGN_PREFIX):  # histories and the log link here for any journey
        return redirect(url_for("campaigns.show", campaign_key=workflow_key.removeprefix(CAMPAIGN_PREFIX)))
    workflow = workflow_or_404(workflow_key)
    live = live_document(session(), workflow)
    results = results_of(raw(session()), workflow.id)
    return render_template(
        "workflows/show.html",
        workflow=workflow,
        live=live,
        tree=tree_for(workflow, live or workflow.draft),
        results=results,
    )


@blueprint.post("/<workflow_key>/<any(activate, pause, deactivate):switch>")
@access.admin
def switch(workflow_key: str, switch: str) -> ResponseReturnValue:
    workflow = workflow_or_404(workflow_key)
    refuse_if_changed(workflow)
    change, verb = _SWITCHES[switch]
    change(session(), workflow, access.actor(), utcnow())
    return _report(verb, workflow)


@blueprint.route("/<workflow_key>/resume", methods=["GET", "POST"])
@access.admin
def resume(workflow_key: str) -> ResponseReturnValue:
    workflow = workflow_or_404(workflow_key)
    if request.method == "GET":
        overdue = count_overdue(raw(session()), workflow, utcnow())
        return render_template("workflows/resume.html", workflow=workflow, overdue=overdue)
    ending = request.form.get("overdue") == "end"
    publishing.resume(session(), workflow, access.actor(), utcnow(), end_overdue=ending)
    return _report("Ended the overdue journeys and resumed" if ending else "Resumed", workflow)


@blueprint.get("/<workflow_key>/deactivate")
@access.admin
def review_deactivation(workflow_key: str) -> ResponseReturnValue:
    workflow = workflow_or_404(workflow_key)
    journeys, messages = count_unfinished(raw(session()), workflow)
    return render_template(
        "workflows/deactivate.html", workflow=workflow, journeys=journeys, messages=messages
    )


@blueprint.route("/<workflow_key>/enrol", methods=["GET", "POST"])
@access.admin
def enrol(workflow_key: str) -> ResponseReturnValue:
    return enrolment_view(workflow_or_404(workflow_key))


@blueprint.post("/<workflow_key>/delete")
@access.admin
def delete(workflow_key: str) -> ResponseReturnValue:
    workflow = workflow_or_404(workflow_key)
    refuse_if_changed(workflow)
    delete_workflow(session(), workflow, utcnow())
    access.audit(f"Deleted the workflow “{workflow.name}”")
    return done(f"Deleted “{workflow.name}”.", url_for(".index"))


def _report(verb: str, workflow: Workflow) -> ResponseReturnValue:
    access.audit(f"{verb} the workflow “{workflow.name}”")
    return done(f"{verb} “{workflow.name}”.", url_for(".show", workflow_key=workflow.key))
