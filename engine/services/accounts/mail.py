"""Account mail: invitations, password resets, and alerts and the Monday email to owners.

It holds secrets, so it takes the installation's own mail server or none, and waits in the outbox encrypted.
"""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from engine.channels.credentials import encrypt
from engine.channels.providers.hosts import links_reach_staff
from engine.channels.providers.smtp import installation_mail
from engine.core import utcnow
from engine.core.settings import link_to, settings
from engine.delivery.restored import sending_is_held
from engine.delivery.system_emails import BEFORE_HTML
from engine.models import NO_STUDIO, Studio, SystemEmail, User, show
from engine.services.accounts.tokens import LIFETIMES, Purpose, digest, issue_token
from engine.services.accounts.users import find_user

RESET_HOURS = LIFETIMES[Purpose.RESET] // timedelta(hours=1)


def has_mail_server() -> bool:
    return bool(settings().smtp_url)


def why_no_invitation_email(session: Session, studio: Studio) -> str | None:
    if studio.preview_only:
        return "A demo studio sends no email."
    if not (server := installation_mail()):
        return "This installation isn’t set up to send invitations by email."
    if not links_reach_staff(server.host):
        return "It was not emailed, because it only opens on the server itself until the operator sets PUBLIC_URL."
    if sending_is_held(session):
        return "No email is sent until the operator releases this restored installation."
    return None


def queue_invitation(
    session: Session, email: str, link: str, studio: Studio, inviter: User, lifetime: timedelta
) -> None:
    body = (
        f"{inviter.name} ({inviter.email}) invited you to join {studio.name} on Regulars.\n\n"
        f"Accept within {lifetime.days} days:\n{link}\n\n"
        "If you didn’t expect this, you can ignore it.\n"
    )
    subject, secret = f"Join {studio.name} on Regulars", link.rpartition("/")[2]
    _queue(session, email, subject, body, lifetime, invitation_digest=digest(secret))


def queue_reset_link(session: Session, email: str) -> None:
    """Queues a link if the address has an account. It writes the same rows if not, so its timing tells nothing."""
    user = find_user(session, email)
    secret = issue_token(session, Purpose.RESET, user.id if user else None)
    body = (
        f"Choose a new password for Regulars within {RESET_HOURS} hours:\n{link_to(f'/reset/{secret}')}\n\n"
        "If you didn’t ask for this, you can ignore it. Your password stays as it is.\n"
    )
    subject, lifetime = "Reset your Regulars password", LIFETIMES[Purpose.RESET]
    _queue(session, user.email if user else None, subject, body, lifetime, token_digest=digest(secret))


def queue_silent_feed_alert(
    session: Session, email: str, studio: Studio, since: datetime, missing: str = "events"
) -> None:
    body = (
        f"{studio.name} has sent Regulars no {missing} since {show(since, ZoneInfo(studio.timezone), studio)}, "
        "and this is usually a busy time.\n\n"
        "While check-ins are missing, no-show follow-ups and win-backs wait by themselves. Check the connection "
        f"to your booking system, and see what is waiting:\n{link_to(f'/s/{studio.slug}/')}\n\n"
        "If the studio is closed, there is nothing to do. We write only once for each silence.\n"
    )
    _queue(session, email, f"No {missing} from {studio.name}’s booking system", body, timedelta(days=1))


def queue_hold_alert(
    session: Session, email: str, studio: Studio, title: str, explanation: str, link: str
) -> None:
    body = (
        f"{title} at {studio.name}.\n\n{explanation}\n\nSee who entered, and release or drop them:\n{link}\n"
    )
    _queue(session, email, f"Messages are waiting for you at {studio.name}", body, timedelta(days=7))


def queue_staff_alert(session: Session, email: str, subject: str, body: str) -> None:
    _queue(session, email, subject, body, timedelta(days=1))


def queue_summary(
    session: Session, email: str, subject: str, text: str, html: str, due_at: datetime, expires_at: datetime
) -> None:
    """It bears the time that it was due, by which a restored installation knows that it may have gone already."""
    queued = _queue(session, email, subject, f"{text}{BEFORE_HTML}{html}", timedelta(0))
    queued.send_at, queued.expires_at = due_at, expires_at


def _queue(
    session: Session, address: str | None, subject: str, body: str, lifetime: timedelta, **source: Any
) -> SystemEmail:
    """Puts account mail in the outbox. Without an address it is cancelled from the start."""
    now, encrypted = utcnow(), encrypt(body)
    email = SystemEmail(studio_id=NO_STUDIO, address=address, subject=subject, created_at=now, **source)
    email.status, email.encrypted_body = ("queued", encrypted) if address else ("cancelled", None)
    email.send_at, email.expires_at = now, now + lifetime
    session.flush()  # the row that holds its link comes first
    session.add(email)
    return email
