"""What to point out before a message is sent. None of it stops the message: `Wording.problems` does that."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from threading import Lock
from uuid import UUID

from cachetools import TTLCache
from sqlalchemy.orm import Session

from engine.channels.base import Channel
from engine.channels.registry import CHANNELS
from engine.conditions.fields import FIELDS, field_named
from engine.conditions.queries import count_members
from engine.content.bare_variables import bare_variables
from engine.content.blocks import TextKind, walk_blocks
from engine.content.languages import in_variant, untranslated
from engine.content.layout import OutgoingMessage, compose
from engine.content.layouts import sample_texts
from engine.content.variables import TEXT_ONLY, needs_database, read_variable
from engine.content.wording import Wording
from engine.core import Invalid, Problem, counted, listed, quoted
from engine.models import Json, new_id
from engine.models.brand import brand_of
from engine.services.previews import PreviewRecipient, preview_recipient
from engine.workflows.steps.sending import Send
from engine.workflows.validation import Validation

GMAIL_CLIPS_AT = 102 * 1024  # bytes of HTML
# Other members' values may be longer than the preview's.
_NEAR_CLIPPING = 0.92 * GMAIL_CLIPS_AT
# The field that is empty when a variable that is no field is.
_RESTS_ON = {"member.name": "member.first_name"}
# By studio and field. A count of the whole studio is too slow to repeat at each key that is typed.
_empty_counts: TTLCache[tuple[UUID, str], int] = TTLCache(maxsize=4096, ttl=60)
_lock = Lock()

CountMembers = Callable[[Json], int]  # how many of those who will get a message meet a condition


def warnings_about(
    wording: Wording, channel: Channel, recipient: PreviewRecipient, audience: CountMembers | None = None
) -> list[Problem]:
    """Checks it with the recipient as an example. Members with an empty value are counted within `audience`."""
    found = list(_empty_variables(wording, recipient, audience))
    found += untranslated(dict(Wording.of(wording)))
    if channel.is_markdown:
        found += _email_warnings(wording, channel, recipient)
        for key, variant in wording.read_variants().items():
            found += (in_variant(key, each) for each in _email_warnings(variant, channel, recipient))
    return found


def warnings_in_workflow(session: Session, validation: Validation, now: datetime) -> dict[str, list[str]]:
    """Returns each warning about a valid workflow's messages, with the sentences of the steps that it is about."""
    definitions, found = validation.definitions, defaultdict(list)
    recipient_with = cache(lambda record: preview_recipient(session, definitions, None, record, now))
    for checked in validation.steps:
        if isinstance(step := checked.step, Send):
            wording = Wording.of(definitions.templates[step.template]) if step.template else step
            for warning in warnings_about(
                wording, CHANNELS[step.channel], recipient_with(checked.scope.record)
            ):
                found[warning.detail].append(checked.sentence or step.title)
    return found


def _email_warnings(wording: Wording, channel: Channel, recipient: PreviewRecipient) -> list[Problem]:
    alone = wording.model_copy(update={"variants": None})
    return [*_block_warnings(alone, recipient), *_size_warnings(alone, channel, recipient)]


def _empty_variables(
    wording: Wording, recipient: PreviewRecipient, audience: CountMembers | None
) -> Iterator[Problem]:
    first_use: dict[str, tuple[str, TextKind]] = {}
    for pointer, kind, source in wording.texts():
        for path in bare_variables(source):
            first_use.setdefault(path, (pointer, kind))
    for path, (pointer, kind) in first_use.items():
        if why := _why_empty(path, recipient, audience):
            field = None if path.startswith("event.") else field_named(path, recipient.definitions)
            label = (
                TEXT_ONLY[path][0] if path in TEXT_ONLY else field.label if field else path.rpartition(".")[2]
            )
            result = (
                "A button that links to it is left out."
                if kind == "address"
                else "Without a fallback it leaves a gap."
            )
            yield Problem(pointer, f"{quoted(label)} {why}. {result}")


