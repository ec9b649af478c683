"""Work that was stamped by a clock which is then set back an hour. The chaos run moves a real one."""

from datetime import timedelta
from uuid import UUID

import pytest
from sqlalchemy import delete, select, text, update

from engine.core import raw, utcnow
from engine.core.redis import redis_client
from engine.delivery import slots
from engine.delivery.lease_watch import LeaseWatch
from engine.delivery.outbox import deliver_to_preview
from engine.delivery.route_states import note_trouble
from engine.events.intake import accept
from engine.events.parsing import parse_events
from engine.jobs.lifecycle import SILENCE, enqueue
from engine.journeys.downtime import load_downtime, note_intake
from engine.models import Booking, IntakePeriod, Job, Journey, Message, StatusChange, Workflow, new_id
from engine.operations import clock_jumps
from engine.operations.clock_jumps import ClockWatch, mend_installation, rewind_studio
from engine.services.exports import Export
from engine.services.publishing import pause, publish, resume
from engine.workflows.drafts import save_document
from engine.workflows.setup import definitions_of
from tasks import clock
from tests.support.jobs import claim, drop_other_jobs
from tests.support.outbox import advance, deliver, every, later, members, post
from tests.support.story import booking, delay, email, event, flow, person, wait_for

HOUR = timedelta(hours=1)
AHEAD = later(3600)


def go_live(session, trigger, *steps, **settings):
    document = flow(trigger, *steps, purpose="service", **settings)
    publish(session, save_document(session, "main", document, "Test", utcnow()), "Test", utcnow())
    session.commit()


def post_ahead(session, *events, is_processed=True):
    numbered = [{"id": f"{one['type']}-{one['member']['id']}", **one} for one in events]
    accept(session, parse_events(numbered, definitions_of(session), AHEAD())[0], clock=AHEAD)
    session.commit()
    if is_processed:
        advance(session, AHEAD)


def set_back(session, studio):
    for _ in range(2):
        rewind_studio(session, studio.id, -HOUR, utcnow())
        session.commit()
    advance(session)


def subjects(session, seconds_later=0):
    advance(session, later(seconds_later))
    return sorted(m.subject for m in deliver(session, clock=later(seconds_later)) if m.status == "sent")


def test_events_messages_and_a_resting_channel_do_not_wait_for_the_clock(session, studio, sink):
    go_live(session, "custom.go", email("Hello"))
    post_ahead(session, event("custom.go", person("ana")))
    post_ahead(session, event("custom.go", person("ben")), is_processed=False)
    note_trouble(raw(session), studio.id, "email", "unavailable", "Down", 0, AHEAD() - timedelta(seconds=2))
    set_back(session, studio)
    assert subjects(session) == ["Hello", "Hello"]


def test_a_workflow_that_was_published_just_before_is_live(session, studio):
    document = flow("custom.go", email("Hello"), purpose="service")
    publish(session, save_document(session, "main", document, "Test", AHEAD()), "Test", AHEAD())
    session.commit()
    set_back(session, studio)
    post(session, event("custom.go", person()))
    assert subjects(session) == ["Hello"]


def test_a_resume_follows_a_pause_whose_id_is_from_the_future(session, studio):
    go_live(session, "custom.go", email("Hello"))
    pause(session, workflow := session.scalars(select(Workflow)).one(), "Test", utcnow())
    future_id = UUID(int=new_id().int + (3_600_000 << 80))  # an id begins with the time in milliseconds
    session.execute(update(StatusChange).filter_by(status="paused").values(id=future_id))
    resume(session, workflow, "Test", utcnow())
    post(session, event("custom.go", person()))
    assert subjects(session) == ["Hello"]


def test_a_backlog_that_is_older_than_the_jump_keeps_its_order(session, studio):
    earlier = parse_events(
        [{"id": "b", **booking("created", member=person())}], definitions_of(session), utcnow()
    )
    accept(session, earlier[0], clock=later(-5))
    post_ahead(session, booking("cancelled"), is_processed=False)
    rewind_studio(session, studio.id, -HOUR - timedelta(minutes=1), utcnow())
    session.commit()
    advance(session)
    assert [record.state for record in every(session, Booking)] == ["cancelled"]


def test_a_journey_goes_on_from_a_message_that_went_just_before(session, studio):
    go_live(session, "custom.go", email("One"), email("Two"))
    post_ahead(session, event("custom.go", person()))
    deliver_to_preview(session, ["email"], AHEAD())
    set_back(session, studio)
    assert subjects(session) == ["One", "Two"]


def test_a_delay_keeps_its_length(session, studio):
    go_live(session, "custom.go", delay(minutes=30), email("Hello"))
    post_ahead(session, event("custom.go", person()))
    rewind_studio(session, studio.id, -HOUR, utcnow())
    session.commit()
    assert (subjects(session, 29 * 60), subjects(session, 31 * 60)) == ([], ["Hello"])


