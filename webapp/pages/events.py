"""The event log: what arrived, what each event started, and the requests that were refused."""

from uuid import UUID

from flask import render_template, request

from engine.events.event_types import record_kind
from engine.events.intake import KEPT
from engine.members.terms import used_terms
from engine.models import Event, RefusedRequest, get_row, matching
from engine.reports.attention import logged_events
from engine.reports.event_outcome import effects_of, outcome_of, outcomes_of
from engine.reports.event_wording import TITLES, describe_events, stated_in, title_of
from engine.reports.limited_logs import log_shortlist
from engine.workflows.setup import setup_of
from webapp import access
from webapp.extensions import session
from webapp.pages.members.viewing import find_member, members_by_id
from webapp.paging import paginate

blueprint = access.studio_blueprint("events", __name__, "/events")


@blueprint.get("")
@access.staff
def index() -> str:
    event_type, sender_id = request.args.get("type"), request.args.get("q", "").strip()
    events = logged_events(event_type, sender_id)
    listing = paginate(events, Event.id, shortlist=log_shortlist(session(), Event, events))
    return render_template(
        "events/index.html",
        listing=listing,
        filtered=bool(event_type or sender_id),
        types=[(name, title_of(name)) for name in [*TITLES, *used_terms(session(), "event")]],
        words=describe_events(session(), listing.items),
        outcomes=outcomes_of(session(), listing.items),
        members=members_by_id(listing.items),
    )


@blueprint.get("/refused")
@access.staff
def refused() -> str:
    listing = paginate(matching(RefusedRequest), RefusedRequest.id, size=20)
    return render_template("events/refused.html", listing=listing, kept=KEPT)


@blueprint.get("/<uuid:event_id>")
@access.staff
def show(event_id: UUID) -> str:
    event, setup = get_row(session(), Event, id=event_id), setup_of(session())
    return render_template(
        "events/show.html",
        event=event,
        member=find_member(event.member_id),
        words=describe_events(session(), [event])[event.id],
        stated=stated_in(event, setup.definitions),
        record_kind=record_kind(event),
        outcome=outcome_of(session(), event),
        effects=effects_of(session(), event),
        workflows=setup.workflows,
    )
