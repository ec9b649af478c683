"""Counts in the condition builder and in the composer."""

import pytest
from sqlalchemy import select

from engine.models import Template
from tests.support.editor import fields_of
from tests.webapp.pages.editor.test_builders import Builder


@pytest.mark.parametrize(
    ("field", "offered", "typed", "filters"),
    [
        ("packages.count", ["Name"], {"name": "Ten"}, {"name": "Ten"}),
        (
            "upcoming_bookings.count",
            ["Class", "Instructor", "Time of day", "Location", "When"],
            {"period": "within"},
            {"within": {"days": 30}},
        ),
    ],
)
def test_each_count_offers_its_own_filters(owner, field, offered, typed, filters):
    builder = Builder(owner, {"field": field, "operator": "gte", "value": 1})
    assert [label.text for label in builder.page.select(".comparison-filters > .hint")] == offered
    made = builder.change(**{f"0_filters_{name}": value for name, value in typed.items()})
    assert made["filters"] == filters


def test_a_count_is_typed_by_its_name_over_any_days(owner, session):
    typed = {
        "Number of no-shows": "no_shows.count",
        "Number of upcoming bookings in the next 14 days": "upcoming_bookings.count(days=14)",
        "Visits in the last 365 days": 'bookings.count(state="attended", days=365)',
        "Amount spent in the last 7 days": "orders.sum(days=7) | money",
        'late_cancels.count(class_name="Spin", days=9)': 'late_cancels.count(class_name="Spin", days=9)',
    }
    shown, stored = (" ".join(f"{{{{ {one} }}}}" for one in side) for side in (typed, typed.values()))
    owner.post(f"{owner.home}/templates/new", data={"name": "Hello", "body": shown})
    assert session.scalar(select(Template.body)) == stored
    assert fields_of(owner.page("/templates/hello/edit"))["body"] == shown
