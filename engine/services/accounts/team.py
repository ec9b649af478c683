"""Who belongs to a studio, and in what role."""

from uuid import UUID

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from engine.core import Conflict
from engine.models import Invitation, StaffTask, Studio, Teammate, User, across_studios, get_row
from engine.services.accounts.demo_account import refuse_for_demo

ROLES = ("staff", "admin", "owner")  # each may do all that those before it may


def at_least(role: str, needed: str) -> bool:
    return ROLES.index(role) >= ROLES.index(needed)


def add_teammate(session: Session, user: User, role: str) -> None:
    session.add(Teammate(user_id=user.id, role=role))
    session.flush()


def studios_of(session: Session, user: User) -> list[tuple[Studio, str]]:
    """Each of the person's studios with their role there, demo studios last."""
    with across_studios(session):
        rows = session.execute(
            select(Studio, Teammate.role)
            .join(Teammate, Teammate.studio_id == Studio.id)
            .where(Teammate.user_id == user.id)
            .order_by(Studio.preview_only, Studio.name)
        )
        return [(studio, role) for studio, role in rows]


def team_of(session: Session) -> list[tuple[User, str]]:
    rows = session.execute(select(User, Teammate.role).join(Teammate).order_by(User.name))
    return [(user, role) for user, role in rows]


def teammate(session: Session, user_id: UUID) -> User:
    """The teammate's account. Raises NotFound for someone who is not on this studio's team."""
    return session.get_one(User, get_row(session, Teammate, user_id=user_id).user_id)


def change_role(session: Session, user_id: UUID, role: str | None, *, by_role: str) -> None:
    """Gives a teammate another role or, with None, removes them and hands back their open tasks."""
    # Locked, so that two owners cannot step down at once.
    locked = select(Teammate).order_by(Teammate.user_id).with_for_update()
    team = {mate.user_id: mate for mate in session.scalars(locked.execution_options(populate_existing=True))}
    teammate = team.pop(user_id, None)
    if teammate is None:
        raise Conflict("That person is no longer on the team.")
    refuse_for_demo(session, session.get_one(User, user_id), "change its role or leave")
    check_may_manage(by_role, teammate.role)
    check_may_manage(by_role, role or teammate.role)
    if teammate.role == "owner" != role and not any(other.role == "owner" for other in team.values()):
        raise Conflict("A studio needs an owner. Make someone else an owner first.")
    if role is None or not at_least(role, teammate.role):
        # An invitation they hold the link to would be a way back in.
        session.execute(delete(Invitation).where(Invitation.inviter_id == user_id))
    if role is None:
        theirs = update(StaffTask).filter_by(taken_by_id=user_id, done_at=None)
        session.execute(theirs.values(taken_by=None, taken_by_id=None, assigned_by=None))
        session.delete(teammate)
    else:
        teammate.role = role


def check_may_manage(by_role: str, role: str) -> None:
    if not at_least(by_role, role):
        raise Conflict("Only an owner can add, change or remove an owner.")
