"""The message log: everything that workflows sent or meant to send, and what became of it."""

from typing import Any
from uuid import UUID

from flask import Response, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Select, func, select

from engine.messages.fates import fate_of, settle_unknown
from engine.messages.layout import PREVIEW_POLICY, email_html
from engine.messages.text import Rendered
from engine.models.base import utcnow
from engine.models.journeys import Journey
from engine.models.members import Member
from engine.models.messages import Message
from engine.models.workflows import Workflow
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.paging import paginate
from webapp.responses import done, one_or_404

blueprint = access.studio_blueprint("messages", __name__, "/messages")
blueprint.add_app_template_global(fate_of)

CHANNELS = {"email": "Email", "sms": "Text", "push": "Push", "webhook": "Webhook"}
STATUSES = {
    "queued": "Waiting",
    "sent": "Sent",
    "failed": "Failed",
    "unknown": "Unknown",
    "skipped": "Skipped",
    "cancelled": "Cancelled",
}


def with_context() -> Select[Message, Member, Workflow]:
    return (
        select(Message, Member, Workflow)
        .join(Member, Member.id == Message.member_id)
        .join(Journey, Journey.id == Message.journey_id)
        .join(Workflow, Workflow.id == Journey.workflow_id)
    )


def find_message(message_id: UUID) -> Message:
    return one_or_404(select(Message).where(Message.id == message_id))


def log_filters() -> list[Any]:
    filters: list[Any] = [
        column == request.args[name]
        for name, column, known in (
            ("status", Message.status, STATUSES),
            ("channel", Message.channel, CHANNELS),
        )
        if request.args.get(name) in known
    ]
    if address := request.args.get("q", "").strip().lower():
        members = session().scalars(select(Member.id).where(func.lower(Member.email) == address))
        filters.append(Message.member_id.in_(members.all()))
    return filters


@blueprint.get("")
@access.staff
def index() -> ResponseReturnValue:
    filters = log_filters()
    listing = paginate(with_context().where(*filters), Message.id)
    return render_template(
        "messages/log.html", listing=listing, filtered=bool(filters), channels=CHANNELS, statuses=STATUSES
    )


@blueprint.get("/<uuid:message_id>")
@access.staff
def show(message_id: UUID) -> ResponseReturnValue:
    message, member, workflow = session().execute(
        with_context().where(Message.id == message_id)
    ).first() or abort(404)
    return render_template(
        "messages/message.html", message=message, member=member, workflow=workflow, channels=CHANNELS
    )


@blueprint.get("/<uuid:message_id>/email")
@access.staff
def email(message_id: UUID) -> ResponseReturnValue:
    message = find_message(message_id)
    body, marketing = Rendered(message.body, message.inserted), message.purpose == "marketing"
    html = email_html(definitions_of(session()), message.subject, body, marketing)
    return Response(html, headers={"Content-Security-Policy": PREVIEW_POLICY})


@blueprint.post("/<uuid:message_id>/settle")
@access.staff
def settle(message_id: UUID) -> ResponseReturnValue:
    went_out = request.form.get("went_out") == "yes"
    settle_unknown(session(), find_message(message_id), went_out, access.actor(), utcnow())
    access.audit(f"Marked a message whose fate was unknown as {'sent' if went_out else 'not sent'}")
    return done("Noted.", url_for(".show", message_id=message_id))
