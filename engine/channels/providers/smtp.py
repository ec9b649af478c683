"""Email through a mail server. Only silence after the final dot leaves it unknown whether a message went."""

from dataclasses import replace
from email.utils import parseaddr
from functools import lru_cache
from typing import Annotated, ClassVar
from urllib.parse import unquote, urlsplit
from uuid import UUID

from pydantic import AfterValidator, Field

from engine.channels.email import EMAIL
from engine.channels.providers import smtp_pool
from engine.channels.providers.base import Provider, SendOutcome
from engine.channels.providers.hosts import ascii_host, links_reach, public_host
from engine.channels.providers.inputs import (
    FromAddress,
    FromName,
    InputHints,
    Password,
    matching,
    text_of_length,
)
from engine.channels.providers.mime import IMPOSSIBLE_DOMAIN, ascii_domain, serialise
from engine.channels.providers.send_attempt import Steps, may_write, no_steps, run_steps
from engine.channels.providers.smtp_pool import SmtpConnection, SmtpServer
from engine.channels.providers.smtp_replies import CLOSING, read_failure_to_connect, read_refusal
from engine.content.layout import Email, OutgoingMessage, compose
from engine.core import values
from engine.core.settings import settings

_SECURITY = {"starttls": "STARTTLS (port 587)", "tls": "TLS (port 465)", "none": "None"}
_SCHEMES = {"smtp": ("none", 25), "smtp+starttls": ("starttls", 587), "smtps": ("tls", 465)}


class Smtp(Provider):
    kind, channel, title = "smtp", EMAIL, "SMTP"
    destination = ("host", "port", "security", "username")
    is_shared_service = False
    api_names = {"secret": "password", "from_address": "from"}
    may_be_private: ClassVar[bool] = False

    host: Annotated[
        str,
        matching(r"[\w.:-]{1,200}", "Enter only the server’s name, such as smtp.example.com."),
        AfterValidator(ascii_host),
        AfterValidator(public_host),
        InputHints(placeholder="smtp.example.com"),
    ] = Field(title="Server")
    port: Annotated[int, InputHints(initial=587)] = Field(title="Port", ge=1, le=65535)
    security: Annotated[
        str, AfterValidator(values.one_of(*_SECURITY)), InputHints(choices=_SECURITY, beside_previous=True)
    ] = Field("starttls", title="Encryption")
    username: Annotated[str | None, text_of_length(200)] = Field(None, title="User name")
    secret: Password = Field(title="Password")
    from_address: FromAddress
    from_name: FromName = None
    per_day: Annotated[int | None, Field(ge=1, le=100_000_000)] = Field(
        None,
        title="Most messages in 24 hours",
        description="Marketing waits at nine tenths of this, which leaves the rest for service email.",
    )

    @property
    def needs_secret(self) -> bool:
        return bool(self.username)

    @property
    def summary(self) -> str:
        return f"{self.host}, from {self.from_address}"

    @property
    def mail_host(self) -> str:
        return self.host

    def send(self, message: OutgoingMessage, headers: dict[str, str] | None = None) -> SendOutcome:
        return run_steps(self.send_in_steps(message, headers))

    def send_in_steps(
        self, message: OutgoingMessage, headers: dict[str, str] | None = None
    ) -> Steps[SendOutcome]:
        """Puts the email together at once. Nothing goes to the server until the first step is taken."""
        studio = message.definitions.studio
        email = compose(message, tracked=bool(message.member_id) and links_reach(self.host))
        if headers:
            email = replace(email, headers=email.headers | headers)
        name = message.from_name(self.from_name)
        return self._steps(email, message.id, message.address, name, studio.reply_to)

    def send_email(
        self, email: Email, email_id: UUID, to: str, name: str, reply_to: str | None = None
    ) -> SendOutcome:
        return run_steps(self._steps(email, email_id, to, name, reply_to))

    def _steps(
        self, email: Email, email_id: UUID, to: str, name: str, reply_to: str | None
    ) -> Steps[SendOutcome]:
        try:
            sender, to = ascii_domain(self.from_address), ascii_domain(to)
            reply_to = reply_to and ascii_domain(reply_to)
        except UnicodeError:
            return no_steps(IMPOSSIBLE_DOMAIN)
        data = serialise(email, email_id, name, sender, to, reply_to) + b".\r\n"
        server = SmtpServer(
            self.host, self.port, self.security, self.username, self.secret, self.may_be_private
        )
        return _transmit(server, sender, to, data)


