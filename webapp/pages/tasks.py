"""Tasks: the list by location, and making, changing and finishing one."""

from urllib.parse import urlencode
from uuid import UUID

from flask import g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import Invalid, utcnow
from engine.members.terms import location_names
from engine.models import Member, StaffTask, get_row
from engine.models.tasks import WANTED_AT
from engine.services import task_changes
from engine.services.member_search import find_members
from engine.services.staff_tasks import done_tasks, open_tasks, staff_emails, staff_names
from engine.services.task_alerts import can_alert
from webapp import access
from webapp.extensions import session
from webapp.pages.members.viewing import members_by_id
from webapp.pages.task_forms import OutcomeForm, TaskForm
from webapp.paging import paginate
from webapp.responses import done, previous_page
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("tasks", __name__, "/tasks")

_CHANGED = {"take": "It’s yours.", "release": "Handed back.", "reopen": "Reopened."}


@blueprint.get("")
@access.staff
def index() -> str:
    location, show = request.args.get("location"), request.args.get("show")
    if show == "done":
        listing = paginate(done_tasks(location), StaffTask.done_at, StaffTask.id)
    else:
        tasks = open_tasks(location, g.user.id if show == "mine" else None)
        listing = paginate(tasks, WANTED_AT, StaffTask.id, descending=False)
    return render_template(
        "tasks/index.html",
        listing=listing,
        show=show if show in ("mine", "done") else None,
        members=members_by_id(listing.items),
        names=staff_names(session()),
        locations=location_names(session()),
    )


@blueprint.get("/new")
@access.staff
def choose_member() -> str:
    members = []
    if typed := request.args.get("q", "").strip():
        members = paginate(find_members(session(), utcnow(), q=typed).query, Member.id, size=20).items
    return render_template("tasks/choose_member.html", members=members)


@blueprint.route("/new/<uuid:member_id>", methods=["GET", "POST"])
@access.staff
def new(member_id: UUID) -> ResponseReturnValue:
    member, form = get_row(session(), Member, id=member_id), TaskForm()
    # Someone who is working down the At risk list goes back to their place in it.
    place = {name: request.args[name] for name in ("location", "after", "before") if name in request.args}
    at_risk_url = (
        f"{url_for('at_risk.index')}?{urlencode(place)}".rstrip("?") if "at_risk" in request.args else None
    )
    if form.validate_on_submit():
        with form.showing_refusals():
            text, actor = form.data["text"], access.actor()
            _assign(task_changes.add_task(session(), member, text, actor, utcnow(), form.due_at), form)
            return done("Added the task.", at_risk_url or url_for("members.show", member_id=member.id))
    context = {"can_alert": can_alert(g.studio), "at_risk_url": at_risk_url}
    return form.render("tasks/edit.html", member=member, task=None, **context)


@blueprint.route("/<uuid:task_id>/edit", methods=["GET", "POST"])
@access.staff
def edit(task_id: UUID) -> ResponseReturnValue:
    task = get_row(session(), StaffTask, id=task_id)
    form = TaskForm.showing(task, staff_emails(session()).get(task.taken_by_id))
    if form.validate_on_submit():
        with form.showing_refusals():
            task_changes.edit_task(session(), task, form.data["text"], form.due_at)
            _assign(task, form)
            return done("Saved.", url_for(".index"))
    member = get_row(session(), Member, id=task.member_id)
    return form.render(
        "tasks/edit.html", member=member, task=task, can_alert=can_alert(g.studio), at_risk_url=None
    )


def _assign(task: StaffTask, form: TaskForm) -> None:
    assignee = task_changes.assignee_named(session(), form.data["assignee"])
    task_changes.assign_task(session(), task, assignee, access.actor(), g.user)


@blueprint.route("/<uuid:task_id>/finish", methods=["GET", "POST"])
@access.staff
def finish(task_id: UUID) -> ResponseReturnValue:
    task = get_row(session(), StaffTask, id=task_id)
    form = OutcomeForm(note=task.note)  # a reopened task keeps its note
    if request.method != "POST":
        return render_template("tasks/finish.html", task=task, form=form)
    if not form.validate():
        raise Invalid.at("", [*form.outcome.errors, *form.note.errors][0])
    outcome, note = form.data["outcome"], form.data["note"]
    task_changes.finish_task(session(), task, outcome, note, access.actor(), utcnow(), g.user.id)
    return done("Finished.", previous_page(url_for(".index")))


@blueprint.post("/<uuid:task_id>/<any(take, release, reopen):change>")
@access.staff
def change(task_id: UUID, change: str) -> ResponseReturnValue:
    task = get_row(session(), StaffTask, id=task_id)
    if change == "take":
        task_changes.take_task(session(), task, g.user)
    elif change == "release":
        refuse_if_changed(task)
        task_changes.assign_task(session(), task, None, access.actor())
    else:
        refuse_if_changed(task)
        task_changes.reopen_task(session(), task)
    return done(_CHANGED[change], previous_page(url_for(".index")))
