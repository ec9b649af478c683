"""The catalogue of event types."""

import re
from dataclasses import dataclass

from engine.models import Event


@dataclass(frozen=True)
class EventType:
    title: str
    # Completes "When a member ...".
    phrase: str
    record: str | None = None
    # The setting by which a trigger narrows it down: tag, field, segment or form.
    narrowed_by: str | None = None
    # The member did it, so it counts towards member.last_active_at.
    is_activity: bool = False
    # Written by the engine, and refused from outside.
    internal: bool = False


EVENT_TYPES = {
    "member.created": EventType("Joined", "joins", is_activity=True),
    "member.updated": EventType("Details updated", "has their details changed"),
    "member.unsubscribed": EventType("Unsubscribed", "unsubscribes"),
    "member.resubscribed": EventType("Subscribed again", "subscribes again", is_activity=True),
    "member.at_risk": EventType("Became at risk", "becomes at risk of leaving", internal=True),
    "tag.added": EventType("Tag added", "gets a tag", narrowed_by="tag"),
    "tag.removed": EventType("Tag removed", "loses a tag", narrowed_by="tag"),
    "booking.created": EventType("Booked a class", "books a class", "booking", is_activity=True),
    "booking.rescheduled": EventType("Class moved", "has a class moved", "booking"),
    "booking.attended": EventType("Checked in", "checks in", "booking", is_activity=True),
    "booking.cancelled": EventType("Cancelled a booking", "cancels a booking", "booking", is_activity=True),
    "booking.no_show": EventType("Marked as a no-show", "is marked as a no-show", "booking"),
    "waitlist.joined": EventType("Joined a waitlist", "joins a waitlist", "booking", is_activity=True),
    "waitlist.promoted": EventType(
        "Got a place from the waitlist", "gets a place from the waitlist", "booking"
    ),
    "order.completed": EventType("Made a purchase", "makes a purchase", "order", is_activity=True),
    "order.refunded": EventType("Refunded", "is refunded", "order"),
    "payment.failed": EventType("Payment failed", "has a payment fail", "payment"),
    "payment.succeeded": EventType("Payment went through", "has a payment go through", "payment"),
    "payment.cancelled": EventType("Payment called off", "has a payment called off", "payment"),
    "package.purchased": EventType("Bought a class pack", "buys a class pack", "package", is_activity=True),
    "package.credit_used": EventType("Used a credit", "uses a credit", "package", is_activity=True),
    "package.expired": EventType("Class pack expired", "has a class pack expire", "package"),
    "membership.started": EventType(
        "Started a membership", "starts a membership", "membership", is_activity=True
    ),
    "membership.renewed": EventType("Renewed a membership", "renews a membership", "membership"),
    "membership.cancelled": EventType(
        "Cancelled a membership", "cancels a membership", "membership", is_activity=True
    ),
    "review.submitted": EventType("Left a review", "leaves a review", "review", is_activity=True),
    "field.changed": EventType("Field changed", "has a field change", narrowed_by="field", internal=True),
    "segment.entered": EventType(
        "Entered a segment", "enters a segment", narrowed_by="segment", internal=True
    ),
    "date.reached": EventType("Date reached", "reaches a date", narrowed_by="field", internal=True),
    "form.submitted": EventType(
        "Submitted a form", "submits a form", narrowed_by="form", is_activity=True, internal=True
    ),
    "message.opened": EventType("Opened a message", "opens an email", is_activity=True, internal=True),
    "message.clicked": EventType(
        "Clicked a link", "clicks a link in a message", is_activity=True, internal=True
    ),
    "message.replied": EventType("Replied by text", "replies by text", is_activity=True),
    "message.bounced": EventType("Email bounced", "has an email bounce", internal=True),
    "task.completed": EventType("Task finished", "has a task about them finished", internal=True),
    "workflow.started": EventType(
        "Sent to a workflow", "is sent here by another workflow or by staff", internal=True
    ),
}
# By kind of record, the event that usually brings one into being.
FIRST_EVENTS = {
    "booking": "booking.created",
    "order": "order.completed",
    "payment": "payment.failed",
    "package": "package.purchased",
    "membership": "membership.started",
}

CUSTOM_TYPE = re.compile(r"custom\.[\w][\w.-]{0,99}")


def event_type(name: str) -> EventType | None:
    if name in EVENT_TYPES:
        return EVENT_TYPES[name]
    if not CUSTOM_TYPE.fullmatch(name):
        return None
    own = name.removeprefix("custom.")
    return EventType(own.replace("_", " ").capitalize(), f"has the event “{own}”")


def types_of(actual: str) -> tuple[str, ...]:
    """The types that an event counts as."""
    return (actual, "booking.created") if actual == "waitlist.promoted" else (actual,)


def types_counting_as(wanted: str) -> tuple[str, ...]:
    return (wanted, "waitlist.promoted") if wanted == "booking.created" else (wanted,)


def counts_as(actual: str, wanted: str) -> bool:
    return wanted in types_of(actual)


def record_kind(event: Event) -> str | None:
    """The kind of record that `event.subject` names."""
    known = EVENT_TYPES.get(event.type)
    return (known and known.record) or event.subject_kind
