from datetime import timedelta
from decimal import Decimal

import pytest

from engine.core import utcnow
from engine.models import Message
from engine.reports.at_risk import count_at_risk, most_at_stake, reason_in_words
from engine.risk.refresh import refresh_scores
from tests.support.attendance import add_visitors, attendance, crowd, every
from tests.support.desk import form_data, words
from tests.support.groups import exported
from tests.support.locations import downtown_staff
from tests.support.story import booking, email, event, flow


def names(page):
    return [words(link) for link in page.select(".at-risk .title-link")]


@pytest.mark.parametrize(
    ("usual", "recent", "away", "reason"),
    [
        ("3", 1, 15, "usually 3 a week, once in the last 3 weeks"),
        ("2.5", 3, 10, "usually 3 a week, 3 times in the last 3 weeks"),
        ("2", 4, 9, "usually twice a week, no visit for 9 days"),
        ("1", 0, 36, "usually once a week, no visit for 5 weeks"),
        ("0.5", 0, 30, "usually twice a month, no visit for 4 weeks"),
        (None, 0, 30, "no visit for 4 weeks"),
    ],
)
def test_reasons(usual, recent, away, reason):
    assert reason_in_words(usual and Decimal(usual), recent, away) == reason


def test_the_list_its_export_and_the_api_agree(app, session, studio, owner, api, other_api):
    assert "No scores yet" in words(owner.page("/at-risk"))
    limited, now = downtown_staff(app, session, studio), utcnow()
    slipping = {f"m{number}": every(2, 90, 20) for number in range(30)}
    spent = {name: number for number, name in enumerate(slipping)}
    add_visitors(session, {**crowd(size=16), **slipping}, now, "Uptown", spent)
    add_visitors(session, {"<b>dee": every(7, 200, 40)}, now, "Downtown")
    refresh_scores(session, now)
    expected = [*(f"M{number}" for number in range(29, -1, -1)), "<B>Dee"]

    first = owner.page("/at-risk")
    second = owner.page(first.select_one("[rel=next]")["href"].removeprefix(owner.home))
    assert names(first) + names(second) == expected and count_at_risk(session) == 31
    assert "Usually 4 a week, once in the last 3 weeks" in words(first.select_one(".at-risk li"))
    assert "too little history" in words(first) and "Too little history" in words(
        owner.page("/at-risk/score")
    )
    assert names(limited.page("/at-risk")) == names(owner.page("/at-risk?location=downtown")) == ["<B>Dee"]
    assert [member.first_name for member, _ in most_at_stake(session, now, 2)] == expected[:2]

    listed = api("GET /at-risk")["items"]
    assert [one["first_name"] for one in listed] == expected and other_api("GET /at-risk")["items"] == []
    assert listed[-1]["reason"] == "usually once a week, no visit for 5 weeks"
    member = api("GET /members/m29")
    assert (member["lapse_risk"], member["at_risk"]) == (listed[0]["lapse_risk"], True)
    rows = exported(owner, session, f"{owner.home}/groups/at-risk/export")
    assert sorted(row["Reason"].lower() for row in rows) == sorted(one["reason"] for one in listed)

    page = owner.page(f"/members/{listed[-1]['uid']}")
    assert "At risk: usually once a week, no visit for 5 weeks" in words(page).replace(" :", ":")
    weeks = [words(cell) for cell in page.select(".chart-numbers td.numeric")]
    assert set(weeks) == {"1"} and len(weeks) in (20, 21)


def test_the_page_shows_how_both_methods_did_and_that_check_ins_are_missing(session, staff, api):
    visits = {f"m{number}": [ago + 5 for ago in own] for number, own in enumerate(attendance(200, 240))}
    add_visitors(session, visits, utcnow())
    refresh_scores(session, utcnow())
    score, page = api("GET /at-risk/score"), staff.page("/at-risk/score")
    shown = {"In use" in words(item): words(item).split()[-1] for item in page.select(".shares li")}
    areas = sorted(f"{100 * score['comparison'][name]['auc']:.1f}%" for name in ("habits", "days_away"))
    assert [shown[False], shown[True]] == areas
    assert [pause["location"] for pause in score["pauses"]] == [None]
    assert "Few or no check-ins have arrived since" in words(page)


def test_staff_work_down_the_list_and_see_what_has_been_done(session, staff, desk):
    add_visitors(session, {**crowd(), "ana": every(2, 90, 20)}, utcnow(), "Downtown")
    refresh_scores(session, utcnow() - timedelta(minutes=5))
    link = staff.page("/at-risk?location=Downtown").select_one(".at-risk a[href*='/tasks/']")["href"]
    form = form_data(staff.page(link.removeprefix(staff.home)))
    assert (
        staff.post(link, data=form | {"text": "Call her"}).location
        == f"{staff.home}/at-risk?location=Downtown"
    )
    desk.post(booking("created", starts=(utcnow() + timedelta(days=2)).isoformat()))
    row = words(staff.page("/at-risk").select_one(".at-risk li"))
    assert "Task: Call her" in row and "Booked for" in row and "Messaged" not in row

    desk.publish(flow("custom.hello", email("Miss you")))
    desk.post(event("custom.hello"))
    desk.send()
    assert "Messaged" not in words(staff.page("/at-risk"))  # members do not see the preview inbox
    desk.all(Message)[0].provider = "smtp"
    session.commit()
    assert "Messaged" in words(staff.page("/at-risk"))
