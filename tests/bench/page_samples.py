"""One of everything that an address can name, in the demo studio."""

from copy import deepcopy
from datetime import timedelta
from functools import cache

from sqlalchemy import select

from engine.connectors.saving import find_connection
from engine.content import links
from engine.core import raw, utcnow
from engine.demo import EMAIL
from engine.imports import jobs as imports
from engine.models import (
    PREVIEW,
    Event,
    Message,
    Page,
    PageLink,
    Reply,
    SavedProvider,
    Signup,
    StaffTask,
    Studio,
    scope_to,
)
from engine.services.accounts.api_keys import create_api_key
from engine.services.accounts.invitations import invite
from engine.services.accounts.studios import create_studio
from engine.services.accounts.tokens import Purpose, issue_token
from engine.services.accounts.users import find_user
from engine.services.publishing import publish
from engine.simulation.backtest.jobs import request_backtest
from engine.workflows.drafts import find_workflow, save_document
from engine.workflows.edits import find_step
from engine.workflows.setup_changes import changing_setup
from tests.bench.shapes import flow, visits
from tests.support.classes import busiest_class
from tests.support.inbox import stored_picture
from tests.support.jobs import run_jobs
from tests.support.routes import SAMPLES, saved

LONG = "hundred-steps"
_SMALL = (
    "group_messages:campaign_key",
    "image_id",
    "endpoint_key",
    "template_key",
    "signup_forms:page_key",
    "hold_id",
)
_PUSH = {"channel": "push", "kind": "onesignal", "options": {"app_id": "app"}}


def make_samples(session):
    """Values for the arguments of routes, named as in `tests.support.routes`. Commits."""
    studio, owner, now = session.scalars(select(Studio)).one(), find_user(session, EMAIL), utcnow()
    scope_to(session, studio.id)
    owner.is_operator = True
    publish(session, save_document(session, LONG, _long_workflow(), "Mara", now), "Mara", now)
    save_document(session, LONG, _long_workflow() | {"entry": "once"}, "Mara", now)
    _shorten_wait(session, now)
    small = cache(lambda name: SAMPLES[name](session, small))
    with changing_setup(session, now):
        samples = {name: small(name) for name in _SMALL}
        samples["page_key"] = saved(session, Page(key="offer", name="Offer", content={"headline": "Hi"})).key
    [(member, message, journey, event)] = raw(session).execute(
        """WITH busiest AS (SELECT member_id FROM events WHERE member_id IN (SELECT member_id FROM messages)
                            GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)
           SELECT member_id, m.id, journey_id, e.id FROM busiest JOIN messages m USING (member_id)
           JOIN events e USING (member_id) ORDER BY m.sent_at, e.id LIMIT 1"""
    )
    link = saved(session, PageLink(member_id=member, page=samples["page_key"], token="benchmark"))
    sent = Event(external_id="e1", member_id=member, type="custom.sample", occurred_at=now, arrived_at=now)
    signup = Signup(
        form=samples["signup_forms:page_key"], email="ana@example.com", entry={"first_name": "Ana"}
    )
    samples |= {
        "signup_id": saved(session, signup).id,
        "studio_slug": studio.slug,
        **_busy_inbox(session, small),
        "connection_key": "waivers",
        "connector_kind": "calcom",
        "mapping_key": "signed",
        "notice_id": _busy_connection(session),
        "image_files:studio_id": studio.id,
        "extension": "png",
        "group_name": "leads",
        "user_id": small("user_id"),
        "task_id": session.scalar(select(StaffTask.id).filter_by(done_at=None).limit(1)),
        "api_key": create_api_key(session, "Benchmark", "Mara"),
        "member_id": member,
        "other_member_id": session.scalar(select(Event.member_id).where(Event.member_id != member).limit(1)),
        "message_id": message,
        "inbox:message_id": session.scalar(select(Message.id).filter_by(provider=PREVIEW).limit(1)),
        "journey_id": journey,
        "event_id": event,
        "api_events:event_id": saved(session, sent).external_id,
        "workflow_key": "no-show",
        "campaign_key": "new-classes-this-month",
        "class_key": busiest_class(session, now).key,
        "ticked": "&".join(
            f"member={one}" for one in session.scalars(select(Event.member_id).distinct().limit(50))
        ),
        "segment_key": "regulars",
        "field_key": "goal",
        "provider_kind": "smtp",
        "api_providers:channel": saved(session, SavedProvider(**_PUSH)).channel,
        "request_id": SAMPLES["request_id"](session, small),
        "job_id": SAMPLES["job_id"](session, small),
        "backtest_id": _finished_backtest(session, now),
        "import_id": _finished_import(session),
        "signing_up:slug": studio.slug,
        "signing_up:key": samples["signup_forms:page_key"],
        "personal_links:token": link.token,
        "passwords:token": issue_token(session, Purpose.RESET, owner.id),
    }
    addresses = {
        "connection_hooks:token": links.connection_url(
            studio.id, find_connection(session, "waivers").address_id
        ),
        "joining:token": invite(session, None, "staff"),
        "signing_up:token": links.confirmation_url(studio.id, samples["signup_id"]),
        "message_links.pixel:token": links.pixel_url(studio.id, message),
        "message_links.click:token": links.click_url(studio.id, message, "https://example.com"),
        "message_links.preferences:token": links.preferences_url(studio.id, member),
    }
    samples |= {name: url.partition("?")[0].rpartition("/")[2] for name, url in addresses.items()}
    session.commit()
    samples["studio_id"] = create_studio(session, "no-owner", "UTC").id
    session.commit()
    return {name: str(value) for name, value in samples.items()}


