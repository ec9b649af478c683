"""Files and posted events from a system that still has a member who was erased here."""

from datetime import datetime

import pytest

from engine.services.erasure import erase_member
from tests.support.importing import in_hours, outcome

ANA = {"id": "41", "email": "ana@example.com", "first_name": "Ana", "phone": "+12025550142"}


@pytest.fixture
def erased(importer, session):
    """Erases Ana, as of three hours ago."""
    importer.send({"type": "member.created", "member": ANA})
    erase_member(session, importer.member(), datetime.fromisoformat(in_hours(-3)))
    session.commit()


def came(id, hours, member=ANA):
    event = {"id": id, "type": "booking.attended", "member": member, "occurred_at": in_hours(hours)}
    return event | {"booking": {"id": id, "starts_at": in_hours(hours)}}


def test_no_file_brings_them_back_or_keeps_their_row(importer, erased):
    for kind, file in [
        ("members", "id,email,first_name\n41,new@example.com,Ana"),
        ("members", "email,status\nANA@example.com,unsubscribed"),
        ("members", "phone,first_name\n+12025550142,Ana"),
        ("bookings", f"member_id,starts_at,state\n41,{in_hours(-50)},attended"),
        ("orders", "email,total\nana@example.com,5"),
    ]:
        for dry_run in (True, False):
            report = importer.load(kind, file, dry_run=dry_run)
            assert (outcome(report), report["new_members"]) == ((0, 0, 1, 0), 0)
            assert "erased" in report["warnings"][-1]["reason"]
    assert importer.rows("members", "id") == []
    assert {(id, tuple(cells)) for id, cells in importer.rows("import_problems", "external_id, cells")} == {
        (None, ())
    }


def test_a_relative_with_their_address_is_imported(importer, erased):
    importer.load("members", "id,email,first_name\n42,ana@example.com,Ben\n41,ana@example.com,Ana")
    importer.load("bookings", f"member_id,email,starts_at\n42,ana@example.com,{in_hours(-50)}")
    assert importer.rows("members", "first_name") == ["Ben"]
    assert len(importer.rows("bookings", "external_id")) == 1


def test_an_id_that_is_reused_for_someone_else_is_theirs(importer, api, erased):
    importer.load("members", "id\n41")
    assert api.send({"id": "sync", "type": "member.updated", "member": {"id": "41"}})["duplicates"] == 1
    importer.load("members", "id,first_name\n41,Ben")
    assert importer.rows("members", "first_name") == ["Ben"]


def test_a_later_row_brings_them_back_without_their_past_and_with_their_opt_out(importer, erased):
    importer.load("members", "id,status\n41,unsubscribed")
    file = f"id,member_id,starts_at,state\nold,41,{in_hours(-50)},attended\nnew,41,{in_hours(-1)},attended"
    for _ in range(2):
        importer.load("bookings", file)
    importer.load("members", "id,first_name\n41,Ana")
    assert importer.rows("bookings", "external_id") == ["new"]
    assert (importer.member().first_name, importer.member().status) == ("Ana", "unsubscribed")


def test_posted_events_bring_them_back_only_for_something_new(importer, api, erased):
    receipt = api.send(
        {"id": "sync", "type": "member.updated", "member": ANA | {"status": "unsubscribed"}},
        {"id": "again", "type": "member.created", "member": ANA | {"joined_at": in_hours(-900)}},
        {"id": "other", "type": "member.updated", "member": {"id": "42"}},
        came("old", -50),
    )
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 3)
    assert [one["pointer"] for one in receipt["warnings"]] == ["/0/member", "/1/member", "/3/member"]
    assert importer.rows("members", "external_id") == ["42"]

    assert api.send(came("new", 0)) == {"accepted": 1, "duplicates": 0, "warnings": []}
    assert api.send(came("old", -50))["duplicates"] == 1
    assert importer.rows("bookings", "external_id") == ["new"]
    assert importer.member(external_id="41").status == "unsubscribed"


@pytest.mark.parametrize(
    "undated",
    [
        {"type": "order.completed", "order": {"id": "o1", "total": 5}},
        {"type": "package.purchased", "package": {"id": "p1", "credits": 10}},
        {"type": "booking.attended", "booking": {"id": "b1"}},
        {"type": "custom.synced"},
    ],
)
def test_an_event_that_may_be_of_any_age_does_not_bring_them_back(importer, api, erased, undated):
    receipt = api.send({"id": "e1", "member": ANA} | undated)
    assert receipt["duplicates"] == 1 and "occurred_at" in receipt["warnings"][0]["detail"]
    assert importer.rows("members", "id") == []


def test_a_class_after_the_erasure_shows_that_an_undated_booking_is_new(api, erased):
    booked = {"type": "booking.created", "booking": {"id": "b1", "starts_at": in_hours(5)}}
    assert api.send({"id": "e1", "member": ANA} | booked)["accepted"] == 1
