import pytest
from sqlalchemy import func, select, text

from engine.connectors import backfill, history
from engine.connectors.mindbody import api
from engine.connectors.mindbody import backfill as pages
from engine.connectors.translating import translate_due
from engine.models import Journey
from tests.support.mindbody_server import SECRET, signed
from tests.support.mindbody_site import day
from tests.support.story import email, flow

TRIGGERS = ("member.created", "booking.created", "booking.attended", "order.completed", "membership.started")


@pytest.fixture
def past(mindbody):
    """Ana is a regular with a contract. Ben came twice, bought a pack and has left."""
    site, at = mindbody.site, mindbody.at
    ana = site.add_client("Ana", joined=at(days=-400))
    ben = site.add_client("Ben", joined=at(days=-300), Active=False)
    old, missed, recent, coming = (site.add_class(at(hours=hours)) for hours in (-2400, -240, -20, 24))
    for client, row in ((ana, old), (ben, old), (ana, recent)):
        site.add_visit(client, row, SignedIn=True)
    site.add_visit(ana, missed, Missed=True)
    site.add_visit(ben, missed, LateCancelled=True)
    site.add_visit(ana, coming, SignedIn=True)  # some sites sign everyone in as they book
    site.sell_pack(ben, at=at(days=-200))["Remaining"] = 8
    site.sell(ana, ("Mat", 40.0), ("Water", 2.0), at=at(hours=-20))
    site.sell(ana, ("Socks", 12.0, {"Returned": True}), at=at(days=-9))
    site.sell(ana, ("Socks", -12.0), at=at(days=-8))
    site.charge(ana, site.add_contract(ana, at(days=-100)))
    site.add_contract(ben, at(days=-290), name="Silver")["TerminationDate"] = day(at(days=-210))
    return ana, ben


def holdings(mindbody):
    return {
        "bookings": mindbody.records("booking", "state", "late_cancel"),
        "orders": sorted(mindbody.records("order", "total", "state")),
        "packs": mindbody.records("package", "credits_left", "state"),
        "memberships": mindbody.records("membership", "name", "state"),
        "members": len(mindbody.link.members()),
    }


EXPECTED = {
    "bookings": [
        *[("attended", False)] * 2,
        *(("booked", False), ("cancelled", True), ("attended", False), ("booked", False)),
    ],
    "orders": [(12, "refunded"), (42, "completed"), (150, "completed"), (150, "completed")],
    "packs": [(8, "expired")],
    "memberships": [("Gold", "active"), ("Silver", "cancelled")],
    "members": 2,
}


def test_history_loads_whole_starts_no_journey_and_is_the_same_after_a_second_run(mindbody, past, importer):
    for trigger in TRIGGERS:
        importer.publish(flow(trigger, email("Hello")), trigger.replace(".", "-"))
    mindbody.server.page_size = 3
    link = mindbody.connect()
    for _ in range(2):
        job = link.backfill()
        mindbody.check()
        assert (job.status, job.done, holdings(mindbody)) == ("done", job.total, EXPECTED)
    assert mindbody.session.scalar(select(func.count()).select_from(Journey)) == 0
    ben = mindbody.member(past[1])
    assert list(ben.tags.values()) == ["Inactive in Mindbody"]
    assert ben.last_active_at < mindbody.at(days=-9)
    assert set(mindbody.records("booking", "class_name", "instructor", "location")) == {
        ("Spin", "Kim Lee", "Riverside")
    }
    # Summed over the days, as a check may come after midnight.
    counted = text("SELECT sum(calls) FROM call_counts WHERE studio_id = :studio")
    calls = mindbody.session.scalar(counted, {"studio": ben.studio_id})
    assert calls == mindbody.server.calls.total() - 1  # trying the password is not counted


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("file_first", [True, False])
def test_what_a_file_also_has_counts_once(mindbody, past, importer, with_ids, file_first):
    ana, site = past[0], mindbody.site
    link, sale = mindbody.connect(), site.sales[1]

    def load(kind, heading, *rows):
        lines = (
            ",".join(map(str, row if with_ids else row[1:])) for row in (("ID", "Client ID", *heading), *rows)
        )
        mapping = {"mapping": {"ID": "id"}} if with_ids else {}
        assert not importer.load(kind, "\n".join(lines), **mapping)["rejected"]

    def load_files():
        importer.load("members", f"Client ID,First name,Email\n{ana['Id']},Ana,ana@example.com")
        visits = [
            (v["Id"], ana["Id"], site.times[v["ClassId"]].isoformat(), "Spin") for v in site.visits[ana["Id"]]
        ]
        load("bookings", ("Starts at", "Class", "Status"), (*visits[0], "Attended"), (*visits[3], "Booked"))
        load("orders", ("Paid at", "Total"), (sale["Id"], ana["Id"], sale["SaleDateTime"], 42))

    for step in (load_files, link.backfill) if file_first else (link.backfill, load_files):
        step()
    assert holdings(mindbody) == EXPECTED
    site.sign_in(site.visits[ana["Id"]][3])
    mindbody.deliver()
    assert mindbody.records("booking", "state") == [
        *(state for state, _ in EXPECTED["bookings"][:-1]),
        "attended",
    ]


