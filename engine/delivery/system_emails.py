"""Sends the outbox's system emails: sign-up confirmations by their studio's route, and account mail by the
installation's. They have a queue of their own, so that none waits behind a campaign."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from email.utils import parseaddr
from functools import partial
from uuid import UUID

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.channels.credentials import decrypt
from engine.channels.providers.base import Sender, SendOutcome
from engine.channels.providers.smtp import Smtp
from engine.content.layout import Email, OutgoingMessage
from engine.content.links import confirmation_url
from engine.content.text import Rendered
from engine.core import Connection, raw
from engine.core.settings import settings
from engine.core.translations import translated_language, translations
from engine.delivery.channel_sender import ChannelSender, Marked
from engine.delivery.outbox import CLAIM_COLUMNS, Claim, Room, mark_sending, settle_system_emails
from engine.delivery.outcomes import Attempted, record_route
from engine.delivery.restored import MAYBE_SENT, NOT_HELD, doubtful_until
from engine.delivery.routes import Route, installation_route, route_of
from engine.members.suppression import suppressed_among
from engine.models import NO_STUDIO, SIGNUP_LIFETIME, Studio, SystemEmail, fetch, update_all
from engine.workflows.setup import Setup, lock_setup

BEFORE_HTML = "\0"  # in the body of account mail that has an HTML part; no stored text can hold it
_NO_ROUTE_WAIT = timedelta(seconds=15)
_DUE = f"""WHERE studio_id = %s AND status = 'queued' AND send_at <= %s AND {NOT_HELD}
           ORDER BY send_at LIMIT %s FOR NO KEY UPDATE SKIP LOCKED"""
_EXPIRED = "It expired before it could be sent."
_BLOCKED = "The address gets nothing, after a bounce or a spam complaint."

log = logging.getLogger(__name__)


class SystemEmailSender(ChannelSender):
    def _mark_due(self, session: Session) -> Claim[Marked]:
        setup = None if self.studio_id == NO_STUDIO else lock_setup(session)
        self._record_finished(session)
        route = route_of(session, self.channel, setup) if setup else installation_route()
        return self._within_limits(session, route, partial(self._claim_emails, raw(session), setup, route))

    def _claim_emails(
        self,
        db: Connection,
        setup: Setup | None,
        route: Route,
        limit: int,
        now: datetime,
        find_room: Callable[[], Room],
    ) -> Claim[Marked]:
        claimed, emails = Claim[Marked](), fetch(db, SystemEmail, _DUE, [self.studio_id, now, limit])
        blocked = suppressed_among(db, self.studio_id, (email.address for email in emails))
        restored, room = doubtful_until(db), find_room()
        for email in emails:
            if email.expires_at and email.expires_at <= now:
                _end(email, "skipped", _EXPIRED, now)
            elif (email.address or "").lower() in blocked:
                _end(email, "skipped", _BLOCKED, now)
            elif route.sender is None:
                # Never the preview inbox, where staff would see its link.
                email.send_at = now + _NO_ROUTE_WAIT
            elif restored and email.send_at and email.send_at <= restored:
                _end(email, "unknown", MAYBE_SENT, now)
            elif len(claimed.outgoing) >= room.size:
                claimed.crowded = True
                break
            else:
                mark_sending(email, route.name, room, now)
                claimed.outgoing.append((email, partial(_send, route.sender, setup, email)))
            claimed.examined += 1
        update_all(db, emails[: claimed.examined], (*CLAIM_COLUMNS, "encrypted_body"))
        return claimed

    def _record(self, session: Session, attempts: Sequence[Attempted]) -> None:
        now = self._clock()
        settle_system_emails(session, record_route(session, attempts, now), now)


def account_mail_problem(session: Session) -> str | None:
    """Why the account mail that was last attempted did not go, for the operator."""
    tried = select(SystemEmail.reason).filter_by(studio_id=NO_STUDIO).where(SystemEmail.provider.is_not(None))
    return session.scalar(tried.order_by(SystemEmail.id.desc()).limit(1))


def forget_expired_emails(session: Session, now: datetime) -> None:
    """Deletes the system emails that have expired, whether or not they were sent."""
    session.execute(delete(SystemEmail).where(SystemEmail.expires_at <= now, SystemEmail.status != "sending"))


def _end(email: SystemEmail, status: str, reason: str, now: datetime) -> None:
    email.status, email.reason, email.settled_at = status, reason, now
    email.send_at = email.encrypted_body = None


def _send(sender: Sender, setup: Setup | None, email: SystemEmail) -> SendOutcome:
    address = email.address or ""
    if setup and email.signup_id:
        subject, body = confirmation_email(setup.definitions.studio, email.signup_id, email.language)
        outcome = sender.send(OutgoingMessage(setup.definitions, address, subject, body, email.id))
    elif text := decrypt(email.encrypted_body or ""):
        assert isinstance(sender, Smtp)
        name = parseaddr(settings().mail_from or "")[0] or "Regulars"
        text, _, html = text.partition(BEFORE_HTML)
        outcome = sender.send_email(Email(email.subject or "", text, html or None), email.id, address, name)
    else:
        outcome = SendOutcome("refused", "Its text can no longer be read, as SECRET_KEY has changed.")
    # A spam filter's refusal may quote the link's secret, and the reason is stored and shown.
    reason = outcome.reason and re.sub(r"[\w-]{40,}", "…", outcome.reason)
    if not setup and outcome.kind != "sent":
        log.warning("Could not send account mail: %s", reason)
    return replace(outcome, reason=reason)


def confirmation_email(studio: Studio, signup_id: UUID, language: str | None = None) -> tuple[str, Rendered]:
    """The subject and body. They hold nothing that the visitor typed, so a form cannot relay anyone's words."""
    words = translations(language, studio.language)
    opening, _, closing = words.gettext(
        "Thanks for signing up with %(studio)s. Please confirm that it was you."
    ).partition("%(studio)s")
    button = words.gettext("Confirm my sign-up")
    note = words.gettext("The link works for %(days)d days. If you didn’t sign up, just ignore this email.")
    text = (
        f"{opening}{studio.name}{closing}\n\n"
        f"[{button}]({confirmation_url(studio.id, signup_id)})\n\n"
        f"{note % {'days': SIGNUP_LIFETIME.days}}"
    )
    body = Rendered(
        text,
        [len(opening), len(opening) + len(studio.name)],
        None,
        translated_language(language, studio.language),
    )
    return words.gettext("Confirm your sign-up with %(studio)s") % {"studio": studio.name}, body
