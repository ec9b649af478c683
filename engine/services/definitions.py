"""Saves and deletes a studio's details, fields, locations, segments, templates and pages.

Each `save_` function takes a stored row or a new one, and makes a key from the name if a new one has none.
All raise Conflict for a change that would break something that uses the definition.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import inspect, select
from sqlalchemy.orm import Session

from engine.conditions.facts import Scope
from engine.conditions.syntax import check_condition
from engine.content.rendering import check_template
from engine.content.text import one_line
from engine.content.wording import WORDING_KEYS, Wording
from engine.core import Conflict, Invalid, Lock, fold, key_from, lock_studio, raw
from engine.core.values import MAX_ID
from engine.events.forms import Content, LandingContent, SignupContent
from engine.members.field_values import convert_values
from engine.models import (
    CustomField,
    Definitions,
    Event,
    Json,
    Keyed,
    Location,
    Page,
    PageLink,
    Segment,
    SignupForm,
    Studio,
    Template,
    get_row,
    studio_id_of,
)
from engine.models.uses import DeletedKey
from engine.services.accounts.staff_locations import follow_rename
from engine.services.landing_pages import check_page
from engine.services.page_text import check_page_text
from engine.workflows.setup import definitions_of
from engine.workflows.setup_changes import changing_setup

Definition = TypeVar("Definition", bound=Keyed)
MAX_OTHER_NAMES = 50


def lock_for_change(session: Session) -> Definitions:
    """Takes the set-up's lock, so that two requests cannot both add the same key, and returns the definitions."""
    lock_studio(raw(session), Lock.SETUP, studio_id_of(session))
    return definitions_of(session)


def stored_or_new(session: Session, model: type[Definition], key: str) -> Definition:
    lock_for_change(session)
    return session.scalar(select(model).filter_by(key=key)) or model(key=key)


def is_new(row: Keyed) -> bool:
    return inspect(row).transient


def delete_definition(session: Session, model: type[Definition], key: str, now: datetime) -> Definition:
    with changing_setup(session, now):
        session.delete(row := get_row(session, model, key=key))
        session.merge(DeletedKey(studio_id=row.studio_id, table_name=model.__tablename__, key=key))
    return row


def new_key(
    session: Session, row: Keyed, name: str, taken: Iterable[str], fallback: str, joiner: str = "-"
) -> str:
    """Makes a key from the name. It is never that of a deleted definition, whose values and uses must not pass on."""
    deleted = session.scalars(select(DeletedKey.key).filter_by(table_name=row.__tablename__))
    return key_from(name, [*taken, *deleted], fallback, joiner)


def save_studio(session: Session, studio: Studio, details: Json, now: datetime) -> None:
    with changing_setup(session, now):
        if details.get("timezone", studio.timezone) != studio.timezone:
            studio.earlier_zones = [*studio.earlier_zones, (now.timestamp(), studio.timezone)]
        for name, value in details.items():
            setattr(studio, name, value)


def save_field(
    session: Session,
    field: CustomField,
    name: str,
    field_type: str,
    now: datetime,
    *,
    clear_misfits: bool = False,
) -> None:
    """Saves a field, and converts its values to a new type. Values that do not fit refuse it, unless cleared."""
    with _saving(session, field, name, now) as definitions:
        if is_new(field) and field.key in definitions.fields:
            raise Invalid.at("/key", "Another field already goes by this name.")
        # A deleted field that is declared again under its key gets its values back.
        is_back = is_new(field) and session.scalar(
            select(DeletedKey).filter_by(key=field.key or "", table_name=field.__tablename__)
        )
        field.key = field.key or new_key(session, field, name, definitions.fields, "field", "_")
        _refuse_same_name(field, name, definitions.fields, "field")
        if is_back or definitions.fields.get(field.key, field).type not in (None, field_type):
            convert_values(
                raw(session), definitions.studio.id, field.key, field_type, clear_misfits=clear_misfits
            )
        field.type = field_type


