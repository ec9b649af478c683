"""Any system that can post JSON or a form. Its address is its only credential."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Annotated, Any
from urllib.parse import parse_qsl

from msgspec import json
from pydantic import Field, field_validator

from engine.connectors.base import Connector, Received, Request
from engine.connectors.context import Context
from engine.connectors.errors import Ignored, Unmapped
from engine.connectors.mappings import IGNORE, Mapping, as_text, pointer_under
from engine.connectors.reading import words_of
from engine.connectors.scrubbing import scrubbed
from engine.connectors.unnumbered_packs import number_pack
from engine.core import Invalid
from engine.core.input_limits import check_form_size
from engine.events.parsing import MAX_EVENTS, read_json
from engine.models import Json

MOST_MAPPINGS = 50
_LARGEST_NOTICE = 256 * 1024
# Keys under which senders say what kind of notice it is, the surest first.
_TYPE_KEYS = ("event type", "event name", "trigger event", "event", "topic", "action", "trigger", "type")
_DELIVERY_HEADERS = ("idempotency-key", "webhook-id", "svix-id")
# With such a key, two notices that are alike are one that was sent twice.
_OWN_ID_OR_TIME = re.compile(
    r"(event|message|delivery|notification) id|timestamp|(occurred|sent|triggered) at"
)
_RETRIED_WITHIN = timedelta(hours=6)


class AnyWebhook(Connector):
    kind, title = "webhook", "Any webhook"
    description = "Zapier, Make, or any other booking system. You click on its values to say what they mean."
    instructions = (
        "In the other system, add a webhook that posts to the address. JSON and forms both work.",
        "Have it send a sample, or make a test booking.",
        "Come back here and map the sample. Do that once for each kind of notice.",
    )

    mappings: Annotated[list[Mapping], Field(max_length=MOST_MAPPINGS)] = []

    @field_validator("mappings")
    @classmethod
    def _have_own_keys(cls, mappings: list[Mapping]) -> list[Mapping]:
        if len({mapping.key for mapping in mappings}) < len(mappings):
            raise ValueError("Each mapping needs a key of its own.")
        return mappings

    @property
    def supplies(self) -> Iterable[str]:
        return [mapping.type for mapping in self.mappings if mapping.type != IGNORE]

    def is_genuine(self, request: Request) -> bool:
        return True

    def notices_in(self, request: Request) -> Iterable[Received]:
        delivery = next(filter(None, map(request.headers.get, _DELIVERY_HEADERS)), None)
        bodies = _bodies_in(request)
        if any(len(json.encode(body)) > _LARGEST_NOTICE for body in bodies):
            raise Invalid.at("", f"One notice may have at most {_LARGEST_NOTICE // 1024} KB.")
        for number, body in enumerate(map(scrubbed, bodies)):
            is_unique = any(_OWN_ID_OR_TIME.fullmatch(" ".join(words_of(key))) for key in body)
            notice_id = f"{delivery}:{number}" if delivery else _digest(body) if is_unique else None
            yield Received(next(iter(type_of(body).values()), "notice"), body, notice_id)

    def translate(self, notice: Received, context: Context) -> Iterable[Json]:
        """Each mapping that fits gives an event."""
        if not (fitting := [mapping for mapping in self.mappings if mapping.fits(notice.body)]):
            raise Unmapped("No mapping fits it.")
        if any(mapping.type == IGNORE for mapping in fitting):
            raise Ignored("A mapping says to ignore it.")
        digest = _digest([notice.body, notice.id or notice.received_at])
        events = [mapping.event_from(notice.body, context.definitions, digest) for mapping in fitting]
        if not notice.id and _is_repeat(notice, events[0], context):
            raise Ignored("It repeats the last notice about this member.")
        for mapping, event in zip(fitting, events, strict=True):
            if "package" in event and not mapping.values.get("package.id"):
                number_pack(event, digest, notice.received_at, context)
            elif mapping.is_for_a_door:
                event["booking"]["door"] = True
        return events


def type_of(body: Json) -> dict[str, str]:
    """The pointer and value by which the notice says what kind it is, or nothing."""
    keys = {" ".join(words_of(key)): key for key in body}
    for key in (keys[name] for name in _TYPE_KEYS if name in keys):
        if value := as_text(body[key]):
            return {pointer_under("", key): value[:100]}
    return {}


def _bodies_in(request: Request) -> list[Json]:
    """A list is several notices. The content type is not trusted, since many senders get it wrong."""
    data, content_type = request.content, request.headers.get("content-type", "")
    if "multipart/" in content_type or data.lstrip().startswith(b"<"):
        raise Invalid.at("", "Send JSON, or a URL-encoded form. XML and multipart forms cannot be read.")
    body: Any
    if re.match(rb"[\w%.\[\]+-]+=", data) and not data.startswith(b"["):
        check_form_size(data)
        body = dict(parse_qsl(data.decode(errors="replace"), keep_blank_values=True))
    else:
        body = read_json(data)
    bodies = body if isinstance(body, list) else [body]
    if len(bodies) > MAX_EVENTS or not all(isinstance(one, dict) for one in bodies):
        raise Invalid.at("", f"The body must be an object, or a list of at most {MAX_EVENTS:,} objects.")
    return bodies


def _is_repeat(notice: Received, event: Json, context: Context) -> bool:
    """A notice without an id or a time is a retry if it soon follows its twin. Tomorrow's check-in is news."""
    member = event["member"]
    person = str(member.get("id") or member.get("member_id") or member["email"].lower())[:300]
    digest, last = _digest(notice.body), context.recall(f"last:{person}")
    if last and last["digest"] == digest:
        since = notice.received_at - datetime.fromisoformat(last["at"])
        if abs(since) < _RETRIED_WITHIN:
            return True
    context.remember(f"last:{person}", {"digest": digest, "at": notice.received_at}, person, _RETRIED_WITHIN)
    return False


def _digest(value: Any) -> str:
    return sha256(json.encode(value, order="sorted")).hexdigest()[:32]
