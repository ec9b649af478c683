"""What each field declares about time, against what the database answers as time passes."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import DateTime

from engine.conditions.facts import Facts
from engine.conditions.fields import FIELDS
from engine.conditions.operators import OPERATORS, OPERATORS_BY_TYPE
from engine.conditions.queries import evaluate
from engine.conditions.sql import Compiled
from engine.core import raw
from engine.events.intake import new_member
from engine.members.attributes import RECORD_ATTRIBUTES
from engine.models import RECORD_MODELS, insert_all, plain
from engine.workflows.setup import definitions_of
from tests.support.story import compare

START, DAY = datetime(2027, 1, 1, 12, tzinfo=UTC), timedelta(days=1)
DAYS = [START + number * DAY for number in range(-5, 40)]
VALUES = {"text": "es", "number": 1, "money": 1, "boolean": True, "tags": "x"}
VALUES |= {"moment": "2027-01-10", "duration": {"days": 2}, "days": 1, "none": None}
# A segment takes the answer of its own comparisons, and a distance needs a location.
PATHS = [path for path, field in FIELDS.items() if field.type not in ("segments", "address")]


def with_times(model, **columns):
    """A row in which each time is on a day of its own."""
    times = [column.name for column in model.__table__.columns if isinstance(column.type, DateTime)]
    return plain(model)(**{name: START + 3 * index * DAY for index, name in enumerate(times)} | columns)


@pytest.fixture
def subjects(session, studio):
    """For each kind and state of record, a member with one such record."""
    subjects = []
    for kind, model in RECORD_MODELS.items():
        amounts = {
            name: 1 for name, one in RECORD_ATTRIBUTES[kind].items() if name.startswith(("credits", "total"))
        }
        for state in getattr(RECORD_ATTRIBUTES[kind].get("state"), "choices", ["submitted"]):
            member = new_member(studio.id, None, START)
            member.joined_at = member.last_active_at = member.last_opened_at = START
            member.birthday = START.date().replace(year=1990)
            record = with_times(
                model, studio_id=studio.id, member_id=member.id, external_id="1", state=state, **amounts
            )
            insert_all(raw(session), [member])
            insert_all(raw(session), [record], "ON CONFLICT DO NOTHING")
            subjects.append((kind, member, record))
    return subjects


def comparisons(field):
    for operator in OPERATORS_BY_TYPE[field.type]:
        takes = OPERATORS[operator].takes
        value = field.choices[0] if field.choices else VALUES.get(field.type)
        yield compare(field.path, operator, [value] if takes == "list" else VALUES.get(takes, value))
        if takes == "moment":
            yield compare(field.path, operator, "now")
    if "within" in field.filters:
        yield compare(field.path, "gt", 0, within={"days": 2})


def over_time(session, condition, member, record):
    compiled = Compiled(condition, definitions_of(session), explained=True)
    return evaluate(raw(session), compiled, [Facts(now, ZoneInfo("UTC"), member, record) for now in DAYS])


def possible_changes(field, record):
    """The first of DAYS after each moment at which a count or a habit says that it may change."""
    if not field.changes_with_time or record.__table__.name != field.table:
        return []
    days = field.changes_after_days or ((0, 1) if field.changes_after else (0,))
    return [getattr(record, field.record_time) + later * DAY for later in days]


def disagreements(session, field, subjects):
    subjects = [
        (member, record)
        for kind, member, record in subjects
        if field.needs not in RECORD_MODELS or field.needs == kind
    ]
    for member, record in subjects:
        values = [verdict.saw[0] for verdict in over_time(session, next(comparisons(field)), member, record)]
        changes_at = [now for now, (old, new) in zip(DAYS[1:], pairwise(values), strict=True) if old != new]
        counts = (record.__table__.name, record.state) == (field.table, field.record_state)
        its_time = getattr(record, field.record_time) if counts and field.record_time else None
        if field.counted or field.changes_after_days:
            is_declared = set(changes_at) <= set(possible_changes(field, record))
        else:
            is_declared = changes_at == ([its_time] if field.changes_with_time and counts else [])
        if not is_declared:
            yield f"its value changes at {changes_at}"
        if field.table and field.type == "timestamp" and values[0] != its_time:
            yield f"its value is {values[0]}"
    for condition in comparisons(field):
        changes = any(
            len({one.holds for one in over_time(session, condition, *subject)}) > 1 for subject in subjects
        )
        if changes and not Compiled(condition, definitions_of(session)).changes_with_time:
            yield f"time changes {condition}"


def test_every_field_does_what_it_declares(session, subjects):
    found = {path: list(disagreements(session, FIELDS[path], subjects)) for path in PATHS}
    assert {path: reasons for path, reasons in found.items() if reasons} == {}


@pytest.mark.parametrize(
    "path, wrong",
    [
        ("member.credits_left", {"changes_with_time": False}),
        ("member.credits_left", {"record_time": "purchased_at"}),
        ("member.streak_weeks", {"changes_after_days": (0,)}),
        ("no_shows.count", {"changes_after": None}),
        ("member.has_membership", {"record_state": "cancelled"}),
        ("member.last_visit_at", {"changes_with_time": True}),
        ("member.last_visit_at", {"record_time": "starts_at"}),
        ("member.last_visit_at", {"record_time": None}),
    ],
)
def test_a_wrong_declaration_is_noticed(session, subjects, monkeypatch, path, wrong):
    monkeypatch.setitem(FIELDS, path, replace(FIELDS[path], **wrong))
    assert list(disagreements(session, FIELDS[path], subjects))


def test_a_field_that_time_changes_says_by_which_time():
    assert all(
        field.record_time and (field.record_state or field.counted)
        for field in FIELDS.values()
        if field.changes_with_time
    )


def test_a_fixed_date_makes_no_segment_worth_an_hourly_check(session, studio):
    fixed = {
        "and": [compare("member.joined_at", "before", "2027-01-10"), compare("member.last_visit_at", "empty")]
    }
    assert not Compiled(fixed, definitions_of(session)).changes_with_time
