"""What staff do in a conversation: write, assign, close, and say whose texts they are."""

from uuid import UUID

from flask import abort, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from engine.channels.registry import CHANNELS
from engine.core import converted, utcnow, values
from engine.models import Conversation, Member, Message, Reply, get_row
from engine.services.inbox import attaching, handling
from engine.services.inbox.personal_messages import cancel_personal, send_personal
from webapp import access
from webapp.extensions import session
from webapp.formatting import when
from webapp.pages.inbox.forms import PersonalMessageForm, SenderNameForm
from webapp.pages.inbox.viewing import member_page, number_page, page_of
from webapp.responses import done, previous_page
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("conversation_actions", __name__)


@blueprint.post("/conversations/members/<uuid:member_id>")
@access.staff
def write(member_id: UUID) -> ResponseReturnValue:
    member, form, now = get_row(session(), Member, id=member_id), PersonalMessageForm(), utcnow()
    channel, body = form.data["channel"] or "", form.data["body"] or ""
    subject = form.data["subject"] if channel in CHANNELS and CHANNELS[channel].subject_label else None
    at_once = {"now": True, "later": False}.get(form.data["when"])
    with form.showing_refusals():
        message = send_personal(
            session(), member, channel, body, subject, access.actor(), now, at_once=at_once
        )
        handling.note_typing(session(), member.id, g.user.id, now, is_typing=False)
        if message.reason == "quiet_hours":
            return done(f"It will go on {when(message.send_at)}.", _page_of_member(member.id))
        session().commit()  # the thread shows it, and on a phone a toast would cover the box
        return redirect(_page_of_member(member.id), 303)
    return member_page(member, form)


@blueprint.post("/conversations/members/<uuid:member_id>/typing")
@access.staff
def typing(member_id: UUID) -> ResponseReturnValue:
    member, is_typing = get_row(session(), Member, id=member_id), bool(request.form.get("body", "").strip())
    handling.note_typing(session(), member.id, g.user.id, utcnow(), is_typing=is_typing)
    session().commit()
    return "", 204


@blueprint.post("/messages/<uuid:message_id>/cancel")
@access.staff
def cancel(message_id: UUID) -> ResponseReturnValue:
    message = get_row(session(), Message, id=message_id)
    cancel_personal(session(), message, utcnow())
    return done("Cancelled.", _page_of_member(message.member_id))


@blueprint.post("/conversations/<uuid:conversation_id>/close")
@access.staff
def close(conversation_id: UUID) -> ResponseReturnValue:
    conversation = get_row(session(), Conversation, id=conversation_id)
    seen = converted("/seen", values.timestamp, given) if (given := request.form.get("seen")) else None
    handling.close_conversation(session(), conversation, seen, utcnow())
    inbox = url_for("conversations.index")
    return done("Closed.", previous_page(inbox) if "stay" in request.form else inbox)


@blueprint.post("/conversations/<uuid:conversation_id>/reopen")
@access.staff
def reopen(conversation_id: UUID) -> ResponseReturnValue:
    conversation = get_row(session(), Conversation, id=conversation_id)
    handling.reopen_conversation(session(), conversation, utcnow())
    return done("Reopened.", page_of(conversation))


@blueprint.post("/conversations/<uuid:conversation_id>/assign")
@access.staff
def assign(conversation_id: UUID) -> ResponseReturnValue:
    conversation = get_row(session(), Conversation, id=conversation_id)
    refuse_if_changed(conversation)
    user = handling.assign(session(), conversation, request.form.get("user", type=UUID), utcnow())
    return done(f"Assigned to {user.name}." if user else "Unassigned.", page_of(conversation))


@blueprint.post("/conversations/<uuid:conversation_id>/attach")
@access.staff
def attach(conversation_id: UUID) -> ResponseReturnValue:
    conversation, member = get_row(session(), Conversation, id=conversation_id), _chosen_member()
    use_number = request.form.get("use_number") == "yes"
    attaching.attach(session(), conversation, member, access.actor(), utcnow(), use_number=use_number)
    access.audit("Attached a number’s texts to a member")
    return done(f"Attached to {member.display_name}.", _page_of_member(member.id))


@blueprint.post("/conversations/<uuid:conversation_id>")
@access.staff
def add_member(conversation_id: UUID) -> ResponseReturnValue:
    conversation, form = get_row(session(), Conversation, id=conversation_id), SenderNameForm()
    if conversation.member_id:
        abort(409, "This conversation already belongs to a member.")
    if form.validate_on_submit():
        with form.showing_refusals():
            first, last = form.data["first_name"], form.data["last_name"]
            member = attaching.attach_to_new_member(
                session(), conversation, first, last, access.actor(), utcnow()
            )
            access.audit("Added a member from the inbox")
            return done(f"Added {member.display_name}.", _page_of_member(member.id))
    return number_page(conversation, form)


@blueprint.post("/replies/<uuid:reply_id>/move")
@access.staff
def move(reply_id: UUID) -> ResponseReturnValue:
    reply, member = get_row(session(), Reply, id=reply_id), _chosen_member()
    attaching.move_reply(session(), reply, member, utcnow())
    access.audit("Moved a reply to another member who has its number")
    return done(f"Moved to {member.display_name}.", _page_of_member(member.id))


def _chosen_member() -> Member:
    return get_row(
        session(), Member, id=request.form.get("member", type=UUID) or abort(400, "Choose a member.")
    )


def _page_of_member(member_id: UUID) -> str:
    return url_for("conversations.member", member_id=member_id)
