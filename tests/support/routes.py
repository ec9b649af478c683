"""What `test_routes.py` must be told about routes. Each key is one line, so add yours in place.

A name is looked up as "endpoint:argument", then "blueprint:argument", then "argument".
"""

from datetime import date
from uuid import uuid4

from engine.assistant.answering import AssistantRequest
from engine.assistant.jobs import ask
from engine.core import utcnow
from engine.delivery.conversations import begin_conversation
from engine.imports.jobs import upload
from engine.jobs.lifecycle import cancel, end
from engine.journeys.dispatch import dispatch
from engine.models import (
    Campaign,
    CustomField,
    Endpoint,
    Event,
    Hold,
    Journey,
    Member,
    Note,
    Page,
    Reply,
    Segment,
    Signup,
    SignupForm,
    StaffTask,
    Teammate,
    Template,
    UnmatchedEvent,
)
from engine.services.accounts.api_keys import create_api_key, find_api_key
from engine.services.accounts.invitations import find_invitation, invite
from engine.services.definitions import save_segment
from engine.services.enrolment import trigger_member
from engine.services.exports import Export, start_export
from engine.services.images import add_image
from engine.services.publishing import publish
from engine.simulation.backtest.jobs import request_backtest
from engine.workflows.drafts import find_workflow, save_document
from tests.support.admin import new_user
from tests.support.classes import booked_class
from tests.support.connections import mapped_webhook, unmapped_notice
from tests.support.inbox import saved_reply, stored_picture, unknown_numbers_conversation
from tests.support.outbox import queued_message
from tests.support.pictures import picture

# Put this in a sample's name or text: no other studio's page may show it.
MARK = "Zebulon"
TEXTED = {
    "channel": "sms",
    "address": "+12025550142",
    "body": MARK,
    "provider": "twilio",
    "is_opt_out": False,
}
A_CLASS = {"class_name": MARK, "location": None, "starts_at": "2027-06-01T06:00:00+00:00"}

# Blueprints or endpoints that answer without a sign-in or a key.
OPEN = {
    "api_docs",
    "connection_hooks",
    "health",
    "image_files",
    "joining",
    "message_links",
    "metrics",
    "passwords",
    "personal_links",
    "provider_hooks",
    "sign_in",
    "signing_up",
    "start",
}

# Blueprints or endpoints where staff may do more than look.
STAFF_MAY_POST = {
    "classes",
    "group_messages",
    "ticked_members",
    "messages.settle",
    "attention",
    "members_editing",
    "merging",
    "replies",
    "conversation_actions",
    "saved_replies",
    "tasks",
}

# URL arguments that name no object of a studio, with a value that works.
CONSTANTS = {
    "api_definitions:location_name": "Downtown",
    "api_members:tag": "vip",
    "api_holds:action": "release",
    "api_providers:channel": "email",
    "api_journeys:action": "pause",
    "attention:action": "retry",
    "campaign_editing:kind": "duplicate",
    "campaigns:change": "cancel",
    "campaigns:subject": "A",
    "classes:outcome": "did_not_run",
    "holds:action": "release",
    "members_editing:action": "pause",
    "signing_up:key": "no-such-form",
    "signing_up:slug": "no-such-studio",
    "connector_kind": "calcom",
    "hook_path": "v1/batch",
    "notices:action": "retry",
    "extension": "png",
    "group_name": "leads",
    "provider_kind": "smtp",
    "studio_id": uuid4(),
    "tasks:change": "take",
    "token": "no-such-token",
    "workflows:switch": "pause",
}

