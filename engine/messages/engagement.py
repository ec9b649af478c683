"""What providers report about a message that has gone: opens, clicks and bounces."""

from datetime import datetime
from typing import Literal

from sqlalchemy import update
from sqlalchemy.orm import Session

from engine.models.messages import Message
from engine.records.intake import Clock, accept
from engine.records.parsing import NewEvent

Report = Literal["opened", "clicked", "bounced"]


def report(
    session: Session,
    message: Message,
    what: Report,
    clock: Clock,
    *,
    machine: bool = False,
    occurred_at: datetime | None = None,
    report_id: str | None = None,
) -> None:
    """Only the first of each kind can start or resume a journey. `report_id` makes a resent report a duplicate."""
    if machine and what != "bounced":
        return
    events = []
    for kind in ("opened", "clicked") if what == "clicked" else (what,):
        column = getattr(Message, f"{kind}_at")
        first = session.scalar(
            update(Message)
            .where(Message.studio_id == message.studio_id, Message.id == message.id, column.is_(None))
            .values({column: occurred_at or clock()})
            .returning(Message.id)
        )
        payload = {
            "channel": message.channel,
            "first": bool(first),
            **({"address": message.address} if kind == "bounced" else {}),
        }
        events.append(
            NewEvent(
                f"message.{kind}",
                message.member_id,
                payload,
                str(message.id),
                report_id and f"{kind}:{report_id}",
                occurred_at,
            )
        )
    accept(session, events, source="provider", clock=clock)
