"""A door's events beside those of the booking system."""

from datetime import timedelta
from itertools import permutations

import pytest

from engine.core import utcnow
from engine.models import Message
from tests.support.api import event
from tests.support.story import email, flow

START = utcnow().replace(microsecond=1) - timedelta(minutes=10)
ANA = {"id": "m1", "email": "ana@example.com"}


def about(type, minutes, **booking):
    return event(type, ANA, occurred_at=(START + timedelta(minutes=minutes)).isoformat(), booking=booking)


def door(minutes, **more):
    return about("booking.attended", minutes, door=True, location="Side door", **more)


def spin(type, minutes):
    return about(type, minutes, id="b1", class_name="Spin", location="Hall", starts_at=START.isoformat())


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_an_entry_and_its_class_are_one_visit_in_any_order(api, importer, session, order, together):
    api.publish("thanks", flow("booking.attended", email("Thanks"), entry="every_time"))
    events = [spin("booking.created", -600), door(-8), spin("booking.attended", 2)]
    ordered = [events[at] for at in order]
    for request in [ordered] if together else [[one] for one in ordered]:
        assert api.send(*request)["warnings"] == []
    assert importer.rows("bookings", "external_id, state, location") == [("b1", "attended", "Hall")]
    assert session.query(Message).count() == 1


def test_entries_without_a_class_are_one_visit_an_hour(api, importer):
    api.send(spin("booking.created", -600), door(-300, id="swipe-1"), door(-290, id="swipe-2"))
    api.send(door(-280), door(-200))
    assert sorted(importer.rows("bookings", "state")) == ["attended", "attended", "booked"]


def test_an_entry_has_no_start(api):
    refused = api("POST /events", door(0, starts_at=START.isoformat()), 422)
    assert [one["pointer"] for one in refused["errors"]] == ["/booking/starts_at"]
