"""A person's signed-in browsers: noting their use, listing them and ending them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.models import Token, User
from engine.services.accounts.demo_account import is_demo_account, refuse_for_demo
from engine.services.accounts.tokens import LIFETIMES, Purpose, digest, find_token, issue_token

USE_NOTED_EVERY = timedelta(minutes=5)
_LONGEST_USER_AGENT = 400
_LONGEST_DEVICE = 80


class Browser(NamedTuple):
    """Where a request came from."""

    user_agent: str
    ip_address: str | None


def start_sign_in(session: Session, user: User, browser: Browser) -> str:
    """Returns the secret for the browser's cookie. The person must have proved who they are."""
    seen = {"device": device_name(browser.user_agent), "ip_address": browser.ip_address}
    return issue_token(session, Purpose.SIGN_IN, user.id, **seen)


def signed_in_user(session: Session, secret: str, browser: Browser) -> User | None:
    """Whose sign-in this is. Every few minutes it notes the use and commits, so call it before any other work."""
    token, now = find_token(session, Purpose.SIGN_IN, secret), utcnow()
    if token is None:
        return None
    if token.last_used_at is None or now - token.last_used_at >= USE_NOTED_EVERY:
        device = token.device or device_name(browser.user_agent)
        noted = update(Token).where(Token.digest == token.digest)
        session.execute(noted.values(last_used_at=now, ip_address=browser.ip_address, device=device))
        session.commit()
    return session.get(User, token.user_id)


def sign_ins_of(session: Session, user: User, current: str) -> Sequence[Token]:
    """The one with the secret `current`, then the others by last use. The demo's visitors see only their own."""
    is_current = Token.digest == digest(current)
    live = (
        select(Token).filter_by(user_id=user.id, purpose=Purpose.SIGN_IN).where(Token.expires_at > utcnow())
    )
    if is_demo_account(session, user):
        live = live.where(is_current)
    return session.scalars(live.order_by(is_current.desc(), Token.last_used_at.desc().nulls_last())).all()


def started_at(token: Token) -> datetime:
    return token.expires_at - LIFETIMES[Purpose.SIGN_IN]


def end_sign_in(session: Session, user: User, token_digest: str) -> None:
    refuse_for_demo(session, user, "sign other devices out")
    session.execute(delete(Token).filter_by(user_id=user.id, purpose=Purpose.SIGN_IN, digest=token_digest))


def end_other_sign_ins(session: Session, user: User, current: str = "") -> None:
    """Ends all but the one with the secret `current`, and whatever a correct password has begun."""
    refuse_for_demo(session, user, "sign other devices out")
    purposes = (Purpose.SIGN_IN, Purpose.AWAITING_CODE, Purpose.NEW_FACTOR)
    theirs = delete(Token).where(Token.user_id == user.id, Token.purpose.in_(purposes))
    session.execute(theirs.where(Token.digest != digest(current)))


def device_name(user_agent: str) -> str:
    """Such as "Firefox on Windows". It is only what the browser says of itself."""
    import ua_parser  # 9 MB, which workers do not need

    text = user_agent[:_LONGEST_USER_AGENT]
    browser, system = ua_parser.parse_user_agent(text), ua_parser.parse_os(text)
    name = browser.family if browser else "Unknown browser"
    return (f"{name} on {system.family}" if system else name)[:_LONGEST_DEVICE]
