"""The calls that `writes` times: those of the API, and the admin's own where it has no twin there."""

from datetime import timedelta
from io import BytesIO
from secrets import token_hex

from engine.classes.schedule import classes_on
from engine.content.layouts import layouts
from engine.core import raw, utcnow
from engine.workflows.recipes import recipes
from tests.bench.shapes import flow, visits

_WORDS = {"subject": "Hello", "body": "Hi {{ member.first_name }}, see you soon."}


def calls(session, home):
    """Yields each as its label, method, path and options, and is sent its response.

    Every round makes its own keys and takes other members, so that none finds its work done.
    """
    key = f"b{token_hex(4)}"
    members = raw(session).execute(
        """SELECT id, external_id FROM members m JOIN visit_totals v ON v.member_id = m.id
           WHERE external_id IS NOT NULL AND email IS NOT NULL AND unsubscribed_at IS NULL AND bounced_at IS NULL
           AND v.visits > 10 ORDER BY random() LIMIT 54"""
    )
    busy, ticked = [members.fetchone() for _ in range(4)], [id for id, _ in members]
    tomorrows = classes_on(session, utcnow().date() + timedelta(days=1))
    class_key = max((one for one in tomorrows if one.booked <= 500), key=lambda one: one.booked).key
    session.rollback()
    yield from _definitions(key)
    yield from _workflows(key, home, busy[0][1], ticked)
    yield from _one_member(key, home, *busy[0])
    yield from _many_members(key, home, ticked, class_key)
    yield from _campaigns(key)
    yield _api("merge two members", "POST", f"/members/{busy[1][1]}/merge", {"into": busy[2][1]})
    yield _api("keep two members apart", "POST", f"/members/{busy[2][1]}/distinct", {"from": busy[3][1]})
    yield _api("erase a member", "DELETE", f"/members/{busy[3][1]}")


def _api(label, method, path, body=None):
    return label, method, f"/api/v1{path}", {"json": body}


def _form(label, path, **fields):
    return label, "POST", path, {"data": fields}


def _definitions(key):
    bodies = {
        "field": {"type": "text", "name": key},
        "location": {"address": "1 Main Street"},
        "segment": {"name": key, "condition": visits(6, within={"days": 30})},
        "template": {"subject": "Hello", "blocks": layouts()["newsletter"].blocks},
        "page": {"headline": "Hello"},
    }
    for kind, body in bodies.items():
        yield _api(f"add a {kind}", "PUT", f"/{kind}s/{key}", body)
        if kind == "field":
            yield _api("change a field's type", "PUT", f"/fields/{key}", body | {"type": "number"})
        if kind == "segment":
            yield _api("change a segment", "PUT", f"/segments/{key}", body | {"condition": visits(3)})
        yield _api(f"delete a {kind}", "DELETE", f"/{kind}s/{key}")
    yield _api("change a location", "PUT", "/locations/Downtown", {"address": f"{key} Main Street"})
    yield _api("rename a location", "PUT", "/locations/Riverside", {"name": key})
    yield _api("rename a location", "PUT", f"/locations/{key}", {"name": "Riverside"})
    yield _api("change the brand", "PUT", "/brand", {"footer": key})
    yield _api("change the intro offer", "PUT", "/intro-offer", {"words": ["intro", key]})
    yield _api(
        "add a connection", "PUT", f"/connections/{key}", {"kind": "calcom", "signing_secret": key * 4}
    )
    yield _api("delete a connection", "DELETE", f"/connections/{key}")
    yield _api("retry a connection's notices", "POST", "/connections/waivers/retry")


