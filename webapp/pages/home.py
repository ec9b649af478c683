"""A studio's first page: how it is doing, what needs attention, and what is left to set up."""

from flask import g, render_template

from engine.core import utcnow
from engine.models import Event, Message, count_rows
from engine.reports.at_risk import most_at_stake
from engine.reports.attention import MAX_COUNTED, attention_items, checklist
from engine.reports.concerns import concerns_in
from engine.reports.event_wording import describe_events
from engine.reports.feed_silence import last_event_at
from engine.reports.figures.live import at_risk_now, recent_money
from engine.reports.figures.storing import figures_of
from engine.reports.limited_logs import latest_rows
from engine.services.member_search import has_members
from engine.services.staff_tasks import open_tasks
from engine.simulation.suggestions.reading import idle_copies, suggestions_of
from tasks.heartbeat import workers_alive
from webapp import access
from webapp.extensions import session
from webapp.location_access import may_open
from webapp.pages.members.viewing import members_by_id
from webapp.pages.reports.trend import trend_chart

blueprint = access.studio_blueprint("home", __name__)

_RECENT, _HOLDS, _AT_RISK, _SUGGESTIONS = 5, 3, 4, 3


@blueprint.get("/")
@access.staff
def index() -> str:
    db, now = session(), utcnow()
    events, messages = latest_rows(db, Event, _RECENT), latest_rows(db, Message, _RECENT)
    sees_all = g.locations is None  # what is about the whole studio is not for staff of some locations
    last_event = last_event_at(db) if sees_all else None
    attention = attention_items(db, now, _HOLDS, workers_alive=workers_alive()) if sees_all else None
    sees_members = has_members(db)
    figures = figures_of(db)
    suggestions = suggestions_of(db).found[:_SUGGESTIONS] if access.can("admin") else []
    return render_template(
        "home/index.html",
        has_members=sees_members,
        figures=figures,
        trend=figures and trend_chart(figures.trend),
        at_risk=figures and at_risk_now(db, figures),
        most_at_stake=most_at_stake(db, now, _AT_RISK),
        money=recent_money(db, now) if may_open("money.show") else None,
        suggestions=suggestions,
        copies=idle_copies(db, suggestions) if suggestions else {},
        concerns=concerns_in(attention, g.studio) if attention else [],
        most_counted=MAX_COUNTED,
        done=sees_all and checklist(db, has_members=sees_members, has_events=bool(last_event)),
        last_event=last_event,
        open_tasks=count_rows(db, open_tasks(), MAX_COUNTED),
        events=events,
        words=describe_events(db, events),
        messages=messages,
        members=members_by_id([*events, *messages]),
    )