# URL arguments that name a studio's object. Each function makes one and returns the argument's value.
# It runs once; `sample(name)` gives the value of another.
SAMPLES = {
    "journey_id": lambda session, sample: journey(session, sample("workflow_key"), sample("member_id")).id,
    "event_id": lambda session, sample: (
        session.query(Journey).filter_by(id=sample("journey_id")).one().event_id
    ),
    "campaign_key": lambda session, _: saved(session, Campaign(key="zeb", name=MARK)).key,
    "class_key": lambda session, sample: booked_class(session, sample("member_id"), MARK).key,
    "group_messages:campaign_key": lambda session, _: (
        saved(session, Campaign(key="desk_ticked_1", name=MARK, only_picked=True)).key
    ),
    "connection_key": lambda session, _: mapped_webhook(session, MARK).key,
    "mapping_key": lambda session, sample: sample("connection_key") and "booked",
    "notice_id": lambda session, sample: unmapped_notice(session, sample("connection_key"), MARK).id,
    "hold_id": lambda session, _: saved(session, Hold(kind="no_attendance", detail=A_CLASS)).id,
    "unmatched_id": lambda session, _: saved(session, unmatched_event()).id,
    "note_id": lambda session, sample: (
        saved(session, Note(member_id=sample("member_id"), text=MARK, author=MARK)).id
    ),
    "reply_id": lambda session, sample: saved(session, Reply(member_id=sample("member_id"), **TEXTED)).id,
    "conversation_id": lambda session, _: unknown_numbers_conversation(session, MARK).id,
    "conversation_actions:conversation_id": lambda session, sample: (
        begin_conversation(session, sample("member_id")).id
    ),
    "picture_id": lambda session, sample: stored_picture(session, sample("reply_id")).id,
    "saved_reply_id": lambda session, _: saved_reply(session, MARK).id,
    "segment_key": lambda session, _: (
        save_segment(session, Segment(), MARK, {"field": "member.email", "operator": "empty"}, utcnow()).key
    ),
    "task_id": lambda session, sample: (
        saved(session, StaffTask(member_id=sample("member_id"), text=MARK, author=MARK)).id
    ),
    "workflow_key": lambda session, _: live_workflow(session).key,
    "backtest_id": lambda session, sample: (
        request_backtest(
            session,
            find_workflow(session, sample("workflow_key")),
            date(2020, 1, 1),
            utcnow(),
            MARK,
            utcnow(),
        ).id
    ),
    "image_id": lambda session, _: add_image(session, MARK, picture()).id,
    "import_id": lambda session, _: upload(session, "members", MARK, b"email", None, MARK).id,
    "job_id": lambda session, _: finished_export(session).id,
    "request_id": lambda session, _: asked_and_cancelled(session).id,
    "api_key_id": lambda session, _: find_api_key(session, create_api_key(session, MARK, MARK))[0].id,
    "endpoint_key": lambda session, _: saved(session, Endpoint(key="zeb", name=MARK)).key,
    "template_key": lambda session, _: saved(session, Template(key="zeb", name=MARK, body=MARK)).key,
    "field_key": lambda session, _: saved(session, CustomField(key="zeb", name=MARK, type="text")).key,
    "message_id": lambda session, _: queued_message(session, subject=MARK, body=MARK, provider="preview").id,
    "api_events:event_id": lambda session, sample: (
        saved(session, Event(external_id="e1", **tagged(sample("member_id")))).external_id
    ),
    "page_key": lambda session, _: saved(session, Page(key="zeb", name=MARK)).key,
    "signup_forms:page_key": lambda session, _: saved(session, SignupForm(key="zeb-form", name=MARK)).key,
    "signup_id": lambda session, sample: saved(session, Signup(form=sample("signup_forms:page_key"))).id,
    "invitation_id": lambda session, _: find_invitation(session, invite(session, None, "staff")[-43:]).id,
    "user_id": lambda session, _: (
        saved(session, Teammate(user_id=new_user(session, MARK).id, role="staff")).user_id
    ),
    "member_id": lambda session, _: saved(session, Member(external_id="m1", first_name=MARK)).id,
}


def saved(session, row):
    session.add(row)
    session.flush()
    return row


def tagged(member_id):
    times = {"occurred_at": utcnow(), "arrived_at": utcnow()}
    return {"type": "tag.added", "member_id": member_id, "payload": {"tag": MARK}, **times}


def unmatched_event():
    event = tagged(None) | {"payload": {"tag": MARK, "member": {"email": "zeb@example.com"}}}
    del event["member_id"]
    return UnmatchedEvent(email="zeb@example.com", source="api", history=False, **event)


def asked_and_cancelled(session):
    cancel(session, AssistantRequest, job := ask(session, MARK, MARK, utcnow()))
    return job


def finished_export(session):
    end(session, Export, job := start_export(session, Export("members", {}), MARK, utcnow()), "done")
    return job


def live_workflow(session):
    steps = [{"type": "delay", "for": {"days": 1}}, {"type": "add_tag", "tag": MARK}]
    document = {"name": MARK, "entry": "every_time", "trigger": {"event": "member.created"}, "steps": steps}
    workflow = save_document(session, "zeb", document, MARK, utcnow())
    publish(session, workflow, MARK, utcnow())
    return workflow


def journey(session, workflow_key, member_id):
    trigger_member(session, find_workflow(session, workflow_key), member_id, utcnow())
    session.commit()
    dispatch(session, utcnow)
    return session.query(Journey).filter_by(member_id=member_id).first()
