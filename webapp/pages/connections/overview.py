"""The list of connections, and one connection's health, history and address."""

from urllib.parse import urlsplit

from flask import g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.channels.providers.hosts import is_on_the_internet
from engine.connectors import saving
from engine.connectors.backfill import Backfill, start_backfill
from engine.connectors.notices import latest_notices
from engine.connectors.registry import CONNECTORS
from engine.connectors.saving import find_connection
from engine.connectors.supply import types_from, unsent_events
from engine.content.links import connection_url
from engine.core import quoted, utcnow
from engine.core.settings import settings
from engine.reports.connection_health import health_of, health_of_all
from engine.reports.event_wording import title_of
from engine.reports.feed_silence import silent_sources
from engine.workflows.setup import setup_of
from webapp import access
from webapp.extensions import session
from webapp.pages.workflows.tree import Tree
from webapp.responses import done

blueprint = access.studio_blueprint("connections", __name__, "/connections")
blueprint.add_app_template_global(CONNECTORS, "CONNECTORS")  # type: ignore[arg-type]
blueprint.add_app_template_global(title_of, "event_title")


@blueprint.app_template_global()
def has_public_address() -> bool:
    return is_on_the_internet(urlsplit(settings().public_url).hostname or "")


@blueprint.app_template_global()
def unsent_in(tree: Tree) -> dict[str, str]:
    """By card: the warning that no source sends what it waits for."""
    return unsent_events(session(), tree.validation)


@blueprint.get("")
@access.admin
def index() -> str:
    healths = health_of_all(session(), utcnow(), silent_sources(session(), g.studio, utcnow()))
    return render_template("connections/index.html", healths=healths)


@blueprint.get("/<connection_key>")
@access.admin
def show(connection_key: str) -> ResponseReturnValue:
    """While history loads, the page asks again for its figures. It reloads if it lacks a section by then."""
    connection, now = find_connection(session(), connection_key), utcnow()
    health = health_of(session(), connection, now, silent_sources(session(), g.studio, now))
    sections = ",".join(
        [*(trouble.code for trouble in health.troubles), "notices" if health.latest else "none"]
    )
    if request.args.get("shown", sections) != sections:
        return "", 204, {"HX-Refresh": "true"}
    connector = health.connector
    active = [workflow for workflow in setup_of(session()).running if workflow.status == "active"]
    return render_template(
        "connections/show.html",
        connection=connection,
        kind=CONNECTORS[connection.kind],
        health=health,
        sections=sections,
        connector=connector,
        facts=connector.facts(saving.context_for(session(), connection, connector, now)) if connector else {},
        supplies=types_from(session(), connection),
        address=connection_url(g.studio.id, connection.address_id),
        loaded=health.backfill and Backfill.of(health.backfill),
        active=active,
        about_bookings=[one for one in active if one.graph.settings.trigger.event == "booking.created"],
    )


@blueprint.get("/<connection_key>/heard")
@access.admin
def heard(connection_key: str) -> ResponseReturnValue:
    """Has a page that waits for the first notice reload, once that has been read or a request was turned away."""
    connection = find_connection(session(), connection_key)
    is_read = any(notice.status != "waiting" for notice in latest_notices(session(), connection))
    is_refused = connection.refused_at and "refused" not in request.args
    return "", 204, {"HX-Refresh": "true"} if is_read or is_refused else {}


@blueprint.post("/<connection_key>/backfill")
@access.admin
def backfill(connection_key: str) -> ResponseReturnValue:
    job = start_backfill(session(), find_connection(session(), connection_key), access.actor())
    access.audit(f"Started the {job.title}")
    return done("Loading history.", url_for(".show", connection_key=connection_key))


@blueprint.post("/<connection_key>/check")
@access.admin
def check(connection_key: str) -> ResponseReturnValue:
    saving.check_now(find_connection(session(), connection_key), utcnow())
    return done("The check will start in a moment.", url_for(".show", connection_key=connection_key))


@blueprint.post("/<connection_key>/answer")
@access.admin
def answer(connection_key: str) -> ResponseReturnValue:
    connection = find_connection(session(), connection_key)
    saving.answer_question(session(), connection, request.form.get("answer", ""), utcnow())
    access.audit(f"Answered the question of the connection {quoted(connection.name)}")
    return done("Saved.", url_for(".show", connection_key=connection_key))
