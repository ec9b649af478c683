"""The regulars who are at risk, and how well the studio's score has done."""

from flask import render_template, request

from engine.core import utcnow
from engine.members.plans import plans_of
from engine.members.terms import location_names
from engine.reports.at_risk import MOST_AT_STAKE, AtRiskGroup, details_of
from engine.reports.leads import current_tasks
from engine.reports.risk_score import score_status
from engine.risk import thresholds
from webapp import access
from webapp.extensions import session
from webapp.paging import paginate

blueprint = access.studio_blueprint("at_risk", __name__, "/at-risk")


@blueprint.get("")
@access.staff
def index() -> str:
    group, now = AtRiskGroup.read({"location": request.args.get("location", "").strip() or None}), utcnow()
    listing = paginate(group.members(session(), now), *MOST_AT_STAKE, size=25)
    member_ids = [member.id for member in listing.items]
    return render_template(
        "at_risk/index.html",
        group=group,
        explanation=group.explanation(session()),
        listing=listing,
        details=details_of(session(), member_ids, now),
        plans=plans_of(session(), member_ids, now),
        tasks=current_tasks(session(), member_ids),
        status=score_status(session()),
        locations=location_names(session()),
    )


@blueprint.get("/score")
@access.staff
def score() -> str:
    return render_template("at_risk/score.html", status=score_status(session()), thresholds=thresholds)
