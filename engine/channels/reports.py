"""What a provider, a pixel or a link reports about a sent message, and whether a machine caused it.

Readers of a callback never raise for one odd value, which would lose its whole batch.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from uuid import UUID

import msgspec
import phonenumbers

from engine.content.text import one_line
from engine.core import Invalid, printable
from engine.core.input_limits import check_json_size
from engine.models import Json

Report = Literal["opened", "clicked", "bounced"]

Topic = Report | Literal["accepted", "delivered", "undelivered", "complained", "unsubscribed", "stopped"]
_MACHINE = re.compile(
    r"(?i)(?<!cu)bot\b|crawl|spider|scan|preview|headless|phantom|python|curl|wget|java/|go-http|okhttp|libwww"
    r"|barracuda|proofpoint|mimecast|symantec|trend ?micro|safelinks|existence discovery|facebookexternalhit"
    # Apple Mail's privacy proxy, and Gmail's prefetcher. Gmail's ordinary image proxy means a real open.
    r"|^Mozilla/5\.0$|Edge/12\.246 Mozilla/5\.0$"
)
_AROUND_DELIVERY = timedelta(seconds=10)


@dataclass(frozen=True)
class DeliveryReport:
    topic: Topic
    # Give the message's own id if possible: of providers' ids, only OneSignal's and SES's are indexed.
    # Without either, an email is found by its address.
    message_id: UUID | None = None
    provider_id: str | None = None
    address: str | None = None
    # Makes a resent report a duplicate.
    report_id: str | None = None
    occurred_at: datetime | None = None
    reason: str | None = None
    machine: bool = False
    # Names the account, if it is the account's fault that the message was not delivered.
    failing_account: str | None = None
    link: str | None = None  # that was clicked


@dataclass(frozen=True)
class IncomingText:
    number: str
    body: str
    provider_id: str | None  # makes a resent one a duplicate
    # What the provider has itself done about it.
    enforced: Literal["stop", "start"] | None = None
    attachments: int = 0
    picture_urls: tuple[str, ...] = ()  # where the provider has those that it calls pictures


def is_abroad(number: str, country: str) -> bool:
    """Whether a number is of another country. Canada and Puerto Rico are, for a studio in the US."""
    with suppress(phonenumbers.NumberParseException):
        parsed = phonenumbers.parse(number)
        if region := phonenumbers.region_code_for_number(parsed):
            return region != country
        return parsed.country_code != phonenumbers.country_code_for_region(country)
    return False


def is_machine_agent(user_agent: str) -> bool:
    return not user_agent.strip() or bool(_MACHINE.search(user_agent.strip()))


def is_machine(method: str, headers: Mapping[str, str]) -> bool:
    """`headers` are in lower case."""
    purposes = " ".join(headers.get(name, "") for name in ("purpose", "sec-purpose", "x-purpose", "x-moz"))
    return method != "GET" or "pre" in purposes.lower() or is_machine_agent(headers.get("user-agent", ""))


def is_scanner_click(headers: Mapping[str, str], since_sent: timedelta) -> bool:
    """A scanner may borrow a browser's name, but every browser also says which languages it reads."""
    return since_sent < _AROUND_DELIVERY and "accept-language" not in headers


class ProviderUnreachable(Exception):
    """A callback cannot be dealt with just now, so its sender should try again."""


@dataclass(frozen=True)
class Callback:
    studio_id: UUID
    headers: Mapping[str, str]  # with names in lower case
    query: str
    body: bytes

    def json_objects(self) -> list[Json]:
        """The body's one object, or those of its list."""
        check_json_size(self.body)
        try:
            body = msgspec.json.decode(self.body)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise Invalid.at("", "The body is not JSON.") from None
        return [one for one in (body if isinstance(body, list) else [body]) if isinstance(one, dict)]


def text_in(source: Mapping[str, Any], name: str) -> str:
    value = source.get(name)
    return "" if value is None else one_line(printable(value, 400))


def object_in(source: Mapping[str, Any], name: str) -> Json:
    return value if isinstance(value := source.get(name), dict) else {}


def uuid_in(source: Mapping[str, Any], name: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(text_in(source, name))
    return None


def moment_in(source: Mapping[str, Any], name: str) -> datetime | None:
    """Reads a time that is given in Unix seconds."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(float(text_in(source, name)), UTC)
    return None
