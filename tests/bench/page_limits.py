"""Gives the large studio staff who are limited to locations of several sizes, and lists their pages."""

from urllib.parse import urlsplit

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import connect, raw, utcnow
from engine.models import Location, Studio, scope_to
from engine.services.accounts.staff_locations import set_locations
from engine.services.accounts.team import add_teammate
from engine.services.accounts.users import create_user, find_user
from engine.services.definitions import save_location
from tests.bench.page_requests import requests
from webapp.access import Access, declared_access
from webapp.app import create_app
from webapp.location_access import OPEN_TO_LIMITED

# Each person's address, with their location.
STAFF = {f"{name.lower()}@example.com": name for name in ("Downtown", "Small", "Imported", "Empty")}


def add_limited_staff(url, samples):
    """Small becomes the home of one member in 250, and Imported of some who have no events.

    Empty sees nobody, as those without a location get one.
    """
    with Session(connect(url), expire_on_commit=False) as session:
        scope_to(session, session.scalar(select(Studio.id).filter_by(slug=samples["studio_slug"])))
        if all(find_user(session, email) for email in STAFF):
            return
        for name in ("Small", "Imported", "Empty"):
            save_location(session, Location(), name, {"latitude": None, "longitude": None}, utcnow())
        for email, name in STAFF.items():
            user = create_user(session, email, f"{name} Desk", samples["password"])
            add_teammate(session, user, "staff")
            set_locations(session, user.id, [name.lower()])
        raw(session).execute("UPDATE members SET home_location = 'Riverside' WHERE home_location IS NULL")
        raw(session).execute(
            "UPDATE members SET home_location = 'Small' WHERE hashtext(id::text) %% 250 = 0 OR id = %s",
            [samples["member_id"]],
        )
        raw(session).execute(
            """UPDATE members m SET home_location = 'Imported'
               WHERE hashtext(id::text) % 7 = 1 AND NOT EXISTS (SELECT FROM events WHERE member_id = m.id)"""
        )
        raw(session).execute("ANALYZE member_locations")
        session.commit()


def limited_requests(client, samples, location):
    """Those of `requests` that get a page which is open to limited staff."""
    app = create_app()
    for kind, label, request in requests(client, samples):
        if getattr(request, "func", None) == client.get:
            endpoint, _ = app.url_map.bind("").match(urlsplit(request.args[0]).path)
            is_listed = not OPEN_TO_LIMITED.isdisjoint({endpoint, endpoint.rpartition(".")[0]})
            if is_listed and declared_access(app.view_functions[endpoint]) == Access.STAFF:
                yield kind, f"limited to {location}: {label}", request
