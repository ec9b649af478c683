"""Which purchases are the studio's intro offer, and which show that someone stayed on."""

import re
from collections.abc import Iterable, Sequence

from sqlalchemy import update
from sqlalchemy.orm import Session

from engine.core import Invalid, fold, quoted, unaccented
from engine.models import IntroOffer, StoredFigures
from engine.workflows.recipes.intro_words import intro_offer_of

FEWEST_DAYS, MOST_DAYS = 7, 180
_MOST_WORDS, _LONGEST = 30, 100


def save_intro_offer(
    session: Session, words: Sequence[str], conversion_words: Sequence[str], days: int
) -> IntroOffer:
    """Raises Invalid. It asks for the figures to be counted again at once."""
    if not FEWEST_DAYS <= days <= MOST_DAYS:
        raise Invalid.at("/days", f"Choose from {FEWEST_DAYS} to {MOST_DAYS} days.")
    checked = _checked(words, "/words"), _checked(conversion_words, "/conversion_words")
    if not checked[0]:
        raise Invalid.at("/words", "Give at least one word from the name of your intro offer.")
    offer = intro_offer_of(session)
    (offer.words, offer.conversion_words), offer.days = checked, days
    session.add(offer)
    session.execute(update(StoredFigures).values(rests_until=StoredFigures.counted_at))
    return offer


def names_with(words: Sequence[str], names: Iterable[str]) -> list[str]:
    """The names in which a word starts with one of `words`: "intro" finds "Introductory month"."""
    starts = [f" {_plain(word)}" for word in words]
    return [name for name in names if any(map(f" {_plain(name)}".__contains__, starts))]


def _plain(text: str) -> str:
    """Without case, accents or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unaccented(fold(text))))


def _checked(words: Sequence[str], pointer: str) -> list[str]:
    kept = list(dict.fromkeys(word.strip() for word in words if word.strip()))
    if len(kept) > _MOST_WORDS:
        raise Invalid.at(pointer, f"Give at most {_MOST_WORDS} words or names.")
    for word in kept:
        if len(word) > _LONGEST or not _plain(word) or not word.isprintable():
            raise Invalid.at(pointer, f"{quoted(word)} must have from 1 to {_LONGEST} letters or digits.")
    return kept
