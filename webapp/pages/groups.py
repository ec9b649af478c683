"""Lists and exports the members behind a number."""

from datetime import date
from decimal import Decimal
from typing import Any

from flask import abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import quoted, utcnow
from engine.models import count_rows
from engine.reports.group_export import GroupExport
from engine.reports.group_registry import GROUPS, read_group
from engine.reports.member_groups import MemberGroup
from engine.services.exports import start_export
from webapp import access, formatting
from webapp.extensions import session
from webapp.paging import paginate

blueprint = access.studio_blueprint("groups", __name__, "/groups/<group_name>")


@blueprint.app_template_global()
def group_url(name: str, /, **arguments: Any) -> str:
    return url_for("groups.show", group_name=name, **arguments)


@blueprint.app_template_global()
def group_export_url(name: str, /, **arguments: Any) -> str:
    return url_for("groups.export", group_name=name, **arguments)


@blueprint.get("")
@access.staff
def show(group_name: str) -> str:
    group, now = _requested(group_name), utcnow()
    listing = paginate(group.members(session(), now), *group.order())
    rows = group.rows(session(), [member.id for member in listing.items], now)
    return render_template(
        "groups/show.html",
        group=group,
        title=group.title(session()),
        explanation=group.explanation(session()),
        listing=listing,
        rows=[[_shown(cell) for cell in row] for row in rows],
    )


@blueprint.get("/count")
@access.staff
def count(group_name: str) -> str:
    """Asked for after the list has loaded, as a count reads the whole group."""
    members = _requested(group_name).members(session(), utcnow())
    return render_template("members/count.html", count=count_rows(session(), members))


@blueprint.post("/export")
@access.admin
def export(group_name: str) -> ResponseReturnValue:
    group = _requested(group_name)
    job = start_export(session(), GroupExport(group.name, group.arguments), access.actor(), utcnow())
    access.audit(f"Exported {quoted(group.title(session()))} as a spreadsheet")
    session().commit()
    return redirect(url_for("jobs.show", job_id=job.id), 303)


def _requested(name: str) -> MemberGroup:
    known = GROUPS[name].model_fields if name in GROUPS else {}
    group = read_group(name, {key: value for key, value in request.args.items() if key in known})
    if not access.can(group.role):
        abort(403)
    if group.whole_studio and g.locations is not None:
        abort(403, "This list is about the whole studio, and your access is to some of its locations.")
    return group


def _shown(cell: Any) -> str:
    if isinstance(cell, Decimal):
        return formatting.money(cell)
    if isinstance(cell, date):
        return formatting.day(cell)
    if isinstance(cell, bool):
        return "Yes" if cell else "No"
    return formatting.number(cell) if isinstance(cell, int | float) else cell or ""
