"""Walks every route of the application, so a new one is checked without a test of its own."""

import re
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import pytest
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.models import Member, scope_to
from engine.services.accounts.api_keys import create_api_key
from engine.services.accounts.staff_locations import set_locations
from tests.support.admin import parsed
from tests.support.locations import downtown_staff
from tests.support.routes import CONSTANTS, MARK, OPEN, SAMPLES, STAFF_MAY_POST
from webapp.access import Access, declared_access
from webapp.app import create_app
from webapp.location_access import OPEN_TO_LIMITED

ROLES = (Access.STAFF, Access.ADMIN, Access.OWNER)
ANYONE = (Access.PUBLIC, Access.VISITOR)
CSRF_TOKEN = re.compile(r"[\w-]{40,}\.[\w-]+\.[\w-]+")


@dataclass
class Route:
    rule: object
    method: str
    access: Access | None

    def __str__(self):
        return f"{self.method} {self.rule} ({self.rule.endpoint})"

    @property
    def names(self):
        return [self.rule.endpoint, self.rule.endpoint.rpartition(".")[0]]

    @property
    def arguments(self):
        """Each URL argument, with the name under which `routes.py` lists it."""
        found = {}
        for argument in self.rule.arguments - {"studio_slug", *(self.rule.defaults or ())}:
            names = [*(f"{name}:{argument}" for name in self.names), argument]
            found[argument] = next((name for name in names if name in SAMPLES or name in CONSTANTS), None)
            assert found[argument], f"{self}: list “{argument}” in tests/support/routes.py."
        return found

    @property
    def names_an_object(self):
        return any(name in SAMPLES for name in self.arguments.values())


@pytest.fixture
def routes(app):
    def having(*levels):
        every = [
            Route(rule, method, declared_access(app.view_functions[rule.endpoint]))
            for rule in app.url_map.iter_rules()
            if rule.endpoint != "static"
            for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
        ]
        return [route for route in every if not levels or route.access in levels]

    return having


@pytest.fixture
def call(session, studio):
    """Calls a route in the studio with that slug, naming the objects of `studio`."""

    @cache
    def sample(name):
        value = SAMPLES[name](session, sample) if name in SAMPLES else CONSTANTS[name]
        session.commit()
        return value

    def call(client, route, slug=studio.slug, **options):
        values = {argument: sample(name) for argument, name in route.arguments.items()}
        path = route.rule.build(values | {"studio_slug": slug}, append_unknown=False)[1]
        with client.open(path, method=route.method, **options) as response:
            response.get_data()
            return response

    for name in SAMPLES:
        sample(name)
    return call


def with_key(client, database):
    with Session(database) as session:
        scope_to(session, client.studio.id)
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {create_api_key(session, 'Test', 'Test')}"
        session.commit()
    return client


def test_every_route_declares_access_that_fits_its_address(routes):
    for route in routes():
        assert route.access, f"{route} declares no access."
        assert (route.access in ROLES) == ("studio_slug" in route.rule.arguments), route
        if route.access in ANYONE:
            assert OPEN & {*route.names}, f"{route} is open to anyone. If that is meant, list it in OPEN."


def test_a_route_that_declares_nothing_is_refused(database):
    app = create_app()
    app.add_url_rule("/forgotten", "forgotten", lambda: "secret")
    assert app.test_client().get("/forgotten").status_code == 403


def test_a_visitor_is_asked_to_sign_in(routes, call, visitor):
    for route in routes(*ROLES, Access.OPERATOR, Access.SIGNED_IN):
        response = call(visitor, route)
        assert response.status_code == 303 and response.location.startswith("/sign-in"), route


def test_the_api_takes_a_key_and_not_a_sign_in(routes, call, owner):
    for route in routes(Access.API_KEY):
        assert call(owner, route).status_code == 401, route


def test_staff_edit_no_workflow_or_setting(routes, call, staff):
    for route in routes(Access.STAFF):
        if route.method != "GET":
            assert STAFF_MAY_POST & {*route.names}, f"{route} lets staff write. See STAFF_MAY_POST."
    for route in routes(Access.ADMIN, Access.OWNER):
        assert call(staff, route).status_code == 403, route


def test_an_admin_is_no_owner_and_an_owner_no_operator(routes, call, admin, owner):
    for client, level in ((admin, Access.OWNER), (owner, Access.OPERATOR)):
        for route in routes(level):
            assert call(client, route).status_code == 403, route


