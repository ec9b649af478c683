"""What `pages` asks for: every GET route, their filters, the counts, and each action of the editor."""

import json
import re
from functools import partial
from itertools import count

from bs4 import BeautifulSoup

from engine.content.layouts import layouts
from tests.bench.page_figures import figure_lists
from tests.bench.page_samples import LONG
from tests.bench.shapes import visits
from webapp.app import create_app

PAGES, EDITOR, API, COUNTS = "pages", "editor actions", "API reads", "counts"
# Files, and the pages that exist only until there is a studio or partway through a sign-in or its set-up.
_NOT_TIMED = {"static", "joining.first_studio", "sign_in.code", "two_step.set_up"}
_SEGMENTS = [f"segment={key}" for key in ("regulars", "slipping-away", "new-this-month")]
_MEMBERS = ["", "tag=student", "tag=nobody", "status=subscribed", "status=bounced"]
_SORTS = [
    f"sort={sort}{more}"
    for sort in ("name", "most_visits", "fewest_visits", "last_visit", "longest_away")
    for more in ("", "&tag=student", "&tag=nobody")
]
_SEARCHES = [f"q={words}" for words in ("a", "maya", "maya+nov", "zzz", "example.com", "555")]
_MESSAGES = ["", "status=sent", "status=failed", "status=queued", "channel=email", "channel=sms"]
# Query strings, for the routes that are not asked for plainly.
_QUERIES = {
    "members.index": [*_MEMBERS, *_SEGMENTS, *_SEARCHES, *_SORTS, "location=Riverside", "location=Nowhere"],
    **{
        f"ticked_members.{name}": ["{ticked}"]
        for name in ("tag", "choose_workflow", "enrol", "message", "reach")
    },
    "members.count": [*_MEMBERS, *_SEGMENTS],
    "merging.compare": ["", "q=maya", "into={other_member_id}"],
    "members.why": ["", "workflow=no-show"],
    "members.records": ["kind=booking", "kind=order"],
    "events.index": ["", "type=booking.attended", "type=member.unsubscribed", "q=unknown"],
    "messages.index": [*_MESSAGES, "q=nobody@example.com", "q=maya+nov", "q=(617)+555-0112"],
    "suppressions.index": ["", "q=(617)+555-0112"],
    "notices.index": ["", "status=failed", "status=ignored"],
    "api_connections.list_notices": ["", "status=failed"],
    "conversations.index": ["", "show=mine", "show=review", "show=all"],
    "conversations.show": ["", "q=maya"],
    "leads.index": ["", "days=365", "days=365&show=sources", "show=new&location=Riverside"],
    "at_risk.index": ["", "location=Riverside"],
    "api_leads.list_leads": ["", "stage=new"],
    "tasks.choose_member": ["", "q=maya"],
    "api_tasks.list_tasks": ["", "status=done"],
    "tasks.index": ["", "show=done", "location=Riverside"],
    "money.show": ["", "period=all", "period=30-days&location=Riverside"],
    "results.show": ["", "by=week", "by=month"],
    "rehearsal.show": ["", "q=maya", "member={member_id}"],
    "imports.enrol": ["workflow=welcome-series"],
    "locations.edit": ["key=downtown"],
    "api_uses.list_uses": ["kind=location&key=downtown", "kind=segment&key=regulars"],
    "message_links.click": ["to=https://example.com"],
    "api_members.list_members": [*_MEMBERS, *_SEGMENTS, "email=nobody@example.com"],
    "api_messages.list_messages": [*_MESSAGES, "member={member_id}"],
    "api_journeys.list_workflow_journeys": ["", "status=waiting", "status=completed", "status=errored"],
}
# Routes that take a workflow are asked about each of these.
_WORKFLOWS = ("no-show", "win-back", "class-reminder", LONG)
_OF_ONE_WORKFLOW = re.compile(r"backtest_id|/enrolment|/ticked/")
# What counts the members who meet a condition. A list's `total` is such a count.
_COUNTING = re.compile(r"/count\b|/campaigns/.*/(forecast|report)|/api/.*/audience|/enrol|/api/.*segment=")
_CONDITIONS = {
    "a field": {"field": "member.first_name", "operator": "eq", "value": "Maya"},
    "falling attendance": {"field": "member.recent_visits_percent", "operator": "lte", "value": 50},
    "favourite class": {"field": "member.favourite_class", "operator": "eq", "value": "Spin"},
    "no-shows": {"field": "no_shows.count", "operator": "gte", "value": 2},
    "no-shows in 30 days": {
        "field": "no_shows.count",
        "operator": "gte",
        "value": 2,
        "filters": {"within": {"days": 30}},
    },
    "visits in 30 days": visits(6, within={"days": 30}),
    "last visit": {"field": "member.last_visit_at", "operator": "within_last", "value": {"days": 21}},
    "visits and spending": {"and": [visits(3), {"field": "orders.sum", "operator": "gt", "value": 200}]},
}


