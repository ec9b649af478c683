"""Mapping a webhook's notices: the owner clicks a sample's values onto an event, and sees the result."""

import re
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID
from zlib import crc32

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec import to_builtins

from engine.connectors import mapping_editing as editing
from engine.connectors.events import in_words
from engine.connectors.mappings import (
    IGNORE,
    Mapping,
    MappingTarget,
    as_text,
    pointer_under,
    targets_of,
    value_at,
)
from engine.connectors.notices import count_open
from engine.connectors.saving import find_connection
from engine.connectors.webhook import type_of
from engine.core import Invalid, quoted, utcnow
from engine.events.event_types import EVENT_TYPES, event_type
from engine.models import Event, Json, Notice, SavedConnection, get_row, plain
from engine.reports.event_wording import stated_in
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.responses import done

blueprint = access.studio_blueprint("mappings", __name__, "/connections/<connection_key>/mappings")

_CUSTOM = "custom"
_TYPES = {"": "Choose…"} | {name: known.title for name, known in EVENT_TYPES.items() if not known.internal}
_TYPES |= {_CUSTOM: "Something else (a custom event)", IGNORE: "Nothing: ignore notices like this"}
_MAIN_DETAILS = [
    f"member.{name}" for name in ("email", "source_id", "id", "first_name", "last_name", "name", "phone")
]


@dataclass
class Draft:
    """The form's state, however incomplete."""

    type: str = ""
    when: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    date_order: str | None = None
    in_cents: bool = False

    @classmethod
    def posted(cls) -> "Draft":
        form = request.form
        type = form.get("type", "")
        if type == _CUSTOM:
            type = "custom." + re.sub(r"\s+", "_", form.get("custom", "").strip())
        values = {name.removeprefix("to:"): text for name, text in form.items() if name.startswith("to:")}
        values |= {f"data.{name}": text for name, text in _pairs("data_name", "data_value").items()}
        draft = cls(
            type, _pairs("when_at", "when_is"), {}, form.get("date_order") or None, "in_cents" in form
        )
        # Another type of event may have been chosen since these were filled in.
        draft.values = {
            name: text.strip()
            for name, text in values.items()
            if text.strip() and (name in draft.targets() or (name.startswith("data.") and type != IGNORE))
        }
        return draft

    def targets(self) -> dict[str, MappingTarget]:
        if not (
            kind := event_type(self.type) or (self.type.startswith("custom.") and event_type("custom.x"))
        ):
            return {}
        fields = definitions_of(session()).fields.values()
        custom = (MappingTarget(f"member.fields.{one.key}", one.name) for one in fields)
        return targets_of(kind) | {target.name: target for target in custom}

    def mapping(self, key: str | None) -> Mapping:
        """Raises Invalid."""
        if not self.type:
            raise Invalid.at("", "Choose what happened.")
        if self.type.startswith("custom.") and not event_type(self.type):
            raise Invalid.at("", "Name the custom event, with letters, digits and spaces.")
        return Mapping.read(vars(self) | ({"key": key} if key else {}))


@blueprint.app_template_global()
def is_mapped(connection: SavedConnection, notice: Notice) -> bool:
    """Whether a mapping fits it now."""
    return any(Mapping.read(one).fits(notice.body or {}) for one in connection.settings.get("mappings", ()))


@blueprint.route("/new/<uuid:notice_id>", methods=["GET", "POST"])
@access.admin
def add(connection_key: str, notice_id: UUID) -> ResponseReturnValue:
    connection = find_connection(session(), connection_key)
    editing.webhook_of(connection)
    sample = get_row(session(), Notice, id=notice_id, connection=connection_key)
    return _edit(connection, None, Draft(when=type_of(sample.body or {})), sample)


