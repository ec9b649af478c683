"""Exports, and erasing a member."""

import csv
import json
from datetime import timedelta
from io import StringIO
from itertools import count

import pytest
from sqlalchemy import text, update
from sqlalchemy.orm import Session

from engine.core import DAY, raw, utcnow
from engine.imports import jobs
from engine.jobs.lifecycle import SILENCE
from engine.members.suppression import lift, suppress
from engine.models import Base, CustomField, Geocode, Member, Note, Signup, SignupForm, scope_to
from engine.services import exports
from engine.services.erasure import erase_member
from engine.services.geocoding import address_digest
from engine.workflows.setup_changes import changing_setup
from tests.support.api import Api
from tests.support.importing import Importer, in_hours, outcome
from tests.support.jobs import run_jobs
from tests.support.story import booking, delay, email, event, flow, person

AWKWARD = [
    person(
        "00004", first_name="=1+1", last_name='-O"Neil, Jr', phone="+442079460958", address="1 Main St\nTroy"
    ),
    person(
        "7e460922",
        first_name="@Zoë",
        last_name="'t Hooft",
        latitude=40.712,
        longitude=-73.995,
        sms_consent=True,
    ),
    person("gone", status="unsubscribed", birthday="1990-02-03", joined_at="2024-01-02T03:04:05.678Z"),
    person(
        "bounce",
        status="bounced",
        source="x;=cmd",
        fields={"size": 1.125, "vip": False, "seen": "2025-01-02"},
    ),
    person("Total", first_name="N/A", last_name="-", source="NULL", timezone="Europe/Paris"),
]
DETAILS = """external_id, email, phone, first_name, last_name, timezone, birthday, joined_at, source, address,
    latitude, longitude, email_consent, sms_consent, unsubscribed_at, bounced_at, tags, fields"""
XENIA = person(
    "xq-4711", first_name="Xenia", last_name="Quarrington", phone="+12125550177", address="9 Elm St"
)


def declare_fields(session):
    with changing_setup(session, utcnow()):
        for key, type in (("size", "number"), ("vip", "boolean"), ("seen", "date"), ("source", "text")):
            session.add(CustomField(key=key, name=key, type=type))


def export(client, session, path):
    """Presses the button, waits for the job and follows the link to the file."""
    job_page = client.post(client.home + path).location
    with Session(session.get_bind()) as own:
        scope_to(own, client.studio.id)
        run_jobs(own)
    return client.get(client.page(job_page.removeprefix(client.home)).select_one("main a[download]")["href"])


def table_of(response):
    assert response.status_code == 200 and "attachment" in response.headers["Content-Disposition"]
    return list(csv.DictReader(StringIO(response.data.decode("utf-8-sig"))))


def test_exported_members_are_inert_and_import_again_unharmed(
    importer, session, owner, outsider, database, monkeypatch
):
    monkeypatch.setattr(exports, "_BATCH", 2)
    declare_fields(session)
    importer.send(*(event("member.updated", member) for member in AWKWARD))
    importer.send(*(event("tag.added", "00004", tag=tag) for tag in ("+1", 'a, "b"', "* star", "VIP")))
    session.execute(update(Member).filter_by(external_id="00004").values(email_consent=False))
    session.commit()
    exported = export(owner, session, "/members/export")

    cells = [cell for row in table_of(exported) for name, cell in row.items() if name != "longitude"]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert outcome(importer.load("members", exported.data)) == (0, 0, len(AWKWARD), 0)
    with Session(database, expire_on_commit=False) as theirs:
        scope_to(theirs, outsider.studio.id)
        declare_fields(theirs)
        (other := Importer(theirs, outsider.studio)).load("members", exported.data)
        assert other.rows("members", DETAILS) == importer.rows("members", DETAILS)
    assert [row["id"] for row in table_of(export(owner, session, "/members/export?status=bounced"))] == [
        "bounce"
    ]


def test_journeys_and_messages_are_exported_with_their_members(importer, session, owner, outsider):
    importer.publish(flow("member.created", email("{{ member.first_name }}"), name="Welcome"))
    importer.publish(flow("member.created", delay(days=1), email("Later"), name="Later"), "later")
    importer.send(event("member.created", person(first_name="=2*2")))

    [journey] = table_of(export(owner, session, "/journeys/export?workflow=later"))
    assert (journey["workflow"], journey["member_id"], journey["status"]) == ("Later", "ana", "waiting")
    [message] = table_of(export(owner, session, "/messages/export"))
    assert (message["subject"], message["to"], message["status"]) == ("'=2*2", "ana@example.com", "sent")
    assert table_of(export(owner, session, "/messages/export?status=failed")) == []
    for name in ("members", "journeys", "messages"):
        assert table_of(export(outsider, session, f"/{name}/export")) == []


@pytest.fixture
def api(app, session, studio):
    return Api(app, session)


