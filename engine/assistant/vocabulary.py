"""The studio's own names for things, which the model may use and which its proposal is checked against."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from engine.assistant.privacy import CONTACT
from engine.conditions.fields import FIELDS
from engine.core import fold, quoted
from engine.members.attributes import CUSTOM_PREFIX
from engine.models import Definitions, Json, Member, Term

Terms = dict[str, list[str]]  # by kind

# The kinds of term that the model may see. `source` is left out: it is free text, such as who referred a member.
NOUNS = {
    "class_name": "class",
    "location": "location",
    "tag": "tag",
    "instructor": "instructor",
    "purchase_type": "purchase type",
    "package": "class pack",
    "membership": "membership",
    "event": "custom event",
}
MAX_TERMS_SHARED = 60
_MAX_TERMS_READ = 5000


def studio_terms(session: Session) -> Terms:
    terms = select(Term.label).order_by(Term.key).limit(_MAX_TERMS_READ)
    return {kind: list(session.scalars(terms.filter_by(kind=kind))) for kind in NOUNS}


def shareable(session: Session, terms: Terms, request: str) -> Terms:
    """Returns the terms nearest the request, less any that names a member, as “Private lesson: Ana Ruiz” does."""
    asked = set(_words(request))

    def nearest(kind: str, names: list[str]) -> list[str]:
        names = [name for name in names if kind != "instructor" or asked.intersection(_words(name))]
        return sorted(names, key=lambda name: -len(asked.intersection(_words(name))))[:MAX_TERMS_SHARED]

    chosen = {kind: nearest(kind, names) for kind, names in terms.items()}
    candidates = {name: set(_possible_names(name)) for names in chosen.values() for name in names}
    full_name = func.lower(func.translate(Member.first_name + " " + Member.last_name, "-'’.", "    "))
    members = set(session.scalars(select(full_name).where(full_name.in_(set().union(*candidates.values())))))
    return {
        kind: [name for name in names if not candidates[name] & members and not CONTACT.search(name)]
        for kind, names in chosen.items()
    }


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _possible_names(text: str) -> Iterator[str]:
    """Yields each run of words that could be a full name, and each pair reversed, as in “Ruiz, Ana”."""
    words = _words(text)
    for size in (2, 3, 4):
        yield from (" ".join(words[start : start + size]) for start in range(len(words) - size + 1))
    yield from (f"{second} {first}" for first, second in pairwise(words))


def described(definitions: Definitions, terms: Terms) -> Json:
    """Returns all that the model is told about the studio."""
    locations = [location.name for location in definitions.locations.values()]
    saved: dict[str, dict[str, Any]] = {
        "segments": definitions.segments,
        "templates": definitions.templates,
        "pages": definitions.pages,
        "forms": definitions.forms,
        "endpoints": definitions.endpoints,
    }
    names = {
        "currency": definitions.studio.currency,
        "language": definitions.studio.language,
        **{f"{NOUNS[kind]} names": names for kind, names in terms.items()},
        "location names": list(dict.fromkeys([*locations, *terms.get("location", ())])),
        "custom fields": {CUSTOM_PREFIX + key: field.type for key, field in definitions.fields.items()},
        **{f"{kind} by key": {key: row.name for key, row in rows.items()} for kind, rows in saved.items()},
        "startable workflows by key": {k: definitions.workflow_names[k] for k in definitions.startable},
    }
    return {heading: value for heading, value in names.items() if value}


def unfamiliar_names(document: Json, definitions: Definitions, terms: Terms) -> list[str]:
    """Warns of each name that the studio has not used. It would pass validation and match nobody."""
    known = {(kind, fold(name)) for kind, names in terms.items() for name in names}
    known |= {("location", key) for key in definitions.locations_by_name}
    parts = list(_objects(document))
    known |= {("tag", fold(str(part.get("tag")))) for part in parts if part.get("type") == "add_tag"}
    named = dict.fromkeys(name for part in parts for name in _names_in(part))
    return [
        f"Your studio has not used the {NOUNS[kind]} {quoted(name.removeprefix('custom.'))} yet. Check its spelling."
        for kind, name in named
        if (kind, fold(name)) not in known
    ]


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _objects(item)


def _names_in(part: Json) -> Iterator[tuple[str, str]]:
    """Yields the kind and name of each term in one object. Filters and `tag` are keyed by their kind of term."""
    named = [(kind, part.get(kind)) for kind in NOUNS if kind != "event"]
    if str(part.get("event")).startswith("custom."):
        named.append(("event", part["event"]))
    field, value = FIELDS.get(str(part.get("field"))), part.get("value")
    if field and field.term in NOUNS and part.get("operator") in ("eq", "ne", "in", "has"):
        named += [(field.term, name) for name in (value if isinstance(value, list) else [value])]
    if field and field.table and "name" in field.filters and isinstance(part.get("filters"), dict):
        named.append((field.table.removesuffix("s"), part["filters"].get("name")))
    return ((kind, name) for kind, name in named if isinstance(name, str))
