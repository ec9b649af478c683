"""What a connector declares. Subclass `Connector` in this package, and list the class in `registry.py`."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from gzip import GzipFile
from hmac import compare_digest
from io import BytesIO
from typing import Annotated, Any, ClassVar

from engine.channels.providers.inputs import ApiSecret, InputHints, Password
from engine.channels.providers.settings_model import SettingsModel
from engine.connectors.context import Context
from engine.core import Invalid, utcnow
from engine.events.parsing import read_json
from engine.members.identities import SourceId
from engine.models import Json

LARGEST_REQUEST = 4 * 2**20  # RudderStack's clients send batches of this size
TOO_LARGE = f"A request may have at most {LARGEST_REQUEST // 2**20} MB."

# Settings of these types are stored encrypted and never shown. An empty one is "".
Secret = Annotated[ApiSecret, InputHints(is_secret=True)]
SecretPassword = Annotated[Password, InputHints(is_secret=True, beside_previous=True)]


@dataclass(frozen=True)
class Request:
    """What the other system posted."""

    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)  # with names in lower case
    path: str = ""  # what follows the connection's address, without the first slash

    @cached_property
    def content(self) -> bytes:
        """The body, unpacked if it came as gzip. Raises Invalid."""
        if self.headers.get("content-encoding", "").lower() != "gzip":
            return self.body
        try:
            content = GzipFile(fileobj=BytesIO(self.body)).read(LARGEST_REQUEST + 1)
        except (OSError, EOFError, zlib.error):
            raise Invalid.at("", "The body is not valid gzip.") from None
        if len(content) > LARGEST_REQUEST:
            raise Invalid.at("", TOO_LARGE)
        return content

    def json_object(self) -> Json:
        if not isinstance(body := read_json(self.content), dict):
            raise Invalid.at("", "The body must be a JSON object.")
        return body

    def has_header(self, name: str, expected: str) -> bool:
        """Compares in constant time, as a signature needs."""
        return compare_digest(self.headers.get(name, "").strip().encode(errors="replace"), expected.encode())


@dataclass(frozen=True)
class Received:
    """One notice, as it is stored and later translated."""

    type: str  # the other system's name for it
    body: Json
    id: str | None = None  # a second notice with this id is dropped
    occurred_at: datetime | None = None  # the time of its events, unless they give their own
    received_at: datetime = field(default_factory=utcnow)


@dataclass(frozen=True)
class FetchedPage:
    """One part of a backfill or of upkeep. It is committed whole, together with its cursor.

    Fetch before returning it. `events` is read afterwards, while no notice is being translated, so a generator
    may use `recall` and `remember` without a race.
    """

    events: Iterable[Json] = ()
    cursor: Json | None = None  # where the next page starts; None after the last
    done: int = 0
    total: int = 0
    doing: str = ""  # what staff read meanwhile: "Loading visits…"
    notices: Iterable[Received] = ()  # that upkeep fetched, to be stored as if they had been posted


@dataclass(frozen=True)
class Question:
    """Something that the owner must decide. The answer is saved as the value of a setting."""

    setting: str
    text: str
    answers: dict[str, str]  # labels by value


class Connector(SettingsModel):
    """A studio's link to another system. Its fields are its settings, and make its form.

    Events are dictionaries as `POST /events` takes them, and may hold datetimes and Decimals. They differ in that:
    - `id` need only be unique in this connection. Without one, it is made from the notice's.
    - `member.id` is read by `identity`, and may be left out if there is an email address.
    - `member.member_id` may give the studio's own id for them, as in its files, beside `id` or in its place.
    - `consent` and `booking.late_cancel`, which no sender of events can set, are taken as they are.
    - With `replaces`, the member's details only fill gaps, or replace those that it lists as earlier ones.
    - `absorbs` is the id of another of the member's bookings, which has turned out to be the event's own.
    - `"history": True` keeps one from starting journeys. A backfill's never do.
    """

    kind: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str]  # one sentence, for the list that an owner picks from
    icon: ClassVar[str] = "webhook"
    # What an owner does in the other system, one step each. The page shows the address beside them.
    instructions: ClassVar[tuple[str, ...]] = ()
    # Keys that are dropped before a notice is stored, besides those that `scrubbing.py` drops from every one.
    private_keys: ClassVar[tuple[str, ...]] = ()
    # The secrets without which it cannot be saved.
    required_secrets: ClassVar[tuple[str, ...]] = ()
    # Settings that are made at random when left empty, and shown to admins to paste into the other system.
    generated: ClassVar[tuple[str, ...]] = ()
    # True if, with the credentials for look-ups, it gives the other system its address or does without notices.
    subscribes_itself: ClassVar[bool] = False

    @classmethod
    def secret_names(cls) -> list[str]:
        return [name for name, setting in cls.model_fields.items() if InputHints.of(setting).is_secret]

    @classmethod
    def has_history(cls) -> bool:
        """Whether it can backfill, given the credentials."""
        return cls.backfill is not Connector.backfill

    @property
    def supplies(self) -> Iterable[str]:
        """The types of event that it can send with these settings. "custom.*" stands for any of the studio's own."""
        raise NotImplementedError

    @property
    def can_backfill(self) -> bool:
        return False

    @property
    def daily_call_limit(self) -> int | None:
        """The most look-ups in a day, as counted by `Context.count_call`."""
        return None

    @property
    def upkeep_every(self) -> timedelta | None:
        """Upkeep also runs after each change of the settings, unless this is None."""
        return None

    def check(self, context: Context) -> None:
        """Tries the credentials as they are saved. Raises Invalid at a setting, or TryLater, which saves them."""

    def disconnect(self, context: Context) -> None:
        """Tells the other system to stop posting. The connection is removed even if this raises as `check` does."""

    def identity(self, person_id: str, connection_key: str) -> SourceId | str:
        """Whom an event's `member.id` names. Plain text is the studio's own id for the member."""
        return SourceId(f"{self.kind}:{connection_key}", person_id)

    def is_genuine(self, request: Request) -> bool:
        raise NotImplementedError

    def notices_in(self, request: Request) -> Iterable[Received]:
        """Finds the notices in a genuine request, without any look-up. Raises Invalid if it is unreadable."""
        raise NotImplementedError

    def memo_keys(self, notice: Received) -> Iterable[str]:
        """The memos that `translate` is likely to recall. A batch's are then read with one query."""
        return ()

    def translate(self, notice: Received, context: Context) -> Iterable[Json]:
        """Turns a notice into events, or into none if it is of no use.

        Raises TryLater, or Invalid with words for the owner. What it remembered is then forgotten.
        """
        raise NotImplementedError

    def backfill(self, cursor: Json, context: Context) -> FetchedPage:
        """Fetches the next page of history. The first cursor is empty. Raises as `translate` does."""
        raise NotImplementedError

    def upkeep(self, cursor: Json, context: Context) -> FetchedPage:
        """Renews a subscription, or fetches what notices may have missed. Its events are live ones."""
        return FetchedPage()

    def facts(self, context: Context) -> dict[str, Any]:
        """More for the connection's page to show, by label. It must make no look-up."""
        return {}

    def question(self, context: Context) -> Question | None:
        return None