def test_nothing_is_written_without_the_csrf_token(routes, call, owner):
    del owner.environ_base["HTTP_X_CSRFTOKEN"]
    for route in routes(*ROLES, Access.SIGNED_IN, Access.VISITOR):
        if route.method != "GET":
            assert call(owner, route).status_code == 400, route


def test_a_studio_that_requires_a_second_factor_opens_nothing_without_one(
    routes, call, owner, session, studio
):
    studio.requires_second_factor = True
    session.commit()
    for route in routes(*ROLES):
        response = call(owner, route, headers={} if route.method == "GET" else {"HX-Request": "true"})
        assert response.location == "/account/two-step" or "sign-in is now required" in response.text, route


def test_an_outsider_cannot_enter_the_studio(routes, call, outsider):
    for route in routes(*ROLES):
        assert call(outsider, route).status_code == 404, route


def test_no_route_serves_another_studios_object(routes, call, outsider, database):
    with_key(outsider, database)
    for route in routes(*ROLES, Access.API_KEY):
        if route.method == "GET" or route.names_an_object:
            response = call(outsider, route, outsider.studio.slug)
            assert MARK.encode() not in response.data, f"{route} shows another studio's data."
            assert response.status_code < 500, route
            if route.names_an_object:
                # An empty body may be refused before the object is looked up.
                refusals = (404,) if route.method == "GET" else (400, 404, 415, 422)
                assert response.status_code in refusals, route


def test_the_samples_are_found_in_their_own_studio(routes, call, owner, database):
    """Otherwise the test above would pass on any address."""
    with_key(owner, database)
    for route in routes(*ROLES, Access.API_KEY):
        if route.method == "GET":
            status = call(owner, route).status_code
            assert status < 500 and not (route.names_an_object and status == 404), route


@pytest.fixture
def limited(app, session, studio, call):
    """Staff of Downtown, in a studio whose members are all of Uptown."""
    client = downtown_staff(app, session, studio)
    session.execute(update(Member).values(home_location="Uptown", joined_at=utcnow()))
    session.commit()
    return client


def is_open_to_limited(route):
    return route.access is Access.STAFF and OPEN_TO_LIMITED & {*route.names}


def test_staff_of_a_location_open_only_the_listed_pages(routes, call, limited):
    assert not OPEN_TO_LIMITED - {name for route in routes(Access.STAFF) for name in route.names}
    for route in routes(Access.STAFF):
        if not is_open_to_limited(route):
            assert call(limited, route).status_code == 403, route


def test_to_staff_of_a_location_the_members_of_another_might_not_exist(routes, call, limited, session):
    """Every answer, with its lists, counts and search results, is the same once those members are deleted."""

    ticked = "&".join(f"member={member_id}" for member_id in session.scalars(select(Member.id)))

    def answers():
        found = {}
        for route in filter(is_open_to_limited, routes()):
            for query in ("", f"q={MARK}&location=Uptown&{ticked}") if route.method == "GET" else [""]:
                if route.method == "GET" or route.names_an_object:
                    response = call(limited, route, query_string=query)
                    assert response.status_code < 500, route
                    found[str(route), query] = response.status_code, CSRF_TOKEN.sub("", response.text)
        return found

    before = answers()
    assert session.execute(delete(Member)).rowcount
    session.commit()
    for asked, answer in answers().items():
        assert before[asked] == answer, f"{asked} shows something of another location."


def test_staff_of_a_location_can_use_their_pages_and_follow_every_link(routes, call, limited, session, app):
    session.execute(update(Member).values(home_location="Downtown"))
    set_locations(session, limited.user.id, ["downtown", "uptown"])  # the sample class is at Uptown
    session.commit()
    open_routes, addresses = list(filter(is_open_to_limited, routes())), app.url_map.bind("localhost")
    allowed = {route.rule.endpoint for route in [*open_routes, *routes(*ANYONE, Access.SIGNED_IN)]}
    for route in sorted(open_routes, key=lambda route: route.method != "GET"):
        response = call(limited, route)
        assert response.status_code < 500 and response.status_code != 403, route
        if route.method == "GET":
            assert response.status_code != 404, route
            if response.mimetype.startswith("image/"):
                continue
            for link in parsed(response).select("a[href^='/s/'], [hx-get^='/s/']"):
                path = urlsplit(link.get("hx-get") or link["href"]).path
                assert addresses.match(path)[0] in allowed, f"{route} links to {path}. See `may_open`."
