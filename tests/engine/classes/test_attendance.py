"""Taking attendance by hand, and settling a class without any."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from engine.core import utcnow
from engine.journeys.dispatch import dispatch
from engine.models import Booking, Journey, Member, Message
from tests.support.classes import class_at, spin
from tests.support.desk import words
from tests.support.story import flow, wait_for

HOUR = timedelta(hours=1)


@pytest.fixture
def start_class(desk, session):
    """Makes a class of three that began two hours ago, each waiting that long for their check-in."""

    def start_class(seconds=0):
        desk.publish(
            flow(
                "booking.created",
                wait_for("booking.attended", None, "Missed", same_record=True, max_wait={"seconds": seconds}),
            )
        )
        starts_at = utcnow() - 2 * HOUR
        desk.post(*(spin("created", name, starts_at) for name in ("ana", "ben", "cy")))
        return f"/classes/{class_at(session, starts_at).key}"

    return start_class


def missed(desk):
    while dispatch(desk.session, lambda: utcnow() + HOUR):
        pass
    return sorted(desk.session.get(Member, (m.studio_id, m.member_id)).external_id for m in desk.all(Message))


def test_those_left_unticked_get_the_no_show_message_and_the_visit_is_dated_by_the_class(
    desk, api, start_class
):
    path = start_class()
    assert api(f"GET {path}")["attendance"] == "missing" and api("GET /holds")["total"] == 1
    for _ in range(2):
        taken = api(f"POST {path}/attendance", {"came": ["ana", "cy"]})
        assert (taken["attendance"], taken["attended"]) == (None, 2)
    assert api("GET /holds")["total"] == 0 and missed(desk) == ["ben"]
    attended = desk.session.scalars(select(Booking).filter_by(state="attended")).all()
    assert [one.checked_in_at == one.starts_at for one in attended] == [True, True]


def test_a_tick_can_be_taken_back_and_made_again(desk, api, start_class):
    path = start_class()
    desk.post({"type": "booking.no_show", "member": {"id": "ana"}, "booking": {"id": "b1"}})
    changes = ("came", "absent", "came", "absent")
    assert [api(f"POST {path}/attendance", {one: ["ana"]})["attended"] for one in changes] == [1, 0, 1, 0]


def test_a_check_in_that_arrives_after_the_page_opened_is_kept(desk, staff, start_class):
    path = start_class()
    assert staff.page("/attention").select_one(f"a[href$='{path}']")
    ana = staff.page(path).select_one("[name=came]")["value"]
    desk.post({"type": "booking.attended", "member": {"id": "ben"}, "booking": {"id": "b1"}}, work=False)
    staff.post(f"{staff.home}{path}/attendance", data={"came": [ana, "nonsense"]})
    desk.work()
    assert "3 booked, 2 checked in" in words(staff.page(path))


@pytest.mark.parametrize("seconds", [0, 600], ids=["held", "before the deadline"])
@pytest.mark.parametrize(("outcome", "told"), [("nobody_came", ["ana", "ben", "cy"]), ("did_not_run", [])])
def test_staff_settle_a_class_once(desk, api, staff, start_class, seconds, outcome, told):
    path = start_class(seconds)
    no_shows = {"if": {"field": "no_shows.count", "operator": "eq", "value": 1}}
    assert api("POST /members/count", no_shows)["count"] == 0
    assert staff.post(f"{staff.home}{path}/settle/{outcome}").status_code == 303
    assert api("POST /members/count", no_shows)["count"] == len(told)
    assert api(f"GET {path}")["attendance"] == outcome
    assert "Sam Staff has already" in str(api(f"POST {path}/settle", {"outcome": "nobody_came"}, 409))
    assert missed(desk) == told
    assert told or all(journey.ended_at for journey in desk.all(Journey))


def test_what_cannot_be_so_is_refused(desk, api, session, start_class):
    path, tomorrow = start_class(), utcnow() + 24 * HOUR
    desk.post(*(spin("created", name, tomorrow, "b2") for name in ("ana", "ben", "di")))
    api(f"POST {path}/attendance", {"came": ["di"]}, 422)
    api(f"POST {path}/attendance", {"came": ["ana"], "absent": ["ana"]}, 422)
    api(f"POST {path}/attendance", {"came": ["ana"]})
    api(f"POST {path}/settle", {"outcome": "nobody_came"}, 409)
    later = f"/classes/{class_at(session, tomorrow).key}"
    api(f"POST {later}/attendance", {"came": ["ana"]}, 409)
    api(f"POST {later}/settle", {"outcome": "did_not_run"}, 409)