def requests(client, samples):
    """Each as its kind, its label and a function that makes it."""
    home = f"/s/{samples['studio_slug']}"
    for path in dict.fromkeys([*_paths(samples), *_behind_numbers(client, home)]):
        kind = COUNTS if _COUNTING.search(path) else API if path.startswith("/api/v1") else PAGES
        kind = EDITOR if re.search(r"/workflows/.*/(edit|publish)", path) else kind
        yield kind, re.sub(r"[\w.-]{36,}", "ID", path.removeprefix(home)), partial(client.get, path)
    for name, condition in _CONDITIONS.items():
        by_api = partial(client.post, "/api/v1/members/count", json={"if": condition})
        yield COUNTS, f"POST /api/v1/members/count: {name}", by_api
        in_editor = partial(client.post, f"{home}/builders/count", data={"counted": json.dumps(condition)})
        yield COUNTS, f"POST /builders/count: {name}", in_editor
    text = {"subject": "Hello", "body": "Hi {{ member.first_name }}"}
    yield EDITOR, "preview", partial(client.post, f"{home}/builders/composer?channel=email", data=text)
    blocks, typed = layouts()["newsletter"].blocks, count()
    opened = {"subject": "Hello", "blocks": json.dumps(blocks)}
    yield EDITOR, "designer: open", partial(client.post, f"{home}/designer?channel=email", data=opened)

    def type_in_designer():
        edited = {"type": "text", "text": {"markdown": f"<p>{{{{ Last name }}}} <b>{next(typed)}</b></p>"}}
        design = json.dumps({"subject": "Hello", "blocks": [*blocks, edited]})
        return client.post(f"{home}/designer/preview?channel=email", data={"design": design})

    def type_in_largest_design():
        words = "<p>{{ First name }}, come to <b>class</b> and bring a friend.</p>" * 3
        texts = [f"{words}<p>{number or next(typed)}</p>" for number in range(100)]
        design = {
            "subject": "Hello",
            "blocks": [{"type": "text", "text": {"markdown": one}} for one in texts],
        }
        return client.post(f"{home}/designer/preview?channel=email", data={"design": json.dumps(design)})

    yield EDITOR, "designer: type", type_in_designer
    yield EDITOR, "designer: type, in 100 blocks", type_in_largest_design
    for key, step in (("no-show", "on-us"), (LONG, "email-12")):
        yield from _edits(client, f"{home}/workflows/{key}/edit", key, step, text)


def _paths(samples):
    for rule in create_app().url_map.iter_rules():
        if "GET" not in rule.methods or rule.endpoint in _NOT_TIMED:
            continue
        values = {name: _sample(samples, rule, name) for name in rule.arguments - set(rule.defaults or ())}
        for query in _QUERIES.get(rule.endpoint, [""]):
            of_each = "workflow_key" in values and not _OF_ONE_WORKFLOW.search(rule.rule)
            for key in _WORKFLOWS if of_each else _WORKFLOWS[:1]:
                path = rule.build(values | {"workflow_key": key}, append_unknown=False)[1]
                yield f"{path}?{query.format_map(samples)}".rstrip("?")


def _behind_numbers(client, home):
    yield from figure_lists(client, home)
    for key in _WORKFLOWS:
        overview = BeautifulSoup(client.get(f"{home}/workflows/{key}").text, "html.parser")
        yield from (link["href"] for link in overview.select("a.count, a.stat"))
    money = BeautifulSoup(client.get(f"{home}/money").text, "html.parser")
    ends = ".followed tr:is(:first-child, :last-child) .numeric a"
    yield from (link["href"] for link in money.select(f"a.stat, {ends}"))


def _sample(samples, rule, argument):
    for name in (f"{rule.endpoint}:{argument}", f"{rule.endpoint.partition('.')[0]}:{argument}", argument):
        if name in samples:
            return samples[name]
    raise SystemExit(f"{rule} cannot be timed: add “{argument}” to tests/bench/page_samples.py.")


def _edits(client, url, key, step, text):
    """Each is timed with the undo that follows it left out, so that the draft keeps its size."""
    latest, typed = client.get(url), count()

    def post(edit, **fields):
        nonlocal latest
        revision = re.search(r'name="revision" value="(\d+)"', latest.text)[1]
        data = {"edit": edit, "revision": revision, "step": step, "selected": step, **fields}
        latest = client.post(url, data=data).raise_for_status()
        return latest

    def undone(edit, **fields):
        response = post(edit, **fields)
        post("undo")
        return response

    actions = {
        "open a step": partial(client.get, f"{url}/panel?step={step}"),
        "type": lambda: undone("update", **text | {"subject": f"Hello {next(typed)}"}),
        "add": partial(undone, "add", type="split"),
        "move": partial(undone, "move"),
        "duplicate": partial(undone, "duplicate"),
        "delete": partial(undone, "delete"),
        "add an exit rule": partial(undone, "add-exit-rule"),
        "redo": partial(undone, "redo"),
        "undo": lambda: post("redo") and post("undo"),
    }
    for name, action in actions.items():
        yield EDITOR, f"{key}: {name}", action
