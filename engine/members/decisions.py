"""Decides what a yes or a no does to a member's consent. Every writer of consent goes through `decide`.

It updates the member's columns, which cache the current state, and adds to their history. The caller holds the
member's lock.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from engine.members.updates import is_newest, same_address
from engine.models import Consent, Member, plain
from engine.models.members import CONFIRM_BY

# Who speaks. "reply" is the member by text, "events" the booking system, "edit" a change of details by staff or
# through the API that gives no reason, and "regulars" an opt-out that was kept or passed on.
Source = Literal["member", "reply", "staff", "events", "edit", "import", "workflow", "regulars"]
# "marketing" is all of it, "email" is marketing email, and "texts" is every text, reminders included.
Topic = Literal["marketing", "email", "texts"]
# Takes the columns of a row of the member's history.
History = Callable[..., object]

_PEOPLE = ("member", "reply", "staff")
# These say what they hold again and again, whether or not anyone has decided anything.
_SYSTEMS = ("events", "edit", "import")
_ConsentRow = plain(Consent)
_DATE_MARGIN = timedelta(days=2)  # a join date may be only a day, in any zone

# Keys of `Member.consent_state`, beside "SOURCE.TOPIC" for what each system said last.
_WITHDRAWN_BY = "withdrawn_by"  # the sources of the opt-outs from texts that stand
_AGREED_BEFORE_STOP = "agreed_before_stop"
_RENUMBERED_BY = "renumbered_by"  # the source that changed the number, until someone agrees for the new one
NEVER_SUBSCRIBED = "never_subscribed"  # unsubscribed only because they ticked no box
# The timestamp of a sign-up that left its box for email unticked, until anything else is said of their marketing.
UNTICKED_AT = "unticked_at"


class Author(NamedTuple):
    """Who said it, when, by what means and in what words."""

    source: Source
    at: datetime
    means: str
    name: str | None = None
    words: str | None = None
    address: str | None = None  # the one that it is about, if it names one
    # Whether `at` is when someone decided, and not merely when a system mentioned it.
    is_dated: bool = False


def history_of(member: Member, now: datetime, add: Callable[[Consent], object]) -> History:
    """Returns a History that hands plain rows to `add`."""
    return lambda **columns: add(
        _ConsentRow(studio_id=member.studio_id, member_id=member.id, created_at=now, **columns)
    )


def decide(
    member: Member, topic: Topic, agreed: bool, by: Author, history: History, *, in_passing: bool = False
) -> bool:
    """Applies a yes or a no. Returns False if it decided nothing: it is a repeat, outdated, or may not lift an opt-out.

    `in_passing` is for a `status` among a member's details, as opposed to an event or an act of its own.
    """
    if topic == "texts":
        if by.source in _SYSTEMS:
            return _texts_by_system(member, agreed, by, history)
        return _allow_texts(member, by, history) if agreed else _withdraw_texts(member, by, history)
    if not (agreed and in_passing):
        member.consent_state.pop(UNTICKED_AT, None)
    if by.source in _SYSTEMS and not _is_news_of_marketing(member, agreed, by, in_passing):
        return False
    if (agreed and in_passing) or not is_newest(member, "status", by.at):
        return False
    member.unsubscribed_at = None if agreed else member.unsubscribed_at or by.at
    member.email_consent = member.email_consent or agreed
    member.consent_state.pop(NEVER_SUBSCRIBED, None)
    outcome = "opted_in" if agreed else "opted_out"
    emails: set[str | None] = {one.lower() for one in (member.email, by.address) if one}
    for address in emails or {None}:
        _note(history, "email", address, "marketing", outcome, by)
    if topic == "marketing" and member.phone:
        _note(history, "sms", member.phone, "marketing", outcome, by)
    return True


def _is_news_of_marketing(member: Member, agreed: bool, by: Author, in_passing: bool) -> bool:
    """Notes what a system says of marketing, and returns whether that is more than it said before."""
    key, state = f"{by.source}.marketing", member.consent_state
    said = state.get(key)
    if agreed and in_passing:
        if said is False and is_newest(member, key, by.at):
            del state[key]
        return False
    if is_latest := is_newest(member, key, by.at):
        state[key] = agreed
    if agreed:
        return is_latest and (by.is_dated or not said)
    if not in_passing:
        return True
    is_first = not member.unsubscribed_at or NEVER_SUBSCRIBED in state
    return is_first and (by.is_dated or said is not False)


def _texts_by_system(member: Member, agreed: bool, by: Author, history: History) -> bool:
    key, state = f"{by.source}.texts", member.consent_state
    if by.address not in (None, member.phone) or not is_newest(member, key, by.at):
        return False
    said, state[key] = state.get(key), agreed
    renumbered_by = state.get(_RENUMBERED_BY)
    # After a change of number, a yes counts only from a source that knows the new one.
    if agreed and renumbered_by and not (member.phone and (by.address or renumbered_by == by.source)):
        return False
    if (said is agreed and not (agreed and renumbered_by)) or not is_newest(member, "sms_consent", by.at):
        return False
    if not agreed:
        # A no where there was never a yes is only the absence of consent.
        return bool(member.sms_consent or said) and _withdraw_texts(member, by, history)
    # A system can take back its own no, and nobody else's. A file cannot even that: it may be an old one.
    own = [] if by.source == "import" else [by.source]
    if member.sms_consent or member.sms_stopped_at or state.get(_WITHDRAWN_BY, own) != own:
        return False
    _give_text_consent(member)
    _note(history, "sms", member.phone, "all", "agreed", by)
    return True


def _allow_texts(member: Member, by: Author, history: History) -> bool:
    if by.source not in _PEOPLE or member.sms_stopped_at or by.address not in (None, member.phone):
        return False
    if not is_newest(member, "sms_consent", by.at):
        return False
    is_newest(member, "opted_in.texts", by.at)
    _give_text_consent(member)
    _note(history, "sms", member.phone, "all", "opted_in", by)
    if by.source == "member":
        # A form's box for texts is about marketing too.
        if member.consent_state.pop(NEVER_SUBSCRIBED, None):
            member.unsubscribed_at = None
        if not member.unsubscribed_at:
            _note(history, "sms", member.phone, "marketing", "opted_in", by)
    return True


def _give_text_consent(member: Member) -> None:
    member.sms_consent = True
    for key in (_WITHDRAWN_BY, _AGREED_BEFORE_STOP, _RENUMBERED_BY):
        member.consent_state.pop(key, None)


def _withdraw_texts(member: Member, by: Author, history: History) -> bool:
    if member.stamps.get("opted_in.texts", 0) > by.at.timestamp():
        return False
    state = member.consent_state
    is_newest(member, "sms_consent", by.at)
    if by.source == "reply":
        state.setdefault(_AGREED_BEFORE_STOP, member.sms_consent)
    state[_WITHDRAWN_BY] = sorted({*state.get(_WITHDRAWN_BY, ()), by.source})
    member.sms_consent = False
    outcome = "stopped" if by.source == "reply" else "opted_out"
    _note(history, "sms", by.address or member.phone, "all", outcome, by)
    return True


def undo_stop(member: Member, by: Author, history: History) -> None:
    """Takes back a reply that was misread as an opt-out. It gives no consent that was not there before."""
    state = member.consent_state
    if others := [source for source in state.pop(_WITHDRAWN_BY, ()) if source != "reply"]:
        state[_WITHDRAWN_BY] = others
    if state.pop(_AGREED_BEFORE_STOP, False) and not others and not member.sms_stopped_at:
        member.sms_consent = True
    _note(history, "sms", by.address, "all", "undone", by)


def withhold_email(member: Member, by: Author, history: History, *, has_texts: bool) -> None:
    """Starts a newcomer off without marketing email. If they want no texts either, they are unsubscribed."""
    is_newest(member, "status", by.at)
    member.email_consent = False
    if not has_texts:
        member.unsubscribed_at, member.consent_state[NEVER_SUBSCRIBED] = by.at, True
    _note(history, "email", member.email and member.email.lower(), "marketing", "not_agreed", by)


def stop_awaiting_confirmation(member: Member, at: datetime, history: History) -> bool:
    """Gives marketing email to a lead, once the booking system knows them. Returns whether it did.

    Whoever typed the address, its owner is now a member, and those need no confirmation. An unticked box stands,
    unless they were a member before it: anyone can type an address, so a form takes nothing from a member.
    """
    if not member.external_id:
        return False
    if member.is_unconfirmed:
        means = "becoming a member in the booking system"
    elif _joined_before_unticking(member):
        means = "having been a member before the sign-up"
        for key in (UNTICKED_AT, NEVER_SUBSCRIBED):
            member.consent_state.pop(key, None)
        member.stamps.pop("status", None)  # or an older opt-out that is yet to arrive would count as outdated
        member.unsubscribed_at = None
    else:
        return False
    member.email_consent = True
    by = Author("regulars", at, means)
    _note(history, "email", member.email and member.email.lower(), "marketing", "agreed", by)
    return True


def _joined_before_unticking(member: Member) -> bool:
    unticked_at, joined_at = member.consent_state.get(UNTICKED_AT), member.joined_at
    return bool(unticked_at and joined_at and (joined_at + _DATE_MARGIN).timestamp() < unticked_at)


def follow_new_number(member: Member, by: Author, history: History, *, is_restated: bool) -> None:
    """Leaves consent and a STOP with the number that the member had. Their own opt-out goes with them."""
    if member.sms_consent and not is_restated:
        _note(history, "sms", member.phone, "all", "not_agreed", by._replace(words="The number changed."))
    member.sms_consent = False
    if member.sms_stopped_at:
        sources = {*member.consent_state.get(_WITHDRAWN_BY, ()), "reply"}
        member.sms_stopped_at, member.consent_state[_WITHDRAWN_BY] = None, sorted(sources)
    member.consent_state.pop(_AGREED_BEFORE_STOP, None)
    member.consent_state[_RENUMBERED_BY] = by.source


def cover_new_address(member: Member, channel: str, address: str | None, history: History) -> None:
    """Extends an unsubscribed member's opt-out to an address that they have just got."""
    if address and member.unsubscribed_at and NEVER_SUBSCRIBED not in member.consent_state:
        by = Author("regulars", member.unsubscribed_at, "carried over to a new address")
        _note(history, channel, address.lower(), "marketing", "opted_out", by)


