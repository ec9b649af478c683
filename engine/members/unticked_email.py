"""A box for marketing email that a booking system leaves unticked by default: no opt-out, and no consent either."""

from datetime import datetime

from engine.members.decisions import UNTICKED_AT, Author, History
from engine.members.updates import is_newest
from engine.models import Json, Member

_UNTICKED = "unticked_email"  # in `Member.consent_state`, while it is why they get no marketing email


def apply_unticked(member: Member, told: Json, by: Author, history: History) -> bool:
    """Withholds marketing email or, if `told["unticked"]` is "send", stops withholding it.

    It never overrules a decision that anyone has recorded for this member. Returns whether anything changed.
    """
    if told["unticked"] != "send":
        member.consent_state.pop(UNTICKED_AT, None)  # a form's unticked box is no longer the only one
    if "status" in member.stamps or member.unsubscribed_at or not is_newest(member, _UNTICKED, by.at):
        return False
    if allowed := told["unticked"] == "send":
        if not member.consent_state.pop(_UNTICKED, False):
            return False
    else:
        added_after = told.get("if_added_after")
        if not member.email_consent or (
            added_after and member.created_at < datetime.fromisoformat(added_after)
        ):
            return False
        member.consent_state[_UNTICKED] = True
    member.email_consent = allowed
    history(
        channel="email",
        address=member.email and member.email.lower(),
        covers="marketing",
        outcome="agreed" if allowed else "not_agreed",
        decided_at=by.at,
        source=by.source,
        name=by.name,
        means=by.means,
        words=None,
    )
    return True
