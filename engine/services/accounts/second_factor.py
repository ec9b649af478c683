"""Turning a person's second factor on and off, and requiring one of a team. Pages call it two-step sign-in.

Callers check the password first. Each change is logged in all the person's studios, and mailed to them.
"""

from collections.abc import Iterable

import pyotp
from sqlalchemy import insert
from sqlalchemy.orm import Session

from engine.channels.credentials import decrypt, encrypt
from engine.core import Conflict, listed
from engine.core.settings import link_to
from engine.models import AuditEntry, Studio, User, studio_id_of
from engine.services.accounts.codes import forgive_wrong_codes, replace_recovery_codes, spend_code, step_of
from engine.services.accounts.demo_account import refuse_for_demo
from engine.services.accounts.mail import has_mail_server, queue_staff_alert
from engine.services.accounts.sign_ins import end_other_sign_ins
from engine.services.accounts.team import studios_of
from engine.services.accounts.tokens import Purpose, issue_token, spend_token
from engine.services.accounts.users import token_holder


def begin_setup(session: Session, user: User) -> str:
    """Returns a new secret for the person's app. Nothing changes until `finish_setup`."""
    refuse_for_demo(session, user, "have two-step sign-in")
    return issue_token(session, Purpose.NEW_FACTOR, user.id, secret=pyotp.random_base32())


def is_setting_up(session: Session, user: User, secret: str) -> bool:
    return token_holder(session, Purpose.NEW_FACTOR, secret) is user


def app_link(user: User, secret: str) -> str:
    """The `otpauth:` address that adds the account to an authenticator app."""
    return pyotp.TOTP(secret).provisioning_uri(user.email, issuer_name="Regulars")


def finish_setup(session: Session, user: User, secret: str, code: str, current_sign_in: str) -> list[str]:
    """Turns the factor on, or replaces it, once the app has shown a right code. Returns the recovery codes."""
    step = step_of(secret, code)
    if not (is_setting_up(session, user, secret) and spend_token(session, secret)):
        raise Conflict("This set-up has expired. Start it again.")
    summary = (
        "Moved two-step sign-in to a new app" if user.has_second_factor else "Turned on two-step sign-in"
    )
    user.encrypted_totp_secret, user.last_totp_step = encrypt(secret), step
    # So every browser that is signed in has shown a code, and no page needs to ask whether it did.
    end_other_sign_ins(session, user, current_sign_in)
    forgive_wrong_codes(session, user)
    _record(session, user, summary)
    return replace_recovery_codes(user)


def check_code(session: Session, user: User, code: str) -> bool:
    """As `spend_code`, and records the use of a recovery code."""
    if is_recovery := spend_code(session, user, code):
        _record(session, user, "Used a recovery code to sign in")
    return is_recovery


def is_unreadable(user: User) -> bool:
    """Whether the app's secret was stored under an installation secret that has been replaced since."""
    return user.encrypted_totp_secret is not None and decrypt(user.encrypted_totp_secret) is None


def renew_recovery_codes(session: Session, user: User) -> list[str]:
    _require_factor(user)
    _record(session, user, "Made new recovery codes")
    return replace_recovery_codes(user)


def turn_off(session: Session, user: User) -> None:
    _require_factor(user)
    if names := requiring(studios_of(session, user)):
        raise Conflict(f"Two-step sign-in is required at {names}, so it cannot be turned off.")
    _clear(user)
    _record(session, user, "Turned off two-step sign-in")


def remove_factor(session: Session, user: User, actor: str, actor_email: str | None = None) -> None:
    """Removes the factor of someone who has lost it, and signs them out, since their phone may be signed in."""
    _require_factor(user)
    _clear(user)
    end_other_sign_ins(session, user)
    _record(session, user, f"Reset two-step sign-in for {user.name} ({user.email})", (actor, actor_email))


def why_owner_cannot_remove(session: Session, user: User, owner: User) -> str | None:
    """An owner may remove only a factor that guards nothing but the session's studio."""
    if user is owner:
        return "Change your own under Your account."
    if user.is_operator or [studio.id for studio, _ in studios_of(session, user)] != [studio_id_of(session)]:
        return (
            "This account opens more than this studio, so only the person who runs this installation can reset it, "
            f"with: regulars user reset-two-step {user.email}"
        )
    return None


def remove_teammates_factor(session: Session, user: User, owner: User) -> None:
    refuse_for_demo(session, owner, "reset anyone’s two-step sign-in")
    if reason := why_owner_cannot_remove(session, user, owner):
        raise Conflict(reason)
    remove_factor(session, user, owner.name, owner.email)


def require_of_team(studio: Studio, owner: User, is_required: bool) -> None:
    if is_required and studio.preview_only:
        raise Conflict("A demo studio cannot require two-step sign-in, because its account is shared.")
    if is_required and not owner.has_second_factor:
        raise Conflict("Turn on two-step sign-in for your own account first.")
    studio.requires_second_factor = is_required


def requiring(studios: Iterable[tuple[Studio, str]]) -> str:
    """The names of those of a person's studios that require a second factor. Empty if none does."""
    names = [studio.name for studio, _ in studios if studio.requires_second_factor]
    return listed(names, "and") if names else ""


def _require_factor(user: User) -> None:
    if not user.has_second_factor:
        raise Conflict(f"Two-step sign-in is not on for {user.email}.")


def _clear(user: User) -> None:
    user.encrypted_totp_secret = user.last_totp_step = user.recovery_digests = None


def _record(session: Session, user: User, summary: str, by: tuple[str, str | None] | None = None) -> None:
    actor, email = by or (user.name, user.email)
    for studio, _ in studios_of(session, user):
        entry = {"studio_id": studio.id, "actor": actor, "actor_email": email, "summary": summary}
        session.execute(insert(AuditEntry).values(entry))
    if has_mail_server():
        body = (
            f"This just happened in your Regulars account, {user.email}:\n\n{actor}: {summary}.\n\n"
            "If you didn’t expect it, change your password now and tell your studio’s owner:\n"
            f"{link_to('/account')}\n"
        )
        queue_staff_alert(session, user.email, "Two-step sign-in for your Regulars account", body)
