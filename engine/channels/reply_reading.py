"""Reads whether a text reply asks for texts to stop, in English, Spanish, French, German or Portuguese."""

import re
from typing import Literal

from engine.channels import reply_phrases as phrases
from engine.core import unaccented

# stop      A carrier's keyword, which only the member can undo.
# start     A carrier's keyword that undoes a stop.
# opt_out   A request to stop, in ordinary words.
# doubtful  It may be one.
Meaning = Literal["stop", "start", "opt_out", "doubtful"]

_STOP = re.compile(r"(stop( ?all)?|unsubscribe|revoke|opt[ -]?out)[.! ]*|cancel|end|quit")
_START = re.compile(r"(start|unstop)[.! ]*|yes")
# Carriers do not act on these, and they may be about a class, so staff can undo them.
_NEARLY_STOP = re.compile(r"(cancel|end|quit)[.! ]+")
# A phone's reaction quotes the studio's own text, and so may a member.
_REACTION = re.compile(
    r"(?s)^(liked|loved|disliked|laughed at|emphasi[sz]ed|questioned|le gust[oa]|le encant[oa]"
    r"|(reacted .{1,12}|\W{1,8}) to|removed an? [\w ]{1,20} from) [\"“«].*[\"”»]\W*$"
)
_FOOTER = re.compile(r"\b(reply|text|txt|responde|responda|envia) stop (to|para) (opt.?out|\w+)")
_HOSTILE_SIGNS = "🛑🖕"


def read_reply(text: str) -> Meaning | None:
    """Returns None for a reply that says nothing about getting texts."""
    whole = text.strip().lower()
    if _STOP.fullmatch(whole):
        return "stop"
    if _START.fullmatch(whole):
        return "start"
    if _NEARLY_STOP.fullmatch(whole):
        return "opt_out"
    plain = _plain(whole)
    rest = phrases.HARMLESS.sub("~", plain)
    clauses = [
        " ".join(words) for one in phrases.COURTESIES.sub("", rest).split("|") if (words := one.split())
    ]
    if clauses and all(map(phrases.ALONE.fullmatch, clauses)):
        return "doubtful" if whole.endswith("?") and " " not in plain else "opt_out"
    if phrases.OPT_OUT.search(rest) or "stop" in clauses:
        return "doubtful" if phrases.QUALIFIED.search(plain) else "opt_out"
    if phrases.DOUBTFUL.search(rest) or _complains(rest) or any(sign in text for sign in _HOSTILE_SIGNS):
        return "doubtful"
    return None


def _complains(plain: str) -> bool:
    is_complaint = phrases.ABOUT_TEXTS.search(plain) and phrases.COMPLAINT.search(plain)
    return bool(is_complaint and not phrases.WANTS_TEXTS.search(plain))


def _plain(text: str) -> str:
    """The member's own words, in the form that the phrases match."""
    own = _FOOTER.sub("", _REACTION.sub("", unaccented(text))).replace("#", " number ")
    clauses = re.split(r"[.,;!?\n]+| - ", own)
    return " | ".join(filter(None, (" ".join(re.findall(r"[^\W_]+", clause)) for clause in clauses)))
