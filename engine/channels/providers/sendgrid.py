"""Email through SendGrid's mail/send, and its signed Event Webhook."""

import re
from base64 import b64decode
from collections.abc import Iterator
from urllib.parse import urlsplit
from uuid import UUID

import httpx
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key
from pydantic import Field, field_validator

from engine.channels.email import EMAIL
from engine.channels.providers import http
from engine.channels.providers.base import Provider, SendOutcome
from engine.channels.providers.domain_setup import SENDGRID, DomainSetup
from engine.channels.providers.hosts import links_reach
from engine.channels.providers.inputs import ApiSecret, FromAddress, FromName
from engine.channels.providers.mime import IMPOSSIBLE_DOMAIN, ascii_domain
from engine.channels.reports import (
    Callback,
    DeliveryReport,
    Topic,
    is_machine_agent,
    moment_in,
    text_in,
    uuid_in,
)
from engine.content.layout import OutgoingMessage, compose
from engine.content.links import is_preferences_url
from engine.core import values
from engine.core.settings import settings
from engine.models import Json

_ABOUT_THE_ACCOUNT = re.compile(r"(?i)credits|limit|billing|suspended|not authorized to send")
_MESSAGE = "regulars_message"
_TOPICS: dict[str, Topic] = {
    "processed": "accepted",
    "deferred": "accepted",
    "delivered": "delivered",
    "dropped": "undelivered",
    "bounce": "bounced",
    "open": "opened",
    "click": "clicked",
    "spamreport": "complained",
    "unsubscribe": "unsubscribed",
    "group_unsubscribe": "unsubscribed",
}
# It drops mail to addresses on its own lists, and says which.
_DROPPED: dict[str, Topic] = {
    "Bounced Address": "bounced",
    "Invalid": "bounced",
    "Spam Reporting Address": "complained",
    "Unsubscribed Address": "unsubscribed",
}


