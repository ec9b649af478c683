"""Queues the Monday email, once for each owner and week. It is marked and queued in one transaction."""

from datetime import date, datetime, time
from uuid import UUID
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from engine.core import DAY, local_day, local_moment, start_of
from engine.models import Studio, Teammate, User, across_studios, get_row
from engine.reports.figures.storing import figures_of
from engine.reports.summary.content import summary_of
from engine.reports.summary.writing import summary_html, summary_text
from engine.services.accounts.mail import has_mail_server, queue_summary
from engine.services.member_search import has_members
from engine.workflows.setup import definitions_of

SEND_AT = time(7)

_SUBSCRIBED = (Teammate.role == "owner") & Teammate.gets_summary


def studios_to_summarise(session: Session, now: datetime) -> list[UUID]:
    """Those with an owner who has yet to get this week's. A demo studio sends none."""
    if not has_mail_server():
        return []
    oldest = func.min(func.coalesce(Teammate.summarised_on, date.min)), func.min(Teammate.created_at)
    query = select(Studio.id, Studio.timezone, *oldest).join(Teammate, Teammate.studio_id == Studio.id)
    with across_studios(session):
        rows = session.execute(query.where(_SUBSCRIBED, ~Studio.preview_only).group_by(Studio.id)).all()
    due = []
    for studio_id, zone_name, summarised_on, added_at in rows:
        monday = _monday(now, zone := ZoneInfo(zone_name))
        if (
            summarised_on < monday
            and added_at < start_of(monday, zone)
            and local_moment(monday, SEND_AT, zone) <= now
        ):
            due.append(studio_id)
    return due


def send_summaries(session: Session, now: datetime) -> None:
    """After downtime it goes late, in the same week. A week that was missed altogether is not made up for."""
    zone = definitions_of(session).zone_of()
    monday, figures = _monday(now, zone), figures_of(session)
    due_at = local_moment(monday, SEND_AT, zone)
    if now < due_at or not figures or figures.weeks[0].monday != monday - 7 * DAY:
        return  # the figures are counted again at midnight, or as soon as the workers are back
    marked = update(Teammate).where(_is_owed(monday, zone)).values(summarised_on=local_day(now, zone))
    user_ids = session.scalars(marked.returning(Teammate.user_id)).all()
    if user_ids and has_members(session):
        summary = summary_of(session, figures, now)
        text, html = summary_text(summary), summary_html(summary)
        for address in session.scalars(select(User.email).where(User.id.in_(user_ids))).all():
            queue_summary(
                session, address, summary.subject, text, html, due_at, start_of(monday + 7 * DAY, zone)
            )


def set_summary(session: Session, user_id: UUID, *, wanted: bool) -> None:
    get_row(session, Teammate, user_id=user_id).gets_summary = wanted


def _monday(now: datetime, zone: ZoneInfo) -> date:
    today = local_day(now, zone)
    return today - today.weekday() * DAY


def _is_owed(monday: date, zone: ZoneInfo) -> ColumnElement[bool]:
    """Someone who joins the team during a week gets their first on the next Monday."""
    is_unsent = Teammate.summarised_on.is_(None) | (Teammate.summarised_on < monday)
    return _SUBSCRIBED & is_unsent & (Teammate.created_at < start_of(monday, zone))
