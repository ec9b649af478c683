"""The words by which a studio's intro offer is known, for the retention figures and the recipe alike."""

from collections.abc import Iterator
from copy import deepcopy

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.models import IntroOffer, Json

WORDS = ("intro", "trial", "taster", "starter", "new client", "new student", "first class")
CONVERSION_WORDS = ("membership", "pack", "pass", "unlimited", "monthly", "annual", "autopay")
DAYS = 60

# A recipe's file has only these, since it is also an example for the assistant and must stay short.
_OFFER_IN_RECIPE, _CONVERSION_IN_RECIPE = ["intro", "trial"], ["membership", "unlimited", "pack"]


def intro_offer_of(session: Session) -> IntroOffer:
    """The studio's own, or else the defaults in a row that is not saved."""
    saved = session.scalar(select(IntroOffer))
    return saved or IntroOffer(words=list(WORDS), conversion_words=list(CONVERSION_WORDS), days=DAYS)


def with_own_words(document: Json, offer: IntroOffer) -> Json:
    """Returns a copy of a recipe's document that knows the offer, and what follows it, by the studio's words."""
    document = deepcopy(document)
    for rule in (document["trigger"], *document.get("exit_on", ())):
        for choices in _choices_in(rule.get("if", {})):
            given = [choice.get("value") for choice in choices]
            if given == _OFFER_IN_RECIPE:
                choices[:] = [choices[0] | {"value": word} for word in offer.words]
            elif given == _CONVERSION_IN_RECIPE and offer.conversion_words:
                choices[:] = [choices[0] | {"value": word} for word in offer.conversion_words]
    return document


def _choices_in(condition: Json) -> Iterator[list[Json]]:
    """Yields the parts of each outermost `or`."""
    if "or" in condition:
        yield condition["or"]
    for part in [condition["not"]] if "not" in condition else condition.get("and", ()):
        yield from _choices_in(part)
