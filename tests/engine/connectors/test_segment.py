import gzip
import json
from base64 import b64encode
from datetime import timedelta

import pytest
from rudderstack.analytics.client import Client as RudderClient
from segment.analytics.client import Client as SegmentClient
from sqlalchemy import select

from engine.core import utcnow
from engine.models import Booking, Order
from tests.support.connections import Connected


class Tracking(Connected):
    def basic(self, key=None):
        return {
            "Authorization": "Basic " + b64encode(f"{key or self.connector.write_key}:".encode()).decode()
        }

    def batch(self, *items):
        self.post({"batch": items}, self.basic(), path="/v1/batch")
        self.work()


@pytest.fixture
def tracking(app, session, studio):
    return Tracking(app, session, "segment")


def track(event, **properties):
    return {"type": "track", "userId": "m1", "event": event, "properties": properties}


@pytest.mark.parametrize("client_class", [SegmentClient, RudderClient])
def test_the_real_clients(client_class, tracking, live_server, session, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    errors, starts_at = [], utcnow().replace(microsecond=0) + timedelta(days=1)
    client = client_class(
        write_key=tracking.connector.write_key,
        host=live_server + tracking.path,
        upload_interval=0.02,
        max_retries=0,
        on_error=lambda error, _: errors.append(error),
    )
    client.identify(user_id=42, traits={"email": "ana@example.com", "name": "Ana Silva", "plan": "gold"})
    for _ in range(2):
        booked = {"id": "b1", "className": "Flow", "starts_at": starts_at, "mat": 7}
        client.track(user_id=42, event="booking.created", properties=booked, message_id="once")
    client.track(
        user_id=42, event="Video Watched", properties={"video": {"title": "Hips"}, "tags": ["a", "b"]}
    )
    client.page(user_id=42, name="Home")
    client.shutdown()
    tracking.work()
    [ana], [booking] = tracking.members(), session.scalars(select(Booking))
    assert (errors, ana.external_id, ana.first_name, ana.email) == ([], "42", "Ana", "ana@example.com")
    assert (booking.class_name, booking.starts_at) == ("Flow", starts_at)
    assert [(event.type, event.payload.get("data")) for event in tracking.events()] == [
        ("member.updated", None),
        ("booking.created", {"mat": 7}),
        ("custom.video_watched", {"video_title": "Hips", "tags": "a, b"}),
    ]


def test_the_key_may_be_in_the_header_or_the_body(tracking):
    call = {"userId": "m1", "event": "trial_started"}
    for headers in (None, tracking.basic("wrong"), {"Authorization": "Basic !é"}):
        assert tracking.post(call, headers, 401, "/v1/track").json.keys() >= {"code", "message"}
    tracking.post(call | {"writeKey": tracking.connector.write_key}, path="/v1/track")
    tracking.work()
    assert [event.type for event in tracking.events()] == ["custom.trial_started"]
    assert "writeKey" not in tracking.notices()[0].body


def test_a_bad_item_costs_no_other(tracking):
    anonymous = {"type": "track", "anonymousId": "x", "event": "Viewed"}
    bad = [7, track("order.completed", total=5), track("!"), track("big", text="x" * 40_000), anonymous]
    tracking.batch(*bad, track("tag.added", tag="VIP"), track("message.opened"))
    assert tracking.statuses() == ["failed", "failed", "failed", "ignored", "translated", "translated"]
    assert [event.type for event in tracking.events()] == ["tag.added", "custom.message.opened"]


def test_an_old_timestamp_is_history_and_a_wrong_clock_is_corrected(tracking):
    wrong_clock = {"originalTimestamp": "2001-01-01T09:00:00Z", "sentAt": "2001-01-01T10:00:00Z"}
    tracking.batch(track("old") | {"timestamp": "2020-01-01T00:00:00Z"}, track("device") | wrong_clock)
    old, device = tracking.events()
    assert old.history and not device.history
    assert abs(utcnow() - timedelta(hours=1) - device.occurred_at) < timedelta(minutes=1)


def test_an_order_in_another_currency_counts_without_its_total(tracking, session):
    tracking.batch(*(track("order.completed", id=code, total=5, currency=code) for code in ("USD", "EUR")))
    assert dict(session.execute(select(Order.external_id, Order.total)).all()) == {"USD": 5, "EUR": None}


def test_gzip_is_bounded(tracking):
    headers = tracking.basic() | {"Content-Encoding": "gzip"}
    too_much = gzip.compress(json.dumps({"batch": [], "pad": " " * 5 * 2**20}).encode())
    assert "4 MB" in tracking.post(too_much, headers, 400, "/v1/batch").json["message"]
    assert "gzip" in tracking.post(b"{}", headers, 400, "/v1/batch").json["message"]


def test_an_alias_makes_one_member_of_two_and_both_ids_go_on_working(tracking):
    alias = {"type": "alias", "previousId": "m1", "userId": "m2"}
    tracking.batch(track("a"), track("b") | {"userId": "m2"}, alias, track("c"), alias)
    assert tracking.statuses() == ["translated"] * 5
    [member] = tracking.members()
    assert (member.external_id, {event.member_id for event in tracking.events()}) == ("m2", {member.id})