def test_a_notice_and_a_file_that_came_before_the_backfill_become_one_booking(mindbody, past, importer):
    ana, site = past[0], mindbody.site
    visit = site.visits[ana["Id"]][3]
    starts_at = site.times[visit["ClassId"]].isoformat()
    importer.load(
        "bookings", f"Booking ID,Client ID,Starts at,Class,Status\n77,{ana['Id']},{starts_at},SPIN 45,Booked"
    )
    link = mindbody.connect()
    site.cancel(visit, late=True)
    mindbody.deliver()
    link.backfill()
    assert mindbody.records("booking", "state", "late_cancel") == [
        *EXPECTED["bookings"][:-1],
        ("cancelled", True),
    ]


def test_a_booking_whose_notice_is_still_queued_is_confirmed_once(mindbody, past, importer):
    importer.publish(flow("booking.created", email("Booked"), purpose="service"))
    link, site = mindbody.connect(), mindbody.site
    site.book(past[0], site.add_class(mindbody.at(days=3)))
    link.post(site.take_notices()[0], signed(SECRET))
    translate_due(link.session, link.key, link.now)
    link.backfill()
    importer.run()
    assert importer.rows("messages", "subject") == ["Booked"]
    assert len(mindbody.records("booking", "state")) == len(EXPECTED["bookings"]) + 1


def test_a_regular_whom_the_backfill_has_not_reached_has_no_first_class(mindbody, past, importer):
    first = {"field": "bookings.count", "operator": "eq", "value": 1, "filters": {"state": "attended"}}
    importer.publish(flow({"event": "booking.attended", "if": first}, email("First class")))
    link, site = mindbody.connect(), mindbody.site
    backfill.start_backfill(link.session, link.row, "Test")
    link.session.commit()
    row = site.add_class(mindbody.at())
    for client in (past[0], site.add_client("Cy")):
        site.sign_in(site.book(client, row))
    mindbody.deliver()
    assert importer.rows("journeys", "member_id") == [mindbody.member({"FirstName": "Cy"}).id]


def test_it_survives_expired_tokens_errors_and_a_crash_without_fetching_earlier_pages_again(
    mindbody, past, monkeypatch
):
    link, server, write_rows, naps = mindbody.connect(), mindbody.server, history._write_rows, []
    monkeypatch.setattr(api, "sleep", naps.append)
    monkeypatch.setattr(pages, "_CLIENTS_AT_ONCE", 1)
    server.tokens.clear()
    server.failures = {"client/clientvisits": [500, None], "sale/sales": [429]}

    def crash_on_packs(session, kind, *rest):
        if kind == "package":
            monkeypatch.setattr(history, "_write_rows", write_rows)
            raise OSError(28, "No space left on device")
        return write_rows(session, kind, *rest)

    monkeypatch.setattr(history, "_write_rows", crash_on_packs)
    job = link.backfill()
    assert (job.status, job.attempts, holdings(mindbody)) == ("done", 2, EXPECTED)
    assert (naps, server.calls["sale/sales"], server.calls["client/clientcontracts"]) == ([1, 1, 2], 2, 3)


def test_it_stops_short_of_the_daily_limit_and_goes_on_from_there(mindbody, monkeypatch):
    site, row = mindbody.site, mindbody.site.add_class(mindbody.at(days=-5))
    for number in range(12):
        site.add_visit(site.add_client(f"Client{number}", joined=mindbody.at(days=-50)), row, SignedIn=True)
    link = mindbody.connect(daily_calls=200)
    link.context.count_call(160)
    job = link.backfill()
    assert (job.status, link.context.calls_today) == ("failed", 180)
    assert "limit of 200" in job.error
    assert 0 < len(mindbody.records("booking", "state")) < 12

    link = mindbody.connect(daily_calls=300)
    assert link.backfill().status == "done"
    assert (mindbody.records("booking", "state"), mindbody.server.calls["sale/sales"]) == (
        ["attended"] * 12,
        1,
    )
