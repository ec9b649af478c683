"""One real installation behind the manual's Caddy set-up: slow clients, stuck intake, and the proxy."""

import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from http.client import HTTPConnection, HTTPResponse
from uuid import uuid4

import httpx
import psycopg
import pytest
from sqlalchemy.orm import Session

from engine.core import connect, utcnow
from engine.models import ExportPart, Studio, scope_to
from engine.services.accounts.api_keys import create_api_key
from engine.services.accounts.team import add_teammate
from engine.services.accounts.tokens import digest
from tests.support.admin import PASSWORD, new_user
from tests.support.caddy import Caddy, documented_block
from tests.support.installation import CHECKOUT, POSTAL_ADDRESS, Installation, free_port, wait_until
from tests.support.provider_server import SECRET, signed_by_twilio
from tests.support.routes import finished_export
from tests.support.system_programs import find_program

CSRF_TOKEN = re.compile(r'name="csrf_token"[^>]* value="([^"]+)"')
PART, PARTS = b"0123456789abcdef" * 2**14, 48  # far more than the kernel's buffers hold


@pytest.fixture(scope="module")
def regulars():
    find_program("caddy")
    port = free_port()
    with Installation(PUBLIC_URL=f"https://localhost:{port}", WORKERS="1", TWILIO_URL="unset://") as regulars:
        with Caddy(regulars.directory, port).in_front_of(regulars.start().port) as regulars.caddy:
            regulars.database = connect(regulars.database_url)
            yield regulars
        regulars.database.dispose()


class Tenant:
    """A new studio, its owner and its API key."""

    def __init__(self, regulars):
        self.regulars, self.slug = regulars, f"studio-{uuid4().hex[:8]}"
        with Session(regulars.database, expire_on_commit=False) as session:
            session.add(
                studio := Studio(slug=self.slug, name="Lotus", timezone="UTC", address=POSTAL_ADDRESS)
            )
            session.flush()
            scope_to(session, studio.id)
            add_teammate(session, owner := new_user(session, "Olive"), "owner")
            self.id, self.email, self.key = studio.id, owner.email, create_api_key(session, "Desk", "Olive")
            session.commit()
        self.api = regulars.api(self.key)

    def sign_in(self, address="127.0.0.1", password=PASSWORD, **options):
        browser = self.regulars.caddy.client(address, **options)
        browser.headers["X-CSRFToken"] = CSRF_TOKEN.search(browser.get("/sign-in").text)[1]
        browser.post("/sign-in", data={"email": self.email, "password": password})
        browser.headers["X-CSRFToken"] = CSRF_TOKEN.search(
            browser.get("/account", follow_redirects=True).text
        )[1]
        return browser

    def large_export(self):
        with Session(self.regulars.database, expire_on_commit=False) as session:
            scope_to(session, self.id)
            job = finished_export(session)
            job.data = {**job.data, "size": len(PART) * PARTS}
            session.add_all(ExportPart(job_id=job.id, number=number, data=PART) for number in range(PARTS))
            session.commit()
        return f"/s/{self.slug}/exports/{job.id}"


@pytest.fixture(scope="module")
def lotus(regulars):
    return Tenant(regulars)


@pytest.fixture(scope="module")
def browser(lotus):
    with closing(lotus.sign_in()) as browser:
        yield browser


def tagged():
    return {"id": uuid4().hex, "type": "tag.added", "member": {"id": "m1"}, "tag": "vip"}


def begin(regulars, text, through_caddy=False):
    """A connection that has sent the text, and has little room for an answer."""
    client = socket.socket()
    client.settimeout(30)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    client.connect(("127.0.0.1", regulars.caddy.port if through_caddy else regulars.port))
    if through_caddy:
        client = regulars.caddy.tls().wrap_socket(client, server_hostname="localhost")
    client.sendall(text.encode())
    return client