def save_location(session: Session, location: Location, name: str, details: Json, now: datetime) -> None:
    """Saves a location, whose key follows its name. `details` holds its other columns.

    Its old name joins its other names, since bookings and workflows go on using it.
    """
    if (details["latitude"] is None) != (details["longitude"] is None):
        raise Invalid.at("", "Give both a latitude and a longitude, or neither.")
    if details.get("sender_name"):
        details = details | {"sender_name": one_line(details["sender_name"])}
    with _saving(session, location, name, now) as definitions:
        before = definitions.locations.get(location.key)
        given = details.get("other_names", before.other_names if before else [])
        names = {fold(other): other.strip() for other in [*given, *([before.name] if before else [])]}
        names.pop(fold(name), None)
        if len(names) > MAX_OTHER_NAMES:
            raise Invalid.at("/other_names", f"A location can have at most {MAX_OTHER_NAMES} other names.")
        if any(len(other) > MAX_ID for other in names.values()):
            raise Invalid.at("/other_names", f"A name can have at most {MAX_ID} characters.")
        _refuse_same_name(location, name, definitions.locations, "location")
        for pointer, wanted in [("/name", name), *(("/other_names", other) for other in names.values())]:
            if (holder := definitions.location_named(wanted)) and holder is not before:
                raise Invalid.at(pointer, f"“{wanted}” is already a name of the location “{holder.name}”.")
        if before and before.key != fold(name):
            follow_rename(session, before.key, fold(name))
        for column, value in {**details, "key": fold(name), "other_names": list(names.values())}.items():
            setattr(location, column, value)


def save_segment(session: Session, segment: Segment, name: str, condition: Any, now: datetime) -> Segment:
    """Saves a segment. Members who are already inside start no workflow."""
    with _saving(session, segment, name, now) as definitions:
        if problems := check_condition(condition, Scope(definitions), "/condition"):
            raise Invalid(problems)
        segment.key = segment.key or new_key(session, segment, name, definitions.segments, "segment")
        _refuse_same_name(segment, name, definitions.segments, "segment")
        segment.condition = condition
    return segment


def save_template(session: Session, template: Template, name: str, wording: Wording, now: datetime) -> None:
    with _saving(session, template, name, now) as definitions:
        check_template(wording, definitions)
        template.key = template.key or new_key(session, template, name, definitions.templates, "template")
        is_same = (
            (getattr(template, key) or None) == (getattr(wording, key) or None) for key in WORDING_KEYS
        )
        if not is_new(template) and not all(is_same):
            template.rewordings += 1
        template.subject, template.body = wording.subject, wording.body or ""
        template.preheader, template.blocks = wording.preheader, wording.blocks
        template.variants = wording.variants


def save_page(session: Session, page: Page | SignupForm, name: str, content: Content, now: datetime) -> None:
    """Saves a landing page or a sign-up form."""
    with _saving(session, page, name, now) as definitions:
        if isinstance(content, LandingContent):
            if page.key in definitions.signup_forms:
                raise Conflict(
                    "A sign-up form has this key, and `event.data.page` could not tell the two apart."
                )
            check_page(content, definitions)
        check_page_text(content, definitions)
        page.key = page.key or new_key(session, page, name, _used_page_keys(session, definitions), "page")
        before = definitions.forms.get(page.key)
        content = content.following(Content(**before.content) if before else Content())
        if isinstance(content, SignupContent) and before:
            earlier = [old for old in before.content.get("names") or [before.name] if old != name]
            content.names = [*earlier, name] if earlier else []
        page.content = content.model_dump()


@contextmanager
def _saving(session: Session, row: Keyed, name: str, now: datetime) -> Iterator[Definitions]:
    """Yields the definitions as they were before."""
    with changing_setup(session, now) as setup:
        yield setup.definitions
        row.name = name
        session.add(row)


def _refuse_same_name(row: Keyed, name: str, saved: Mapping[str, Keyed], noun: str) -> None:
    """Pickers show only names, so no two may share one."""
    if any(fold(other.name) == fold(name) for key, other in saved.items() if key != row.key):
        raise Invalid.at("/name", f"You already have a {noun} with this name.")


def _used_page_keys(session: Session, definitions: Definitions) -> set[str]:
    """Pages and forms share their keys, and a deleted one's links and responses must not pass to a new one."""
    linked = session.scalars(select(PageLink.page).distinct())
    answered = session.scalars(select(Event.subject).filter_by(type="form.submitted").distinct())
    return {*definitions.forms, *linked, *map(str, answered), "new", "unconfirmed"}