@pytest.fixture
def xenia(importer, session, api):
    """Someone who has left a trace wherever one can be left, beside someone who stays."""
    steps = [
        email("Hi {{ member.last_name }}"),
        {"type": "staff_task", "text": "Call {{ member.first_name }}"},
    ]
    importer.publish(flow("booking.created", *steps, delay(days=9), email("Later")))
    importer.send(*(booking("created", "b1", in_hours(5), who) for who in (XENIA, person("ben"))))
    importer.send(event("review.submitted", XENIA, review={"id": 1, "text": "Love it. Xenia"}))
    importer.load("orders", "member_id,total\nxq-4711,12.50\nxq-4711,lots\nben,lots\n")
    importer.load(
        "members",
        "email,phone,birthday\nXQ-4711@example.com,,never ever\n,(212) 555-0177,soon\n",
        dry_run=True,
    )
    importer.load("members", "email,birthday\nXQ-4711@example.com,never ever\n")
    member = importer.member(external_id="xq-4711")
    session.add(Note(member_id=member.id, text="Xenia prefers mornings", author="Sam"))
    session.add(Geocode(digest=address_digest(member.address), latitude=1, longitude=2))
    session.add(SignupForm(key="news", name="News"))
    session.flush()
    session.add(Signup(form="news", email=member.email))
    suppress(session, member.phone, "stopped", utcnow())
    exports.start_export(session, exports.Export("members", {}), "Sam", utcnow())
    run_jobs(session)
    exports.start_export(session, exports.Export("messages", {"q": member.email}), "Sam", utcnow())
    jobs.upload(session, "members", "list.csv", b"email\nxq-4711@example.com\n", None, "Sam")
    session.commit()
    api("POST /events", {"id": "bad", "type": member.email, "member": XENIA}, 422)
    return member


def traces(session, studio, member):
    """The tables, of all there are, in which anything names the member."""
    marks = [str(member.id), "xq-4711", "xenia", "quarrington", "5550177", "555-0177", b"xq-4711".hex()]
    return {
        table.name
        for table in Base.metadata.sorted_tables
        if session.scalar(
            text(f"""SELECT count(*) FROM {table.name} t WHERE t::text ILIKE ANY(:marks)
                     {"AND studio_id = :studio" if "studio_id" in table.columns else ""}"""),
            {"marks": [f"%{mark}%" for mark in marks], "studio": studio.id},
        )
    }


def test_one_members_export_has_everything_of_theirs_and_nobody_elses(xenia, api, owner):
    everything = api("GET /members/xq-4711/export")
    assert everything == json.loads(owner.get(f"{owner.home}/members/{xenia.id}/export").data)
    assert everything["member"]["last_name"] == "Quarrington" and everything["orders"][0]["total"] == "12.50"
    kinds = (
        "bookings",
        "reviews",
        "events",
        "journeys",
        "history",
        "messages",
        "notes",
        "staff_tasks",
        "suppressions",
    )
    assert all(everything[kind] for kind in kinds)
    assert "ben@example.com" not in json.dumps(everything)


def test_erasing_leaves_no_trace_in_any_table(importer, session, studio, xenia, api):
    before = traces(session, studio, xenia)
    assert {"import_files", "import_parts", "import_problems", "suppressions", "refused_requests"} < before
    assert {"export_parts", "jobs"} < before

    api("DELETE /members/xq-4711", status=204)

    assert traces(session, studio, xenia) == set()
    assert importer.rows("geocodes", "digest") == []
    api("GET /members/xq-4711", status=404)
    assert importer.rows("members", "external_id") == ["ben"]
    assert importer.rows("import_problems", "external_id", "1")[0] == "ben"
    assert api("GET /workflows/main/stats")["waiting"] == 1


def test_erasing_takes_their_address_out_of_the_audit_log(session, studio, xenia, owner):
    suppress(session, xenia.email, "bounced", utcnow())
    session.commit()
    owner.post(f"{owner.home}/blocked/unblock", data={"address": xenia.email.lower()})
    assert "audit_entries" in traces(session, studio, xenia)

    erase_member(session, xenia, utcnow())
    session.commit()

    assert traces(session, studio, xenia) == set()
    assert "Unblocked an erased address" in owner.page("/settings/audit-log").text


def test_whatever_names_a_member_is_deleted_with_them():
    for table in Base.metadata.sorted_tables:
        for column, parent in (("member_id", "members"), ("journey_id", "journeys")):
            if column in table.columns:
                parents = {
                    key.referred_table.name
                    for key in table.foreign_key_constraints
                    if key.ondelete == "CASCADE"
                }
                assert parent in parents, f"Erasing a member would leave rows in {table.name}."


