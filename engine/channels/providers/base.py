"""What a provider declares, and the ways in which an attempt to send can end."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Protocol
from uuid import UUID

from pydantic import Field

from engine.channels.base import Channel
from engine.channels.providers.domain_setup import DomainSetup, setup_for_host
from engine.channels.providers.settings_model import SettingsModel
from engine.channels.reports import Callback, DeliveryReport, IncomingText
from engine.content.layout import OutgoingMessage


@dataclass(frozen=True)
class SendOutcome:
    """
    sent           The provider has it.
    unknown        It may have it, and would not notice a repeat.
    refused        It will never take this message.
    skipped        It knows that the member cannot or may not get it. The reason is a skip reason.
    deferred       It did not take this one, or would notice a repeat. This uses up an attempt.
    held           This one cannot be offered yet.
    unavailable    It takes nothing for the moment.
    blocked        It takes nothing from this account for now, as at a quota. Someone may have to act.
    misconfigured  It takes nothing until somebody corrects the settings.
    """

    kind: Literal[
        "sent", "unknown", "refused", "skipped", "deferred", "held", "unavailable", "blocked", "misconfigured"
    ]
    reason: str | None = None
    provider_id: str | None = None
    wait: float = 0  # seconds that the provider asked for
    # What a refusal says about the recipient.
    recipient: Literal["bounced", "stopped", "gone"] | None = None


@dataclass(frozen=True)
class Quota:
    """What a provider says that an account may send. A limit that is None is no limit."""

    per_day: int | None = None
    per_minute: int | None = None
    warning: str | None = None


class Sender(Protocol):
    def send(self, message: OutgoingMessage) -> SendOutcome:
        """Unless the provider deduplicates, it must ask `may_write()` first, as `http.call` does."""


class Provider(SettingsModel):
    """A studio's account with a sending service. Subclass it in this package, and list it in `registry.py`.

    Its fields are its settings, and make its form. The one named `secret` is stored encrypted and never shown.
    """

    kind: ClassVar[str]
    channel: ClassVar[Channel]
    title: ClassVar[str]
    # The settings that say where the secret is sent; None for all. Changing one asks for the secret again.
    destination: ClassVar[tuple[str, ...] | None] = None
    # False if each studio names its own server, so that an outage is only that studio's.
    is_shared_service: ClassVar[bool] = True
    # The settings that the API names otherwise.
    api_names: ClassVar[dict[str, str]] = {"secret": "api_key", "from_address": "from"}
    # Tells an owner how to have the provider call /hooks/KIND/STUDIO. None if it reports nothing.
    callback_help: ClassVar[str | None] = None
    # The XML with which to acknowledge a member's reply.
    reply_answer: ClassVar[str] = ""
    # True if a test is "sent" only once it is delivered. Until then it is "unknown", with its `provider_id`.
    confirms_tests: ClassVar[bool] = False
    # True if it has `read_quota`, which is then asked regularly.
    has_quota: ClassVar[bool] = False

    per_minute: Annotated[int | None, Field(ge=1, le=1_000_000)] = Field(
        None,
        title="Most messages a minute",
        description="Leave this empty unless your provider sets a limit.",
    )

    @property
    def needs_secret(self) -> bool:
        return "secret" in type(self).model_fields

    @property
    def summary(self) -> str:
        """Completes "Sent through …" on the providers page."""
        return self.title

    @property
    def warning(self) -> str | None:
        """What does not work with these settings, for the providers page."""
        return None

    @property
    def mail_host(self) -> str | None:
        """The server that an email provider sends through, which shows whether its mail leaves this machine."""
        return None

    def send(self, message: OutgoingMessage) -> SendOutcome:
        """See `Sender`."""
        raise NotImplementedError

    def will_report(self, studio_id: UUID) -> bool:
        """Whether a report on each message that it takes will name the message's own id.

        Reports then settle what a crash leaves unknown, so many more messages are kept in flight.
        """
        return False

    def read_quota(self) -> Quota:
        """Asks the provider. Raises Conflict or NotFound, with a sentence, if it does not say."""
        raise NotImplementedError

    def domain_setup(self, domain: str) -> DomainSetup:
        """What an email provider needs in the DNS of the sender's domain."""
        return setup_for_host(self.mail_host)

    def follow_test(self, studio_id: UUID, provider_id: str) -> SendOutcome:
        """How a test has gone so far, for a provider that `confirms_tests`. It does not wait."""
        raise NotImplementedError

    @classmethod
    def callback_values(cls, studio_id: UUID) -> dict[str, str]:
        """What an owner pastes into the provider besides the callback's address, by label."""
        return {}

    def fetch_attachment(self, url: str, most_bytes: int) -> bytes | None:
        """Downloads a reply's attachment. Returns None if it never can, and raises ProviderUnreachable if not now."""
        return None

    def is_genuine(self, callback: Callback) -> bool:
        return False

    def read_callback(self, callback: Callback) -> Iterable[DeliveryReport | IncomingText]:
        """Reads a genuine callback. Raises Invalid if its body is unreadable."""
        return ()