class InstallationSmtp(Smtp):
    """The operator's own mail server, which alone may be at a private address."""

    may_be_private = True


def installation_mail() -> Smtp | None:
    """The route of account mail, and of studios that have set none. None without SMTP_URL."""
    url = settings().smtp_url
    return _installation_mail(url, settings().public_url, settings().mail_from) if url else None


@lru_cache(1)
def _installation_mail(smtp_url: str, public_url: str, mail_from: str | None) -> Smtp:
    url, own_host = urlsplit(smtp_url), urlsplit(public_url).hostname or ""
    security, port = _SCHEMES[url.scheme]
    default_address = f"regulars@{own_host if own_host[-1:].isalpha() else 'localhost'}"
    return InstallationSmtp.model_construct(
        host=url.hostname or "",
        port=url.port or port,
        security=security,
        username=unquote(url.username or ""),
        secret=unquote(url.password or ""),
        from_address=parseaddr(mail_from or "")[1] or default_address,
    )


def _transmit(server: SmtpServer, sender: str, to: str, data: bytes) -> Steps[SendOutcome]:
    if (pooled := smtp_pool.take(server)) and (outcome := (yield from _offer(pooled, sender, to, data))):
        return outcome
    yield None
    try:
        fresh = SmtpConnection(server)
    except (OSError, UnicodeError) as error:
        return read_failure_to_connect(server, error)
    dropped = SendOutcome("deferred", "The mail server closed the connection before it took the message.")
    return (yield from _offer(fresh, sender, to, data)) or dropped


def _offer(connection: SmtpConnection, sender: str, to: str, data: bytes) -> Steps[SendOutcome | None]:
    """Offers the message. Returns None if the connection ended before the server could have taken the message."""
    outcome = None
    try:
        if not (outcome := (yield from _open_envelope(connection, sender, to))):
            if not may_write():
                connection.close()
                return SendOutcome("held")
            connection.send(data)
            yield connection.sock
            outcome = _final_answer(connection)
    except OSError:
        pass
    if outcome and outcome.kind == "sent":
        smtp_pool.put_back(connection)
    else:
        connection.close()
    return outcome


def _open_envelope(connection: SmtpConnection, sender: str, to: str) -> Steps[SendOutcome | None]:
    international = not (sender + to).isascii()
    if international and not connection.has_extn("smtputf8"):
        return SendOutcome(
            "refused", "The mail server cannot take addresses with accents or other alphabets."
        )
    commands = {
        "sender": f"MAIL FROM:<{sender}>{' SMTPUTF8' * international}\r\n",
        "recipient": f"RCPT TO:<{to}>\r\n",
        "message": "DATA\r\n",
    }
    if pipelined := connection.has_extn("pipelining"):
        connection.send("".join(commands.values()).encode())
        yield connection.sock
    for stage, command in commands.items():
        if not pipelined:
            connection.send(command.encode())
            yield connection.sock
        code, reply = connection.getreply()
        # A server says this of a connection that has been idle or used too long, so a fresh one is tried.
        if (code == CLOSING and connection.is_reused) or code < 200:
            raise ConnectionResetError
        if code // 100 != (3 if stage == "message" else 2):
            return read_refusal(stage, code, reply)
    return None


def _final_answer(connection: SmtpConnection) -> SendOutcome:
    try:
        code, reply = connection.getreply()
    except OSError:
        code, reply = 0, b""
    if code // 100 == 2:
        return SendOutcome("sent")
    if code // 100 in (4, 5):
        return read_refusal("message", code, reply)
    return SendOutcome(
        "unknown", "The mail server did not say whether it took the message. It was not sent again."
    )
