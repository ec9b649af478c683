"""The fragments that the condition builder and the composer ask for, on whichever page they stand."""

from typing import Any

from flask import render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select
from wtforms.form import BaseForm

from engine.conditions.queries import count_members
from engine.conditions.syntax import comparisons_in
from engine.models.base import utcnow
from engine.models.members import Member
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.pages.editor.composer.widget import CHANNELS, Composer
from webapp.pages.editor.conditions.field import ConditionField
from webapp.pages.editor.inputs import plain_json

blueprint = access.studio_blueprint("builders", __name__, "/builders")


@blueprint.post("/condition")
@access.admin
def condition() -> ResponseReturnValue:
    name = request.args["name"]
    fields: dict[str, Any] = {name: ConditionField(request.args["label"])}
    form = BaseForm(fields)
    form.process(request.form)
    return str(form[name]())


@blueprint.post("/count")
@access.admin
def count() -> ResponseReturnValue:
    counted = plain_json(request.form["counted"])
    matching = count_members(session(), counted, definitions_of(session()), utcnow())
    unplaced = None
    if any(comparison["operator"] == "within_distance" for comparison in comparisons_in(counted)):
        placed = Member.latitude.is_not(None) & Member.longitude.is_not(None)
        query = select(func.count(Member.id)).where(~placed, Member.geocoded_latitude.is_(None))
        unplaced = session().scalar(query)
    return render_template("editor/count.html", count=matching, unplaced=unplaced)


@blueprint.post("/composer")
@access.admin
def composer() -> ResponseReturnValue:
    channel = request.args.get("channel")
    subject, body = request.form.get("subject"), request.form.get("body")
    return str(Composer(subject, body, channel if channel in CHANNELS else None).__html__())
