"""Ready-made workflows. Each JSON file here holds a document and the scenario that shows what it does."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from importlib.resources import files

import msgspec
from sqlalchemy.orm import Session

from engine.conditions.syntax import comparisons_in
from engine.content.layouts import layouts
from engine.models import Definitions, IntroOffer, Json, Segment
from engine.workflows.document import walk
from engine.workflows.recipes.intro_words import intro_offer_of, with_own_words
from engine.workflows.setup import definitions_of
from engine.workflows.setup_changes import changing_setup

_SIGNATURE = "\n\n{{ studio.name }}"


class Pitch(msgspec.Struct, forbid_unknown_fields=True):
    """How “What to turn on next” words and ranks the members whom a recipe would have written to."""

    who: str  # a noun that takes an "s"
    did: str  # true of everyone who gets a message from one of `steps`, whether they are one or many
    steps: list[str]
    weight: float  # what one such member counts for in the ranking
    needs_visits: bool = False  # it is true only for as long as check-ins are on record
    is_about_absence: bool = False  # so it matters who has come back since


@dataclass(frozen=True)
class Recipe:
    key: str
    title: str
    category: str
    summary: str
    order: int
    suggestion: Json  # a Pitch
    document: Json
    scenario: Json  # the tests play it, with this document and these segments
    segments: dict[str, Json] = field(default_factory=dict)  # by key: name and condition
    designs: dict[str, Json] = field(
        default_factory=dict
    )  # by email's step id: a layout, and its parts' words

    @cached_property
    def pitch(self) -> Pitch:
        return msgspec.convert(self.suggestion, Pitch)

    def designed_document(self) -> Json:
        """Returns a copy with each email set in its layout. `document` stays short, as the assistant's example."""
        document = deepcopy(self.document)
        for step in walk(document["steps"]):
            if design := self.designs.get(step["id"]):
                # A part without words takes the email's own, whose signature the layout replaces.
                text = step.pop("body").removesuffix(_SIGNATURE)
                words = {name: text if given is None else given for name, given in design["parts"].items()}
                step["blocks"] = deepcopy(layouts()[design["layout"]].with_words(words))
        return document


@cache
def recipes() -> dict[str, Recipe]:
    """Returns every recipe by key. They are cached, so change only a copy."""
    found = [
        Recipe(file.name.removesuffix(".json"), **json.loads(file.read_bytes()))
        for file in files(__name__).iterdir()
        if file.name.endswith(".json")
    ]
    return {recipe.key: recipe for recipe in sorted(found, key=lambda recipe: (recipe.order, recipe.key))}


def prepare_recipe(session: Session, recipe: Recipe, now: datetime) -> Json:
    """Adds the recipe's segments to the studio, and returns its document, fitted to the studio."""
    definitions = definitions_of(session)
    if missing := recipe.segments.keys() - definitions.segments.keys():
        with changing_setup(session, now):
            session.add_all(Segment(key=key, **recipe.segments[key]) for key in missing)
    return fitted_to_studio(recipe.designed_document(), definitions, intro_offer_of(session))


def fitted_to_studio(document: Json, definitions: Definitions, offer: IntroOffer) -> Json:
    """Returns a copy with the studio's own location, and its own words for the intro offer."""
    return _with_own_location(with_own_words(document, offer), definitions)


def _with_own_location(document: Json, definitions: Definitions) -> Json:
    """Returns a copy that measures distances from one of the studio's locations, if any is on the map."""
    document = deepcopy(document)
    located = [location.name for location in definitions.locations.values() if location.latitude is not None]
    for condition in (step["if"] for step in walk(document["steps"]) if "if" in step):
        for comparison in comparisons_in(condition):
            if comparison["operator"] == "within_distance" and located:
                comparison["value"]["location"] = located[0]
    return document
