"""Segment's tracking API, which RudderStack's libraries speak too."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from hmac import compare_digest
from typing import Any

from pydantic import Field

from engine.connectors.base import Connector, Received, Request, Secret
from engine.connectors.context import Context
from engine.connectors.errors import Ignored
from engine.connectors.reading import object_in, text_in, time_in, words_of
from engine.core import Invalid, converted, quoted, utcnow, values
from engine.events.event_types import CUSTOM_TYPE, EVENT_TYPES
from engine.events.parsing import AMOUNTS, MAX_KEYS
from engine.imports.cells import split_name
from engine.members.attributes import MEMBER_ATTRIBUTES, STATED
from engine.models import Json

MOST_ITEMS = 10_000
_LARGEST_ITEM = 32 * 1024
_SINGLE_CALLS = {"identify": "identify", "track": "track", "alias": "alias", "i": "identify", "t": "track"}
_KEPT = ("type", "event", "userId", "previousId", "traits", "properties")
_TRAITS = {"created_at": "joined_at", "phone_number": "phone", "time_zone": "timezone"}
_ADDRESS = ("street", "city", "state", "postalCode", "country")


class SegmentTracking(Connector):
    kind, title, icon = "segment", "Segment or RudderStack", "share-2"
    description = "Your own app or website, through either one’s server library."
    instructions = (
        "Give the library the address as its host (RudderStack calls it the data plane URL), and the write key.",
        "Use the member’s ID as the user ID. An identify call updates their details.",
        "A track call named like one of Regulars’ events, such as booking.created, is that event. "
        "Any other becomes a custom event.",
    )
    generated = ("write_key",)

    write_key: Secret = Field(title="Write key")

    @property
    def supplies(self) -> Iterable[str]:
        """What else it sends is up to the app, and is known only from what has arrived."""
        return ("member.updated",)

    def identity(self, person_id: str, connection_key: str) -> str:
        return person_id

    def is_genuine(self, request: Request) -> bool:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        given = b""
        with suppress(ValueError, Invalid):
            if scheme.lower() == "basic":
                given = b64decode(credentials).partition(b":")[0]
            else:
                given = text_in(request.json_object(), "writeKey").encode()
        return compare_digest(given, self.write_key.encode())

    def notices_in(self, request: Request) -> Iterable[Received]:
        """Page, screen and group calls are dropped. A bad item is kept as a failure, since a 400 drops a batch."""
        body, call = request.json_object(), request.path.rstrip("/").rpartition("/")[2]
        items = body.get("batch", [body])
        if not isinstance(items, list) or len(items) > MOST_ITEMS:
            raise Invalid.at("", f"“batch” must be a list of at most {MOST_ITEMS:,} calls.")
        for item in items:
            if isinstance(item, dict):
                type = text_in(item, "type").lower() or _SINGLE_CALLS.get(call)
                if type in ("identify", "track", "alias"):
                    yield _notice(item | {"type": type}, body)

    def translate(self, notice: Received, context: Context) -> Iterable[Json]:
        body = notice.body
        if body.get("too_large"):
            raise Invalid.at("", f"The call was larger than {_LARGEST_ITEM // 1024} KB, so it was not kept.")
        user_id, member = text_in(body, "userId"), _member(object_in(body, "traits"), context)
        if body["type"] == "alias":
            ids = (
                converted(f"/{name}", values.identifier, body.get(name)) for name in ("userId", "previousId")
            )
            context.merge(*ids)
            return ()
        event: Json = {"type": "member.updated"} if body["type"] == "identify" else _tracked(body, context)
        event["member"] = member | event.get("member", {}) | ({"id": user_id} if user_id else {})
        if not user_id and not event["member"].get("email"):
            raise Ignored("It has neither a user ID nor an email address.")
        return [event]


def _notice(item: Json, batch: Json) -> Received:
    kept = {name: item[name] for name in _KEPT if item.get(name) is not None}
    if traits := object_in(object_in(item, "context"), "traits"):
        kept["traits"] = traits | object_in(item, "traits")
    if len(str(kept)) > _LARGEST_ITEM:
        kept = {"too_large": True, "userId": text_in(item, "userId")[: values.MAX_ID]}
    name = text_in(item, "event") if item["type"] == "track" else ""
    return Received(name or item["type"], kept, text_in(item, "messageId"), _time_of(item, batch))


def _time_of(item: Json, batch: Json) -> datetime | None:
    """A stated time is believed. A device's own is corrected by how wrong its clock was when it sent the call."""
    if stated := time_in(item, "timestamp"):
        return stated
    made_at, sent_at = time_in(item, "originalTimestamp"), time_in(item, "sentAt") or time_in(batch, "sentAt")
    with suppress(OverflowError):
        return made_at + (utcnow() - sent_at) if made_at and sent_at else made_at
    return None


def _member(traits: Json, context: Context) -> Json:
    """Takes the traits that are attributes of a member or custom fields, in snake case or camel case."""
    member: Json = {}
    if name := text_in(traits, "name"):
        first, last = split_name(name)
        member = {"first_name": first} | ({"last_name": last} if last else {})
    for key, value in (object_in(traits, "fields") | traits).items():
        snake = "_".join(words_of(key))
        if field := next((one for one in (key, snake) if one in context.definitions.fields), None):
            member.setdefault("fields", {})[field] = value
        if (attribute := _TRAITS.get(snake, snake)) == "address" and isinstance(value, dict):
            member["address"] = ", ".join(filter(None, (text_in(value, part) for part in _ADDRESS)))
        elif attribute in MEMBER_ATTRIBUTES:
            member[attribute] = value
    return member


def _tracked(body: Json, context: Context) -> Json:
    name, properties = text_in(body, "event"), object_in(body, "properties")
    known = EVENT_TYPES.get(name)
    if not known or known.internal:
        return {"type": _custom_type(name), "data": _flat(properties)}
    event: Json = {"type": name}
    if kind := known.record:
        event[kind], rest = {}, {}
        for key, value in (object_in(properties, kind) | properties).items():
            attribute = "_".join(words_of(key)).removeprefix(f"{kind}_")
            if attribute in ("id", *STATED[kind]):
                event[kind][attribute] = value
            elif key != kind:
                rest[key] = value
            if attribute == "currency" and kind in AMOUNTS:
                event[kind][attribute] = value
        return event | {"data": _flat(rest)}
    if known.narrowed_by == "tag":
        return event | {"tag": properties.get("tag")}
    return event | {"member": _member(properties, context), "data": _flat(properties)}


def _custom_type(name: str) -> str:
    """Keeps a name that needs no change. "Class Viewed" becomes custom.class_viewed."""
    own = name.removeprefix("custom.")
    for candidate in (own, re.sub(r"[^\w.-]+", "_", own).strip("_.-").lower()[:100]):
        if CUSTOM_TYPE.fullmatch(f"custom.{candidate}"):
            return f"custom.{candidate}"
    raise Invalid.at(
        "", f"A track call needs an event name with a letter or a digit, which {quoted(name)} lacks."
    )


def _flat(properties: Json) -> Json:
    """Joins nested keys with an underscore, and a list of plain values with commas."""
    return dict(list(_leaves(properties, ""))[:MAX_KEYS])


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        value = ", ".join(str(item) for item in value if item is not None)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{name}_{key}" if name else str(key))
    elif name.strip():
        yield name[: values.MAX_ID], value[: values.MAX_TEXT] if isinstance(value, str) else value
