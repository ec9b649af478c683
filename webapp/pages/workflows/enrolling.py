"""The dialogs that enter members into a workflow by hand: all who fit it, a segment, an import or one member."""

from uuid import UUID

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import Conflict, counted, utcnow
from engine.models import Member, Segment, Workflow, first_rows, get_row, matching
from engine.services import enrolment
from engine.services.entrants import LEFT_OUT, find_entrants, obstacle_to_enrolling
from engine.workflows.setup import setup_of
from webapp import access, keyed
from webapp.extensions import session
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("enrolling", __name__, "")


@blueprint.app_template_global()
def can_enrol(workflow: Workflow) -> bool:
    live = setup_of(session()).workflows.get(workflow.id) if workflow.status == "active" else None
    return bool(live and not live.is_campaign and not obstacle_to_enrolling(live.graph.settings.trigger))


def enrolment_view(workflow: Workflow, import_id: UUID | None = None) -> ResponseReturnValue:
    """Answers a GET with the dialog that counts who would enter, and a POST by starting to enrol them."""
    segment = keyed.find(Segment, key) if (key := request.args.get("segment")) else None
    wanted = enrolment.Enrolment(workflow.key, import_id, key or None, "again" in request.args)
    if request.method == "POST":
        refuse_if_changed(workflow)
        job = enrolment.start_enrolment(session(), workflow, access.actor(), utcnow(), wanted)
        access.audit(f"Started the {job.title}, for {counted(job.total, 'journey')}")
        session().commit()
        return redirect(url_for("jobs.show", job_id=job.id), 303)
    if unfinished := enrolment.unfinished_enrolments(session(), workflow):
        return render_template("workflows/enrol.html", job=unfinished[0])
    try:
        entrants = wanted.entrants(session(), utcnow())
    except Conflict as refusal:
        return render_template("workflows/enrol.html", refusal=refusal)
    setup = setup_of(session())
    return render_template(
        "workflows/enrol.html",
        workflow=workflow,
        trigger=setup.workflows[workflow.id].graph.settings.trigger.describe(setup.definitions),
        segment=segment,
        entrants=entrants,
        reasons=LEFT_OUT,
    )


@blueprint.get("/segments/<segment_key>/workflows")
@access.admin
def choose_for_segment(segment_key: str) -> str:
    segment = keyed.find(Segment, segment_key)
    return render_template("segments/enrol.html", segment=segment, workflows=open_to_choice())


@blueprint.get("/members/<uuid:member_id>/workflows")
@access.staff
def choose_for_member(member_id: UUID) -> str:
    member, now = get_row(session(), Member, id=member_id), utcnow()
    offers = [(one, find_entrants(session(), one, now, enrolment.only(member))) for one in open_to_choice()]
    offers.sort(key=lambda offer: not offer[1].entering)
    return render_template("members/start.html", member=member, offers=offers, reasons=LEFT_OUT)


def open_to_choice() -> list[Workflow]:
    live = setup_of(session()).workflows
    active = first_rows(session(), matching(Workflow, status="active", is_campaign=False))
    triggers = [(one, live[one.id].graph.settings.trigger) for one in active if one.id in live]
    possible = [one for one, trigger in triggers if not obstacle_to_enrolling(trigger, by_choice=True)]
    return sorted(possible, key=lambda workflow: workflow.name.lower())
