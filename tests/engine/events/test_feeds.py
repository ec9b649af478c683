from datetime import UTC, datetime, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

from engine.core import raw
from engine.events.arrivals import Arrivals, LoadedArrivals, feeds_of
from engine.events.feeds import silences_at
from engine.journeys.batched_queries import run_together
from engine.journeys.holds.evidence import Evidence
from engine.models import Event, Member, Studio, scope_to

NEW_YORK, HOUR, WEEK = ZoneInfo("America/New_York"), timedelta(hours=1), timedelta(weeks=1)


def arrive(desk, type, moments, each=1, **more):
    member = desk.add()
    for at in [moment.astimezone(UTC) for moment in moments] * each:
        desk.session.add(Event(member_id=member.id, type=type, occurred_at=at, arrived_at=at, **more))


def silent_at(session, studio, type, *moments):
    [feed] = feeds_of(raw(session), studio.id, type)
    asked, loaded = (
        silences_at(kind(raw(session), feed), studio, moments) for kind in (Arrivals, LoadedArrivals)
    )
    assert asked == loaded
    return list(map(bool, asked))


def test_each_type_is_judged_by_itself_and_history_does_not_end_a_silence(desk, session, studio):
    stopped = datetime(2026, 6, 8, 9, tzinfo=UTC)
    usual = [stopped - step * HOUR / 10 for step in range(8 * 240)]
    arrive(desk, "booking.attended", [*usual, stopped + 5 * HOUR])
    arrive(desk, "booking.attended", [stopped + HOUR], history=True)
    arrive(desk, "booking.created", [at + 6 * HOUR for at in usual])
    moments = [stopped + hours * HOUR for hours in (1.4, 1.5, 5.2, 5.25)]
    assert silent_at(session, studio, "booking.attended", *moments) == [False, True, True, False]
    assert not any(silent_at(session, studio, "booking.created", *moments))


def test_usual_hours_follow_the_studio_s_clock_when_it_changes(desk, session, studio):
    """The week after the clocks go back, the doors open an hour later by UTC."""
    studio.timezone, monday = NEW_YORK.key, datetime(2026, 11, 2, 6, tzinfo=NEW_YORK)
    arrive(desk, "booking.attended", [monday - back * WEEK for back in (1, 2, 3, 4)], each=20)
    arrive(desk, "booking.attended", [monday - 10 * HOUR])
    moments = [(monday + hours * HOUR).astimezone(UTC) for hours in (-0.5, 0.5)]
    assert silent_at(session, studio, "booking.attended", *moments) == [False, True]


def test_studios_that_are_asked_about_together_are_each_judged_by_their_own_feed(desk, session, studio):
    stopped, studios = datetime(2026, 6, 8, 9, tzinfo=UTC), [studio]
    usual = [stopped - step * HOUR / 10 for step in range(3 * 240)]
    arrive(desk, "booking.attended", usual)
    session.commit()
    for times in ([at + 6 * HOUR for at in usual], []):
        studios.append(other := Studio(slug=uuid4().hex, name="Other", timezone="UTC"))
        session.add(other)
        session.flush()
        scope_to(session, other.id)
        session.add(member := Member())
        session.flush()
        session.add_all(
            Event(member_id=member.id, type="booking.attended", occurred_at=at, arrived_at=at) for at in times
        )
    evidence, found = Evidence(raw(session)), {}

    async def ask(number, hours):
        silences = await evidence.silences(studios[number], "booking.attended", stopped + hours * HOUR)
        found[number, hours] = [silence.feed.studio_id for silence in silences]

    run_together(ask(number, hours) for hours in (-1, 3, 9) for number in range(3))
    silent = {key: ids for key, ids in found.items() if ids}
    assert silent == {(0, 3): [studio.id], (0, 9): [studio.id], (1, 9): [studios[1].id]}
