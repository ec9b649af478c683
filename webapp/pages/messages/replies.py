"""Staff's review of replies that may be opt-outs. The inbox lists them."""

from uuid import UUID

from flask import abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import utcnow
from engine.delivery.conversations import conversation_of
from engine.delivery.replies import review_reply
from engine.models import Reply, get_row
from engine.models.location_limits import across_locations
from webapp import access
from webapp.extensions import session
from webapp.pages.inbox.viewing import page_of
from webapp.responses import done, previous_page
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("replies", __name__, "/replies")


@blueprint.get("/<uuid:reply_id>")
@access.staff
def show(reply_id: UUID) -> ResponseReturnValue:
    reply = get_row(session(), Reply, id=reply_id)
    return redirect(page_of(conversation_of(session(), reply.member_id, reply.address)))


@blueprint.post("/<uuid:reply_id>/review")
@access.staff
def review(reply_id: UUID) -> ResponseReturnValue:
    is_opt_out = {"yes": True, "no": False}.get(request.form.get("opt_out", ""))
    if is_opt_out is None:
        abort(400, "Say whether the reply is an opt-out.")
    reply = get_row(session(), Reply, id=reply_id)
    if not is_opt_out:
        refuse_if_changed(reply)
    outcome = across_locations(review_reply)(session(), reply.id, is_opt_out, access.actor(), utcnow())
    access.audit(f"Marked a reply as {'an' if is_opt_out else 'not an'} opt-out")
    return done(outcome, previous_page(url_for("conversations.index", show="review")))
