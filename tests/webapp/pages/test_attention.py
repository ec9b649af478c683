from datetime import UTC, datetime, timedelta

import pytest

from engine.core import Invalid, utcnow
from engine.core.settings import settings
from engine.events.intake import note_refusal
from engine.models import Event, Journey, SetAside, StaffTask
from engine.reports.feed_silence import alert_owners, silent_sources
from engine.services.accounts.team import change_role
from engine.services.definitions import save_studio
from tests.support.admin import join
from tests.support.desk import words
from tests.support.installation import free_port
from tests.support.outbox import deliver_system_emails, later
from tests.support.smtp_sink import SmtpSink
from tests.support.story import booking, email, event, flow, person

MONDAY = datetime(2027, 5, 31, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def test_errors_are_grouped_by_reason_and_retried_together(desk, staff, session):
    desk.publish(flow("member.created", email("Hello")))
    desk.post(*(event("member.created", person(name)) for name in ("ana", "ben", "cy")))
    desk.send("550 <{address}> is full.\nTry later.")
    desk.post(event("member.created", person("dev")))
    desk.send("Bad sender")
    session.add(SetAside(member_id=desk.member("cy").id, error="Boom"))
    session.commit()
    assert "4 journeys have stopped on an error" in words(staff.page("/"))

    page = staff.page("/attention")
    full, other = (box["value"] for box in page.select("form[action$=retry] [name=reason]"))
    assert (full, other) == ("550 <…> is full.\nTry later.", "Bad sender")
    listed = staff.get(page.find("a", string="3 journeys")["href"]).text
    assert "ben@example.com" in listed and "Bad sender" not in listed
    staff.post(f"{staff.home}/attention/errored/retry", data={"reason": full.replace("\n", "\r\n")})
    staff.post(f"{staff.home}/attention/errored/stop", data={"reason": other})
    desk.send()
    statuses = {
        name: desk.all(Journey, member_id=desk.member(name).id)[0].status
        for name in ("ana", "ben", "cy", "dev")
    }
    assert statuses == {"ana": "completed", "ben": "completed", "cy": "errored", "dev": "exited"}
    assert staff.post(f"{staff.home}/attention/errored/retry", data={"reason": other}).status_code == 409


def test_tasks_are_listed_by_location_and_taken_by_one_person(desk, staff, admin):
    desk.publish(flow("booking.created", {"type": "staff_task", "text": "Greet {{ booking.id }}"}))
    places = {"b1": "Downtown", "b2": "Uptown", "b3": None}
    desk.post(*(booking("created", id, location=place) for id, place in places.items()))
    task = f"/tasks/{desk.all(StaffTask)[0].id}"

    def listed(client, query):
        return [title.text for title in client.page(f"/tasks?{query}").select(".item-list strong")]

    assert listed(staff, "location=downtown") == ["Greet b1", "Greet b3"]
    here = f"{staff.home}/tasks?location=downtown"
    assert (
        staff.post(f"{staff.home}{task}/take", headers={"Referer": f"http://localhost{here}"}).location
        == here
    )
    assert "Sam Staff has already taken this" in admin.post(f"{admin.home}{task}/take").text
    assert (listed(staff, "show=mine"), listed(admin, "show=mine")) == (["Greet b1"], [])
    staff.post(f"{staff.home}{task}/finish")
    assert (listed(staff, "show=done"), listed(staff, "")) == (["Greet b1"], ["Greet b2", "Greet b3"])
    staff.post(f"{staff.home}{task}/reopen")
    assert listed(staff, "show=done") == []


def test_tasks_follow_a_persons_account_and_not_their_name(app, desk, session, studio, staff):
    namesake = join(app, session, studio, "staff", "Sam Staff")
    session.add(task := StaffTask(member_id=desk.add().id, text="Call Ana", author="Test"))
    session.commit()

    def shown(client, query=""):
        return words(client.page(f"/tasks?{query}").main)

    staff.post(f"{staff.home}/tasks/{task.id}/take")
    assert namesake.post(f"{staff.home}/tasks/{task.id}/take").status_code == 409
    assert "Call Ana" not in shown(namesake, "show=mine")
    assert f"Taken by Sam Staff ({staff.user.email})" in shown(namesake)
    staff.user.name = "Samantha"
    session.commit()
    assert "Taken by you" in shown(staff, "show=mine") and "Taken by Samantha" in shown(namesake)
    change_role(session, staff.user.id, None, by_role="owner")
    session.commit()
    assert "Taken by" not in shown(namesake)


def test_the_log_shows_fates_and_refused_requests(desk, staff, session):
    desk.publish(flow("booking.created", email("Hello"), name="Greeter"))
    desk.post(
        {"id": "evt-1", **booking("created", class_name="Spin")}, event("custom.Tried_it", data={"size": "M"})
    )
    desk.post(booking("created"), work=False)
    note_refusal(session, Invalid.at("/0/type", "“nope” is not an event type."))
    session.commit()

    def rows(query):
        return list(map(words, staff.page(f"/events?{query}").select("tbody tr")))

    assert "Waiting" in rows("")[0]
    desk.work()
    repeat, first = rows("type=booking.created")
    assert "Repeat" in repeat and "Greeter" in first and rows("q=evt-1") == [first]
    assert "Tried it Size: M" in rows("type=custom.Tried_it")[0]
    assert "it repeats what was already known" in words(staff.page(f"/events/{desk.all(Event)[-1].id}"))
    assert "“nope” is not an event type. At /0/type" in words(staff.page("/events/refused"))
    assert "1 request was refused" in words(staff.page("/"))


def test_the_checklist_follows_the_set_up_and_is_not_for_staff(session, studio, desk, owner, staff):
    save_studio(session, studio, {"address": None}, utcnow())
    session.commit()
    assert "0 of 6 done" in words(owner.page("/")) and "Set up" not in words(staff.page("/").main)
    desk.add()
    desk.publish(flow("member.created", email("Hello")))
    home = words(owner.page("/"))
    assert "3 of 6 done" in home and "Emails are not reaching members" in home
    save_studio(session, studio, {"website": "https://example.com/book"}, utcnow())
    session.commit()
    assert "Add your website (done)" in words(owner.page("/"))


def feed(desk, moments, **more):
    member = desk.add() if not desk.all(Event) else desk.member()
    desk.session.execute(
        Event.__table__.delete().where(Event.member_id == member.id, Event.type == "member.updated")
    )
    desk.session.add_all(
        Event(member_id=member.id, type="custom.ping", occurred_at=at, arrived_at=at, **more)
        for at in moments
    )
    desk.session.commit()


def opening_hours(days, until, per_hour=6):
    """From 08:00 to 20:00, and closed on Sundays."""
    moments = (until - step * HOUR / per_hour for step in range(days * 24 * per_hour))
    return [at for at in moments if 8 <= at.hour < 20 and at.weekday() != 6]


@pytest.mark.parametrize(
    ("days", "per_hour", "stopped", "now", "alarmed"),
    [
        (15, 6, MONDAY + 10 * HOUR, MONDAY + 14 * HOUR, True),
        (15, 6, MONDAY + 10 * HOUR, MONDAY + 11.5 * HOUR, False),  # a lull
        (15, 6, MONDAY + 20 * HOUR, MONDAY + 32 * HOUR, False),  # the night
        (15, 6, MONDAY - DAY, MONDAY + 8 * HOUR, False),  # Sunday
        (15, 6, MONDAY + 10 * HOUR, MONDAY + 20 * DAY, True),
        (15, 1, MONDAY + 10 * HOUR, MONDAY + 19 * HOUR, False),  # a quiet studio
        (4, 6, MONDAY + 4 * DAY + 10 * HOUR, MONDAY + 4 * DAY + 14 * HOUR, True),  # under a week old
        (1, 6, MONDAY + 10 * HOUR, MONDAY + 19 * HOUR, False),  # too new to tell
    ],
)
def test_only_an_unusual_silence_alarms(desk, studio, session, days, per_hour, stopped, now, alarmed):
    feed(desk, opening_hours(days, stopped, per_hour))
    feed(desk, [now - timedelta(seconds=1)], source="engine")
    assert [silent.since for silent in silent_sources(session, studio, now)] == [stopped] * alarmed


def test_owners_are_told_once_for_each_silence(
    desk, studio, session, owner, staff, monkeypatch, no_system_emails
):
    now = utcnow()
    feed(desk, [now - 9 * HOUR - step * HOUR / 3 for step in range(3 * 24 * 9)])
    assert "Your booking system has gone silent" in words(staff.page("/"))

    monkeypatch.setattr(settings(), "smtp_url", f"smtp://127.0.0.1:{free_port()}")
    alert_owners(session, studio, now)
    deliver_system_emails(session)
    with SmtpSink() as sink:
        monkeypatch.setattr(settings(), "smtp_url", sink.url)
        for _ in range(2):
            alert_owners(session, studio, now)
            deliver_system_emails(session, clock=later(60))
        assert [mail.to for mail in sink.received] == [owner.user.email]
        feed(desk, [now - 8 * HOUR])
        alert_owners(session, studio, now)
        deliver_system_emails(session, clock=later(60))
        assert len(sink.received) == 2 and "no-show" in sink.received[1].text
