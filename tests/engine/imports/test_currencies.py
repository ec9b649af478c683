"""Amounts in another currency are never added to those in the studio's."""

import pytest

from engine.core import utcnow
from engine.core.currencies import currency_in, is_foreign
from engine.workflows.setup_changes import changing_setup


@pytest.mark.parametrize(
    ("text", "own", "foreign"),
    [
        ("$5", "CAD", False),
        ("$5", "GBP", True),
        ("US$5", "CAD", True),
        ("CA$5", "CAD", False),
        ("5,00 kr.", "DKK", False),
        ("(5.00 EUR)", "USD", True),
        ("R$ 5", "BRL", False),
        ("FREE", "EUR", False),
    ],
)
def test_signs_and_codes(text, own, foreign):
    assert is_foreign(currency_in(text) or "", own) == foreign


@pytest.mark.parametrize(
    "file",
    [
        "member_id,total\n1,$5\n1,€6\n1,7",
        "member_id,total,Currency\n1,5,usd\n1,$6,cad\n1,7,",
        "member_id,Total (USD)\n1,5\n1,6 GBP\n1,7",
    ],
)
def test_a_row_in_another_currency_is_rejected(importer, file):
    report = importer.load("orders", file)
    assert [(one["row"], "currency is USD" in one["reason"]) for one in report["rejected"]] == [(3, True)]
    assert sorted(importer.rows("orders", "total")) == [5, 7]


def test_a_whole_file_in_another_is_rejected_once_the_studio_has_chosen_its_own(importer, session, studio):
    file = "member_id,Total (€)\n1,5\n1,6"
    report = importer.load("orders", file, dry_run=True)
    assert report["created"] == 2 and any("will count as USD" in one["reason"] for one in report["warnings"])
    for currency, created in [("GBP", 0), ("EUR", 2)]:
        with changing_setup(session, utcnow()):
            studio.currency = currency
        session.commit()
        assert importer.load("orders", file)["created"] == created


def test_an_event_in_another_currency_counts_without_its_amount(importer, api):
    paid = {"type": "order.completed", "member": {"id": "1"}}
    receipt = api.send(
        *(paid | {"id": code, "order": {"id": code, "currency": code, "total": 5}} for code in ("usd", "EUR"))
    )
    importer.run()
    assert [one["pointer"] for one in receipt["warnings"]] == ["/1/order/total"]
    assert dict(importer.rows("orders", "external_id, total")) == {"usd": 5, "EUR": None}
