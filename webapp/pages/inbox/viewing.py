"""The inbox's lists, and one conversation. To a refresh, each answers with only the part that changes."""

from datetime import datetime
from typing import Any
from uuid import UUID

from flask import Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import converted, utcnow, values
from engine.delivery.conversations import conversation_of
from engine.delivery.delivery_status import with_context
from engine.delivery.replies import senders_of, to_review
from engine.delivery.routes import channels_without_provider
from engine.models import Conversation, Member, Reply, ReplyPicture, count_rows, first_rows, get_row
from engine.services.inbox import handling, listing
from engine.services.inbox.personal_messages import reach_of
from engine.services.inbox.pictures import pictures_of
from engine.services.inbox.saved_replies import filled_in, saved_replies
from engine.services.inbox.threads import thread_of
from engine.services.member_search import find_members
from webapp import access
from webapp.extensions import session
from webapp.pages.inbox.forms import PersonalMessageForm, SenderNameForm
from webapp.paging import paginate

blueprint = access.studio_blueprint("conversations", __name__)

VIEWS = {"open": "Open", "mine": "Mine", "review": "To review", "all": "All"}
_USUAL = ("sms", "email")
_THREAD_SIZE, _MOST_FOUND = 40, 8


@blueprint.app_template_global()
def is_refresh() -> bool:
    return request.headers.get("HX-Trigger") == "live"


@blueprint.get("/conversations")
@access.staff
def index() -> str:
    db, view = session(), request.args["show"] if request.args.get("show") in VIEWS else "open"
    counted = {name: listing.conversations_in(name, g.user.id) for name in ("open", "mine")}
    counts = {name: count_rows(db, query, listing.MAX_COUNTED) for name, query in counted.items()}
    counts["review"] = count_rows(db, to_review(), listing.MAX_COUNTED)
    context: dict[str, Any] = {"view": view, "views": VIEWS, "counts": counts}
    if view == "review":
        page = paginate(to_review(), Reply.id)
        context["senders"] = senders_of(db, page.items)
    else:
        query = listing.conversations_in(view, g.user.id)
        page = paginate(query, Conversation.last_at, Conversation.id, size=30)
        context |= {"rows": listing.rows_for(db, page.items), "team": handling.team_for(db, None)}
        context["cannot_text"] = not page.items and "sms" in channels_without_provider(db)
    return render_template("inbox/list.html" if is_refresh() else "inbox/index.html", listing=page, **context)


@blueprint.get("/conversations/members/<uuid:member_id>")
@access.staff
def member(member_id: UUID) -> ResponseReturnValue:
    return member_page(get_row(session(), Member, id=member_id), PersonalMessageForm())


def member_page(member: Member, form: PersonalMessageForm) -> ResponseReturnValue:
    db, now = session(), utcnow()
    context = _thread(conversation_of(db, member.id), member, now)
    context["others"] = [one for one in listing.holders_of(db, member.phone) if one.id != member.id]
    if is_refresh():
        return render_template("inbox/thread.html", **context)
    reach, previewed = reach_of(db, member, now), channels_without_provider(db)
    # Texts and email can be tried out in the preview inbox. The first is the default, so it should really send.
    usable = [
        key for key, one in reach.items() if not one.obstacle and (key in _USUAL or key not in previewed)
    ]
    return form.render(
        "inbox/member.html",
        reach=reach,
        previewed=previewed,
        usable=sorted(usable, key=lambda key: (key not in _USUAL, key in previewed, key != "sms")),
        glance=listing.glance_at(db, member, now),
        saved=[(one.name, filled_in(one, member)) for one in saved_replies(db)],
        **context,
    )


@blueprint.get("/conversations/<uuid:conversation_id>")
@access.staff
def show(conversation_id: UUID) -> ResponseReturnValue:
    conversation = get_row(session(), Conversation, id=conversation_id)
    if conversation.member_id:
        return redirect(url_for(".member", member_id=conversation.member_id))
    return number_page(conversation, SenderNameForm())


def number_page(conversation: Conversation, form: SenderNameForm) -> ResponseReturnValue:
    db, now = session(), utcnow()
    context = _thread(conversation, None, now)
    if is_refresh():
        return render_template("inbox/thread.html", **context)
    typed = request.args.get("q", "").strip()
    found = find_members(db, now, q=typed).query if typed else None
    return form.render(
        "inbox/number.html",
        holders=listing.holders_of(db, conversation.address),
        found=None if found is None else first_rows(db, found, Member.id, limit=_MOST_FOUND),
        **context,
    )


def _thread(conversation: Conversation | None, member: Member | None, now: datetime) -> dict[str, Any]:
    db, team = session(), handling.team_for(session(), conversation)
    before = converted("/before", values.timestamp, given) if (given := request.args.get("before")) else None
    if conversation and conversation.unread and not before:
        handling.mark_read(db, conversation)
        db.commit()
    number = conversation.address if conversation else None
    thread = thread_of(db, member.id if member else None, number, before=before, size=_THREAD_SIZE)
    sent = with_context(db, [item.message for item in thread.items if item.message])
    return {
        "conversation": conversation,
        "member": member,
        "here": url_for("conversations.member", member_id=member.id) if member else page_of(conversation),
        "thread": thread,
        "team": team,
        "workflows": {message.id: workflow for message, _, workflow in sent},
        "pictures": pictures_of(db, (item.reply.id for item in thread.items if item.reply)),
        "typing": handling.colleagues_typing(conversation, team, g.user.id, now) if conversation else [],
    }


@blueprint.app_template_global("conversation_page")
def page_of(conversation: Conversation | None) -> str:
    if conversation is None:
        return url_for("conversations.index")
    if conversation.member_id:
        return url_for("conversations.member", member_id=conversation.member_id)
    return url_for("conversations.show", conversation_id=conversation.id)


@blueprint.app_template_global()
def unread_conversations() -> int:
    if "unread" not in g:
        g.unread = listing.unread_count(session())
    return int(g.unread)


@blueprint.get("/conversations/pictures/<uuid:picture_id>")
@access.staff
def picture(picture_id: UUID) -> Response:
    row = get_row(session(), ReplyPicture, id=picture_id)
    get_row(session(), Reply, id=row.reply_id)  # only for those who may see its reply
    data = row.data or abort(404)
    return Response(data, mimetype=row.media_type, headers={"Cache-Control": "private, no-cache"})