def test_a_check_in_from_before_the_jump_meets_a_wait_that_is_reached_after_it(session, studio):
    wait = wait_for("booking.attended", "Came", "Missed", same_record=True, max_wait={"minutes": 1})
    go_live(session, "booking.created", email("Booked"), wait)
    post_ahead(session, booking("created", member=person()), booking("attended"))
    set_back(session, studio)
    subjects(session)
    assert subjects(session, 120) == ["Booked", "Came"]


@pytest.mark.parametrize(
    ("news", "outcome"),
    [
        (booking("cancelled"), "booking_cancelled"),
        (event("custom.left"), "exit_event"),
        (event("custom.done"), "completed"),
    ],
)
def test_news_from_after_the_jump_reaches_a_journey_from_before_it(session, studio, news, outcome):
    wait = wait_for("custom.done", None, "Nag", max_wait={"days": 1})
    go_live(session, "booking.created", wait, exit_on=[{"event": "custom.left"}])
    post_ahead(session, booking("created", member=person()))
    set_back(session, studio)
    post(session, news)
    assert [journey.reason or journey.status for journey in every(session, Journey)] == [outcome]


def test_news_from_after_the_jump_outranks_what_was_said_before_it(session, studio):
    post_ahead(session, booking("created", member=person(), class_name="Spin"), event("member.resubscribed"))
    set_back(session, studio)
    renamed = booking("cancelled", member=person(first_name="Anna"), class_name="Yin")
    post(session, renamed, event("member.unsubscribed"))
    ana, [record] = members(session)["ana"], every(session, Booking)
    assert (ana.first_name, ana.status) == ("Anna", "unsubscribed")
    assert (record.state, record.class_name) == ("cancelled", "Yin")


def test_a_dead_workers_lease_still_ends(session, studio):
    go_live(session, "custom.go", email("Hello"))
    post_ahead(session, event("custom.go", person()))
    session.execute(update(Message).values(status="sending", sent_at=AHEAD(), lease_until=AHEAD()))
    rewind_studio(session, studio.id, -HOUR, utcnow())
    assert utcnow() < session.scalar(select(Message.lease_until)) <= utcnow() + slots.LEASE
    session.rollback()


def test_no_lease_is_judged_until_all_have_had_time_to_renew_after_an_outage_or_a_jump():
    watch, start = LeaseWatch(), utcnow()
    passes = [0, 1, 20, 23, 26, 3627, 3630, 3633, 34, 37, 40]
    judged = [at for at in passes if watch.may_judge(start + timedelta(seconds=at))]
    assert judged == [0, 1, 26, 3633, 40]


@pytest.mark.parametrize("jump", [HOUR, -HOUR])
def test_a_running_job_gets_a_few_seconds_to_show_life(session, studio, jump):
    drop_other_jobs(session)
    job = enqueue(session, Export("members", {}), "export", "Test")
    session.commit()
    claim(session, utcnow() - jump)
    mend_installation(session, utcnow())
    session.commit()
    assert claim(session) == []
    assert [one.id for one in claim(session, utcnow() + SILENCE / 3)] == [job.id]
    session.execute(delete(Job))
    session.commit()


def test_the_repeated_hour_is_no_outage_and_hides_none(session):
    def postponed(deadline, now):
        return (load_downtime(raw(session), now, []).postponed(deadline) - deadline) // minute

    start, minute = utcnow(), timedelta(minutes=1)
    session.execute(delete(IntakePeriod))
    for moment in (start, start + HOUR, start + minute / 2):
        note_intake(session, moment)
    assert postponed(start + 5 * minute, start + minute / 2) == 0
    # Now a clock that was ahead all along is put right, and the installation is down for ten minutes.
    session.execute(text("UPDATE intake_periods SET seen_at = seen_at + interval '1 hour'"))
    for moment in (start + minute, start + 11 * minute):
        note_intake(session, moment)
    assert postponed(start + 5 * minute, start + 11 * minute) == 21
    session.rollback()


def test_a_worker_recovers_once_it_can_and_periodic_actors_are_sent_again(session, monkeypatch):
    def studios(db):
        if not rounds:
            rounds.append("failed")
            raise OSError
        rounds.append("done")
        return []

    recovery, rounds, redis = clock.ClockRecovery(), [], redis_client()
    monkeypatch.setattr(clock, "studios_to_rewind", studios)
    redis.set("periodic:start_jobs", 1, ex=3600)
    recovery.before_process_message(None, None)
    recovery._watch._offset += 3600
    for seconds, expected in ((0, 1), (1, 1), (3, 2), (11, 3), (60, 3)):
        monkeypatch.setattr(clock, "monotonic", lambda seconds=seconds: seconds)
        recovery.before_process_message(None, None)
        assert len(rounds) == expected
    assert not redis.exists("periodic:start_jobs")


def test_only_a_real_jump_counts(monkeypatch):
    watch, real = ClockWatch(), clock_jumps.time.time
    for offset, expected in ((0, None), (5, None), (3605, 3600), (3605, None), (5, -3600)):
        with monkeypatch.context() as patch:
            patch.setattr(clock_jumps.time, "time", lambda offset=offset: real() + offset)
            jump = watch.jump()
        assert (jump and round(jump.total_seconds())) == expected
