"""Files as people have them, each of which must give the same members or orders."""

from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import pytest
from openpyxl import Workbook

from engine.core import Invalid
from engine.imports import options
from tests.support.importing import outcome
from tests.support.installation import CHECKOUT
from tests.support.story import compare

SAMPLES = CHECKOUT.parent / "shared/samples"
ROWS = [
    ["Client ID", "Name", "E-mail", "Mobile phone", "Member since"],
    ["00004", "Müller, Zoë", "zoe@example.com", "(212) 555-0123", "2024-03-01"],
    ["7e460922", "José de la Peña", "jose@example.com", "", "2024-12-25"],
]
MEMBERS = [
    ("00004", "Zoë", "Müller", "zoe@example.com", "+12125550123", datetime(2024, 3, 1, 5, tzinfo=UTC)),
    ("7e460922", "José", "de la Peña", "jose@example.com", None, datetime(2024, 12, 25, 5, tzinfo=UTC)),
]


def written(rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(f'"{c}"' if separator in c else c for c in row) + end for row in rows)


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := BytesIO())
    return saved.getvalue()


def html(rows):
    body = "".join("<tr>" + "".join(f"<td>{cell}&nbsp;</td>" for cell in row) + "</tr>" for row in rows)
    return f"<html><body><h1>Clients</h1><table>{body}</table></body></html>"