def combine_consent(merged: Member, kept: Member, gone: Member, now: datetime, history: History) -> None:
    """Sets the consent of two members who become one. A yes stays with its address, and either's opt-out wins."""
    by, both = Author("regulars", now, "a merge with a duplicate"), (kept, gone)
    said = {
        key: False
        for one in both
        for key, value in one.consent_state.items()
        if "." in key and value is False
    }
    merged.consent_state = state = gone.consent_state | kept.consent_state | said
    with_number = [one for one in both if one.phone == merged.phone]
    for key in (NEVER_SUBSCRIBED, _AGREED_BEFORE_STOP, _RENUMBERED_BY):
        if key == NEVER_SUBSCRIBED or not all(key in one.consent_state for one in with_number):
            state.pop(key, None)
    merged.sms_stopped_at = min(
        (one.sms_stopped_at for one in with_number if one.sms_stopped_at), default=None
    )
    merged.sms_consent = any(one.sms_consent for one in with_number)
    withdrawn_by = {source for one in both for source in one.consent_state.get(_WITHDRAWN_BY, ())}
    if withdrawn_by := withdrawn_by | {"reply" for one in both if one.sms_stopped_at}:
        if merged.sms_consent:
            _note(history, "sms", merged.phone, "all", "opted_out", by)
        state[_WITHDRAWN_BY], merged.sms_consent = sorted(withdrawn_by), False
        merged.stamps["sms_consent"] = now.timestamp()
    with_email = [one for one in both if same_address(one.email, merged.email)]
    merged.email_consent = any(one.email_consent for one in with_email)
    state.pop(UNTICKED_AT, None)
    if not any(CONFIRM_BY in one.consent_state for one in with_email):
        state.pop(CONFIRM_BY, None)
    opt_outs = [one.unsubscribed_at for one in both if NEVER_SUBSCRIBED not in one.consent_state]
    merged.unsubscribed_at = min(filter(None, opt_outs), default=None)
    if merged.unsubscribed_at:
        if not kept.unsubscribed_at or (merged.email, merged.phone) != (kept.email, kept.phone):
            decide(merged, "marketing", False, by, history)
    elif not (merged.email_consent or merged.sms_consent) and (
        since := kept.unsubscribed_at or gone.unsubscribed_at
    ):
        merged.unsubscribed_at, state[NEVER_SUBSCRIBED] = since, True


def has_withdrawn_texts(member: Member) -> bool:
    return _WITHDRAWN_BY in member.consent_state


def forget_logged_decisions(member: Member) -> None:
    """Readies the member for a replay of their events. Opt-outs from texts that left no event stay."""
    unlogged = [one for one in member.consent_state.get(_WITHDRAWN_BY, ()) if one in ("import", "regulars")]
    state: dict[str, Any] = {_WITHDRAWN_BY: unlogged} if unlogged else {}
    member.consent_state, member.sms_consent = state, member.sms_consent and not unlogged


def _note(history: History, channel: str, address: str | None, covers: str, outcome: str, by: Author) -> None:
    history(
        channel=channel,
        address=address,
        covers=covers,
        outcome=outcome,
        decided_at=by.at,
        source=by.source,
        name=by.name,
        means=by.means,
        words=by.words,
    )