def _why_empty(path: str, recipient: PreviewRecipient, audience: CountMembers | None) -> str | None:
    definitions, (owner, _, name) = recipient.definitions, path.partition(".")
    if owner == "event":
        return "is empty whenever the event comes without it"
    if path in FIELDS and FIELDS[path].empty_when:
        return f"is empty {FIELDS[path].empty_when}"
    if path == "member.booking_link":
        why = "is empty, as your studio has no website in Settings, except at a location with its own link"
        return None if definitions.studio.website else why
    if owner in ("location", "home_location") and name != "name":
        lacking = [place.name for place in definitions.locations.values() if not getattr(place, name, None)]
        if lacking or not definitions.locations:
            return f"is not filled in for {listed(lacking[:3], 'and') if lacking else 'any location'} in Settings"
    if owner in ("member", "home_location") and not needs_database(path):
        field = "member.home_location" if owner == "home_location" else _RESTS_ON.get(path, path)
        if count := _count_empty(field, recipient, audience):
            return f"is empty for {counted(count, 'member')}"
    elif not needs_database(path) and read_variable(path, recipient.facts, definitions) in (None, ""):
        return "is not filled in under Settings" if owner == "studio" else "is empty in this preview"
    return None


def _count_empty(field: str, recipient: PreviewRecipient, audience: CountMembers | None) -> int:
    definitions, is_empty = recipient.definitions, {"field": field, "operator": "empty"}
    key = definitions.studio.id, field
    with _lock:
        count = None if audience else _empty_counts.get(key)
    if count is None:
        count, session, now = 0, recipient.session, recipient.facts.now
        with suppress(Invalid):  # a field that is never empty has no such operator
            count = audience(is_empty) if audience else count_members(session, is_empty, definitions, now)
        if not audience:
            with _lock:
                _empty_counts[key] = count
    return count


def _block_warnings(wording: Wording, recipient: PreviewRecipient) -> Iterator[Problem]:
    for pointer, block in walk_blocks(wording.read_blocks(), "/blocks"):
        match block["type"]:
            case "image" if not block["src"]:
                yield Problem(f"{pointer}/src", "An image has no picture yet, so it is left out.")
            case "image" if not block["alt"].strip():
                yield Problem(
                    f"{pointer}/alt", "A picture has no description (alt text) for those who cannot see it."
                )
            case "button" if not block["text"].strip():
                yield Problem(f"{pointer}/text", "A button has no words yet, so it is left out.")
            case "social" if not brand_of(recipient.definitions.studio).social:
                yield Problem(pointer, "The brand kit has no social links yet, so none show.")
            case "classes" if block["show"] != "booked" and not recipient.classes(block["show"]):
                yield Problem(pointer, "No classes are known for the coming week, so none show.")
    if samples := [(pointer, source) for pointer, _, source in wording.texts() if source in sample_texts()]:
        pointer, source = samples[0]
        more = f", and in {counted(len(samples) - 1, 'other place')}" if samples[1:] else ""
        yield Problem(pointer, f"The layout’s sample words are still in {quoted(source.rstrip('.'))}{more}.")
    for pointer, kind, source in wording.texts():
        if kind == "markdown" and "![](" in source:
            yield Problem(pointer, "A picture has no description (alt text) for those who cannot see it.")


def _size_warnings(wording: Wording, channel: Channel, recipient: PreviewRecipient) -> Iterator[Problem]:
    with suppress(ValueError, Invalid):
        subject, body = recipient.written(wording, channel)
        message = OutgoingMessage(
            recipient.definitions, "", subject, body, marketing=True, member_id=new_id()
        )
        if (size := len((compose(message, tracked=True).html or "").encode())) >= _NEAR_CLIPPING:
            yield Problem(
                "",
                f"This email is {size / 1024:.0f} KB. Gmail cuts one off at 102 KB, "
                "hiding its end and its unsubscribe link.",
            )
