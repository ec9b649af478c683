"""Signed-in test clients, a live server and a browser. Loaded as a plugin by `tests/conftest.py`."""

import shutil
import threading
import uuid
from functools import cache
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from flask.testing import FlaskClient
from itsdangerous import URLSafeTimedSerializer
from playwright.sync_api import expect, sync_playwright
from sqlalchemy.orm import Session
from werkzeug.serving import WSGIRequestHandler, make_server

from engine.models import User
from engine.services.accounts.studios import create_studio
from engine.services.accounts.team import add_teammate
from engine.services.accounts.tokens import Purpose, issue_token
from engine.services.accounts.users import hash_password

PASSWORD = "correct horse battery"
AXE = Path(__file__).parent.parent / "vendor/axe-core/axe.min.js"
# The first has no window of its own to draw, and takes far less processor time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_hashed = cache(hash_password)


class Client(FlaskClient):
    """Sends the CSRF token with each request. `home` is its studio's address, with no final slash."""

    user = studio = home = None

    @classmethod
    def visiting(cls, app):
        client = cls(app, app.response_class, use_cookies=True)
        with client.session_transaction() as cookie:
            cookie["csrf_token"] = token = uuid.uuid4().hex
        signer = URLSafeTimedSerializer(app.secret_key, salt="wtf-csrf-token")
        client.environ_base["HTTP_X_CSRFTOKEN"] = signer.dumps(token)
        # An address of its own, so that tests do not throttle each other.
        client.environ_base["REMOTE_ADDR"] = f"2001:db8::{token[:4]}:{token[4:8]}"
        return client

    def page(self, path):
        """The parsed page at a path under `home`, which must answer 200."""
        response = self.get(self.home + path)
        assert response.status_code == 200, f"{path} answered {response.status}"
        return parsed(response)


def parsed(response):
    return BeautifulSoup(response.text, "html.parser")


def unique_email():
    return f"{uuid.uuid4().hex[:12]}@example.com"


def new_user(session, name):
    user = User(email=unique_email(), name=name, password_hash=_hashed(PASSWORD))
    session.add(user)
    session.flush()
    return user


def join(app, session, studio, role, name):
    """A client signed in as a new member of the team of the studio that `session` is scoped to."""
    user = new_user(session, name)
    add_teammate(session, user, role)
    client = Client.visiting(app)
    with client.session_transaction() as cookie:
        cookie["sign_in"] = issue_token(session, Purpose.SIGN_IN, user.id)
    session.commit()
    client.user, client.studio, client.home = user, studio, f"/s/{studio.slug}"
    return client


@pytest.fixture
def visitor(app):
    return Client.visiting(app)


@pytest.fixture
def owner(app, session, studio):
    return join(app, session, studio, "owner", "Olivia Owner")


@pytest.fixture
def admin(app, session, studio):
    return join(app, session, studio, "admin", "Adam Admin")


@pytest.fixture
def staff(app, session, studio):
    return join(app, session, studio, "staff", "Sam Staff")


@pytest.fixture
def outsider(app, database):
    """The owner of another studio."""
    with Session(database, expire_on_commit=False) as session:
        studio = create_studio(
            session,
            f"other-{uuid.uuid4().hex[:12]}",
            "Europe/London",
            name="Iron Gym",
            address="3 Forge Road, Leeds",
        )
        return join(app, session, studio, "owner", "Oscar Outsider")


@pytest.fixture(scope="session")
def live_server(app):
    """The address of the app, served from a thread of this process. No workers run."""

    class Quiet(WSGIRequestHandler):
        def log_request(self, *_):
            pass

    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture(scope="module")
def browser():
    """Closed after each module: while Playwright runs, its thread cannot start another event loop."""
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, BROWSERS)), None)
        if not path and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("Chromium is not installed.")
        expect.set_options(timeout=20_000)
        with playwright.chromium.launch(executable_path=path) as browser:
            yield browser


@pytest.fixture
def open_page(browser, live_server):
    """Opens a browser as a client, or signed out. Script errors and CSP violations fail the test."""
    contexts, faults = [], []

    def note(message):
        # Browsers and htmx log every refusal, including those a page handles.
        refusal = any(text in message.text for text in ("status of 4", "Error Code 4"))
        missing_asset = "/static/" in message.location.get("url", "") and "status of 404" in message.text
        # htmx also logs a request that newer typing replaced. One that failed logs htmx:sendError too.
        replaced = message.text.startswith(("htmx:sendAbort", "htmx:afterRequest"))
        if message.type == "error" and not replaced and (missing_asset or not refusal):
            faults.append(f"{message.text} ({message.location.get('url')})")

    def open_page(client=None, **options):
        base_url = f"{live_server}{client.home}/" if client else live_server
        context = browser.new_context(base_url=base_url, reduced_motion="reduce", **options)
        contexts.append(context)
        if client:
            cookie = client.get_cookie("regulars")
            context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server}])
        page = context.new_page()
        page.faults = faults  # for a test that causes one on purpose to clear
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        return page

    yield open_page
    seen = list(faults)
    for context in contexts:
        context.close()
    assert not seen


@pytest.fixture
def page(open_page, owner):
    """The owner's browser. Relative addresses start at the studio: `page.goto("members")`."""
    return open_page(owner)


def assert_accessible(page):
    """axe-core finds nothing serious, and nothing is off the side of the screen."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    results = page.evaluate("axe.run({resultTypes: ['violations'], iframes: false, preload: false})")
    serious = [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in results["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not serious, serious
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "The page scrolls sideways."
    assert not off_screen(page)


def off_screen(page):
    """The text and controls that can be seen only by scrolling sideways, or not at all."""
    return page.evaluate((Path(__file__).parent / "off_screen.js").read_text())
