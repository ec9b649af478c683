"""The Monday email: when it goes, to whom, and only once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta

import pytest
from bs4 import BeautifulSoup
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from engine.core import DAY
from engine.models import SystemEmail, Teammate, scope_to
from engine.reports.figures.storing import figures_of, recount
from engine.reports.summary.content import summary_of
from engine.reports.summary.sending import send_summaries, studios_to_summarise
from engine.reports.summary.writing import summary_text
from engine.services.definitions import save_studio
from tests.engine.reports.test_figures import ZONE, Story, keeper, store
from tests.support.admin import join
from tests.support.desk import words
from tests.support.outbox import deliver_system_emails
from tests.support.story import email, flow

pytestmark = pytest.mark.usefixtures("no_system_emails", "sink")

MONDAY = date(2026, 11, 2)  # the day after the clocks went back
SEVEN = datetime.combine(MONDAY, time(7), ZONE)
MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def _a_week(session, studio, owner, admin):
    friday = MONDAY - 3 * DAY
    stories = [keeper(MONDAY - 20 * DAY, MONDAY - DAY), Story("Zelda", friday, [friday])]
    store(session, studio, [*stories, Story("Yann", date(2020, 1, 1), [MONDAY - DAY])])
    been_here_long(session)


def been_here_long(session):
    session.execute(update(Teammate).values(created_at=SEVEN - 30 * DAY))
    session.commit()


def tick(session, studio, now):
    """Does as the periodic tasks do. Returns the addresses of all that has been queued."""
    if studio.id in studios_to_summarise(session, now):
        recount(session, now)
        send_summaries(session, now)
    session.commit()
    return queued(session)


def queued(session):
    return sorted(session.scalars(select(SystemEmail.address).execution_options(populate_existing=True)))


def test_owners_get_the_weeks_figures_and_what_needs_attention(desk, session, studio, owner, sink):
    save_studio(session, studio, {"name": "Lotus <b>& Co</b>"}, SEVEN)
    desk.publish(flow("custom.go", {"type": "send_sms", "body": "Hi"}, email("Hello")))
    assert tick(session, studio, SEVEN - MINUTE) == []
    assert tick(session, studio, SEVEN) == [owner.user.email]
    deliver_system_emails(session, clock=lambda: SEVEN)
    [mail] = sink.wait_for(1)
    assert mail.subject == "Last week at Lotus <b>& Co</b>: 3 members came"
    for line in (
        "Monday, October 26 to Sunday, November 1",
        "Members who came: 3 (2 more than the week before)",
        "First-timers: 1 (1 more than the week before)",
        "New leads: 1",
        "Paid after a message: $0.00",
        "Active members: 3",
        "are not reaching members",
    ):
        assert line in mail.text
    page = BeautifulSoup(mail.html, "html.parser")
    assert "Last week at Lotus <b>& Co</b>" in words(page.body) and "are not reaching members" in words(
        page.body
    )
    assert "Zelda" not in mail.html + mail.text
    pages = [owner.page(link["href"].partition(owner.home)[2]) for link in page.select("a")]
    assert [link.text for link in pages[1].select(".title-link")] == ["Zelda"]
    assert "Turn off" in words(pages[-1])


def test_it_goes_once_a_week_whatever_was_down_or_killed(session, studio, owner, database):
    wednesday = SEVEN + 2 * DAY
    recount(session, SEVEN - DAY)
    send_summaries(session, wednesday)
    assert queued(session) == [], "Figures from before the week's end must not go out."
    recount(session, wednesday)
    send_summaries(session, wednesday)
    session.rollback()  # killed before its commit

    def send(studio_id):
        with Session(database) as own:
            scope_to(own, studio_id)
            send_summaries(own, wednesday)
            own.commit()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(send, [studio.id] * 3))
    assert queued(session) == [owner.user.email]
    save_studio(session, studio, {"timezone": "Pacific/Honolulu"}, wednesday)
    assert len(tick(session, studio, wednesday + DAY)) == 1
    assert len(tick(session, studio, SEVEN + 7 * DAY)) == 1, "It is still night in Honolulu."
    assert len(tick(session, studio, SEVEN + 22 * DAY)) == 2, "Missed weeks are not made up for."


def test_a_restored_installation_does_not_repeat_it(session, studio, sink, installation_row):
    installation_row.doubtful_until = SEVEN + 60 * MINUTE
    tick(session, studio, SEVEN + DAY)
    assert [one.status for one in deliver_system_emails(session, clock=lambda: SEVEN + DAY)] == ["unknown"]


def test_each_owner_turns_off_their_own(app, session, studio, owner, configure):
    other = join(app, session, studio, "owner", "Omar")
    been_here_long(session)
    newcomer = join(app, session, studio, "owner", "Nia")
    session.execute(update(Teammate).filter_by(user_id=newcomer.user.id).values(created_at=SEVEN - MINUTE))
    session.commit()
    owner.post(owner.page("/monday-email").main.select_one("form")["action"])
    assert tick(session, studio, SEVEN) == [other.user.email]
    owner.post(owner.page("/monday-email").main.select_one("form")["action"])
    assert len(tick(session, studio, SEVEN + 7 * DAY)) == 4
    configure(smtp_url=None)
    assert len(tick(session, studio, SEVEN + 14 * DAY)) == 4
    assert "It cannot be sent until" in words(owner.page("/monday-email"))


def test_visits_that_stop_are_not_reported_as_a_fall(session, studio):
    def text_after(weeks):
        recount(session, now := SEVEN + 7 * weeks * DAY)
        return summary_text(summary_of(session, figures_of(session), now))

    store(session, studio, [Story("Xia", date(2020, 1, 1), [MONDAY + DAY])])
    assert "Members who came: 1 (Visits are on record up to Tuesday, November 3)" in text_after(1)
    text = text_after(6)
    assert "Members who came: – " in text and "fewer" not in text and "All is well" not in text
    assert "Active members: 4 (Came in the 30 days to Nov" in text
    assert "No visit has been recorded since Nov" in text