@pytest.mark.parametrize(
    "come_back",
    [
        lambda importer: importer.send(
            event("member.created", {"id": "xq-4711", "email": "other@example.com"})
        ),
        lambda importer: importer.send(
            event("member.created", {"id": "new", "email": "XQ-4711@example.com"})
        ),
        lambda importer: importer.send(
            event("custom.seen", "new"), event("member.created", {**XENIA, "id": "new"})
        ),
        lambda importer: importer.load(
            "members", f"email,status,joined_at\nxq-4711@example.com,subscribed,{utcnow()}\n"
        ),
        lambda importer: importer.load("orders", f"member_id,total,paid_at\nxq-4711,5,{utcnow()}\n"),
    ],
    ids=["same id", "same address", "address given later", "imported address", "imported id"],
)
def test_an_erased_members_opt_out_holds_when_they_come_back(importer, session, come_back):
    importer.publish(flow("member.created", email("Welcome")))
    importer.send(event("member.unsubscribed", XENIA))
    erase_member(session, importer.member(), utcnow() - DAY)
    session.commit()

    come_back(importer)

    assert (importer.member().status, importer.ends) == ("unsubscribed", [])
    importer.send(
        event(
            "member.resubscribed",
            importer.member().external_id or person("id", email=importer.member().email),
        )
    )
    assert importer.member().status == "subscribed"


def test_an_opt_out_that_was_accepted_but_not_yet_processed_is_kept(importer, api):
    api("POST /events", {"id": "1", **event("member.unsubscribed", XENIA)}, 202)
    api("DELETE /members/xq-4711", status=204)
    importer.send(event("member.created", {**XENIA, "id": "new"}))
    assert importer.member().status == "unsubscribed"


def test_a_stop_and_a_bounce_outlive_the_member_and_nothing_else_does(importer, session):
    importer.send(event("member.updated", XENIA), event("member.updated", person("ben")))
    session.execute(update(Member).filter_by(external_id="xq-4711").values(sms_stopped_at=utcnow()))
    suppress(session, XENIA["email"], "bounced", utcnow())
    for external_id in ("xq-4711", "ben"):
        erase_member(session, importer.member(external_id=external_id), utcnow())
    assert importer.rows("erased_opt_outs", "reason") == ["bounced", "stopped"]

    importer.send(event("member.created", {**XENIA, "sms_consent": True}))
    assert (importer.member().status, importer.member().sms_consent) == ("bounced", False)
    lift(session, XENIA["phone"], "stopped")
    assert importer.rows("erased_opt_outs", "reason") == ["bounced"]


@pytest.fixture
def midway(importer, session, owner, monkeypatch):
    """Starts an export of 2,500 members, and has something happen once the first 1,000 are stored."""

    def start(happening):
        importer.load("members", "id\n" + "".join(f"m{n}\n" for n in range(2500)))
        path = owner.post(owner.home + "/members/export").location.removeprefix(owner.home)
        calls, cells = count(), exports._member_cells

        def interrupted(*given):
            for row in cells(*given):
                if next(calls) == 1500:
                    happening(path)
                yield row

        monkeypatch.setattr(exports, "_member_cells", interrupted)
        monkeypatch.setattr("engine.core.spreadsheets._ROWS_IN_PART", 1000)
        return path

    return start


def test_an_export_whose_worker_dies_is_written_again_whole(midway, session, owner):
    def die(_):
        raise SystemExit

    path = midway(die)
    with pytest.raises(SystemExit):
        run_jobs(session)
    assert "1,000 of 2,500 rows" in owner.page(path).text
    file = owner.home + path.replace("jobs", "exports")
    assert owner.get(file).status_code == 409
    run_jobs(session, utcnow() + 2 * SILENCE)
    assert owner.page(path).select("meta[http-equiv=refresh]"), "The download starts by itself."
    download = owner.get(file)
    assert sorted(row["id"] for row in table_of(download)) == sorted(f"m{n}" for n in range(2500))
    assert download.content_length == len(download.data)
    assert not owner.page(path).select("meta[http-equiv=refresh]"), "It does so only once."


def test_a_cancelled_export_keeps_no_file(midway, importer, session, owner):
    path = midway(lambda path: owner.post(f"{owner.home}{path}/cancel"))
    run_jobs(session)
    assert "was cancelled" in owner.page(path).text and importer.rows("export_parts", "number") == []


def test_an_erasure_ends_an_export_that_is_running(midway, importer, session, owner, api):
    path = midway(lambda _: api("DELETE /members/m7", status=204))
    run_jobs(session)
    assert "has been erased" in owner.page(path).text and importer.rows("export_parts", "number") == []


def test_an_export_is_deleted_after_an_hour(importer, session, owner):
    export(owner, session, "/members/export")
    for minutes, parts in ((59, [0]), (61, [])):
        exports.Export.delete_old(raw(session), utcnow() + timedelta(minutes=minutes))
        assert importer.rows("export_parts", "number") == parts


def test_an_export_with_unusable_filters_is_refused_at_once(importer, owner):
    assert owner.post(owner.home + "/members/export?segment=gone").status_code == 422
    assert owner.post(owner.home + "/journeys/export?workflow=gone").status_code == 404
    assert importer.rows("jobs", "id") == []
