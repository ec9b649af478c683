"""The stored visit totals equal a count of the bookings, whoever wrote those."""

from collections import defaultdict
from random import Random

from sqlalchemy import select

from engine.core import DAY, raw, utcnow
from engine.models import Booking, Member, VisitTotals
from engine.models.location_limits import limited_to
from engine.services.erasure import erase_member
from engine.services.merging import merge_members
from tests.support.old_database import old_database
from tests.support.story import booking


def assert_totals_are_right(session):
    """Returns how many members have any."""
    visits = defaultdict(list)
    for member_id, state, at in session.execute(
        select(Booking.member_id, Booking.state, Booking.checked_in_at)
    ):
        if state == "attended":
            visits[member_id].append(at)
    totals = VisitTotals.member_id, VisitTotals.visits, VisitTotals.first_visit_at, VisitTotals.last_visit_at
    assert {member_id: rest for member_id, *rest in session.execute(select(*totals))} == {
        member_id: [len(own), min(filter(None, own), default=None), max(filter(None, own), default=None)]
        for member_id, own in visits.items()
    }
    session.commit()
    return len(visits)


def test_they_follow_events_imports_merges_and_erasure(session, desk, importer):
    random, now, checked = Random(18), utcnow().replace(microsecond=0), 0

    def some(*choices):
        for _ in range(random.randint(1, 8)):
            who, number = random.choice("abcde"), random.randrange(4)
            yield (
                who,
                f"{who}{number}",
                random.choice(choices),
                (now - random.randint(1, 9) * DAY).isoformat(),
            )

    def events():
        types = "created", "attended", "attended", "attended", "no_show", "cancelled", "rescheduled"
        made = (booking(type, id, at, who, at) for who, id, type, at in some(*types))
        importer.send(*made, history=random.random() < 0.3)

    def file():
        rows = map(",".join, some("attended", "attended", "cancelled", "no show"))
        importer.load("bookings", "\n".join(["member id,booking id,status,start", *rows]))

    def merge():
        if len(members := desk.all(Member)) > 3:
            merge_members(session, *random.sample(members, 2), "Test", utcnow())

    def erase():
        if len(members := desk.all(Member)) > 3:
            erase_member(session, random.choice(members), utcnow())

    for write in [events, file, events, events, erase, file, events, merge] * 3:
        write()
        checked += assert_totals_are_right(session)
    assert checked > 50


def test_they_follow_any_statement(session, studio):
    random = Random(19)
    session.add_all(members := [Member(home_location="Downtown") for _ in range(4)])
    session.commit()
    member = "(%(members)s::uuid[])[1 + floor(random() * 4)]"
    state = "(ARRAY['attended', 'attended', 'booked'])[1 + floor(random() * 3)]"
    time = "CASE WHEN random() < 0.9 THEN current_date - floor(random() * 5)::int END"
    insert = f"""INSERT INTO bookings (studio_id, member_id, external_id, state, checked_in_at, stamps, late_cancel)
        SELECT %(studio)s, {member}, gen_random_uuid(), {state}, {time}, '{{}}', false FROM generate_series(1, 6)"""
    some = "WHERE studio_id = %(studio)s AND random() < 0.3"
    changes = f"member_id = {member}", f"state = {state}", f"checked_in_at = {time}", "class_name = 'Spin'"
    statements = [
        insert,
        f"DELETE FROM bookings {some}",
        *(f"UPDATE bookings SET {c} {some}" for c in changes),
    ]
    raw(session).execute("SELECT setseed(0.19)")
    for statement in [insert, *random.choices(statements, k=80)]:
        with limited_to(session, random.choice([None, ["downtown"]])):
            raw(session).execute(statement, {"studio": studio.id, "members": [one.id for one in members]})
        assert_totals_are_right(session)


def test_an_upgrade_counts_the_visits_so_far(postgres_url, session, desk):
    visits = [
        ("attended", "ana", "1"),
        ("attended", "ana", "2"),
        ("created", "ben", "3"),
        ("attended", "cy", "4"),
    ]
    desk.post(
        *(booking(type, id, member=who, occurred=f"2026-01-0{id}T10:00:00Z") for type, who, id in visits)
    )
    with old_database(postgres_url, "0038") as old:
        old.copy_studio(session)
        old.migrate()
        assert assert_totals_are_right(old.session) == 2
