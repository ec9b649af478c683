"""Messages: what journeys sent or will send, and what became of it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field
from sqlalchemy import select

from engine.models.journeys import Journey
from engine.models.messages import Message
from engine.models.workflows import Workflow
from webapp.api.calls import Answer, ApiBlueprint, found
from webapp.api.lists import ListOf, Paging, page_of
from webapp.api.members import member_names, member_or_404
from webapp.extensions import session

blueprint = ApiBlueprint("messages", __name__)

Channel = Literal["email", "sms", "push", "webhook"]
Status = Literal["queued", "sending", "sent", "failed", "unknown", "skipped", "cancelled"]


class MessageDetails(Answer):
    id: UUID
    member: str
    workflow: str
    journey: UUID = Field(validation_alias="journey_id")
    step: str = Field(validation_alias="step_id")
    channel: Channel
    purpose: str
    status: Status
    reason: str | None = Field(description="Why it was skipped or is held, or the provider's complaint.")
    address: str | None
    subject: str | None
    body: str
    provider: str | None = Field(description="`preview` if it only reached the preview inbox.")
    created_at: datetime
    sent_at: datetime | None
    opened_at: datetime | None
    clicked_at: datetime | None
    bounced_at: datetime | None


class MessageFilters(Paging):
    member: str | None = Field(None, description="A member's id.")
    journey: UUID | None = None
    channel: Channel | None = None
    status: Status | None = None


@blueprint.call("GET", "/messages")
def list_messages(query: MessageFilters) -> ListOf[MessageDetails]:
    """List messages

    Newest first.
    """
    wanted = {
        "member_id": member_or_404(query.member).id if query.member is not None else None,
        "journey_id": query.journey,
        "channel": query.channel,
        "status": query.status,
    }
    messages = select(Message).filter_by(**{name: value for name, value in wanted.items() if value})
    return page_of(messages, query, _details, Message.id, newest_first=True)


@blueprint.call("GET", "/messages/<uuid:message_id>")
def get_message(message_id: UUID) -> MessageDetails:
    """Get a message"""
    message = session().scalar(select(Message).filter_by(id=message_id))
    return _details([found(message, "message", message_id)])[0]


def _details(messages: Sequence[Message]) -> list[MessageDetails]:
    members = member_names({message.member_id for message in messages})
    keys = select(Journey.id, Workflow.key).join(Workflow, Workflow.id == Journey.workflow_id)
    keys = keys.where(Journey.id.in_({message.journey_id for message in messages}))
    workflows = dict(session().execute(keys).all())
    return [
        MessageDetails.from_row(
            message, member=members[message.member_id], workflow=workflows[message.journey_id]
        )
        for message in messages
    ]