def head(request, **headers):
    lines = (f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"{request} HTTP/1.1\r\nHost: localhost\r\n{''.join(lines)}\r\n"


def answer_on(client):
    (answer := HTTPResponse(client)).begin()
    return answer


def assert_prompt(regulars, tenant):
    for client in (regulars.caddy.client(), httpx.Client(base_url=regulars.url, trust_env=False)):
        with client:
            event = client.post("/api/v1/events", json=tagged(), headers=tenant.api.headers)
            health = client.get("/healthz")
        assert (event.status_code, health.status_code) == (202, 200)
        assert max(event.elapsed, health.elapsed) < timedelta(seconds=2)


@contextmanager
def locked(regulars, statement, parameters=None):
    with psycopg.connect(regulars.database_url) as connection:
        connection.execute(statement, parameters)
        yield


def waiting_for_locks(regulars):
    return regulars.sql("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]


def test_stalled_clients_keep_nobody_waiting_and_may_still_finish(regulars, lotus, browser):
    assert_prompt(regulars, lotus)
    unfinished = head("POST /api/v1/events", Authorization=f"Bearer {lotus.key}", Content_Length=9) + "["
    download = head(f"GET {lotus.large_export()}", Cookie=f"regulars={browser.cookies['regulars']}")
    with ExitStack() as stack:
        bodies, downloads = [], []
        for through_caddy, many in ((False, 100), (True, 20)):
            for _ in range(many):
                for text in ("", "POST /api/v1/events HTTP/1.1\r\nHo", unfinished):
                    client = stack.enter_context(begin(regulars, text, through_caddy))
            bodies.append(client)
            downloads += [stack.enter_context(begin(regulars, download, through_caddy)) for _ in range(8)]
        answers = [answer_on(client) for client in downloads]
        assert_prompt(regulars, lotus)
        assert browser.get(f"/s/{lotus.slug}/members").status_code == 200
        for client in bodies:
            client.sendall(b"       ]")
            assert answer_on(client).status == 202
        assert answers[0].read() == answers[-1].read() == PART * PARTS


def test_slow_requests_keep_no_event_waiting(regulars, lotus, browser):
    other = Tenant(regulars)
    lotus.api.post("/events", json=tagged())
    [(member_id,)] = regulars.sql("SELECT id FROM members WHERE studio_id = %s LIMIT 1", [lotus.id])
    with ThreadPoolExecutor(36) as pool:
        # Exports wait for a table, and the other studio's events for a row.
        stuck_key = "SELECT FROM api_keys WHERE studio_id = %s FOR UPDATE", [other.id]
        with locked(regulars, "LOCK audit_entries"), locked(regulars, *stuck_key):
            slow = [
                pool.submit(browser.get, f"/s/{lotus.slug}/members/{member_id}/export") for _ in range(12)
            ]
            slow += [pool.submit(other.api.get, "/members") for _ in range(12)]
            slow += [pool.submit(other.api.post, "/events", json=tagged()) for _ in range(12)]
            wait_until(lambda: waiting_for_locks(regulars) >= 10)
            assert_prompt(regulars, lotus)
        assert [request.result().status_code for request in slow] == [200] * 24 + [202] * 12


def test_a_slow_upload_arrives_whole_and_one_too_large_is_refused_unread(regulars, lotus, browser):
    file = b"email,notes\n" + b"".join(b"m%d@example.com,%s\n" % (n, b"x" * 9000) for n in range(2000))
    assert len(file) > 16 * 2**20  # the limit of other routes
    request = browser.build_request(
        "POST", f"/s/{lotus.slug}/imports", data={"kind": "members"}, files={"file": ("all.csv", file)}
    )
    body = request.read()

    def slowly():
        for start in range(0, len(body), 2**22):
            time.sleep(0.05)
            yield body[start : start + 2**22]

    uploaded = browser.post(
        request.url, content=slowly(), headers={"Content-Type": request.headers["Content-Type"]}
    )
    assert uploaded.status_code == 303
    assert regulars.sql("SELECT count(*) FROM imports WHERE studio_id = %s", [lotus.id]) == [(1,)]

    for content in (body, iter([body])):  # with its length, and in chunks
        assert (
            lotus.api.post("/events", content=content).json()["detail"] == "The request is larger than 16 MB."
        )
    announced = head("POST /api/v1/events", Authorization=f"Bearer {lotus.key}", Content_Length=10**12)
    with begin(regulars, announced) as client:
        assert answer_on(client).status == 413


def test_clients_with_habits_of_their_own_are_understood(regulars, lotus):
    def event(**headers):
        body = httpx.Request("POST", regulars.url, json=tagged() | {"member": {"id": "a/b é"}}).content
        request = head(
            "POST /api/v1/events", Authorization=f"Bearer {lotus.key}", Content_Length=len(body), **headers
        )
        return request, body.decode()

    with begin(regulars, "".join(event())) as client:  # one that says at once that it has no more to send
        client.shutdown(socket.SHUT_WR)
        assert answer_on(client).status == 202
    with begin(regulars, "".join(event(Connection="Upgrade", Upgrade="h2c"))) as client:  # Java's
        assert answer_on(client).status == 202
    request, body = event(Expect="100-continue")
    with begin(regulars, request) as client:
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(body.encode())
        assert answer_on(client).status == 202
    assert lotus.api.get("/members/a%2Fb%20%C3%A9").json()["id"] == "a/b é"
    with closing(HTTPConnection("127.0.0.1", regulars.port)) as connection:
        for method in ("HEAD", "GET"):
            connection.request(method, "/healthz")
            assert bool(connection.getresponse().read()) == (method == "GET")


def test_twilios_signature_is_checked_through_the_proxy(regulars, lotus):
    settings = {
        "kind": "twilio",
        "account_sid": "AC" + "0" * 32,
        "auth_token": SECRET,
        "from": "+12025550100",
    }
    url = lotus.api.put("/providers/sms", json=settings).json()["hook_url"]
    assert url.startswith(regulars.caddy.url)
    signed = signed_by_twilio(url, {"MessageSid": "SM1", "From": "+12025550142", "Body": "À bientôt & merci"})
    with regulars.caddy.client() as twilio:
        assert twilio.post(url, **signed).status_code == 200
        assert (
            twilio.post(url, data=signed["data"] | {"Body": "STOP"}, headers=signed["headers"]).status_code
            == 403
        )
    assert regulars.sql("SELECT body FROM replies") == [("À bientôt & merci",)]


def test_the_proxy_tells_the_clients_address_and_the_client_cannot(regulars, lotus, browser):
    claims = {"X-Forwarded-For": "127.0.0.9", "X_Forwarded_For": "127.0.0.9"}
    lotus.sign_in("127.0.0.2", "a wrong password", headers=claims).close()
    counted = {row[0] for row in regulars.sql("SELECT digest FROM throttles WHERE attempts > 0")}
    assert [n for n in (1, 2, 9) if digest(f"password from 127.0.0.{n}") in counted] == [2]
    assert all(cookie.secure for cookie in browser.cookies.jar)


def test_no_event_is_refused_while_the_web_server_restarts(regulars, lotus):
    [master] = regulars.children("gunicorn: master")
    with regulars.caddy.client(headers=lotus.api.headers) as client, begin(regulars, "GET / HT"):
        master.terminate()
        while True:
            answer = client.post("/api/v1/events", json=tagged())
            assert answer.status_code == 202
            if not master.is_running():
                break
    assert answer.elapsed < timedelta(seconds=5)  # the stalled client did not hold up the restart


def test_members_who_checked_in_while_intake_was_stuck_are_not_no_shows(regulars):
    studio = Tenant(regulars)
    missed = {"type": "send_email", "subject": "We missed you", "body": "Come back"}
    wait = {"type": "wait_for", "event": "booking.attended", "same_record": True, "anchor": "starts_at"}
    steps = [wait | {"max_wait": {"seconds": 0}, "else": [missed]}]
    studio.api.put(
        "/workflows/main", json={"entry": "once", "trigger": {"event": "booking.created"}, "steps": steps}
    )
    assert studio.api.post("/workflows/main/publish").status_code == 200
    # Just after a trial request, so that none is under way when intake gets stuck.
    wait_until(
        lambda: regulars.sql("SELECT 1 FROM intake_periods WHERE now() - seen_at BETWEEN '0' AND '3 s'")
    )
    starts_at = utcnow() + timedelta(seconds=4)

    def event(type, name):
        booking = {"id": name, "starts_at": starts_at.isoformat()}
        member = {"id": name, "email": f"{name}@example.org"}
        return {"id": type + name, "type": f"booking.{type}", "member": member, "booking": booking}

    def journeys():
        query = "SELECT status, wake_at > now() + '14 min' FROM journeys WHERE studio_id = %s ORDER BY 1"
        return regulars.sql(query, [studio.id])

    studio.api.post("/events", json=[event("created", name) for name in ("ana", "ben")])
    wait_until(lambda: len(journeys()) == 2)
    with ThreadPoolExecutor(1) as pool:
        # The web server runs and the database takes writes, but no event gets past the check of its key.
        with locked(regulars, "LOCK api_keys"):
            check_in = pool.submit(studio.api.post, "/events", json=event("attended", "ana"))
            # As if that had lasted two minutes.
            ago = [timedelta(hours=1), timedelta(minutes=2)]
            regulars.sql("UPDATE intake_periods SET started_at = now() - %s, seen_at = now() - %s", ago)
            doctor = regulars.run("doctor", check=False)
            wait_until(lambda: "has locked a table" in regulars.output and utcnow() > starts_at)
            wait_until(lambda: all(is_put_off for _, is_put_off in journeys()))
            assert not regulars.healthy()
        assert check_in.result().status_code == 202
    assert doctor.returncode == 1
    assert "problem Events are not getting through" in doctor.stdout
    wait_until(regulars.healthy)
    wait_until(lambda: journeys()[0][0] == "completed")
    assert journeys()[1] == ("waiting", True)  # Ben has 15 more minutes
    assert not regulars.sql("SELECT 1 FROM messages WHERE studio_id = %s", [studio.id])


def test_systemd_accepts_the_manuals_unit(tmp_path):
    unit = tmp_path / "regulars.service"
    unit.write_text(documented_block("[Service]").replace("/opt/regulars", str(CHECKOUT)))
    done = subprocess.run([find_program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    # An unknown key is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if "regulars" in line]) == (0, [])
