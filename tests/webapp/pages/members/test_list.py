"""Sorting the member list, and acting on ticked members."""

from itertools import pairwise
from random import Random

import pytest

from engine.core import DAY, utcnow
from engine.models import Booking, Event, Journey, Member, Message
from engine.services import member_list
from tests.support.admin import parsed
from tests.support.campaigns import run_campaigns
from tests.support.desk import words
from tests.support.jobs import run_jobs
from tests.support.locations import downtown_staff
from tests.support.story import email, event, flow, tag
from webapp.pages.members import viewing


def names(page):
    return [link.text for link in page.select("tbody .title-link")]


@pytest.mark.parametrize(("few", "is_limited"), [(0, False), (0, True), (2000, False)])
def test_each_order_pages_through_everyone_both_ways(
    app, session, studio, staff, monkeypatch, few, is_limited
):
    staff = downtown_staff(app, session, studio) if is_limited else staff
    for number in range(45 * is_limited):  # enough to fill the first ranking
        session.add(hidden := Member(home_location="Uptown", tags={"in": "in"}))
        session.flush()
        visit = {"state": "attended", "checked_in_at": utcnow() + number * DAY}
        session.add(Booking(member_id=hidden.id, external_id="1", **visit))
    monkeypatch.setattr(member_list, "FEW_MEMBERS", few)
    monkeypatch.setattr(member_list, "FIRST_RANKED", 6)
    monkeypatch.setitem(viewing.paginate.__kwdefaults__, "size", 4)
    random, now, visits = Random(18), utcnow(), {}
    for number in range(15):
        session.add(member := Member(first_name=f"M{number}", tags={"in": "in"} if number % 4 else {}))
        session.flush()
        times = [now - random.randrange(4) * DAY for _ in range(random.choice([0, 0, 1, 2, 3]))]
        for index, at in enumerate([None, *times]):
            state = "attended" if at else "booked"
            session.add(Booking(member_id=member.id, external_id=str(index), state=state, checked_in_at=at))
        visits |= {member: times} if member.tags else {}
    session.commit()
    orders = {
        "most_visits": (len, True),
        "fewest_visits": (len, False),
        "last_visit": (lambda times: max(times, default=now - 9 * DAY), True),
        "longest_away": (lambda times: max(times, default=now + DAY), False),
    }
    for sort, (key, falling) in orders.items():
        expected = sorted(visits, key=lambda one, key=key: (key(visits[one]), one.id), reverse=falling)
        pages = [staff.page(f"/members?tag=in&sort={sort}")]
        while link := pages[-1].select_one("[rel=next]"):
            pages.append(parsed(staff.get(link["href"])))
        assert [name for page in pages for name in names(page)] == [one.first_name for one in expected]
        for earlier, later in pairwise(pages):
            assert names(parsed(staff.get(later.select_one("[rel=prev]")["href"]))) == names(earlier)


def test_names_sort_as_they_are_shown(session, staff):
    shown = ["ana B", "Ana C", "dee@example.com", "Émile", "Frost", "Zed"]
    details = [{"first_name": "ana", "last_name": "B"}, {"first_name": "Ana", "last_name": "C"}]
    details += [{"email": shown[2]}, {"first_name": "Émile"}, {"last_name": "Frost"}, {"first_name": "Zed"}]
    session.add_all(Member(**one) for one in reversed(details))
    session.commit()
    assert names(staff.page("/members?sort=name")) == shown
    assert "newest first" in words(staff.page("/members?sort=nonsense"))


@pytest.fixture
def ticked(desk):
    """Ana and Ben, and not Cy."""
    return {"member": [desk.add(name).id for name in ("ana", "ben", "cy")][:2]}


def test_a_tag_changes_only_those_it_is_news_to_and_starts_workflows(desk, staff, ticked):
    desk.post(event("tag.added", "ana", tag="vip"))
    desk.publish(flow({"event": "tag.added", "tag": "VIP"}, email("Welcome")))
    staff.post(f"{staff.home}/members/ticked/tag", data=ticked | {"tag": " VIP "})
    assert "Added the tag “VIP” to 1 member. 1 had it already." in words(staff.page("/members"))
    assert [one.member_id for one in desk.all(Journey)] == ticked["member"][1:]
    staff.post(f"{staff.home}/members/ticked/tag", data=ticked | {"tag": "vip", "remove": 1})
    assert not any(one.tags for one in desk.all(Member)) and len(desk.all(Event, source="Sam Staff")) == 3
    for bad in (ticked | {"tag": " "}, {"tag": "x"}):
        assert staff.post(f"{staff.home}/members/ticked/tag", data=bad).status_code == 422


def test_enrolling_enters_those_it_counted_and_only_once(desk, staff, ticked):
    desk.post(event("member.unsubscribed", "ben"))
    desk.publish(flow("custom.go", tag("Done")))
    url = f"{staff.home}/members/ticked/workflows/main"
    counted = words(parsed(staff.get(url, query_string=ticked)))
    assert "1 member would enter" in counted and "1 member: they have unsubscribed" in counted
    for _ in range(2):
        assert staff.post(url, data=ticked).status_code == 303
    assert [one.member_id for one in desk.all(Journey)] == ticked["member"][:1]


@pytest.mark.parametrize(("purpose", "reached"), [("marketing", 1), ("service", 2)])
def test_only_a_notice_reaches_those_who_have_unsubscribed(desk, staff, ticked, purpose, reached):
    desk.post(event("member.unsubscribed", "ben"))
    url, written = f"{staff.home}/members/ticked/message", {"body": "Hi", "subject": "Hi", "purpose": purpose}
    assert f"Send to {reached} member" in staff.get(f"{url}/reach", query_string=ticked | written).text
    assert staff.post(url, query_string=ticked, data=written).status_code == 303
    run_campaigns(desk.session, minutes=1)
    assert [one.purpose for one in desk.all(Message)] == [purpose] * reached


def test_an_export_holds_only_the_ticked(admin, ticked, session):
    job = admin.post(f"{admin.home}/members/ticked/export", data=ticked).location.rpartition("/")[2]
    run_jobs(session)
    lines = admin.get(f"{admin.home}/exports/{job}").text.splitlines()
    assert sorted(line.split('"')[1] for line in lines[1:]) == ["ana", "ben"]
