"""The JSON Schema of an event, from the catalogues. `EventReader` checks more than it can express."""

from collections.abc import Mapping

from engine.core.values import MAX_ID
from engine.events.event_types import CUSTOM_TYPE, EVENT_TYPES
from engine.members.attributes import MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES, Attribute
from engine.models import Json

_ID: Json = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID}
_TYPES: dict[str, Json] = {
    "number": {"type": ["number", "null"]},
    "money": {"type": ["number", "string", "null"]},
    "boolean": {"type": ["boolean", "null"]},
    "date": {"type": ["string", "null"], "format": "date"},
    "timestamp": {"type": ["string", "null"], "format": "date-time"},
}
_FLAT: Json = {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}}
_DOOR: Json = {
    **_TYPES["boolean"],
    "description": "For `booking.attended`, in place of `id`: checks in whichever class the member has then.",
}


def event_schema() -> Json:
    types = [name for name, kind in EVENT_TYPES.items() if not kind.internal]
    records = {
        kind: _object(attributes, description=f"Required for events about a {kind}.")
        for kind, attributes in RECORD_ATTRIBUTES.items()
    }
    booking = records["booking"]
    booking["properties"]["door"] = _DOOR
    booking["anyOf"] = [{"required": booking.pop("required")}, {"required": ["door"]}]
    return {
        "title": "Event",
        "type": "object",
        "required": ["id", "type", "member"],
        "properties": {
            "id": {**_ID, "description": "Unique in the studio. An id that was seen before is ignored."},
            "type": {"type": "string", "anyOf": [{"enum": types}, {"pattern": f"^{CUSTOM_TYPE.pattern}$"}]},
            "occurred_at": {**_TYPES["timestamp"], "description": "With an offset. Now, if absent."},
            "member": member_schema() | {"anyOf": [{"required": ["id"]}, {"required": ["email"]}]},
            "tag": {**_ID, "description": "Required for `tag.*` events."},
            **records,
            "data": {**_FLAT, "description": "Your own values, which workflows read as `event.data.NAME`."},
        },
    }


def member_schema() -> Json:
    schema = _object(MEMBER_ATTRIBUTES)
    schema["properties"]["fields"] = {**_FLAT, "description": "The studio's custom fields, by key."}
    del schema["required"]
    return schema


def _object(attributes: Mapping[str, Attribute], **more: str) -> Json:
    properties = {
        name: {"enum": list(attribute.choices)}
        if attribute.choices
        else _TYPES.get(attribute.type, {"type": ["string", "null"]})
        for name, attribute in attributes.items()
        if attribute.convert
    }
    return {"type": "object", "required": ["id"], "properties": {"id": _ID, **properties}, **more}
