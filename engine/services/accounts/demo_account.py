"""The demo studio's account. Several people may share it, so none of them may lock the others out."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import Conflict
from engine.models import Studio, Teammate, User, across_studios

DEMO_EMAIL = "demo@example.com"


def is_demo_account(session: Session, user: User | None) -> bool:
    """Whether this is the demo's account. One that is on a real studio's team is somebody's own."""
    if user is None or user.email != DEMO_EMAIL:
        return False
    theirs = (
        select(Studio.id).join(Teammate, Teammate.studio_id == Studio.id).where(Teammate.user_id == user.id)
    )
    with across_studios(session):
        return session.scalar(theirs.where(~Studio.preview_only).limit(1)) is None


def refuse_for_demo(session: Session, user: User, action: str) -> None:
    if is_demo_account(session, user):
        raise Conflict(f"Everyone who tries the demo shares this account, so it cannot {action}.")
