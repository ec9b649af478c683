"""The message log: everything that workflows sent or meant to send, and what became of it."""

from uuid import UUID

from flask import Response, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.channels.registry import CHANNELS
from engine.content.layout import PREVIEW_POLICY, email_html
from engine.content.stored import body_of
from engine.core import Invalid, raw, utcnow
from engine.delivery.delivery_status import (
    STATUS_GROUPS,
    delivery_status_of,
    message_filters,
    settle_unknown,
    why_waiting,
    with_context,
)
from engine.delivery.routes import route_states
from engine.models import Member, Message, get_row, matching
from engine.reports.limited_logs import log_shortlist
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.paging import paginate
from webapp.responses import done

blueprint = access.studio_blueprint("messages", __name__, "/messages")
blueprint.add_app_template_global(delivery_status_of)

STATUSES = {key: label for key, (label, _) in STATUS_GROUPS.items()}


@blueprint.get("")
@access.staff
def index() -> ResponseReturnValue:
    known = (("status", STATUSES), ("channel", CHANNELS))
    chosen = {name: request.args[name] for name, values in known if request.args.get(name) in values}
    try:
        filters, refusal = message_filters(session(), q=request.args.get("q", ""), **chosen), None
    except Invalid as error:
        filters, refusal = message_filters(session(), **chosen), str(error)
    messages = matching(Message).where(*filters)
    listing = paginate(messages, Message.id, shortlist=log_shortlist(session(), Message, messages))
    return render_template(
        "messages/log.html",
        listing=listing,
        rows=with_context(session(), listing.items),
        refusal=refusal,
        filtered=bool(filters),
        channel_titles={key: channel.title for key, channel in CHANNELS.items()},
        statuses=STATUSES,
    )


@blueprint.get("/<uuid:message_id>")
@access.staff
def show(message_id: UUID) -> ResponseReturnValue:
    [(message, member, workflow)] = with_context(session(), [get_row(session(), Message, id=message_id)])
    status = delivery_status_of(message)
    if status.group == "queued":
        state = route_states(session()).get(message.channel)
        status = status._replace(why=why_waiting(message, state, utcnow()))
    return render_template(
        "messages/message.html", message=message, status=status, member=member, workflow=workflow
    )


@blueprint.get("/<uuid:message_id>/email")
@access.staff
def email(message_id: UUID) -> ResponseReturnValue:
    message = get_row(session(), Message, id=message_id)
    body, marketing = body_of(raw(session()), message.studio_id, message), message.purpose == "marketing"
    member = get_row(session(), Member, id=message.member_id)
    html = email_html(definitions_of(session()), message.subject, body, marketing, member.language)
    return Response(html, headers={"Content-Security-Policy": PREVIEW_POLICY})


@blueprint.post("/<uuid:message_id>/settle")
@access.staff
def settle(message_id: UUID) -> ResponseReturnValue:
    went_out = request.form.get("went_out") == "yes"
    settle_unknown(session(), get_row(session(), Message, id=message_id), went_out, access.actor(), utcnow())
    access.audit(f"Marked a message whose outcome was unknown as {'sent' if went_out else 'not sent'}")
    return done("Noted.", url_for(".show", message_id=message_id))
