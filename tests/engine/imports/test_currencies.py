"""Amounts in another currency are never added to those in the studio's."""

import pytest
from sqlalchemy import select

from engine.core import utcnow
from engine.core.currencies import currency_in, is_foreign
from engine.models import Studio
from engine.services.definitions import save_studio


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


@pytest.mark.parametrize(
    ("country", "own", "has_amounts", "created", "then"),
    [
        ("US", "USD", False, 0, "USD"),
        ("DE", "GBP", False, 0, "GBP"),
        ("DE", "USD", True, 0, "USD"),
        ("DE", "USD", False, 2, "EUR"),
        ("US", "EUR", True, 2, "EUR"),
    ],
)
def test_a_file_of_euros_never_counts_as_another_currency(
    importer, session, studio, country, own, has_amounts, created, then
):
    save_studio(session, studio, {"country": country, "currency": own}, utcnow())
    session.commit()
    if has_amounts:
        importer.load("orders", "member_id,total\n2,9")
    file = "member_id,Total (€)\n1,5\n1,6"
    warnings = importer.load("orders", file, dry_run=True)["warnings"]
    assert any("changes the studio’s currency" in one["reason"] for one in warnings) == (own != then)
    assert session.scalar(select(Studio.currency).filter_by(id=studio.id)) == own
    report = importer.load("orders", file)
    assert (report["created"], len(report["rejected"])) == (created, 2 - created)
    assert session.scalar(select(Studio.currency).filter_by(id=studio.id)) == then


def test_an_event_in_another_currency_counts_without_its_amount(importer, api):
    paid = {"type": "order.completed", "member": {"id": "1"}}
    receipt = api.send(
        *(paid | {"id": code, "order": {"id": code, "currency": code, "total": 5}} for code in ("usd", "EUR"))
    )
    importer.run()
    assert [one["pointer"] for one in receipt["warnings"]] == ["/1/order/total"]
    assert dict(importer.rows("orders", "external_id, total")) == {"usd": 5, "EUR": None}
