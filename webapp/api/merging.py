"""Duplicates: a member's other ids, merging two members, and events whose member is in doubt."""

from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import BeforeValidator, Field

from engine.core import Invalid, NotFound, utcnow, values
from engine.members import duplicates
from engine.members.identities import identities_of
from engine.models import Json, Member, UnmatchedEvent, get_row
from engine.services import unmatched_events
from engine.services.merging import merge_members
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint, Body, Query
from webapp.api.lists import ListOf, Paging, each, page_of
from webapp.api.members import MemberDetails, details_of, details_of_all, member_or_404
from webapp.extensions import session

blueprint = ApiBlueprint("merging", __name__)

MemberName = Annotated[str, BeforeValidator(values.identifier)]
_MOST_PAIRS = 100


class Merging(Body):
    into: MemberName = Field(description="The member whose details are kept where both have one.")


@blueprint.call("POST", "/members/<id:member_id>/merge")
def merge_member(member_id: str, body: Merging) -> MemberDetails:
    """Merge a member into another

    Their records, history and consent combine, and both ids then name the one member. It cannot be undone,
    and repeating it changes nothing.
    """
    duplicate, into = member_or_404(member_id), _named_at("/into", body.into)
    if duplicate is not into or member_id == body.into:
        merge_members(session(), duplicate, into, access.actor(), utcnow())
        access.audit("Merged two members")
    return details_of(into)


class OtherId(Answer):
    source: str = Field(
        description="A connected system. After a merge, `own` for an id and `email` for an address."
    )
    id: str = Field(validation_alias="external_id")


@blueprint.call("GET", "/members/<id:member_id>/identities")
def list_identities(member_id: str) -> ListOf[OtherId]:
    """List a member's other ids"""
    items = [OtherId.model_validate(one) for one in identities_of(session(), member_or_404(member_id))]
    return ListOf(items=items, total=len(items), next=None)


class Scanning(Query):
    cursor: UUID | None = Field(None, description="The `next` of the previous page.")


class LikelyDuplicate(Answer):
    member: MemberDetails
    other: MemberDetails
    shared: list[Literal["email", "phone", "name"]]
    names_differ: bool


class LikelyDuplicates(Answer):
    items: list[LikelyDuplicate]
    next: UUID | None = Field(
        description="Null once every member has been looked at. A page before may be empty."
    )


@blueprint.call("GET", "/duplicates")
def list_duplicates(query: Scanning) -> LikelyDuplicates:
    """List likely duplicates

    Pairs of members who may be one person, the newest first.
    """
    found = duplicates.scan(session(), query.cursor, _MOST_PAIRS)
    details = iter(details_of_all([member for one in found.duplicates for member in (one.member, one.other)]))
    items = [
        LikelyDuplicate.from_row(one, member=next(details), other=next(details)) for one in found.duplicates
    ]
    return LikelyDuplicates(items=items, next=found.next)


class Distinction(Body):
    other: MemberName = Field(alias="from")


@blueprint.call("POST", "/members/<id:member_id>/distinct", 204)
def keep_members_apart(member_id: str, body: Distinction) -> None:
    """Say that two members are different people

    They are no longer listed as likely duplicates.
    """
    duplicates.keep_apart(session(), member_or_404(member_id), _named_at("/from", body.other))


class WaitingEvent(Answer):
    uid: UUID = Field(validation_alias="id", description="Names it in a path.")
    id: str | None = Field(validation_alias="external_id")
    type: str
    email: str
    payload: Json
    occurred_at: datetime


@blueprint.call("GET", "/unmatched-events")
def list_unmatched_events(query: Paging) -> ListOf[WaitingEvent]:
    """List the events whose member is in doubt

    Each has only an email address, which several members have, or one with another name. Oldest first.
    """
    return page_of(
        unmatched_events.unmatched_events(), query, each(WaitingEvent.model_validate), UnmatchedEvent.id
    )


class Assigning(Body):
    member: MemberName | None = Field(description="Null makes a new member.")


@blueprint.call("POST", "/unmatched-events/<uuid:unmatched_id>/assign")
def assign_unmatched_event(unmatched_id: UUID, body: Assigning) -> MemberDetails:
    """Say whose event it is"""
    event = get_row(session(), UnmatchedEvent, id=unmatched_id)
    member = None if body.member is None else _named_at("/member", body.member)
    key = unmatched_events.assign(session(), [event.id], member, utcnow())
    return details_of(get_row(session(), Member, id=key))


@blueprint.call("DELETE", "/unmatched-events/<uuid:unmatched_id>", 204)
def discard_unmatched_event(unmatched_id: UUID) -> None:
    """Discard an event whose member is in doubt"""
    unmatched_events.discard(session(), [get_row(session(), UnmatchedEvent, id=unmatched_id).id])
    access.audit("Discarded 1 event whose member was in doubt")


def _named_at(pointer: str, name: str) -> Member:
    try:
        return member_or_404(name)
    except NotFound as error:
        raise Invalid.at(pointer, str(error)) from None
