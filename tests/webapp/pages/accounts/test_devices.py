from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from sqlalchemy import select, text, update

from engine.core import utcnow
from engine.models import Token
from engine.services.accounts import demo_account
from engine.services.accounts.invitations import invite
from engine.services.accounts.studios import create_studio
from engine.services.accounts.tokens import forget_expired_tokens
from tests.support.admin import PASSWORD, parsed
from tests.support.two_step import QUICK_HASH, change, is_signed_in, refusal, with_password

FIREFOX = {"User-Agent": "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:128.0) Gecko/20100101 Firefox/128.0"}


@pytest.fixture(autouse=True)
def _quick_password(owner, session):
    owner.user.password_hash = QUICK_HASH
    session.commit()


def devices(client):
    return parsed(client.get("/account/devices")).select("main .item-list li")


def test_a_person_sees_their_own_devices_and_signs_them_out(owner, staff):
    laptop, other = (
        with_password(owner, headers=FIREFOX),
        with_password(owner, headers={"User-Agent": "x" * 9000}),
    )
    this, latest, earlier = devices(owner)
    assert "This device" in this.text and not this.form and "Unknown browser" in latest.text
    assert "Firefox on Windows" in earlier.text and laptop.environ_base["REMOTE_ADDR"] in earlier.text
    chosen = {"digest": earlier.select_one("[name=digest]")["value"]}
    staff.post("/account/devices/sign-out", data=chosen)
    assert is_signed_in(laptop)
    owner.post("/account/devices/sign-out", data=chosen)
    assert not is_signed_in(laptop) and is_signed_in(other)
    owner.post("/account/devices/sign-out-others")
    assert not is_signed_in(other) and is_signed_in(owner) and is_signed_in(staff)


@pytest.mark.parametrize("last_used", [None, utcnow() - timedelta(minutes=6)], ids=["upgraded", "idle"])
def test_use_is_written_once_in_a_while(owner, session, last_used):
    def stored():
        session.commit()
        columns = select(text("xmin::text"), Token.device, Token.ip_address)
        return session.execute(columns.where(Token.user_id == owner.user.id)).one()

    session.execute(update(Token).filter_by(user_id=owner.user.id).values(last_used_at=last_used))
    session.commit()
    owner.get("/account", headers=FIREFOX)
    noted = stored()
    assert noted[1:] == ("Firefox on Windows", owner.environ_base["REMOTE_ADDR"])
    assert is_signed_in(owner) and stored() == noted


def test_an_expired_sign_in_is_forgotten_with_its_address(owner, session):
    its_address = Token.ip_address == with_password(owner).environ_base["REMOTE_ADDR"]
    session.execute(update(Token).where(its_address).values(expires_at=utcnow()))
    forget_expired_tokens(session, utcnow())
    session.commit()
    assert not session.scalar(select(Token).where(its_address)) and is_signed_in(owner)


def test_no_visitor_locks_the_others_out_of_the_demo(owner, admin, session, studio, monkeypatch, visitor):
    monkeypatch.setattr(demo_account, "DEMO_EMAIL", email := owner.user.email)
    studio.preview_only = True
    session.commit()
    other, team = with_password(owner), f"{owner.home}/settings/team"
    assert "shares this account" in refusal(change(owner, "set_up"))
    for new in ({"email": "mine@example.com"}, {"email": email, "password": "only I know this"}):
        saved = owner.post("/account", data={"name": "Demo", "current": PASSWORD} | new)
        assert "shares this account" in refusal(saved)
    assert "demo studio" in refusal(
        owner.post(f"{team}/two-step", data={"required": "yes", "password": PASSWORD})
    )
    owner.post(f"{team}/{admin.user.id}/role", data={"role": "owner"})
    assert admin.post(f"{team}/{owner.user.id}/remove").status_code == 409
    assert owner.post("/account/devices/sign-out-others").status_code == 409
    assert len(devices(owner)) == 1
    guesses = [visitor.post("/sign-in", data={"email": email, "password": "wrong"}) for _ in range(11)]
    assert guesses[-1].status_code == 429
    assert is_signed_in(other) and is_signed_in(with_password(owner))

    real = create_studio(session, f"real-{studio.slug}", "UTC")
    link = urlsplit(invite(session, None, "owner")).path
    session.commit()
    assert owner.post(link).status_code == 422 and owner.get(f"/s/{real.slug}/").status_code == 404