FILES = {
    "semicolons": written(separator=";").encode(),
    "tabs in UTF-16": written(separator="\t", end="\r\n").encode("utf-16"),
    "pipes and old Mac line ends": written(separator="|", end="\r").encode(),
    "Windows": written().encode("cp1252"),
    "big-endian UTF-16": f"\ufeff{written()}".encode("utf-16-be"),
    "byte-order mark": written().encode("utf-8-sig"),
    "two files joined": written(ROWS[:2]).encode("utf-8-sig") + written(ROWS[::2]).encode("utf-8-sig"),
    "pasted text": written([[f"\u200b{cell} \u202c" for cell in row] for row in ROWS]).encode(),
    "ids as formulas": written([ROWS[0], *([f'="{row[0]}"', *row[1:]] for row in ROWS[1:])]).encode(),
    "separator line": f"sep=;\n{written(separator=';')}".encode(),
    "titles": f"Client list\nPrinted, 4 January\n\n{written()}".encode(),
    "totals and blanks": written(
        [*ROWS[:2], [""] * 5, ROWS[0], ROWS[2], ["Total", "2"], ["Made by Fit Co"]]
    ).encode(),
    "web page": html(ROWS).encode(),
    "Excel": workbook(
        Notes=[["Read me"]],
        Clients=[
            ["Clients"],
            [],
            ROWS[0],
            [*ROWS[1][:3], 2125550123, date(2024, 3, 1)],
            [*ROWS[2][:4], 45651],
        ],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_members(importer, name):
    assert outcome(importer.load("members", FILES[name])) == (2, 0, 0, 0)
    assert importer.rows("members", "external_id, first_name, last_name, email, phone, joined_at") == MEMBERS


def test_another_encoding_is_read_when_named(importer):
    importer.load("members", "id,first_name\n1,Анна\n".encode("cp1251"), encoding="cp1251")
    assert importer.rows("members", "first_name") == ["Анна"]


@pytest.mark.parametrize("saved_as", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_outweighs_a_named_encoding(importer, saved_as):
    importer.load("members", "id,first_name\n1,Zoë\n".encode(saved_as), encoding="cp1252")
    assert importer.rows("members", "external_id, first_name") == [("1", "Zoë")]


@pytest.mark.parametrize(
    "data, named, message",
    [
        ("id,name\n1,Zoë\n".encode() + b"2,Jos\xe9\n", None, "Line 3 is not UTF-8 text, at “2,Jos\ufffd”"),
        (b"id,name\r1,Jos\xe9\r" + "2,Zoë\r".encode(), None, "Line 2 is not UTF-8"),
        ("id,name\n1,Zoë\n2,René".encode()[:-1], None, "Line 3 is not UTF-8"),
        (b"\xef\xbb\xbfid,name\n1,Jos\xe9\n", None, "Line 2 is not UTF-8"),
        ("id\tname\r\n1\tZoë".encode("utf-16")[:-1], None, "Line 2 is not UTF-16"),
        ("id,name\n1,Hélène\n".encode("mac-roman"), None, "Line 2 is not WINDOWS-1252"),
        ("id,name\n1,José\n".encode("mac-roman"), None, "Line 2 is not WINDOWS-1252"),
        ("id,name\n1,Ana\n2,Анна\n".encode("cp1251"), None, "Line 3 is not WINDOWS-1252"),
        ("id,name\n1,Zoë\n".encode("cp1252"), "utf-8", "Line 2 is not UTF-8"),
        ("id,name\n1,Zoë\n".encode(), "ascii", "Line 2 is not ASCII"),
    ],
)
def test_a_byte_that_does_not_fit_refuses_the_file_and_garbles_no_name(importer, data, named, message):
    with pytest.raises(Invalid, match=f"{message}.*save it as “CSV UTF-8”"):
        importer.load("members", data, encoding=named)
    assert importer.rows("members", "id") == []


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "names", [["Zoë"], ["Søren"], ["O’Brien"], ["Šimon"], ["Íñigo"], ["José", "ANDRÉ’S"]]
)
def test_a_short_file_gives_the_right_names(importer, saved_as, names):
    rows = "".join(f"{number},{name}\r\n" for number, name in enumerate(names))
    importer.load("members", f"id,first_name\r\n{rows}".encode(saved_as))
    assert importer.rows("members", "first_name", order="external_id") == names


def test_one_unusual_character_does_not_change_how_a_file_is_decoded(importer):
    importer.load("orders", "member_id,total,item\n1,−12.25,Class\u00a0pack\0\n")
    assert importer.rows("orders", "total, state, purchase_type") == [
        (Decimal("12.25"), "refunded", "Class pack")
    ]


def test_ids_that_were_saved_as_decimals_stay_as_they_are_with_a_warning(importer):
    [warning] = importer.load("members", "id\n101.0\n")["warnings"]
    assert "end in “.0”" in warning["reason"] and importer.rows("members", "external_id") == ["101.0"]


def test_merged_cells_of_a_web_page_shift_no_column(importer):
    page = """<table><tr><th>Group<th>First name<th>Last name<th>Email
        <tr><td rowspan="2">Spin<td colspan="2">Cher<td>a@example.com
        <tr><td>Ben<td>Lee<td>b@example.com
        <tr><td>Yoga<td>Cy<td>Wu<td>c@example.com</table>"""
    importer.load("members", page)
    assert importer.rows("members", "email, first_name, last_name") == [
        ("a@example.com", "Cher", None),
        ("b@example.com", "Ben", "Lee"),
        ("c@example.com", "Cy", "Wu"),
    ]


def test_a_report_holds_nothing_that_would_steer_a_terminal(importer):
    report = importer.load("members", "id,email,Col\x1b[31mour\n1,a\x1b]0;x\x07,red\n")
    assert list(report["mapping"]) == ["id", "email", "Col[31mour"]
    assert report["warnings"][0]["reason"].isprintable()


def test_a_bare_list_of_addresses(importer):
    assert outcome(importer.load("members", "a@example.com\nb@example.com\n")) == (2, 0, 0, 0)


def test_rows_are_numbered_as_a_spreadsheet_shows_them(importer):
    report = importer.load(
        "orders", workbook(Sales=[[], ["Sales"], ["Client ID", "Total"], [1, 5], [2, "five"]])
    )
    assert [row["row"] for row in report["rejected"]] == [5]
    report = importer.load("orders", 'Sales\n\nClient ID,Total,Note\n1,5,"two\nlines"\n2,five,\n3,1,000,x\n')
    assert [row["row"] for row in report["rejected"]] == [5, 6]


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "empty"),
        (b"%PDF-1.7 hello \xc3\xa9\x81", "not a CSV"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x81", "not a CSV"),
        (b"<?xml version='1.0'?><Workbook><Table><Row><Cell>id</Cell></Row></Table>", "an XML file"),
        (b"PK\x03\x04 nothing", "is damaged"),
        (b'id,name\n1,"Ana\n2,Ben\n', "Line 2 opens a quotation mark"),
        (b'id,name,email\n1,"Ana,a@x.org\n2,Ben,b@x.org\n3,Cy",c@x.org\n', "Line 2 opens a quotation mark"),
        (b"colour,size\nred,large\n", "Say which column holds the member"),
        (b"id" + b",x" * 600, "limit of 500 columns"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_whole(importer, data, message):
    with pytest.raises(Invalid, match=message):
        importer.load("members", data)
    assert importer.rows("members", "id") == importer.rows("imports", "id") == []


def test_a_file_past_a_limit_is_refused(importer, monkeypatch):
    book = Workbook()
    book.active["A1"], book.active["XFD1000000"] = "email", "stray"
    book.save(sprawling := BytesIO())
    with pytest.raises(Invalid, match="30 million cells"):
        importer.load("members", sprawling.getvalue())
    monkeypatch.setattr(options, "MAX_BYTES", 2**20)
    with pytest.raises(Invalid, match="limit of 1 MB"):
        importer.load("members", b"x" * (2**20 + 1))


def test_a_date_order_is_settled_by_its_own_column_or_asked_about(importer):
    file = "id,joined,birthday\n1,01/02/2024,03/04/90\n2,13/02/2024,05/05/55\n"
    with pytest.raises(
        Invalid, match=r"Line 2, column “birthday”: “03/04/90” could be 3 April 1990 \(--date-order dmy"
    ):
        importer.load("members", file)
    assert importer.rows("members", "id") == []
    importer.load("members", file, date_orders={"": "mdy"})
    assert importer.rows("members", "joined_at::date, birthday") == [
        (date(2024, 2, 1), date(1990, 3, 4)),
        (date(2024, 2, 13), date(1955, 5, 5)),
    ]


def test_a_decimal_mark_is_settled_by_its_own_column_or_asked_about(importer):
    with pytest.raises(
        Invalid, match=r"Line 2.*“1.234” could be 1.234 \(--decimal .\) or 1234 \(--decimal ,\)"
    ):
        importer.load("orders", "member_id;total\n1;1.234\n1;7\n")
    importer.load("orders", "member_id;total\n1;1.234\n1;7\n", decimal_marks={"total": ","})
    importer.load("orders", "member_id;total\n2;2.345\n2;9,50 $\n")
    importer.load("orders", workbook(Sales=[["member_id", "total"], [3, 1.125]]))
    assert importer.rows("orders", "total") == [Decimal("1.125"), 7, Decimal("9.5"), 1234, 2345]


def test_shopify_orders_count_once_however_many_lines_they_have(importer):
    file = """
        Name,Email,Financial Status,Paid at,Subtotal,Total,Created at,Lineitem name,Billing Name
        #1001,ana@example.com,paid,2025-03-02 10:00:00 +0100,40,44.00,2025-03-02 09:59:00 +0100,Mat,Ana Ruiz
        #1001,ana@example.com,,,,,2025-03-02 09:59:00 +0100,Block,
        #1002,ana@example.com,refunded,2025-03-03 10:00:00 +0100,9,9.90,2025-03-03 09:59:00 +0100,Towel,Ana Ruiz
        #1003,ana@example.com,pending,,9,9.90,2025-03-03 09:59:00 +0100,Towel,Ana Ruiz
    """
    assert outcome(importer.load("orders", file)) == (2, 1, 0, 1)
    assert importer.rows("orders", "external_id, state, total, paid_at")[0] == (
        "#1001",
        "completed",
        44,
        datetime(2025, 3, 2, 9, tzinfo=UTC),
    )
    assert importer.count(compare("orders.sum", "eq", 44)) == 1


def test_an_attendance_report_with_flags_and_separate_times(importer):
    file = """
        Date,Day,Time,Client ID,Client,Visit Type,Type,Staff,Visit Location,Sale Location,Staff Paid,Late Cancel,No-show
        3/14/2025,Friday,6:00 pm,A1,"Doe, Jane",Class,Spin,Kim,Downtown,Online,Yes,No,No
        3/15/2025,Saturday,9:30 am,A1,"Doe, Jane",Class,Spin,Kim,Downtown,Online,Yes,No,Yes
        3/16/2025,Sunday,9:30 am,A1,"Doe, Jane",Class,Yoga,-,Downtown,Online,No,Yes,No
    """
    importer.load("bookings", file)
    assert importer.rows(
        "bookings", "to_char(starts_at, 'DD HH24:MI'), class_name, instructor, state, late_cancel"
    ) == [
        ("14 22:00", "Spin", "Kim", "attended", False),
        ("15 13:30", "Spin", "Kim", "booked", False),
        ("16 13:30", "Yoga", None, "cancelled", True),
    ]
    assert importer.rows("members", "external_id, first_name, last_name") == [("A1", "Jane", "Doe")]


def test_a_no_show_flag_that_is_blank_for_those_who_came(importer):
    importer.load("bookings", "Client ID,Date,No-show\n1,2025-03-14,\n1,2025-03-15,x\n1,2999-03-16,\n")
    importer.load("bookings", "Client ID,Date,No-show,Attended\n1,3000-01-01,,\n1,2025-03-17,,\n")
    assert importer.rows("bookings", "state", "starts_at") == ["attended", *["booked"] * 4]


@pytest.mark.parametrize(
    "headings, cells",
    [
        ("Date,Time", "3/14/2025 12:00:00 AM,6:00 PM"),
        ("Date,Time", "14/03/2025 0:00,18:00-19:00"),
        ("Date,Time", "2025-03-14 00:00:00.000,18:00"),
        ("Date (UTC)", "2025-03-14 22:00"),
    ],
)
def test_ways_to_say_when_a_class_starts(importer, headings, cells):
    importer.load("bookings", f"Client ID,{headings}\n1,{cells}\n")
    assert importer.rows("bookings", "starts_at") == [datetime(2025, 3, 14, 22, tzinfo=UTC)]


def test_brackets_that_are_part_of_a_heading(importer):
    importer.load("members", "Name (Last),Name (First),Email (work)\nRuiz,Ana,ana@example.com\n")
    assert importer.rows("members", "first_name, last_name, email") == [("Ana", "Ruiz", "ana@example.com")]


@pytest.mark.parametrize(
    "ending, status",
    [
        ("LAST_CHANGED", "subscribed"),
        ("UNSUB_TIME,UNSUB_CAMPAIGN_ID", "unsubscribed"),
        ("CLEAN_TIME,CLEAN_CAMPAIGN_ID", "bounced"),
        ("LAST_CHANGED,UNSUB_TIME,UNSUB_CAMPAIGN_ID", "subscribed"),
    ],
)
def test_mailchimps_headings_say_which_list_it_is(importer, ending, status):
    importer.load("members", f'Email Address,TAGS,{ending}\na@example.com,"""Spin, early"",""VIP"""\n')
    member = importer.member(email="a@example.com")
    assert (member.status, sorted(member.tags.values())) == (status, ["Spin, early", "VIP"])


@pytest.mark.skipif(not SAMPLES.exists(), reason="The public sample files are not beside this checkout.")
def test_a_real_purchase_log_adds_up_and_imports_only_once(importer):
    log, mapping = (
        (SAMPLES / "cdnow-sample.txt").read_bytes(),
        {"1": "member_id", "3": "paid_at", "5": "total"},
    )
    assert outcome(importer.load("orders", log, mapping=mapping)) == (6919, 0, 0, 0)
    assert outcome(importer.load("orders", log, mapping=mapping)) == (0, 0, 6919, 0)
    assert importer.rows("orders", "sum(total), count(DISTINCT member_id)") == [(Decimal("244091.94"), 2357)]
    assert importer.count(compare("orders.sum", "gt", 1000)) == 20
