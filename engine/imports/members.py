"""Writes what a row says about a member. A blank cell clears nothing, and no row lifts an opt-out."""

from datetime import datetime

from engine.core import fold
from engine.core.values import UNKNOWN_YEAR
from engine.imports.precedence import Precedence
from engine.members.attributes import MEMBER_ATTRIBUTES
from engine.members.decisions import (
    UNTICKED_AT,
    Author,
    History,
    decide,
    stop_awaiting_confirmation,
    withhold_email,
)
from engine.members.stated_consent import apply_stated
from engine.members.updates import Changes, follow_contact_changes, same_address
from engine.models import Json, Member

_PLAIN = MEMBER_ATTRIBUTES.keys() - {"status", "sms_consent"}
_MEANS = "an imported file"


def resolve_status(stated: Json, default: str | None) -> None:
    """Sets `status` from whichever columns gave it."""
    if "unsubscribed_at" in stated and stated.get("status") != "subscribed":
        stated["status"] = "unsubscribed"
    elif "bounced_at" in stated and stated.get("status") != "unsubscribed":
        stated["status"] = "bounced"
    elif default:
        stated.setdefault("status", default)


def write_member(
    member: Member, stated: Json, precedence: Precedence, kept: list[str], history: History
) -> Changes:
    plain = {name: value for name, value in stated.items() if name in _PLAIN}
    if member.email and same_address(plain.get("email"), member.email):
        del plain["email"]
    if (
        (born := plain.get("birthday"))
        and member.birthday
        and born == member.birthday.replace(year=UNKNOWN_YEAR)
    ):
        del plain["birthday"]  # it would only lose the year
    changes = precedence.write(member, plain, kept)
    follow_contact_changes(member, changes)
    changes |= _write_texts(member, stated, changes, precedence, kept, history)
    for name, value in stated.items():
        if name.startswith("fields.") and value != (old := member.fields.get(key := name[len("fields.") :])):
            if precedence.allows(member, name):
                member.fields[key], changes[name] = value, (old, value)
                precedence.note(member, name)
            else:
                kept.append(name)
    for tag in stated.get("tags", ()):
        if (key := fold(tag)) not in member.tags and precedence.allows(member, f"tags.{key}"):
            member.tags[key], changes[f"tags.{key}"] = tag, (None, tag)
            precedence.note(member, f"tags.{key}")
    if stated.get("texts_only") and member.email_consent and "status" not in member.stamps:
        withhold_email(member, Author("import", precedence.written_at, _MEANS), history, has_texts=True)
        changes["texts_only"] = False, True
    changes |= write_status(member, stated, precedence, history)
    if stated.get("texts_only"):
        member.consent_state.pop(UNTICKED_AT, None)
    elif stop_awaiting_confirmation(member, precedence.written_at, history):
        changes["texts_only"] = True, False
    return changes


def _write_texts(
    member: Member, stated: Json, changes: Changes, precedence: Precedence, kept: list[str], history: History
) -> Changes:
    """Applies a change of addresses and the row's consent to texts."""
    had_texts = member.sms_consent
    said: Json = {name: stated[name] for name in ("sms_consent", "phone") if name in stated}
    if not precedence.allows(member, "sms_consent"):
        said = {}
    # A subscribed member's first addresses change nothing about their consent.
    is_readdressed = any(
        name in changes and (changes[name][0] or member.unsubscribed_at) for name in ("email", "phone")
    )
    if "sms_consent" in said or is_readdressed:
        stamp, by = member.stamps.get("sms_consent", 0), Author("import", precedence.as_of, _MEANS)
        apply_stated(member, said, changes.get("email"), changes.get("phone"), by, history)
        if said.keys() - {"phone"}:
            # As with the file's other values, a live event that was on its way still wins.
            member.stamps["sms_consent"] = max(stamp, precedence.stamp)
    if stated.get("sms_consent", member.sms_consent) != member.sms_consent:
        kept.append("sms_consent")
    return {} if member.sms_consent == had_texts else {"sms_consent": (had_texts, member.sms_consent)}


def write_status(member: Member, stated: Json, precedence: Precedence, history: History) -> Changes:
    old, status, was_bounced = member.status, stated.get("status"), member.bounced_at
    if status in ("subscribed", "unsubscribed"):
        given = stated.get("unsubscribed_at")
        by = Author("import", _when(given, precedence), _MEANS, is_dated=isinstance(given, datetime))
        decide(member, "marketing", status == "subscribed", by, history, in_passing=True)
    bounced = status == "bounced" or (status == "unsubscribed" and "bounced_at" in stated)
    if bounced and not was_bounced and same_address(stated.get("email", member.email), member.email):
        member.bounced_at = _when(stated.get("bounced_at"), precedence)
    changes: Changes = {} if member.status == old else {"status": (old, member.status)}
    if member.bounced_at != was_bounced:
        changes["bounced_at"] = None, member.bounced_at
    return changes


def fill_in_member(member: Member, stated: Json, precedence: Precedence, history: History) -> Changes:
    """Fills only the member's gaps, since a file of records shows them as they were at each purchase or visit."""
    missing = {name: stated[name] for name in stated if name in _PLAIN and getattr(member, name) is None}
    changes = precedence.write(member, missing, []) if missing else {}
    return changes and changes | _write_texts(member, {}, changes, precedence, [], history)


def write_consent(
    member: Member, stated: Json, at: datetime | None, precedence: Precedence, history: History
) -> Changes:
    """Applies only what a row says of consent, unless the member's has been decided since the row's time."""
    said: Json = {
        name: stated[name]
        for name in ("status", "sms_consent")
        if name in stated and not (at and member.stamps.get(name, 0) > at.timestamp())
    }
    said |= {name: stated[name] for name in ("email", "phone") if name in stated}
    return _write_texts(member, said, {}, precedence, [], history) | write_status(
        member, said, precedence, history
    )


def _when(given: datetime | bool | None, precedence: Precedence) -> datetime:
    return min(given, precedence.as_of) if isinstance(given, datetime) else precedence.as_of
