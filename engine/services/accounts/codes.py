"""Checks the codes of a second factor: an authenticator app's (RFC 6238), and recovery codes. Each works once."""

import secrets
import unicodedata
from datetime import timedelta

import pyotp
from sqlalchemy import func, update
from sqlalchemy.orm import Session

from engine.channels.credentials import decrypt
from engine.core import Invalid, utcnow
from engine.models import User
from engine.services.accounts import throttle
from engine.services.accounts.tokens import digest

STEP_SECONDS = 30
RECOVERY_CODES = 10
# Wrong codes for one account. Three in a million are right at any moment, so a short window alone would not do.
WRONG_CODES = {timedelta(minutes=15): 5, timedelta(days=1): 20}
# Sixteen of these are 79 bits: too many to guess, even from their digests. None looks like another.
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_RECOVERY_LENGTH = 16


def spend_code(session: Session, user: User, typed: str) -> bool:
    """Uses up a code of either kind, and returns whether it was a recovery code. Raises Invalid.

    It commits the count of attempts, so call it before changing anything. The caller commits the rest.
    """
    code = _cleaned(typed)
    if _is_from_app(code):
        _spend_app_code(session, user, code)
        return False
    if len(code) != _RECOVERY_LENGTH:
        raise _refusal("Enter the 6 digits that your app shows, or a recovery code of 16 letters and digits.")
    # These have no limit for the account, so that someone else's guesses cannot keep its owner out.
    unused = update(User).where(User.id == user.id, User.recovery_digests.contains([digest(code)]))
    spent = unused.values(recovery_digests=func.array_remove(User.recovery_digests, digest(code)))
    if not session.scalar(spent.returning(User.id)):
        raise _refusal("That recovery code is wrong, or has been used.")
    session.refresh(user)
    forgive_wrong_codes(session, user)
    return True


def step_of(secret: str, typed: str) -> int:
    """The half minute that an app's code is for: this one or, for a clock that is a little off, a neighbour."""
    code, now = _cleaned(typed), int(utcnow().timestamp()) // STEP_SECONDS
    for step in (now + 1, now, now - 1):
        if pyotp.HOTP(secret).verify(code, counter=step):
            return step
    raise _refusal(
        "That code is wrong. Enter the one your app shows now, and check that your phone’s clock is right."
    )


def replace_recovery_codes(user: User) -> list[str]:
    """Returns new codes, in groups of four characters. Only their digests are kept."""
    codes = [
        "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(_RECOVERY_LENGTH // 4))
        for _ in range(RECOVERY_CODES)
    ]
    user.recovery_digests = [digest(_cleaned(code)) for code in codes]
    return codes


def forgive_wrong_codes(session: Session, user: User) -> None:
    for window in WRONG_CODES:
        throttle.forgive(session, _subject(user, window))


def _spend_app_code(session: Session, user: User, code: str) -> None:
    secret = decrypt(user.encrypted_totp_secret or "")
    if secret is None:
        raise _refusal(
            "Your app’s codes no longer work, because this installation’s secret was replaced. "
            "Use a recovery code."
        )
    _count_attempt(session, user)
    step = step_of(secret, code)
    # Of two requests with one code, only one finds the earlier step.
    later = update(User).where(User.id == user.id, User.last_totp_step < step).values(last_totp_step=step)
    if not session.scalar(later.returning(User.id)):
        raise _refusal("That code has been used. Wait for your app to show the next one.")
    for window in WRONG_CODES:
        throttle.refund(session, _subject(user, window))


def _count_attempt(session: Session, user: User) -> None:
    """Counts before judging, so that guesses sent at once all count."""
    for window, limit in WRONG_CODES.items():
        if not throttle.attempt(session, _subject(user, window), limit, window):
            session.commit()
            wait = "tomorrow" if window.days else f"in {window.seconds // 60} minutes"
            raise _refusal(f"Too many wrong codes. Use a recovery code, or try again {wait}.")
    session.commit()


def _subject(user: User, window: timedelta) -> str:
    return f"codes for {user.id} in {window}"


def _cleaned(typed: str) -> str:
    """Without the spaces, dashes, capitals and wide digits that copying and phones' keyboards add."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed[:100]))).lower()


def _is_from_app(code: str) -> bool:
    return len(code) == 6 and code.isdigit()


def _refusal(reason: str) -> Invalid:
    return Invalid.at("/code", reason)
