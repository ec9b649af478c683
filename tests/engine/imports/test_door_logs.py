"""A door log beside a list of class bookings."""

from itertools import permutations

import pytest

from tests.support.importing import outcome

VISITS = """state, class_name, to_char(starts_at AT TIME ZONE 'UTC', 'HH24:MI'),
            to_char(checked_in_at AT TIME ZONE 'UTC', 'HH24:MI')"""


def door(*times, ids=True):
    rows = (f"{f'v{n}' if ids else ''},41,2026-12-14 {at}Z\n" for n, at in enumerate(times))
    return "Visit ID,Client ID,Check-in time\n" + "".join(rows)


def classes(*rows, ids=True):
    lines = (
        f"{f'b{n}' if ids else ''},41,2026-12-14 {at}Z,Spin,{state}\n" for n, (at, state) in enumerate(rows)
    )
    return "Booking ID,Client ID,Start,Class,Status\n" + "".join(lines)


def visits(importer):
    return importer.rows("bookings", VISITS, "starts_at")


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("order", list(permutations((0, 1))))
def test_an_entry_is_the_check_in_of_the_class_whichever_comes_first(importer, ids, order):
    files = [
        door("08:00", "17:48", "17:49", "18:57", "21:50", ids=ids),
        classes(("18:00", "Booked"), ("19:00", "Booked"), ("22:00", "Cancelled"), ids=ids),
    ]
    for number in order:
        assert importer.load("bookings", files[number])["warnings"] == []
    for file in files:
        assert outcome(importer.load("bookings", file)) == (0, 0, file.count("\n") - 1, 0)
    assert visits(importer) == [
        ("attended", None, "08:00", "08:00"),
        ("attended", "Spin", "18:00", "17:48"),
        ("attended", "Spin", "19:00", "18:57"),
        ("attended", None, "21:50", "21:50"),
        ("cancelled", "Spin", "22:00", None),
    ]


def test_an_entry_checks_in_a_live_booking_under_its_own_id(importer):
    booking = {"id": "live", "class_name": "Spin", "starts_at": "2026-12-14T18:00:00Z"}
    importer.send({"type": "booking.created", "member": {"id": "41"}, "booking": booking}, history=True)
    importer.load("bookings", door("17:48"))
    assert importer.rows("bookings", "external_id, state") == [("live", "attended")]


@pytest.mark.parametrize("ids", [True, False])
def test_a_live_booking_that_comes_after_its_entry_is_the_same_visit(importer, ids):
    file = door("08:00", "17:48", "19:55", ids=ids)
    importer.load("bookings", file)
    for type, hour in [("attended", 18), ("created", 20), ("no_show", 8)]:
        booking = {"id": type, "class_name": "Spin", "starts_at": f"2026-12-14T{hour:02}:15:00Z"}
        event = {"type": f"booking.{type}", "occurred_at": "2026-12-14T21:00:00Z", "booking": booking}
        importer.send(event | {"member": {"id": "41"}})
    assert outcome(importer.load("bookings", file)) == (0, 0, 3, 0)
    assert [visit[:3] for visit in visits(importer)] == [
        ("attended", None, "08:00"),
        ("booked", "Spin", "08:15"),
        ("attended", "Spin", "18:15"),
        ("attended", "Spin", "20:15"),
    ]


@pytest.mark.parametrize(
    "file",
    [
        "Member ID,Timestamp,Direction,Result\n41,{0} 12:48,In,Granted\n41,{0} 14:10,Out,Granted\n"
        "41,{0} 20:00,In,Denied",
        "Member ID,Date,Time,Status\n41,{0},12:48,Granted\n41,{0},20:00,Denied",
        "Member ID,Date,Time in\n41,{0},12:48",
    ],
)
def test_only_coming_in_is_a_visit(importer, file):
    importer.load("bookings", classes(("18:00", "Booked")))
    assert importer.load("bookings", file.format("2026-12-14"))["rejected"] == []
    assert visits(importer) == [("attended", "Spin", "18:00", "17:48")]


def test_a_forms_timestamp_is_no_check_in(importer):
    importer.load("bookings", "Timestamp,Member ID,Date,Class\n2026-12-13 09:00,41,2026-12-14,Spin")
    assert importer.rows("bookings", "state") == ["booked"]
