"""Everything that needs a person, with errored journeys grouped by reason."""

from flask import g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import counted, utcnow
from engine.journeys.interventions import error_groups, errored_journeys, intervene_in_group
from engine.models import Journey
from engine.reports.attention import attention_items
from engine.reports.concerns import concerns_in
from engine.reports.narration import Narrator
from tasks.heartbeat import workers_alive
from webapp import access
from webapp.extensions import session
from webapp.pages.members.viewing import members_by_id
from webapp.paging import paginate
from webapp.responses import done

blueprint = access.studio_blueprint("attention", __name__, "/attention")


@blueprint.get("")
@access.staff
def index() -> str:
    attention = attention_items(session(), utcnow(), workers_alive=workers_alive())
    groups = error_groups(session())
    return render_template("attention/index.html", concerns=concerns_in(attention, g.studio), groups=groups)


@blueprint.get("/errored")
@access.staff
def errored() -> str:
    listing = paginate(errored_journeys(session(), request.args.get("reason")), Journey.id)
    narrator = Narrator(session())
    return render_template(
        "attention/errored.html",
        listing=listing,
        members=members_by_id(listing.items),
        positions=narrator.positions(listing.items),
        workflows=narrator.setup.workflows,
    )


@blueprint.post("/errored/<any(retry, stop):action>")
@access.staff
def act(action: str) -> ResponseReturnValue:
    reason = request.form.get("reason", "").replace("\r\n", "\n")
    changed, more = intervene_in_group(session(), reason, action, access.actor(), utcnow())
    summary = f"{'Retried' if action == 'retry' else 'Stopped'} {counted(changed, 'errored journey')}"
    access.audit(summary)
    return done(f"{summary}." + " Press again for the rest." * more, url_for(".index"))