def _busy_connection(session):
    """Gives the demo's connection a month of a large studio's notices. Returns the id of a used one."""
    [(used,)] = raw(session).execute("SELECT id FROM notices WHERE status = 'translated' LIMIT 1")
    raw(session).execute(
        """INSERT INTO notices (studio_id, id, connection, type, body, received_at, status, attempts, event_ids, hashes)
           SELECT studio_id, (lpad(to_hex(n), 12, '0') || right(md5(n::text), 20))::uuid, connection,
               'type-' || n %% 20, body, received_at,
               CASE n %% 100 WHEN 0 THEN 'failed' WHEN 1 THEN 'unmapped' ELSE status END, 1, '{}', hashes
           FROM notices, generate_series(1, 300000) n WHERE id = %s""",
        [used],
    )
    raw(session).execute("ANALYZE notices")
    return used


def _long_workflow():
    email = {"type": "send_email", "subject": "Hello", "body": "Hi {{ member.first_name }}, see you soon."}
    steps = []
    for n in range(25):
        branches = {"then": [{"id": f"email-{n}", **email}], "else": [{"type": "add_tag", "tag": f"t{n}"}]}
        steps.append({"id": f"split-{n}", "type": "split", "if": visits(n + 1), **branches})
        steps.append({"id": f"delay-{n}", "type": "delay", "for": {"days": 1}})
    return {"name": "A hundred steps", **flow("custom.go", *steps)}


def _shorten_wait(session, now):
    """Gives the publish dialog the most journeys whose waits it must work out again."""
    draft = deepcopy(find_workflow(session, "win-back").draft)
    find_step(draft, "two-weeks")["for"] = {"days": 7}
    save_document(session, "win-back", draft, "Mara", now)


def _finished_backtest(session, now):
    job = request_backtest(session, find_workflow(session, "no-show"), now - timedelta(30), now, "Mara", now)
    run_jobs(session)
    return job.id


def _finished_import(session):
    rows = "".join(f"imported{n}@example.com,Ana\n" for n in range(50))
    import_id = imports.upload(
        session, "members", "a.csv", f"email,first name\n{rows}".encode(), None, "Mara"
    ).id
    run_jobs(session)
    imports.confirm(session, imports.lock_import(session, import_id))
    run_jobs(session)
    return import_id


def _busy_inbox(session, small):
    """Gives every fifth member a conversation of three replies. One in twenty of those is open."""
    raw(session).execute(
        """WITH chosen AS (
               INSERT INTO conversations (studio_id, id, member_id, address, is_open, unread, last_at, typing)
               SELECT studio_id, id, id, phone, n % 100 = 0, (n % 200 = 0)::int, now() - n * interval '1 minute', '{}'
               FROM (SELECT *, row_number() OVER () n FROM members) m WHERE n % 5 = 0
               ON CONFLICT DO NOTHING RETURNING *)
           INSERT INTO replies (studio_id, id, channel, address, member_id, body, attachments, provider, created_at,
                                is_opt_out, needs_review)
           SELECT studio_id, gen_random_uuid(), 'sms', coalesce(address, ''), member_id, 'Can I move to the 7am?', 0,
               'twilio', last_at - k * interval '1 day', false, false FROM chosen, generate_series(0, 2) k"""
    )
    reply_id = session.scalar(select(Reply.id).where(Reply.member_id.is_not(None)).limit(1))
    own = {"reply_id": reply_id, "picture_id": stored_picture(session, reply_id).id}
    return own | {name: small(name) for name in ("conversation_id", "saved_reply_id")}
