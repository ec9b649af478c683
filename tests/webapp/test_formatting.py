from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from flask import g, render_template_string

from engine.models import Studio
from webapp import formatting


@pytest.mark.parametrize(
    ("zone", "country", "currency", "expected"),
    [
        ("America/New_York", "US", "USD", "Mar 1, 2027, 9:30 PM; $1,234.50; 1,200 members"),
        ("Europe/London", "GB", "GBP", "2 Mar 2027, 02:30; £1,234.50; 1,200 members"),
    ],
)
def test_times_and_money_read_as_the_studio_writes_them(app, zone, country, currency, expected):
    template = "{{ moment | when }}; {{ total | money }}; {{ 1200 | plural('member') }}"
    with app.test_request_context():
        g.studio = Studio(timezone=zone, country=country, currency=currency)
        text = render_template_string(
            template, moment=datetime(2027, 3, 2, 2, 30, tzinfo=UTC), total=Decimal("1234.5")
        )
    assert " ".join(text.split()) == expected


def test_a_coming_day_is_named_by_the_studios_calendar(app, monkeypatch):
    monday_evening = datetime(2027, 3, 2, 2, 30, tzinfo=UTC)
    monkeypatch.setattr(formatting, "utcnow", lambda: monday_evening)
    with app.test_request_context():
        g.studio = Studio(timezone="America/New_York")
        days = [formatting.coming_day(monday_evening + timedelta(hours=hours)) for hours in (1, 3, 27)]
    assert days == ["Today", "Tomorrow", "Wednesday"]