def _workflows(key, home, member, ticked):
    own = f"/workflows/{key}"
    steps = {"type": "delay", "for": {"days": 1}}, {"type": "add_tag", "tag": key}
    yield _api("save a workflow", "PUT", own, flow("custom.go", *steps))
    yield _api("publish a new workflow", "POST", f"{own}/publish")
    yield _api("trigger a workflow", "POST", f"{own}/trigger", {"member": member})
    yield _form("enrol 50 members", f"{home}/members/ticked{own}", member=ticked)
    yield _api("deactivate a workflow", "POST", f"{own}/deactivate")
    for segment, body in recipes()["re-engagement"].segments.items():
        yield _api(None, "PUT", f"/segments/{segment}", body)
    for name in ("re-engagement", "birthday"):
        yield _api("save a workflow", "PUT", f"{own}-{name}", recipes()[name].document)
        yield _api(f"publish a new {name} workflow", "POST", f"{own}-{name}/publish")
        yield _api("deactivate a workflow", "POST", f"{own}-{name}/deactivate")
    busy = "/workflows/win-back"
    document = (yield _api(None, "GET", busy)).json["document"]
    yield _api("save a workflow", "PUT", busy, document | {"name": key})
    yield _api("publish a busy workflow", "POST", f"{busy}/publish")
    yield _api("pause a busy workflow", "POST", f"{busy}/pause")
    yield _api("resume a busy workflow", "POST", f"{busy}/resume")


def _one_member(key, home, id, member):
    own = f"/members/{member}"
    added = {"id": key, "email": f"{key}@example.com", "first_name": "Ana"}
    yield _api("add a member", "POST", "/members", added)
    yield _form(
        "add a member at the desk", f"{home}/members/new", first_name="Ana", email=f"a{key}@example.com"
    )
    yield _api("change a member", "PATCH", own, {"last_name": key, "email": f"b{key}@example.com"})
    yield _api("tag a member", "PUT", f"{own}/tags/{key}")
    yield _api("untag a member", "DELETE", f"{own}/tags/{key}")
    yield _api("unsubscribe", "POST", f"{own}/unsubscribe")
    yield _api("resubscribe", "POST", f"{own}/resubscribe", {"reason": "They asked"})
    yield _api("stop texts", "POST", f"{own}/stop-texts")
    yield _api("write to a member", "POST", f"{own}/messages", {"channel": "email", **_WORDS})
    yield _form("add a note", f"{home}/members/{id}/notes", text="Prefers mornings")
    task = (yield _api("add a task", "POST", f"{own}/tasks", {"text": "Call"})).json["id"]
    yield _api("finish a task", "POST", f"/tasks/{task}/finish", {})
    yield _api("export a member", "GET", f"{own}/export")


def _many_members(key, home, ticked, class_key):
    yield _form("tag 50 members", f"{home}/members/ticked/tag", member=ticked, tag=key)
    yield _form("message 50 members", f"{home}/members/ticked/message", member=ticked, **_WORDS)
    yield _api("message a class", "POST", f"/classes/{class_key}/messages", {"id": key, **_WORDS})
    yield _form("export the money page", f"{home}/money/export?period=all")


def _campaigns(key):
    own, later = f"/campaigns/{key}", (utcnow() + timedelta(days=30)).isoformat()
    yield _api("save a campaign", "PUT", own, {"channel": "email", **_WORDS})
    yield _api("schedule a campaign", "POST", f"{own}/send", {"at": later})
    yield _api("cancel a campaign", "POST", f"{own}/cancel")


def job_starts(home):
    """Each call that queues a job, which is then timed apart."""
    year = {"from": f"{utcnow() - timedelta(days=365):%F}", "to": f"{utcnow():%F}"}
    rows = "".join(f"{token_hex(4)}@example.com,Ana\n" for _ in range(1000))
    file = BytesIO(f"email,first name\n{rows}".encode()), "members.csv"
    for listing in ("members", "messages", "journeys"):
        yield _form(f"export {listing}", f"{home}/{listing}/export")
    yield _form("export leads", f"{home}/groups/leads/export")
    yield _form("check a file of 1,000 members", f"{home}/imports", kind="members", file=file)
    yield _api("backtest a year", "POST", "/workflows/no-show/backtest", year)
    yield _api("search for suggestions", "POST", "/suggestions/search")
