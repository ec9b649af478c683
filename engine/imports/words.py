"""The words in which files say yes, no, a subscription or a record's state."""

import re
from collections.abc import Callable
from functools import lru_cache

from engine.imports.targets import heading_key
from engine.text import listed, quoted

_YES = "yes, y, true, t, 1, x, on, checked, ja, oui, si, wahr, vrai"
_NO = "no, n, false, f, 0, off, unchecked, nein, non, falsch, faux"
_OPTED_IN = "subscribed, opted in, opt in, subscriber, resubscribed"
_OPTED_OUT = (
    "unsubscribed, unsubscribe, unsub, opted out, opt out, not subscribed, nonsubscribed, never subscribed, "
    "transactional, do not email, do not contact, complained, spam, suppressed"
)
_BOUNCED = "bounced, cleaned, hard bounce, hard bounced, bounce, undeliverable, invalid"
# A booking system's "Status" is usually about the membership, and says nothing of consent.
_STANDING = (
    "active, inactive, expired, terminated, suspended, declined, non-member, member, lead, prospect, trial, "
    "frozen, paused, on hold, cancelled, canceled, lapsed, new, former, current, guest, visitor, unknown"
)
_CANCELLED = "cancelled, canceled, cancel"

_STATES = {
    "booking": {
        "booked": "reserved, confirmed, registered, scheduled, upcoming, signed up, enrolled, active",
        "attended": "checked in, check in, signed in, completed, complete, present, arrived, "
        "showed, showed up, visited",
        "cancelled": f"{_CANCELLED}, early cancel, early cancelled, early canceled, cancelled early, class cancelled",
        "waitlisted": "waitlist, waiting list, waiting, on waitlist",
        "no_show": "no showed, absent, missed, did not attend, not attended, dna",
        "late_cancel": "late cancelled, late canceled, late cancellation, cancelled late, canceled late",
    },
    "order": {
        "completed": "complete, paid, succeeded, success, successful, settled, fulfilled, closed, partially refunded",
        "refunded": "refund, returned, fully refunded, charged back",
    },
    "membership": {
        "active": "current, live, trial, trialing, past due, frozen, paused, on hold, suspended",
        "cancelled": f"{_CANCELLED}, expired, ended, terminated, inactive, lapsed",
    },
    "package": {
        "active": "current, valid",
        "expired": f"{_CANCELLED}, inactive, used, used up, finished, completed, ended",
    },
}
_NEGATIVE_HEADING = re.compile("unsub|optout|optedout|donot|dont|^noemail|^nosms|suppress")
_SIGNS = {"✓": "yes", "✔": "yes", "✗": "no", "1.0": "yes", "0.0": "no"}


def state_reader(record: str) -> Callable[[str], str]:
    states = _STATES[record]
    return _reader({state: f"{state}, {words}" for state, words in states.items()}, list(states))


def boolean_reader(column: str, *, is_consent: bool) -> Callable[[str], bool]:
    """Under “SMS opt-out”, yes means no consent."""
    yes, no = (_NO, _YES) if is_consent and _NEGATIVE_HEADING.search(heading_key(column)) else (_YES, _NO)
    read = _reader({"yes": f"{yes}, {_OPTED_IN}", "no": f"{no}, {_OPTED_OUT}, stop, stopped"}, ["yes", "no"])
    return lambda text: read(text) == "yes"


def status_reader(column: str) -> Callable[[str], str]:
    key = heading_key(column)
    words = {"subscribed": f"{_OPTED_IN}, {_STANDING}", "unsubscribed": _OPTED_OUT, "bounced": _BOUNCED}
    if "bounce" in key:
        yes, no = "bounced", "subscribed"
    elif _NEGATIVE_HEADING.search(key):
        yes, no = "unsubscribed", "subscribed"
    else:
        yes, no = "subscribed", "unsubscribed"
    words[yes] += f", {_YES}"
    words[no] += f", {_NO}"
    return _reader(words, list(words))


def is_no(text: str) -> bool:
    return text.lower() in _NO.split(", ")


def _reader(words: dict[str, str], choices: list[str]) -> Callable[[str], str]:
    meanings = {
        heading_key(word): meaning for meaning, written in words.items() for word in written.split(", ")
    }

    @lru_cache(maxsize=256)
    def read(text: str) -> str:
        # Brackets count here: "Cancelled (late)" is not "Cancelled".
        if meaning := meanings.get(heading_key(_SIGNS.get(text, text).replace("(", ""))):
            return meaning
        raise ValueError(f"{quoted(text)} is not {listed(choice.replace('_', ' ') for choice in choices)}.")

    return read
