from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

from click.testing import CliRunner
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.models import AuditEntry, Throttle, Token, User, scope_to
from engine.services.accounts.invitations import invite
from engine.services.accounts.team import add_teammate
from engine.services.accounts.users import reset_link
from tests.support.admin import PASSWORD, Client, parsed, unique_email
from tests.support.outbox import deliver_system_emails
from tests.support.two_step import (  # noqa: F401
    change,
    enter,
    is_signed_in,
    phones,
    recovery_codes,
    refusal,
    with_password,
)
from webapp.commands.accounts import user_command

# ruff: noqa: F811


def log_of(database, studio):
    with Session(database) as session:
        scope_to(session, studio.id)
        return session.scalars(select(AuditEntry.summary).order_by(AuditEntry.id)).all()


def also_join(database, studio, user):
    with Session(database) as session, session.begin():
        scope_to(session, studio.id)
        add_teammate(session, user, "staff")


def require(owner, required="yes", password=PASSWORD):
    data = {"required": required, "password": password}
    return refusal(owner.post(f"{owner.home}/settings/team/two-step", data=data))


def reset_by(owner, teammate, password=PASSWORD):
    path = f"{owner.home}/settings/team/{teammate.user.id}/two-step"
    return owner.post(path, data={"password": password})


def test_it_takes_the_password_and_a_right_code_to_turn_it_on(owner, phones, session, sink, no_system_emails):
    assert "password you sign in with" in refusal(change(owner, "set_up", "wrong"))
    assert owner.get("/account/two-step/set-up").location == "/account/two-step"
    phones.begin(owner)
    assert "is wrong" in refusal(
        owner.post("/account/two-step/set-up", data={"code": phones.wrong_code(owner)})
    )
    elsewhere = with_password(owner)
    assert is_signed_in(elsewhere)
    assert (
        elsewhere.get("/account/two-step/set-up").status_code == 303
    )  # only its own browser sees the secret
    codes = recovery_codes(owner.post("/account/two-step/set-up", data={"code": phones.code(owner)}))
    assert len(set(codes)) == 10
    assert is_signed_in(owner) and not is_signed_in(elsewhere)
    assert owner.get("/account/two-step/set-up").status_code == 303
    stored = str([session.execute(select(model.__table__)).all() for model in (User, Token)])
    assert not any(
        secret in stored for secret in (*phones.secrets.values(), codes[0], codes[0].replace("-", ""))
    )
    deliver_system_emails(session)
    [mail] = sink.received
    assert "Turned on two-step sign-in" in mail.text


def test_a_password_alone_opens_nothing_and_a_code_works_once(owner, phones):
    phones.set_up(owner)
    browser = with_password(owner, "?next=/account")
    assert not is_signed_in(browser) and browser.get(f"{owner.home}/members").status_code == 303
    assert "has been used" in enter(browser, phones.code(owner))  # by the set-up
    assert "is wrong" in enter(browser, phones.code(owner, 2))
    ahead = phones.code(owner, 1)
    as_pasted = f" {ahead[:3]}\u00a0{ahead[3:]}\n".translate({ord("0") + n: 0xFF10 + n for n in range(10)})
    assert browser.post(browser.answer.location, data={"code": as_pasted}).location == "/account"
    assert is_signed_in(browser)
    assert "has been used" in enter(with_password(owner), ahead)
    stranger = Client.visiting(owner.application)
    assert stranger.post("/sign-in/code", data={"code": phones.next_code(owner)}).location == "/sign-in"


def test_of_two_browsers_with_one_code_one_gets_in(owner, phones):
    recovery = phones.set_up(owner)[0]
    for code in (phones.next_code(owner), recovery):
        browsers = [with_password(owner) for _ in range(3)]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(enter, browsers, [code] * 3))
        assert sum(map(is_signed_in, browsers)) == 1


def test_guessing_is_stopped_but_keeps_no_recovery_code_out(owner, phones, session):
    recovery = phones.set_up(owner)[0]
    soon = Throttle.resets_at <= utcnow() + timedelta(hours=1)
    for _ in range(4):
        browser = with_password(owner)  # neither the password nor another address gives more tries
        assert all("is wrong" in enter(browser, phones.wrong_code(owner)) for _ in range(5))
        assert "15 minutes" in enter(with_password(owner), phones.next_code(owner))
        session.execute(update(Throttle).where(soon).values(resets_at=utcnow()))
        session.commit()
    assert "tomorrow" in enter(browser, phones.next_code(owner))
    assert not enter(browser, recovery.upper().replace("-", " ")) and is_signed_in(browser)
    assert "has been used" in enter(with_password(owner), recovery)
    assert not any(enter(with_password(owner), phones.next_code(owner)) for _ in range(6))


def test_a_reset_link_needs_a_code_too(owner, phones, session, visitor):
    phones.set_up(owner)
    halfway = with_password(owner)
    path = urlsplit(reset_link(session, owner.user)).path
    session.commit()
    new = {"password": "another long password"}
    assert refusal(visitor.post(path, data=new))
    assert refusal(visitor.post(path, data=new | {"code": phones.wrong_code(owner)}))
    assert is_signed_in(owner) and not is_signed_in(visitor)
    code = {"code": phones.next_code(owner)}
    assert "10 characters" in refusal(visitor.post(path, data=code | {"password": "short"}))
    assert not refusal(visitor.post(path, data=new | code)) and is_signed_in(visitor)
    enter(halfway, phones.next_code(owner))
    assert not is_signed_in(halfway)  # it had only the old password