@blueprint.route("/<mapping_key>", methods=["GET", "POST"])
@access.admin
def edit(connection_key: str, mapping_key: str) -> ResponseReturnValue:
    connection = find_connection(session(), connection_key)
    mapping = editing.find_mapping(connection, mapping_key)
    # The sample stays the one on the page, though newer notices arrive.
    shown = request.form.get("sample", type=UUID)
    sample = shown and get_row(session(), Notice, id=shown, connection=connection_key)
    draft = Draft(**mapping.model_dump(exclude={"key"}))
    return _edit(connection, mapping, draft, sample or editing.sample_for(session(), connection, mapping))


@blueprint.post("/<mapping_key>/remove")
@access.admin
def remove(connection_key: str, mapping_key: str) -> ResponseReturnValue:
    connection = find_connection(session(), connection_key)
    editing.remove_mapping(session(), connection, mapping_key, utcnow())
    access.audit(f"Removed a mapping of {quoted(connection.name)}")
    return done("Removed the mapping.", url_for("connections.show", connection_key=connection_key))


def _edit(
    connection: SavedConnection, saved: Mapping | None, draft: Draft, sample: Notice | None
) -> ResponseReturnValue:
    """Answers with the page, or for `?show=` with its boxes or its preview. Any other POST saves."""
    part, refusal, body = request.args.get("show"), None, (sample and sample.body) or {}
    opened = request.form.get("opened") or _digest_of(saved)
    if request.method == "POST":
        draft = Draft.posted()
    if part == "boxes":
        draft.values = editing.guess_values(body, draft.targets()) | draft.values
    elif request.method == "POST" and not part:
        try:
            if opened != (opened := _digest_of(saved)):
                raise Invalid.at(
                    "", "Somebody else changed this mapping meanwhile. Save again to replace theirs."
                )
            editing.save_mapping(session(), connection, draft.mapping(saved.key if saved else None), utcnow())
        except Invalid as error:
            session().rollback()
            refusal = str(error)
        else:
            access.audit(f"Saved a mapping of {quoted(connection.name)}")
            said = "Saved the mapping."
            if count_open(session(), connection)["unmapped"]:
                said += " Press Replay to use it on the notices that came before."
            return done(said, url_for("connections.show", connection_key=connection.key))
    page = render_template(
        {"boxes": "connections/mapping_boxes.html", "preview": "connections/mapping_preview.html"}.get(
            part or "", "connections/mapping.html"
        ),
        connection=connection,
        saved=saved,
        draft=draft,
        sample=sample,
        opened=opened,
        refusal=refusal,
        types=_TYPES,
        main_details=_MAIN_DETAILS,
        preview=_preview(connection, draft, sample),
        value_in_sample=lambda pointer: as_text(value_at(body, pointer)),
        as_text=as_text,
        enumerate=enumerate,
        pointer_under=pointer_under,
    )
    return page, 422 if refusal else 200


def _preview(connection: SavedConnection, draft: Draft, sample: Notice | None) -> Json:
    try:
        mapping = draft.mapping(None)
    except Invalid as error:
        return {"to_do": str(error)}
    if not sample or not sample.body:
        return {"to_do": "There is no recent notice that fits, so there is nothing to preview."}
    if not mapping.fits(sample.body):
        return {"problem": "The sample does not meet the conditions under “Which notices”."}
    if mapping.type == IGNORE:
        return {"to_do": "Notices like this are kept for a while, and start nothing."}
    try:
        checked = editing.preview(session(), connection, mapping, sample, utcnow())
    except Invalid as error:
        return {"problem": in_words(error.problems)}
    event, definitions = checked.event, definitions_of(session())
    stored: Any = plain(Event)(type=event.type, subject=event.subject, payload=to_builtins(event.payload))
    return {"event": event, "stated": stated_in(stored, definitions), "warning": in_words(checked.warnings)}


def _digest_of(mapping: Mapping | None) -> str:
    return str(crc32(mapping.model_dump_json().encode())) if mapping else "new"


def _pairs(first: str, second: str) -> dict[str, str]:
    pairs = zip(request.form.getlist(first), request.form.getlist(second), strict=False)
    return {one.strip(): other.strip() for one, other in pairs if one.strip()}
