"""Members and records that were stored with a formula or invisible marks around their id."""

import pytest
from sqlalchemy import text

from engine.journeys.enrolment import enrol
from engine.models.base import utcnow
from tests.engine.story import REMINDER, booking, event
from tests.imports.conftest import in_hours, outcome

FORMS = ['="{}"', "\u200b{}", "\u202a{} \u202c", "\ufeff{}"]


def store_as(desk, table, form, column="external_id"):
    before, after = form.split("{}")
    query = f"UPDATE {table} SET {column} = :before || {column} || :after WHERE studio_id = :studio"
    desk.session.execute(text(query), {"before": before, "after": after, "studio": desk.studio.id})
    desk.session.commit()


@pytest.mark.parametrize("stored, written", [*zip(FORMS, FORMS, strict=True), (FORMS[1], "{}")])
def test_a_member_is_found_and_gets_the_id_that_live_events_use(desk, stored, written):
    desk.load("members", "id,email\n00004,ana@example.com\n")
    store_as(desk, "members", stored)
    file = f"id,email\n{written.format('00004')},ana@example.com\n"
    assert outcome(desk.load("members", file, dry_run=True)) == (0, 1, 0, 0)
    assert desk.rows("members", "external_id") == [stored.format("00004")]
    assert outcome(desk.load("members", file)) == (0, 1, 0, 0)
    assert outcome(desk.load("members", file)) == (0, 0, 1, 0)
    desk.send(event("custom.visit", "00004"))
    assert desk.rows("members", "external_id") == ["00004"]


def test_an_export_of_the_uncleaned_id_finds_the_member_too(desk):
    desk.load("members", "id\n00004\n")
    assert outcome(desk.load("members", 'id\n"\'=""00004"""\n')) == (0, 0, 1, 0)


def test_an_id_that_live_events_have_used_is_kept(desk):
    desk.send(event("custom.visit", "\u200b4"))
    assert outcome(desk.load("members", "id,first_name\n\u200b4,Ana\n")) == (0, 1, 0, 0)
    assert desk.rows("members", "external_id, first_name") == [("\u200b4", "Ana")]


def test_of_two_members_a_row_goes_to_the_one_whose_id_it_spells(desk):
    desk.load("members", "id\n4\n")
    store_as(desk, "members", FORMS[0])
    desk.send(event("custom.visit", "4"))
    desk.load("members", 'id,first_name\n="4",Formula\n4,Plain\n')
    assert desk.rows("members", "first_name, external_id") == [("Formula", '="4"'), ("Plain", "4")]


@pytest.mark.parametrize("form", FORMS[:2])
def test_a_record_is_found_and_its_journey_follows_it(desk, session, form):
    workflow, starts = desk.publish(REMINDER), in_hours(24)
    desk.load("bookings", f"id,member_id,starts_at\n007,4,{starts}\n")
    store_as(desk, "members", form)
    store_as(desk, "bookings", form)
    enrol(session, workflow, "Test", utcnow())
    desk.run()
    report = desk.load(
        "bookings", f"id,member_id,starts_at\n{form.format('007')},{form.format(4)},{starts}\n"
    )
    assert (outcome(report), report["new_members"]) == ((0, 1, 0, 0), 0)
    desk.send(booking("cancelled", "007", member="4"))
    assert (desk.rows("bookings", "external_id"), desk.ends) == (["007"], ["booking_cancelled"])


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize(
    "table, column, file",
    [
        ("packages", "name", "member_id,name\n4,{}\n"),
        ("bookings", "class_name", "member_id,class,starts_at\n4,{},2025-03-14 18:00\n"),
        ("members", "first_name", "first_name,phone\n{},+12125550123\n"),
    ],
)
def test_what_has_no_id_is_found_by_its_uncleaned_name(desk, form, table, column, file):
    desk.load(table, file.format("Gold"))
    store_as(desk, table, form, column)
    desk.session.execute(text(f"UPDATE {table} SET stamps = '{{}}' WHERE studio_id = '{desk.studio.id}'"))
    desk.load(table, file.format(form.format("Gold")))
    assert desk.rows(table, column) == ["Gold"]
