"""An owner's Monday email: how it looks, and turning it on or off."""

from flask import Response, abort, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.content.layout import PREVIEW_POLICY
from engine.core import utcnow
from engine.models import Teammate, get_row
from engine.reports.figures.storing import figures_of
from engine.reports.summary.content import summary_of
from engine.reports.summary.sending import SEND_AT, set_summary
from engine.reports.summary.writing import summary_html
from engine.services.accounts.mail import has_mail_server
from engine.services.member_search import has_members
from webapp import access
from webapp.extensions import session
from webapp.responses import done

blueprint = access.studio_blueprint("summary", __name__, "/monday-email")


@blueprint.get("")
@access.owner
def show() -> str:
    return render_template(
        "reports/summary.html",
        is_on=get_row(session(), Teammate, user_id=g.user.id).gets_summary,
        send_at=SEND_AT,
        has_mail_server=has_mail_server(),
        has_members=has_members(session()),
        has_figures=figures_of(session()) is not None,
    )


@blueprint.post("")
@access.owner
def switch() -> ResponseReturnValue:
    wanted = request.args.get("to") == "on"
    set_summary(session(), g.user.id, wanted=wanted)
    access.audit(f"Turned their Monday email {'on' if wanted else 'off'}")
    return done(f"Your Monday email is {'on' if wanted else 'off'}.", url_for(".show"))


@blueprint.get("/preview")
@access.owner
def preview() -> Response:
    if not (figures := figures_of(session())):
        abort(409, "The figures are being counted. Try again in a minute.")
    html = summary_html(summary_of(session(), figures, utcnow()))
    return Response(html, headers={"Content-Security-Policy": PREVIEW_POLICY})