class SendGrid(Provider):
    kind, channel, title = "sendgrid", EMAIL, "SendGrid"
    destination = ()
    callback_help = (
        "In SendGrid, open Settings, Mail Settings, Event Webhooks. Add this address, tick every event and "
        "turn on signature verification. Then paste the key it shows into the form above."
    )

    secret: ApiSecret = Field(title="API key", description="It needs only the Mail Send permission.")
    in_eu: bool = Field(False, title="This is an EU regional account")
    verification_key: str | None = Field(
        None,
        title="Webhook verification key",
        description="Without it, Regulars hears of no opens, clicks or bounces.",
    )
    from_address: FromAddress
    from_name: FromName = None

    @field_validator("verification_key")
    @classmethod
    def _is_a_key(cls, text: str) -> str:
        _public_key(values.text(text, 500) or "")
        return text

    @property
    def summary(self) -> str:
        return f"SendGrid, from {self.from_address}"

    @property
    def warning(self) -> str | None:
        unset = "SendGrid’s webhook is not set up, so no email counts as opened, clicked or bounced."
        return None if self.verification_key else unset

    @property
    def mail_host(self) -> str | None:
        return urlsplit(settings().sendgrid_url).hostname

    def domain_setup(self, domain: str) -> DomainSetup:
        return SENDGRID

    def send(self, message: OutgoingMessage) -> SendOutcome:
        studio, tracked = message.definitions.studio, bool(message.member_id)
        try:
            sender, to, reply_to = map(
                ascii_domain, (self.from_address, message.address, studio.reply_to or "")
            )
        except UnicodeError:
            return IMPOSSIBLE_DOMAIN
        email = compose(message, tracked=False)  # SendGrid adds its own tracking
        body = {
            "personalizations": [{"to": [{"email": to}], "custom_args": {_MESSAGE: str(message.id)}}],
            "from": {"email": sender, "name": message.from_name(self.from_name)},
            **({"reply_to": {"email": reply_to}} if reply_to else {}),
            "subject": email.subject or studio.name,
            "content": [
                {"type": "text/plain", "value": email.text},
                {"type": "text/html", "value": email.html},
            ],
            **({"headers": email.headers} if email.headers else {}),
            "tracking_settings": {
                "open_tracking": {"enable": tracked},
                "click_tracking": {"enable": tracked, "enable_text": False},
                "subscription_tracking": {"enable": False},
            },
        }
        base = settings().sendgrid_url
        base = base.replace("//api.sendgrid.com", "//api.eu.sendgrid.com") if self.in_eu else base
        headers = {"Authorization": f"Bearer {self.secret}"}
        return http.call(
            "SendGrid",
            f"{base}/v3/mail/send",
            _read_answer,
            read_401=_account_trouble,
            json=body,
            headers=headers,
        )

    def will_report(self, studio_id: UUID) -> bool:
        return bool(self.verification_key) and links_reach(self.mail_host)

    def is_genuine(self, callback: Callback) -> bool:
        """Checks the signature but not its age: retries come for a day, and a repeat changes nothing."""
        signature = callback.headers.get("x-twilio-email-event-webhook-signature", "")
        timestamp = callback.headers.get("x-twilio-email-event-webhook-timestamp", "")
        try:
            key = _public_key(self.verification_key or "")
            key.verify(b64decode(signature), timestamp.encode() + callback.body, ec.ECDSA(SHA256()))
        except (InvalidSignature, ValueError):
            return False
        return True

    def read_callback(self, callback: Callback) -> Iterator[DeliveryReport]:
        for event in callback.json_objects():
            kind, reason = text_in(event, "event"), text_in(event, "reason")
            topic = _DROPPED.get(reason, "undelivered") if kind == "dropped" else _TOPICS.get(kind)
            if kind == "bounce" and event.get("type") == "blocked":
                topic = "undelivered"
            if topic == "clicked" and is_preferences_url(text_in(event, "url")):
                topic = None
            agent, event_id = text_in(event, "useragent"), text_in(event, "sg_event_id")
            if topic:
                yield DeliveryReport(
                    topic,
                    uuid_in(event, _MESSAGE),
                    address=text_in(event, "email"),
                    report_id=f"sendgrid:{event_id}" if event_id else None,
                    occurred_at=moment_in(event, "timestamp"),
                    link=text_in(event, "url") or None,
                    reason=f"SendGrid reports: {reason}" if reason else None,
                    machine=event.get("sg_machine_open") is True or bool(agent and is_machine_agent(agent)),
                )


def _public_key(text: str) -> ec.EllipticCurvePublicKey:
    try:
        key = load_der_public_key(b64decode(text))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError(
            "This is not a verification key. Copy the whole of it from SendGrid’s webhook settings."
        )
    return key


def _account_trouble(response: httpx.Response) -> SendOutcome | None:
    """SendGrid also answers 401 or 403 to a good key, when the account has used up its plan or is suspended."""
    said = " ".join(text_in(error, "message") for error in _errors_in(response))
    if _ABOUT_THE_ACCOUNT.search(said):
        return SendOutcome(
            "blocked", f"SendGrid is taking no email from this account: {said}. Check its plan and billing."
        )
    return None


def _errors_in(response: httpx.Response) -> list[Json]:
    return [error for error in http.json_of(response).get("errors") or () if isinstance(error, dict)]


def _read_answer(response: httpx.Response) -> SendOutcome:
    if response.status_code == 202:
        return SendOutcome("sent", provider_id=response.headers.get("X-Message-Id"))
    if response.is_success:
        return SendOutcome(
            "misconfigured", "SendGrid checked the email but did not send it, as in its sandbox mode."
        )
    errors = _errors_in(response)
    said = " ".join(text_in(error, "message") for error in errors) or f"error {response.status_code}"
    if response.status_code == 403 and (blocked := _account_trouble(response)):
        return blocked
    if response.status_code == 403 or any(
        text_in(e, "field").startswith(("from", "reply_to")) for e in errors
    ):
        return SendOutcome("misconfigured", f"SendGrid does not accept mail from this sender: {said}")
    return SendOutcome("refused", f"SendGrid refused the email: {said}")
