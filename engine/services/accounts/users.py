"""Accounts and their passwords. One account can belong to several studios."""

from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from engine.core import Conflict, Invalid, converted, values
from engine.core.settings import link_to
from engine.models import Token, User
from engine.services.accounts.tokens import Purpose, find_token, issue_token, new_secret, spend_token

SHORTEST_PASSWORD = 10
_TAKEN = "This address already has an account."
_hasher = PasswordHasher()


def create_user(session: Session, email: str, name: str, password: str) -> User:
    """Creates an account that has no studio and is not the operator."""
    row = {"email": clean_email(email), "name": name, "password_hash": hash_password(password)}
    user: User | None = session.scalar(insert(User).values(row).on_conflict_do_nothing().returning(User))
    if user is None:
        raise Invalid.at("/email", _TAKEN)
    return user


def find_user(session: Session, email: str) -> User | None:
    return session.scalar(select(User).where(User.email == email.strip().lower()))


def authenticate(session: Session, email: str, password: str) -> User | None:
    user = find_user(session, email)
    try:
        # An unknown address takes as long to refuse as a wrong password.
        _hasher.verify(user.password_hash if user else _nobodys_hash(), password)
    except VerificationError:
        return None
    return user


def token_holder(session: Session, purpose: Purpose, secret: str) -> User | None:
    token = find_token(session, purpose, secret)
    return session.get(User, token.user_id) if token and token.user_id else None


def reset_link(session: Session, user: User) -> str:
    return link_to(f"/reset/{issue_token(session, Purpose.RESET, user.id)}")


def reset_password(session: Session, user: User, secret: str, password: str) -> None:
    if not spend_token(session, secret):
        raise Conflict("This link has already been used.")
    set_password(session, user, password)


def set_password(session: Session, user: User, password: str) -> None:
    """Sets the password, signs the person out everywhere and cancels their reset links."""
    user.password_hash = hash_password(password)
    session.execute(delete(Token).where(Token.user_id == user.id))


def change_email(session: Session, user: User, email: str) -> None:
    if find_user(session, email):
        raise Invalid.at("/email", _TAKEN)
    user.email = clean_email(email)
    session.execute(delete(Token).where(Token.user_id == user.id, Token.purpose == Purpose.RESET))


def hash_password(password: str) -> str:
    check_new_password(password)
    return _hasher.hash(password)


def check_new_password(password: str) -> None:
    if len(password) < SHORTEST_PASSWORD:
        raise Invalid.at("/password", f"Use at least {SHORTEST_PASSWORD} characters.")


def clean_email(email: str) -> str:
    return converted("/email", values.email, email).lower()


@cache
def _nobodys_hash() -> str:
    return _hasher.hash(new_secret())
