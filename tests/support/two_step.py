"""An authenticator app for tests, and the steps of signing in with it."""

from datetime import timedelta

import pyotp
import pytest
from argon2 import PasswordHasher

from engine.core import utcnow
from engine.services.accounts import codes
from tests.support.admin import PASSWORD, Client, parsed

QUICK_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


class Phones:
    """Holds each account's secret, and the clock that codes are checked by."""

    def __init__(self, session):
        self.session, self.now, self.secrets = session, utcnow(), {}

    def code(self, client, steps=0):
        return pyotp.TOTP(self.secrets[client.user.id]).at(self.now + timedelta(seconds=30 * steps))

    def next_code(self, client):
        self.now += timedelta(seconds=30)
        return self.code(client)

    def wrong_code(self, client):
        right = {self.code(client, steps) for steps in (-1, 0, 1)}
        return next(code for digit in "0123" if (code := digit * 6) not in right)

    def begin(self, client):
        client.user.password_hash = QUICK_HASH
        self.session.commit()
        page = parsed(change(client, "set_up", follow_redirects=True))
        self.secrets[client.user.id] = page.select_one(".copyable input")["value"]

    def set_up(self, client):
        """Returns the recovery codes."""
        self.begin(client)
        return recovery_codes(client.post("/account/two-step/set-up", data={"code": self.code(client)}))


@pytest.fixture
def phones(session, monkeypatch):
    phones = Phones(session)
    monkeypatch.setattr(codes, "utcnow", lambda: phones.now)
    return phones


def change(client, what, password=PASSWORD, **options):
    return client.post("/account/two-step", data={"change": what, "password": password}, **options)


def recovery_codes(response):
    return parsed(response).select_one(".recovery-codes").text.split()


def with_password(client, query="", **options):
    """Another browser, which has given the client's password."""
    browser = Client.visiting(client.application)
    credentials = {"email": client.user.email, "password": PASSWORD}
    browser.answer = browser.post(f"/sign-in{query}", data=credentials, **options)
    return browser


def enter(browser, code):
    """Returns the refusal, if there is one."""
    return refusal(browser.post("/sign-in/code", data={"code": code}))


def refusal(response):
    if response.status_code in (200, 303):
        return ""
    assert response.status_code == 422
    return " ".join(found.text for found in parsed(response).select(".field-error, main .notice")).strip()


def is_signed_in(client):
    return client.get("/account/devices").status_code == 200
