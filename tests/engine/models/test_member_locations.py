"""Limited staff see the members that the rule in docs/locations.md gives, whoever wrote the records."""

from random import Random

import pytest
from sqlalchemy import select

from engine.conditions.queries import count_members
from engine.core import Invalid, raw, utcnow
from engine.models import Member
from engine.models.location_limits import limited_to
from engine.services.erasure import erase_member
from engine.services.member_search import find_members
from engine.services.merging import merge_members
from engine.workflows.setup import definitions_of
from tests.support.locations import add_location, add_member
from tests.support.old_database import old_database

LIMITS = ["downtown"], ["uptown", "côte"], ["nowhere"], ["new"]
_AT = """(SELECT t.home_location UNION ALL SELECT location FROM bookings WHERE member_id = t.id
          UNION ALL SELECT location FROM orders WHERE member_id = t.id) named(location)"""
RULE = f"""SELECT id FROM members t WHERE studio_id = %s AND (
    EXISTS (SELECT FROM {_AT} WHERE lower(location) = ANY(%s))
    OR NOT EXISTS (SELECT FROM {_AT} WHERE location IS NOT NULL))"""


def assert_rule_holds(session):
    """Returns how many members each limit shows."""
    counts = []
    for limit in LIMITS:
        expected = {id for (id,) in raw(session).execute(RULE, [session.info["studio_id"], limit])}
        with limited_to(session, limit):
            assert sorted(session.scalars(select(Member.id))) == sorted(expected)
        counts.append(len(expected))
    session.commit()
    return tuple(counts)


def test_it_holds_after_any_statement(session, studio):
    random = Random(18)
    too_long_to_index = "downtown" + random.randbytes(4000).hex()
    places = ["Downtown", "DOWNTOWN", "Uptown", "CÔTE", "NOWHERE", "", too_long_to_index, None, None, None]
    place = "(%(places)s::text[])[1 + floor(random() * 10)]"
    member = "(%(members)s::uuid[])[1 + floor(random() * cardinality(%(members)s::uuid[]))]"
    some = "WHERE studio_id = %(studio)s AND random() < 0.4"
    statements = [f"UPDATE members SET home_location = {place} {some}"] * 3
    for table, column, value in (("bookings", "late_cancel", "false"), ("orders", "total", "1")):
        insert = f"""INSERT INTO {table} (studio_id, member_id, external_id, location, stamps, {column})
            SELECT %(studio)s, {member}, n || '-' || %(key)s, {place}, '{{}}', {value} FROM generate_series(1, 5) n
            ON CONFLICT (member_id, external_id, studio_id) DO UPDATE SET location = excluded.location"""
        moved = f"member_id = {member}, external_id = gen_random_uuid()"
        changes = moved, f"location = {place}", "location = upper(location)", "state = 'cancelled'"
        statements += [insert, insert, f"DELETE FROM {table} {some}"]
        statements += [f"UPDATE {table} SET {change} {some}" for change in changes]
    members, outcomes = [], set()
    raw(session).execute("SELECT setseed(0.18)")
    for step, statement in enumerate(random.choices(statements, k=120)):
        if step % 10 == 9:
            raw(session).execute("DELETE FROM members WHERE id = %s", [members.pop(0)])
        while len(members) < 6:
            members.append(add_member(session, "Ana", random.choice(places)).id)
        given = {"studio": studio.id, "members": members, "places": places, "key": random.randrange(2)}
        with limited_to(
            session, random.choice([None, *LIMITS]) if statement.startswith("UPDATE mem") else None
        ):
            raw(session).execute(statement, given)
        outcomes.add(assert_rule_holds(session))
    assert len(outcomes) > 30


def test_it_holds_through_events_imports_merges_and_erasure(session, desk, importer):
    random, outcomes = Random(19), set()

    def some():
        for _ in range(random.randint(1, 4)):
            who = random.choice("abcdefgh")
            yield (
                who,
                f"{who}{random.randrange(2)}",
                random.choice(["Downtown", "uptown", "Côte", "Annex", ""]),
            )

    def events():
        for who, id, place in some():
            type = random.choice(
                ["booking.created", "booking.cancelled", "order.completed", "member.updated"]
            )
            event = {"id": str(random.random()), "type": type, "member": {"id": who}}
            if type == "member.updated":
                event["member"]["home_location"] = place or None
            else:
                record = {"id": id, "location": place or None}
                own = {"total": 5} if type == "order.completed" else {"starts_at": "2026-01-01T10:00:00Z"}
                event[type.partition(".")[0]] = record | own
            importer.send(event, history=random.random() < 0.3)

    def file():
        kind, headings, rest = random.choice(
            [
                ("members", "member id,first name,home location", ""),
                ("bookings", "member id,booking id,location,start", ",2026-01-01T10:00:00Z"),
                ("orders", "member id,order id,location,date,total", ",2026-01-01T10:00:00Z,5"),
            ]
        )
        importer.load(kind, "\n".join([headings, *(",".join(row) + rest for row in some())]))

    def merge():
        if len(members := desk.all(Member)) > 3:
            merge_members(session, *random.sample(members, 2), "Test", utcnow())

    def erase():
        if len(members := desk.all(Member)) > 3:
            erase_member(session, random.choice(members), utcnow())

    for write in [events, file, events, file, merge, events, erase] * 3:
        write()
        outcomes.add(assert_rule_holds(session))
    assert len(outcomes) > 8


def test_an_upgrade_finds_everyones_locations(postgres_url, session, studio):
    add_member(session, "Ana", "Downtown", booked=["Uptown", "uptown", None])
    add_member(session, "Ben", booked=[None])
    add_member(session, "Cy", bought=["Côte"])
    with old_database(postgres_url, "0038") as old:
        old.copy_studio(session)
        old.migrate()
        assert assert_rule_holds(old.session) == (2, 3, 1, 1)


def test_a_condition_reads_all_of_a_members_records_and_counts_nobody_else(session, studio):
    add_member(session, "Ana", booked=["Downtown", "Uptown"])
    add_member(session, "Ben", booked=["Uptown", "Uptown"])
    raw(session).execute("UPDATE bookings SET state = 'attended' WHERE studio_id = %s", [studio.id])
    twice = {"field": "bookings.count", "operator": "eq", "value": 2}
    for limit, expected in ((None, 2), (["downtown"], 1), (["new"], 0)):
        with limited_to(session, limit):
            assert count_members(session, twice, definitions_of(session), utcnow()) == expected


def test_the_list_of_a_location_has_those_whose_home_it_is(session, studio):
    add_location(session, "Centre", other_names=["ΟΔΟΣ"])
    at_home = {add_member(session, "Ana", home) for home in ("CENTRE", "ΟΔΟΣ")}
    add_member(session, "Ben", "Uptown", booked=["Centre"])
    assert set(session.scalars(find_members(session, utcnow(), location=" centre").query)) == at_home


def test_a_name_that_is_too_long_to_match_is_refused(session, studio):
    with pytest.raises(Invalid, match="at most 255 characters"):
        add_location(session, "Centre", other_names=["x" * 256])
