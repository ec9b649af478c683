"""What a member's page shows around each of its tabs, and the queries behind those tabs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from engine.core import raw
from engine.members.decisions import has_withdrawn_texts
from engine.members.opt_outs import standing_opt_outs
from engine.members.suppression import suppressed_among
from engine.models import (
    RECORD_MODELS,
    Booking,
    Journey,
    Member,
    Membership,
    Note,
    Order,
    Package,
    Record,
    SetAside,
    StaffTask,
    Workflow,
)
from engine.models.location_limits import limited_to

RECORD_DATES = {
    "booking": Booking.starts_at,
    "order": Order.paid_at,
    "package": Package.purchased_at,
    "membership": Membership.started_at,
}


@dataclass(frozen=True)
class MemberOverview:
    visits: int
    last_visit: datetime | None
    spent: Decimal | None
    notes: Sequence[Note]  # the latest
    tasks: Sequence[StaffTask]  # the oldest open ones
    set_aside: SetAside | None
    suppressed: dict[str, str]
    opted_out: set[tuple[str, str]]  # their addresses that have an opt-out, each with what that covers
    has_withdrawn_texts: bool
    workflows: dict[UUID, Any]  # what lists show of each of the studio's


def overview_of(session: Session, member: Member) -> MemberOverview:
    attended = select(func.count(), func.max(Booking.checked_in_at)).filter_by(
        member_id=member.id, state="attended"
    )
    visits, last_visit = session.execute(attended).one()
    spent = select(func.coalesce(func.sum(Order.total), 0)).filter_by(member_id=member.id, state="completed")
    notes = select(Note).filter_by(member_id=member.id).order_by(Note.created_at.desc())
    tasks = select(StaffTask).filter_by(member_id=member.id, done_at=None).order_by(StaffTask.created_at)
    workflows = select(
        Workflow.id, Workflow.key, Workflow.name, Workflow.status, Workflow.created_at, Workflow.is_campaign
    ).order_by(Workflow.name)
    addresses = [member.email, member.phone]
    with limited_to(session, None):  # an address may have been opted out by a member of another location
        opt_outs = standing_opt_outs(raw(session), member.studio_id, addresses)
    return MemberOverview(
        visits,
        last_visit,
        session.scalar(spent),
        session.scalars(notes.limit(5)).all(),
        session.scalars(tasks.limit(20)).all(),
        session.scalar(select(SetAside).filter_by(member_id=member.id)),
        suppressed_among(raw(session), member.studio_id, addresses),
        {(one.address, one.covers) for one in opt_outs},
        has_withdrawn_texts(member),
        {workflow.id: workflow for workflow in session.execute(workflows)},
    )


def next_journeys(session: Session, member: Member, limit: int) -> list[Journey]:
    """The member's unfinished journeys, starting with those that move soonest."""
    unfinished = select(Journey).filter_by(member_id=member.id, ended_at=None)
    return list(session.scalars(unfinished.order_by(Journey.wake_at, Journey.id).limit(limit)))


def dated_records(member: Member, kind: str) -> tuple[Select[Record], Any, Any]:
    """A query for the member's records of one kind, and the two keys that order them in time."""
    model = RECORD_MODELS[kind]
    dated = func.coalesce(RECORD_DATES[kind], model.state_at, member.created_at)
    return select(model).filter_by(member_id=member.id), dated, model.external_id
