"""What followed messages equals a plain count of what happened, whatever is reported or removed later."""

import csv
from datetime import timedelta
from decimal import Decimal
from io import StringIO

import pytest
from sqlalchemy.orm import Session

from engine.core import raw, utcnow
from engine.journeys.attribution.updating import CHUNK, catch_up, update_some
from engine.journeys.counters.recounts import new_tally
from engine.operations.retention import delete_steps_before, forget_before
from engine.reports.group_export import GroupExport
from engine.reports.money import EARLIEST, LATEST, figures_between
from engine.services.erasure import erase_member
from engine.services.exports import file_of, start_export
from engine.services.merging import merge_members
from tests.support.admin import parsed
from tests.support.importing import Importer
from tests.support.jobs import run_jobs
from tests.support.money import DAY, HOUR, Fact, MoneyStudio, added_up
from tests.support.old_database import old_database
from tests.support.story import event, person


@pytest.fixture
def money(desk, studio):
    return MoneyStudio(desk, studio)


@pytest.fixture
def offered(money):
    """Ana got the offer at the start, and paid 50 an hour later."""
    money.homes["ana"], money.messages = None, [Fact("ana", "offer", money.start)]
    money.desk.post(event("custom.offer", person()))
    money.send()
    money.desk.post(money.order(Fact("ana", "o", money.start + HOUR, Decimal(50))))
    return money


def assert_right(money, api, **filters):
    money.catch_up()
    first, last, place = filters.get("first", EARLIEST), filters.get("last", LATEST), filters.get("location")
    rows = [
        row for row in money.expected() if first <= row[3] <= last and (place or row[4]).lower() == row[4]
    ]
    report = api("GET /money?" + "&".join(f"{name}={value}" for name, value in filters.items()))
    assert report.items() >= added_up(rows).items()
    for name, key_of in {
        "month": lambda row: f"{row[3]:%Y-%m}",
        "workflow": lambda row: row[2],
        "location": lambda row: row[4],
    }.items():
        shown = {(one[name] or "").lower(): {n: one[n] for n in added_up([])} for one in report[f"{name}s"]}
        assert shown == {
            key: added_up([r for r in rows if key_of(r) == key]) for key in set(map(key_of, rows))
        }
    return rows


def test_the_figures_equal_a_plain_count_through_every_later_change(money, api, session, studio, owner):
    money.generate(2 * CHUNK + 50)
    rows = assert_right(money, api)
    assert min(added_up(rows).values()) > 5
    day = money.start.date()
    for first, last in ((10, 12), (5, 85), (20, 55)):
        assert_right(money, api, first=day + timedelta(first), last=day + timedelta(last))
    assert_right(money, api, location="NORTH")

    # Refunds in whole and in part, of purchases and of recovered payments.
    priced, changes = [one for one in money.orders if one.amount], []
    for one in priced[::5]:
        money.orders.remove(one)
        money.payments = [p for p in money.payments if not (p.member == one.member and one.amount == 99)]
        changes.append(event("order.refunded", one.member, order={"id": one.what}))
    for one in priced[1::5]:
        one.amount -= 1
        changes.append(event("order.completed", one.member, order={"id": one.what, "total": str(one.amount)}))
    for name in list(money.homes)[::7]:
        money.homes[name] = "East"
        changes.append(event("member.updated", {"id": name, "home_location": "East"}))
    money.desk.post(*changes)
    assert_right(money, api)

    # A file brings old sales, which writes no events, and messages turn out to have bounced.
    late = [
        Fact(one.member, f"late{n}", one.at + HOUR, Decimal(5)) for n, one in enumerate(money.messages[::9])
    ]
    money.orders += late
    lines = [f"{one.what},{one.member},5,{one.at.isoformat()}" for one in late]
    Importer(session, studio).load("orders", "\n".join(["id,member_id,total,paid_at", *lines]))
    bounce = "UPDATE messages SET bounced_at = now() WHERE studio_id = %s AND sent_at = ANY(%s)"
    bounced = [one.at for one in money.messages[::20]]
    raw(session).execute(bounce, [studio.id, bounced])
    money.messages = [one for one in money.messages if one.at not in bounced]
    rows = assert_right(money, api)

    for name in sorted({row[1] for row in rows})[:4]:
        erase_member(session, money.desk.member(name), utcnow())
        money.messages = [one for one in money.messages if one.member != name]
    session.commit()
    delete_steps_before(session, studio.id, utcnow() + DAY)
    forget_before(session, studio.id, utcnow() + DAY)
    rows = assert_right(money, api)

    page = owner.page("/money")
    [link] = [one for one in page.select("a.stat") if one.select_one(".stat-label").text == "In all"]
    assert f"${added_up(rows)['total']:,.2f}" in link.text
    listed, url = [], link["href"]
    while url:
        page = parsed(owner.get(url))
        listed += [name.text.lower() for name in page.select("td .title-link")]
        url = (page.select_one("a[rel=next]") or {}).get("href")
    assert sorted(listed) == sorted({row[1] for row in rows if row[0] in ("purchase", "recovery")})
    assert len(listed) > 50
    exported = list(csv.DictReader(StringIO(owner.post(owner.home + "/money/export").text)))
    assert float(sum(Decimal(row["revenue"]) for row in exported)) == added_up(rows)["revenue"]
    assert sum(int(row["visits"]) for row in exported) == added_up(rows)["visits"]


