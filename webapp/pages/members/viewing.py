"""The list of members, and one member's details, run history and journeys."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from flask import abort, render_template, request

from engine.core import local_day, utcnow, values
from engine.members.duplicates import duplicates_of
from engine.members.identities import identities_of, member_with_key
from engine.members.terms import location_names, used_terms
from engine.models import Consent, Event, Journey, Member, Workflow, count_rows, get_row, matching, rows_by_id
from engine.reports.at_risk import details_of
from engine.reports.attendance import visits_by_day
from engine.reports.consent_history import consents_of, describe_consents
from engine.reports.event_wording import EventWords, describe_events
from engine.reports.member_overview import RECORD_DATES, dated_records, next_journeys, overview_of
from engine.reports.narration import Narrator
from engine.reports.run_history import timeline_of
from engine.reports.why_not import explain
from engine.services.member_list import ORDERS, activity_of, shortlist_for
from engine.services.member_search import MAX_MATCHES, STATUS_FILTERS, find_members
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.pages.reports.charts import Chart, chart, series_for, start_of_unit
from webapp.paging import Listing, paginate

blueprint = access.studio_blueprint("members", __name__, "/members")

FILTERS = ("q", "status", "tag", "location", "segment")
_WEEKS_CHARTED = 26
_MOST_SHOWN = 20


@blueprint.get("")
@access.staff
def index() -> str:
    filters = requested_filters()
    found = find_members(session(), utcnow(), **filters)
    sort = asked if (asked := request.args.get("sort", "")) in ORDERS else "newest"
    order = ORDERS[sort]
    shortlist = shortlist_for(session(), found.query, order)
    listing = paginate(found.query, *order.keys, descending=order.descending, shortlist=shortlist)
    return render_template(
        "members/index.html",
        listing=listing,
        activity=activity_of(session(), listing.items, utcnow()),
        sort=sort,
        orders=ORDERS,
        filters=filters,
        cut_at=MAX_MATCHES if found.cut_short else None,
        statuses={key: label for key, (label, _) in STATUS_FILTERS.items()},
        tags=used_terms(session(), "tag"),
        locations=location_names(session()),
        segments={key: segment.name for key, segment in definitions_of(session()).segments.items()},
    )


@blueprint.get("/count")
@access.staff
def count() -> str:
    """Asked for after the list has loaded, as a segment's count reads every member."""
    query = find_members(session(), utcnow(), **requested_filters()).query
    return render_template("members/count.html", count=count_rows(session(), query))


@blueprint.get("/<uuid:member_id>")
@access.staff
def show(member_id: UUID) -> str:
    member = find_member(member_id)
    journeys = next_journeys(session(), member, _MOST_SHOWN + 1)
    return _render(
        "members/show.html",
        member,
        journeys=journeys[:_MOST_SHOWN],
        has_more=len(journeys) > _MOST_SHOWN,
        positions=Narrator(session()).positions(journeys),
        causes=_causes(journeys),
        timeline=timeline_of(session(), member, _before()),
        attendance=_attendance_chart(member),
        risk=details_of(session(), [member.id], utcnow()).get(member.id) if member.at_risk else None,
    )


@blueprint.get("/<uuid:member_id>/journeys")
@access.staff
def journeys(member_id: UUID) -> str:
    member = find_member(member_id)
    listing = paginate(
        matching(Journey, member_id=member.id), Journey.started_at, Journey.id, size=_MOST_SHOWN
    )
    return _render_journeys(member, listing.items, listing=listing)


@blueprint.get("/<uuid:member_id>/journeys/<uuid:journey_id>")
@access.staff
def journey(member_id: UUID, journey_id: UUID) -> str:
    member = find_member(member_id)
    found = get_row(session(), Journey, id=journey_id, member_id=member.id)
    return _render_journeys(member, [found], listing=None)


@blueprint.get("/<uuid:member_id>/records")
@access.staff
def records(member_id: UUID) -> str:
    """What conditions count, including what was imported and so has no events."""
    member, kind = find_member(member_id), request.args.get("kind", "")
    kind = kind if kind in RECORD_DATES else "booking"
    listing = paginate(*dated_records(member, kind))
    return _render("members/records.html", member, kind=kind, listing=listing)


@blueprint.get("/<uuid:member_id>/consent")
@access.staff
def consent(member_id: UUID) -> str:
    member = find_member(member_id)
    listing = paginate(consents_of(member), Consent.decided_at, Consent.id)
    context = {"decisions": describe_consents(listing.items), "others": members_by_id(listing.items)}
    return _render("members/consent.html", member, listing=listing, **context)


@blueprint.get("/<uuid:member_id>/why")
@access.staff
def why(member_id: UUID) -> str:
    member, key = find_member(member_id), request.args.get("workflow")
    workflow = get_row(session(), Workflow, key=key) if key else None
    explanation = explain(session(), member, workflow, utcnow()) if workflow else None
    return _render("members/why.html", member, workflow=workflow, explanation=explanation)


def find_member(member_id: UUID) -> Member:
    return member_with_key(session(), member_id)


def members_by_id(rows: Iterable[Any]) -> dict[UUID, Member]:
    """The members that these events, journeys, messages or tasks belong to."""
    return rows_by_id(session(), Member, (row.member_id for row in rows))


def requested_filters() -> dict[str, str]:
    return {name: request.args[name] for name in FILTERS if request.args.get(name, "").strip()}


def _attendance_chart(member: Member) -> Chart:
    today = local_day(utcnow(), definitions_of(session()).zone_of())
    first = start_of_unit(today, "week") - timedelta(weeks=_WEEKS_CHARTED - 1)
    days = {day: {"visits": count} for day, count in visits_by_day(session(), member, first).items()}
    return chart(days, first, today, "week", series_for({"visits": "Visits"}))


def _before() -> datetime | None:
    try:
        return values.timestamp(request.args["before"]) if "before" in request.args else None
    except ValueError:
        abort(400, "This link to older activity is damaged. Open the member again.")


def _render_journeys(member: Member, shown: list[Journey], listing: Listing | None) -> str:
    narrator = Narrator(session())
    histories, positions = narrator.histories(shown), narrator.positions(shown)
    context = {"histories": histories, "positions": positions, "causes": _causes(shown)}
    return _render("members/journeys.html", member, journeys=shown, listing=listing, **context)


def _causes(shown: list[Journey]) -> dict[UUID, EventWords]:
    events = rows_by_id(session(), Event, (journey.event_id for journey in shown))
    return describe_events(session(), list(events.values()))


def _render(template: str, member: Member, **context: Any) -> str:
    """With what the frame around each of a member's tabs shows."""
    definitions = definitions_of(session())
    return render_template(
        template,
        member=member,
        custom_fields=definitions.fields,
        identities=identities_of(session(), member),
        duplicates=duplicates_of(session(), member),
        known_tags=used_terms(session(), "tag"),
        **vars(overview_of(session(), member)),
        **context,
    )
