"""Members: their details, tags and consent, and exporting or erasing one."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from flask import g
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema

from engine.conditions.habits import habits_of
from engine.conditions.queries import count_members
from engine.core import Invalid, Key, Label, raw, utcnow, values
from engine.members.decisions import Source
from engine.members.identities import member_named
from engine.models import Consent, Json, Member, Term, matching, with_email
from engine.models.records import with_visits
from engine.reports.consent_history import consents_of
from engine.services import staff_actions
from engine.services.erasure import erase_member
from engine.services.exports import everything_about
from engine.services.member_search import find_members
from webapp import access
from webapp.api.calls import SCHEMAS, Answer, ApiBlueprint, Body, json_body
from webapp.api.lists import ListOf, Paging, each, page_of
from webapp.extensions import session

blueprint = ApiBlueprint("members", __name__)

Status = Literal["subscribed", "unsubscribed", "bounced"]
Email = Annotated[str, AfterValidator(values.email)]
# The engine checks it, against the studio's own fields and segments.
Condition = Annotated[Any, WithJsonSchema({"$dynamicRef": SCHEMAS + "Condition"})]


class MemberDetails(Answer):
    id: str | None = Field(
        validation_alias="external_id",
        description="The studio's own id. Null for someone known only from a form or a mailing list.",
    )
    uid: UUID = Field(validation_alias="id", description="Stands in for `id` in a path.")
    email: str | None
    phone: str | None
    first_name: str | None
    last_name: str | None
    timezone: str | None
    language: str | None
    birthday: date | None
    joined_at: datetime | None
    home_location: str | None
    source: str | None
    address: str | None
    latitude: float | None
    longitude: float | None
    email_consent: bool = Field(
        description="False if they signed up without agreeing to marketing email, or have yet to confirm."
    )
    sms_consent: bool
    status: Status
    fields: Json
    tags: Annotated[list[str], BeforeValidator(lambda tags: [tags[key] for key in sorted(tags)])]
    visits: int = Field(description="How many classes they have attended.")
    usual_visits_per_week: float | None = Field(
        description="Over the 20 weeks before the last 4, without breaks. Null in their first 4 weeks."
    )
    recent_visits_per_week: float = Field(description="Over the last 4 weeks.")
    recent_visits_percent: int | None = Field(description="Recent visits as a percentage of usual ones.")
    streak_weeks: int = Field(description="Weeks in a row with a visit, up to this week or last.")
    favourite_class: str | None = Field(description="The commonest in their last 50 visits.")
    favourite_instructor: str | None = Field(description="The commonest in their last 50 visits.")
    lapse_risk: int | None = Field(
        description="The chance in percent of no visit in the next 30 days. Null without one in the last 90."
    )
    at_risk: bool
    last_active_at: datetime | None
    last_opened_at: datetime | None
    created_at: datetime


class MemberFilters(Paging):
    email: Email | None = None
    status: Status | None = None
    tag: Label | None = None
    segment: Key | None = Field(None, description="A segment's key.")


class Counting(Body):
    condition: Condition = Field(alias="if")


class Count(Answer):
    count: int


def details_of_all(members: Sequence[Member]) -> list[MemberDetails]:
    habits = habits_of(raw(session()), g.definitions, [member.id for member in members], utcnow())
    return [MemberDetails.from_row(member, **habits[member.id]._asdict()) for member in members]


def details_of(member: Member) -> MemberDetails:
    return details_of_all([member])[0]


def member_or_404(name: str) -> Member:
    return member_named(session(), name)


@blueprint.call("GET", "/members")
def list_members(query: MemberFilters) -> ListOf[MemberDetails]:
    """List members

    Oldest first.
    """
    filters = query.model_dump(include={"status", "tag", "segment"}, exclude_none=True)
    members = find_members(session(), utcnow(), **filters).query
    if query.email:
        members = members.where(with_email(query.email))
    return page_of(with_visits(members), query, details_of_all, Member.id)


@blueprint.call("POST", "/members/count")
def count_matching_members(body: Counting) -> Count:
    """Count the members who meet a condition"""
    try:
        return Count(count=count_members(session(), body.condition, g.definitions, utcnow()))
    except Invalid as error:
        raise error.under("/if") from None


@blueprint.call("GET", "/members/<id:member_id>")
def get_member(member_id: str) -> MemberDetails:
    """Get a member"""
    return details_of(member_or_404(member_id))


class Resubscription(Body):
    reason: str = Field(description="How the member asked for it. It is kept in their history.")


@blueprint.call("POST", "/members", 201, body_schema="MemberChanges")
def create_member() -> MemberDetails:
    """Add a member

    Emits `member.created`. Without an `id`, the member takes the first one that arrives with their email.
    """
    details = _details()
    member = staff_actions.add_member(session(), details, access.actor(), utcnow(), details.get("id"))
    return details_of(member)


@blueprint.call("PATCH", "/members/<id:member_id>", body_schema="MemberChanges")
def update_member(member_id: str) -> MemberDetails:
    """Change a member

    Only the attributes named; null clears one. Emits `member.updated`.
    """
    member, details = member_or_404(member_id), _details()
    if details.get("id") is not None and str(details["id"]) != member.external_id:
        raise Invalid.at("/id", "A member's id cannot be changed.")
    staff_actions.update_member(session(), member, details, access.actor(), utcnow())
    return details_of(member)


@blueprint.call("PUT", "/members/<id:member_id>/tags/<id:tag>")
def add_tag(member_id: str, tag: str) -> MemberDetails:
    """Give a member a tag"""
    staff_actions.add_tag(session(), member := member_or_404(member_id), tag, access.actor(), utcnow())
    return details_of(member)


@blueprint.call("DELETE", "/members/<id:member_id>/tags/<id:tag>")
def remove_tag(member_id: str, tag: str) -> MemberDetails:
    """Take a tag from a member"""
    staff_actions.remove_tag(session(), member := member_or_404(member_id), tag, access.actor(), utcnow())
    return details_of(member)


@blueprint.call("POST", "/members/<id:member_id>/unsubscribe")
def unsubscribe_member(member_id: str) -> MemberDetails:
    """Unsubscribe a member

    They leave every marketing journey, and its unsent messages are cancelled.
    """
    staff_actions.unsubscribe(session(), member := member_or_404(member_id), access.actor(), utcnow())
    return details_of(member)


@blueprint.call("POST", "/members/<id:member_id>/resubscribe")
def resubscribe_member(member_id: str, body: Resubscription) -> MemberDetails:
    """Subscribe a member again

    Lifts an opt-out, but neither a bounce nor an SMS STOP.
    """
    staff_actions.resubscribe(
        session(), member := member_or_404(member_id), body.reason, access.actor(), utcnow()
    )
    return details_of(member)


@blueprint.call("POST", "/members/<id:member_id>/stop-texts")
def stop_texts(member_id: str) -> MemberDetails:
    """Stop texts to a member

    It covers their number, and no event or import can undo it.
    """
    staff_actions.stop_texts(session(), member := member_or_404(member_id), access.actor(), utcnow())
    return details_of(member)


@blueprint.call("POST", "/members/<id:member_id>/allow-texts")
def allow_texts(member_id: str, body: Resubscription) -> MemberDetails:
    """Allow texts to a member

    Lifts any opt-out from texts but a STOP, which is answered with 409.
    """
    member = member_or_404(member_id)
    staff_actions.allow_texts(session(), member, body.reason, access.actor(), utcnow())
    return details_of(member)


class ConsentDecision(Answer):
    member_uid: UUID = Field(
        validation_alias="member_id", description="Whom it was recorded for: they may only share the address."
    )
    channel: Literal["email", "sms"]
    address: str | None
    covers: Literal["marketing", "all"]
    outcome: Literal["opted_in", "agreed", "opted_out", "stopped", "undone", "not_agreed"] = Field(
        description="`opted_in` is a person's own decision, and `agreed` a system's word for it."
    )
    decided_at: datetime
    source: Source
    name: str | None = Field(description="Of the person on the staff, the API key or the workflow.")
    means: str
    words: str | None = Field(description="The box that they ticked, their reply, or the reason given.")


@blueprint.call("GET", "/members/<id:member_id>/consent")
def list_consent(member_id: str, query: Paging) -> ListOf[ConsentDecision]:
    """List the decisions about a member's consent

    Newest first. It includes those recorded for others who share the member's address or number.
    """
    decisions, shown = consents_of(member_or_404(member_id)), each(ConsentDecision.model_validate)
    return page_of(decisions, query, shown, Consent.decided_at, Consent.id, newest_first=True)


def _details() -> Json:
    if not isinstance(details := json_body(), dict):
        raise Invalid.at("", "An object is required here.")
    return details


class Tag(Answer):
    name: str


@blueprint.call("GET", "/tags")
def list_tags(query: Paging) -> ListOf[Tag]:
    """List the tags that have been used"""
    return page_of(matching(Term, kind="tag"), query, each(lambda term: Tag(name=term.label)), Term.key)


class MemberExport(Answer):
    """The member, and a list for each kind of thing that is held about them."""

    model_config = ConfigDict(extra="allow")

    member: Json
    bookings: list[Json]
    orders: list[Json]
    events: list[Json]
    journeys: list[Json]
    messages: list[Json]


@blueprint.call("GET", "/members/<id:member_id>/export")
def export_member(member_id: str) -> MemberExport:
    """Export everything about a member"""
    everything = MemberExport.model_validate(everything_about(session(), member_or_404(member_id)))
    access.audit("Exported everything about a member")
    session().commit()
    return everything


@blueprint.call("DELETE", "/members/<id:member_id>", 204)
def delete_member(member_id: str) -> None:
    """Erase a member

    Deletes their details, records, events, journeys and messages for good. If they had opted out, a hash of
    their id and addresses is kept, and they are opted out again if any of those comes back.
    """
    erase_member(session(), member_or_404(member_id), utcnow())
    access.audit("Erased a member")