def test_the_dialog_and_an_invitation_are_no_way_around_it(owner, outsider, phones, session, visitor):
    phones.set_up(outsider)
    credentials = {"email": outsider.user.email, "password": PASSWORD}
    for email in (None, outsider.user.email):
        path = urlsplit(invite(session, email, "staff")).path
        session.commit()
        for browser in (visitor, with_password(outsider)):
            browser.post(path, data=credentials | {"name": "Oscar"})
            assert not is_signed_in(browser)
    for code in ({}, {"code": ""}, {"code": phones.wrong_code(outsider)}):
        assert visitor.post("/sign-in/again", data=credentials | code).status_code in (409, 422)
    assert not is_signed_in(visitor)
    assert outsider.page("/").find(id="sign-in-dialog").find("input", {"name": "code"})
    visitor.post("/sign-in/again", data=credentials | {"code": phones.next_code(outsider)})
    assert is_signed_in(visitor)


def test_each_change_needs_the_password_and_is_logged_in_every_studio(owner, outsider, phones, database):
    also_join(database, outsider.studio, owner.user)
    first = phones.set_up(owner)
    assert all(refusal(change(owner, what, "wrong")) for what in ("set_up", "new_codes", "turn_off"))
    second = recovery_codes(change(owner, "new_codes"))
    assert enter(with_password(owner), first[0]) and not enter(with_password(owner), second[0])
    old_phone = phones.next_code(owner), phones.code(owner, 1)
    phones.begin(owner)
    assert not enter(with_password(owner), old_phone[0])  # until the new one is confirmed
    phones.set_up(owner)
    assert enter(with_password(owner), old_phone[1]) and enter(with_password(owner), second[1])
    change(owner, "turn_off")
    assert is_signed_in(with_password(owner))
    expected = [
        "Turned on two-step sign-in",
        "Made new recovery codes",
        "Used a recovery code to sign in",
        "Moved two-step sign-in to a new app",
        "Turned off two-step sign-in",
    ]
    assert log_of(database, owner.studio) == log_of(database, outsider.studio) == expected


def test_a_recovery_code_outlives_the_installations_secret(owner, phones, session):
    recovery = phones.set_up(owner)[0]
    session.execute(update(User).filter_by(id=owner.user.id).values(encrypted_totp_secret="of another key"))
    session.commit()
    browser = with_password(owner)
    assert "Use a recovery code" in enter(browser, phones.next_code(owner)) and not is_signed_in(browser)
    assert not enter(browser, recovery)
    assert "no longer work" in browser.get("/account/two-step").text


def test_an_owner_requires_it_of_her_own_team_only(owner, outsider, phones, session, database):
    also_join(database, owner.studio, outsider.user)
    assert "for yourself first" in require(owner)
    phones.set_up(owner)
    assert require(owner, password="wrong") and not require(owner)
    assert "cannot be turned off" in refusal(change(owner, "turn_off"))
    assert "Must set up" in owner.page("/settings/team").text
    session.execute(update(User).filter_by(id=outsider.user.id).values(is_operator=True))
    session.commit()
    for path in (f"{owner.home}/members", "/operator/studios"):
        assert outsider.get(path).location == "/account/two-step"
    assert "required at" in parsed(outsider.get("/account/two-step")).text
    assert outsider.get(f"{outsider.home}/members").status_code == 200
    assert not require(owner, "no") and outsider.get(f"{owner.home}/members").status_code == 200
    assert not require(owner)
    session.execute(update(User).filter_by(id=outsider.user.id).values(is_operator=False))
    session.commit()
    with Session(database, expire_on_commit=False) as own:
        outsider.user, phones.session = own.get(User, outsider.user.id), own
        phones.set_up(outsider)
    assert outsider.get(f"{owner.home}/members").status_code == 200


def test_whoever_joins_a_studio_that_requires_it_sets_it_up_first(outsider, visitor, session, studio):
    studio.requires_second_factor = True
    account = {"name": "Nia", "email": unique_email(), "password": PASSWORD}
    for client in (visitor, outsider):
        path = urlsplit(invite(session, None, "admin")).path
        session.commit()
        page = client.post(path, data=account, follow_redirects=True)
        assert page.request.path == "/account/two-step" and f"required at {studio.name}" in page.text


def test_an_owner_resets_only_a_factor_that_guards_nothing_else(
    owner, staff, admin, outsider, phones, session, database
):
    for client in (owner, staff, admin):
        phones.set_up(client)
    also_join(database, outsider.studio, admin.user)
    for is_operator, teammate, password in (
        (True, staff, PASSWORD),
        (False, staff, "wrong"),
        (False, admin, PASSWORD),
        (False, owner, PASSWORD),
    ):
        session.execute(update(User).filter_by(id=staff.user.id).values(is_operator=is_operator))
        session.commit()
        assert reset_by(owner, teammate, password).status_code == 422
        assert not is_signed_in(with_password(teammate))
    assert reset_by(owner, staff).status_code == 303
    assert not is_signed_in(staff) and is_signed_in(with_password(staff))
    assert log_of(database, owner.studio)[-1] == f"Reset two-step sign-in for Sam Staff ({staff.user.email})"

    assert CliRunner().invoke(user_command, ["reset-two-step", admin.user.email]).exit_code == 0
    assert not is_signed_in(admin) and is_signed_in(with_password(admin))
    assert log_of(database, outsider.studio)[-1].startswith("Reset two-step sign-in for Adam Admin")