def test_a_merge_joins_one_records_purchase_to_the_others_message(offered, session):
    offered.desk.post(
        event("member.updated", person("dup")), offered.order(Fact("dup", "d", offered.start + DAY, 7))
    )
    offered.catch_up()
    assert figures_between(session, EARLIEST, LATEST).revenue == 50
    merge_members(session, offered.desk.member("ana"), offered.desk.member("dup"), "Test", utcnow())
    offered.catch_up()
    figures = figures_between(session, EARLIEST, LATEST)
    assert (figures.purchases, figures.revenue) == (2, 57)


def test_a_payment_and_its_order_count_once_after_an_imported_return(money, session, studio):
    money.messages = [Fact("ana", "chase", money.start), Fact("ana", "offer", money.start + HOUR)]
    money.desk.post(
        event("payment.failed", person(), payment={"id": "due", "amount": 99}), event("custom.offer")
    )
    money.send()
    paid = money.start + DAY
    money.desk.post(event("payment.succeeded", "ana", paid.isoformat(), payment={"id": "due"}))
    lines = [f"sale,ana,99,{paid.isoformat()}", f"sale,ana,-30,{(paid + 2 * DAY).isoformat()}"]
    for line in lines:
        Importer(session, studio).load("orders", f"id,member_id,total,paid_at\n{line}")
    money.catch_up()
    figures = figures_between(session, EARLIEST, LATEST)
    assert (figures.purchases, figures.recovered, figures.total) == (0, 1, 69)


def test_the_export_has_each_member_behind_a_number_once(offered, session):
    offered.desk.post(offered.order(Fact("ana", "again", offered.start + DAY, Decimal(7))))
    offered.catch_up()
    job = start_export(session, GroupExport("followed", {"workflow": "offer"}), "Test", utcnow())
    session.commit()
    run_jobs(session)
    [row] = csv.DictReader(StringIO(b"".join(file_of(session, job.id)).decode("utf-8-sig")))
    assert (row["id"], row["Times"], row["Amount"], row["After a message from"]) == (
        "ana",
        "2",
        "57",
        "Offer <b>",
    )


def test_nothing_follows_a_message_that_reached_only_the_preview_inbox(offered, session, studio):
    raw(session).execute("UPDATE messages SET provider = 'preview' WHERE studio_id = %s", [studio.id])
    offered.catch_up()
    assert figures_between(session, EARLIEST, LATEST).purchases == 0


def test_a_member_who_is_locked_is_left_for_later_and_delays_nobody(offered, session, studio):
    with Session(session.get_bind()) as other:
        raw(other).execute("SELECT FROM members WHERE studio_id = %s FOR UPDATE", [studio.id])
        assert not update_some(raw(session), studio.id)
        session.commit()
    offered.catch_up()
    assert figures_between(session, EARLIEST, LATEST).revenue == 50


def test_an_upgrade_fills_in_what_had_happened(offered, session, postgres_url):
    with old_database(postgres_url, "0038") as old:
        old.copy_studio(session)
        old.migrate()
        catch_up(old.session)
        assert figures_between(old.session, EARLIEST, LATEST).revenue == 50


def test_a_holdouts_range_stands_beside_what_followed(offered, session, studio, staff, api):
    offered.catch_up()
    assert "Nobody has been held back" in staff.page("/workflows/offer/money").select_one("#caused").text
    tally, workflow = new_tally(raw(session), studio.id), offered.workflows["offer"]
    for arm, size, spend in (("a", 400, 30), ("b", 100, 10)):
        for number in range(size):
            outcomes = {"spend": str(spend + number % 2 * 10), "visits": "0"}
            tally.add_measured(workflow.id, "holdout:20", arm, outcomes, 1)
    tally.write(raw(session))
    session.commit()
    [row] = api("GET /money?workflow=offer")["workflows"]
    caused = row["caused"]
    assert (row["revenue"], caused["members"], caused["held_back"], caused["visits"]) == (50, 400, 100, None)
    low, high = caused["spend"]["low"], caused["spend"]["high"]
    assert (low + high) / 2 == pytest.approx(20 * 400)
    assert 7000 < low < 7700
    for path in ("/money", "/workflows/offer/money"):
        assert f"+${low:,.2f} to +${high:,.2f}" in staff.page(path).text


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("first=2027-02-02&last=2027-02-01", 422),
        ("first=soon", 422),
        ("campaign=none", 404),
        ("last=0001-01-01", 422),
    ],
)
def test_bad_filters_are_refused(api, query, status):
    api(f"GET /money?{query}", None, status)
