"""Journeys in a restored backup wait for its release, so that no deadline passes before its event is back."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.models import Installation


def awaits_lost_events(session: Session) -> bool:
    """Whether the installation is held, and its original went on accepting events after the backup."""
    is_behind = Installation.held_since.is_not(None) & Installation.doubtful_until.is_not(None)
    return bool(session.scalar(select(is_behind)))
