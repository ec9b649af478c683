"""Classes: a day's classes as their bookings describe them, rosters, attendance and messages."""

from dataclasses import replace
from datetime import date, datetime
from typing import Literal
from uuid import UUID

from flask import g
from pydantic import Field

from engine.campaigns import group_messages
from engine.classes import attendance
from engine.classes.messages import message_for
from engine.classes.roster import MOST_LISTED, RosterEntry, roster_of
from engine.classes.schedule import FIRST_DAY, LAST_DAY, ON_ROSTER, ScheduledClass, classes_on, find_class
from engine.core import Invalid, Label, counted, local_day, quoted, utcnow
from engine.journeys.holds.base import DROPPED
from engine.journeys.holds.rolls import BookingKey
from webapp import access
from webapp.api.calls import Answer, ApiBlueprint, Body, Query
from webapp.api.lists import ListOf
from webapp.api.members import member_or_404
from webapp.extensions import session

blueprint = ApiBlueprint("classes", __name__)


class ClassFilters(Query):
    day: date | None = Field(None, ge=FIRST_DAY, le=LAST_DAY, description="By default, today.")
    location: Label | None = None


class ClassSummary(Answer):
    key: str = Field(description="It changes if the class is moved or renamed.")
    name: str | None
    instructor: str | None
    location: str | None
    starts_at: datetime
    ends_at: datetime | None
    booked: int = Field(description="Bookings that have a place, checked in or not.")
    attended: int
    waitlisted: int
    cancelled: int
    attendance: Literal["missing", "nobody_came", "did_not_run"] | None = Field(
        description="For a class that has started, with three or more bookings and no check-in."
    )


class RosterPlace(Answer):
    member_id: str | None
    member_uid: UUID
    name: str
    booking_id: str
    state: str
    visit_number: int | None = Field(
        description="Which of their classes it is: 1 for a first visit. Null if not known."
    )
    milestone: int | None
    birthday_on: date | None = Field(description="If it falls in the week from the class.")
    last_credits: int | None = Field(description="0 or 1, if they have that many left and no membership.")


class ClassWithRoster(ClassSummary):
    roster: list[RosterPlace] = Field(description=f"By name, and at most {MOST_LISTED}.")


class ClassAttendance(Body):
    came: list[str] = Field([], max_length=MOST_LISTED, description="The ids of members to check in.")
    absent: list[str] = Field([], max_length=MOST_LISTED, description="Those whose check-in is taken back.")


class ClassSettlement(Body):
    outcome: Literal["nobody_came", "did_not_run"]


class ClassMessage(Body):
    body: str = Field(max_length=1000)
    subject: Label | None = Field(None, description="Of the email. By default, the class and its time.")
    waitlist: bool = Field(False, description="Also send it to the waitlist.")
    cancelled: bool = Field(False, description="Also send it to those whose bookings were cancelled.")
    id: Label | None = Field(None, description="Give a new one to send a class the same words again.")


class ClassMessageSent(Answer):
    campaign: str = Field(description="Follow it at `/campaigns/{campaign_key}`.")
    recipients: int
    duplicate: bool = Field(description="It had been sent before, so nothing more was.")


@blueprint.call("GET", "/classes")
def list_classes(query: ClassFilters) -> ListOf[ClassSummary]:
    """List a day's classes

    All of them, in order of time.
    """
    day = query.day or local_day(utcnow(), g.definitions.zone_of())
    classes = classes_on(session(), day, query.location or "")
    states = _attendance_of(classes)
    items = [ClassSummary.from_row(one, attendance=states.get(one.key)) for one in classes]
    return ListOf(items=items, total=len(items), next=None)


@blueprint.call("GET", "/classes/<class_key>")
def get_class(class_key: str) -> ClassWithRoster:
    """Get a class and its roster"""
    return _details(class_key)


@blueprint.call("POST", "/classes/<class_key>/attendance")
def take_class_attendance(class_key: str, body: ClassAttendance) -> ClassWithRoster:
    """Take attendance

    Members who are not named stay as they are.
    """
    scheduled, now = find_class(session(), class_key), utcnow()
    roster = [one for one in roster_of(session(), scheduled, now) if one.state in ON_ROSTER]
    came, absent = _bookings(roster, body.came, "came"), _bookings(roster, body.absent, "absent")
    if came & absent:
        raise Invalid.at("/absent", "A member cannot be in both “came” and “absent”.")
    if changed := attendance.take_attendance(session(), scheduled, came, absent, access.actor(), now):
        title = scheduled.title_with_day(g.definitions)
        access.audit(f"Changed the attendance of {counted(changed, 'booking')} in the {title}")
    return _details(class_key)


@blueprint.call("POST", "/classes/<class_key>/settle")
def settle_class(class_key: str, body: ClassSettlement) -> ClassWithRoster:
    """Settle a class that has no check-in

    `nobody_came` releases its hold, and `did_not_run` drops it.
    """
    scheduled = find_class(session(), class_key)
    attendance.settle(session(), scheduled, body.outcome, access.actor(), utcnow())
    access.audit(f"Settled the {scheduled.title_with_day(g.definitions)}: {body.outcome.replace('_', ' ')}")
    return _details(class_key)


@blueprint.call("POST", "/classes/<class_key>/messages", 202)
def message_class(class_key: str, body: ClassMessage) -> ClassMessageSent:
    """Message a class

    A service message, by text or else by email. Repeating the call sends nothing more.
    """
    message = message_for(
        session(), find_class(session(), class_key), waitlist=body.waitlist, cancelled=body.cancelled
    )
    message = replace(message, subject=body.subject or message.subject, body=body.body)
    campaign, is_new = group_messages.send(session(), message, body.id or "", access.actor(), utcnow())
    if is_new:
        access.audit(f"Sent the message “{campaign.name}”")
    return ClassMessageSent(campaign=campaign.key, recipients=campaign.recipients, duplicate=not is_new)


def _bookings(roster: list[RosterEntry], names: list[str], field: str) -> set[BookingKey]:
    found: set[BookingKey] = set()
    for index, name in enumerate(names):
        member = member_or_404(name)
        if not (own := {(member.id, one.booking_id) for one in roster if one.member.id == member.id}):
            raise Invalid.at(f"/{field}/{index}", f"The member {quoted(name)} has no place in this class.")
        found |= own
    return found


def _attendance_of(classes: list[ScheduledClass]) -> dict[str, str]:
    now = utcnow()
    missing = {one.key: "missing" for one in classes if attendance.lacks_attendance(one, now)}
    settled = attendance.settlements(session(), classes, now)
    return missing | {
        key: "did_not_run" if hold.decision == DROPPED else "nobody_came" for key, hold in settled.items()
    }


def _details(key: str) -> ClassWithRoster:
    scheduled = find_class(session(), key)
    roster = [
        RosterPlace.from_row(
            one, member_id=one.member.external_id, member_uid=one.member.id, name=one.member.display_name
        )
        for one in roster_of(session(), scheduled, utcnow())
    ]
    return ClassWithRoster.from_row(scheduled, attendance=_attendance_of([scheduled]).get(key), roster=roster)
