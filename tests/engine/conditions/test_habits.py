"""Habits and the counts of no-shows, late cancels, upcoming bookings, memberships and packs."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest

from engine.assistant.vocabulary import unfamiliar_names
from engine.conditions.facts import Facts, Scope
from engine.conditions.fields import FIELDS
from engine.conditions.habits import Habits, habits_of
from engine.conditions.queries import evaluate, members_where
from engine.conditions.sql import Compiled
from engine.conditions.wording import checks_of, describe_condition
from engine.content.rendering import render_for
from engine.content.text import text_of
from engine.core import DAY, raw, utcnow
from engine.journeys.holds.lapses import absences_in
from engine.models import Booking, Member, Membership, Package, insert_all, plain
from engine.workflows.setup import definitions_of
from engine.workflows.steps.base import excerpt
from engine.workflows.steps.patterns import Trigger
from tests.engine.simulation.test_backtest import assert_same_as_live, replayed
from tests.support import naive_conditions
from tests.support.story import at, booking, compare, email, event, flow, person, scenario, when

ZONE = ZoneInfo("America/New_York")
NOW = datetime(2027, 3, 17, 12, tzinfo=ZONE).astimezone(UTC)  # a Wednesday, after the clocks have changed
NAMES = ["Spin", "spin", "Yoga", "Barre", "", None]


def member_with(session, bookings):
    session.add(member := Member(timezone="Pacific/Auckland"))
    session.flush()
    owner = {"studio_id": member.studio_id, "member_id": member.id}
    insert_all(
        raw(session), [plain(Booking)(external_id=str(n), **owner, **b) for n, b in enumerate(bookings)]
    )
    return member


def visit(moment, class_name=None, instructor=None):
    return {"state": "attended", "checked_in_at": moment, "class_name": class_name, "instructor": instructor}


def thrice_weekly(first, last=1):
    """On Mondays, Wednesdays and Fridays, between so many days ago."""
    return [ago for ago in range(last, first + 1) if (NOW - ago * DAY).weekday() in (0, 2, 4)]


@pytest.mark.parametrize(
    ("days_ago", "expected"),
    [
        pytest.param([], (None, 0, None, 0), id="never came"),
        pytest.param(thrice_weekly(14), (None, 3, None, 3), id="new"),
        pytest.param(thrice_weekly(35), (3, 3, 100, 6), id="second month"),
        pytest.param(thrice_weekly(200), (3, 3, 100, 29), id="before today's class"),
        pytest.param(thrice_weekly(200, 0), (3, 3, 100, 29), id="after today's class"),
        pytest.param(thrice_weekly(200, 70) + thrice_weekly(45), (3, 3, 100, 7), id="after a holiday"),
        pytest.param(thrice_weekly(200, 5), (3, Decimal("2.8"), 92, 28), id="not yet this week"),
        pytest.param([*thrice_weekly(200, 29), 12], (3, Decimal("0.3"), 8, 0), id="fading"),
        pytest.param(range(7, 200, 14), (Decimal("0.5"), Decimal("0.5"), 100, 1), id="fortnightly"),
        pytest.param(thrice_weekly(300, 200), (0, 0, None, 0), id="long gone"),
    ],
)
def test_habits_are_what_an_owner_would_say(session, studio, days_ago, expected):
    member = member_with(session, [visit(NOW - ago * DAY) for ago in days_ago])
    assert habits_of(raw(session), definitions_of(session), [member.id], NOW)[member.id][:4] == expected


def random_visits(random):
    first, length = random.randrange(260), random.choice([5, 40, 260])
    hours = random.sample(range(length * 24), random.choice([0, 1, 3, 12, 110]))
    return [visit(NOW - first * DAY + timedelta(hours=hour), *random.choices(NAMES, k=2)) for hour in hours]


def test_habits_agree_with_a_naive_count(session, studio):
    random, definitions = Random(19), definitions_of(session)
    visits = {member_with(session, own): own for own in (random_visits(random) for _ in range(40))}
    every_field = {"and": [compare(f"member.{name}", "not_empty") for name in Habits._fields]}
    condition = Compiled(every_field, definitions, explained=True)
    for now in (NOW + timedelta(hours=random.randrange(-1500, 500)) for _ in range(12)):
        expected = [Habits(**naive_conditions.habits(own, now, ZONE)) for own in visits.values()]
        subjects = [Facts(now, definitions.zone_of(member), member) for member in visits]
        assert [verdict.saw for verdict in evaluate(raw(session), condition, subjects)] == expected
        found = habits_of(raw(session), definitions, [member.id for member in visits], now)
        assert [found[member.id] for member in visits] == expected


def test_time_changes_a_habit_only_on_the_days_that_its_field_declares():
    """Backtests look at a segment on those days alone."""
    random, changes = Random(3), 0
    for visits in (random_visits(random)[:6] for _ in range(12)):
        days = {one["checked_in_at"].astimezone(ZONE).date() for one in visits}
        moments = [NOW + offset * DAY for offset in range(-260, 100)]
        values = [naive_conditions.habits(visits, now, ZONE) for now in moments]
        for now, before, after in zip(moments[1:], values, values[1:], strict=False):
            for name in (name for name in after if after[name] != before[name]):
                ages = {(now.astimezone(ZONE).date() - day).days for day in days}
                assert ages & set(FIELDS[f"member.{name}"].changes_after_days), (name, ages)
                changes += 1
    assert changes > 100


def test_counts_of_bookings_agree_with_a_naive_count(session, studio):
    random, definitions = Random(5), definitions_of(session)

    def random_booking():
        state = random.choice(["booked"] * 8 + ["attended", "cancelled", "cancelled", "waitlisted"])
        starts_at = NOW + timedelta(minutes=random.choice([-4000, -1500, -61, -59, 0, 30, 1500, 4000]))
        return {
            "state": state,
            "starts_at": starts_at,
            "class_name": random.choice(NAMES),
            "cancelled_at": min(starts_at, NOW) if state == "cancelled" else None,
            "late_cancel": state == "cancelled" and random.random() < 0.6,
            "no_show": state == "booked" and random.random() < 0.15,
        }

    everyones = [random_booking() for _ in range(125)]
    bookings = {member_with(session, everyones[n::25]): everyones[n::25] for n in range(25)}
    for field in ("no_shows.count", "late_cancels.count", "upcoming_bookings.count"):
        for filters in ({}, {"within": {"days": 2}}, {"within": {"hours": 1}}, {"class_name": "SPIN"}):
            expected = {
                member.id: naive_conditions.booking_count(
                    field, filters, own, everyones, NOW, ZoneInfo(member.timezone)
                )
                for member, own in bookings.items()
            }
            assert any(expected.values())
            for count in set(expected.values()):
                query = members_where(session, compare(field, "eq", count, **filters), definitions, NOW)
                found = {id for (id,) in query.run("SELECT id FROM {source} WHERE {test}")}
                assert found == {id for id in expected if expected[id] == count}, (field, filters)


def test_counts_and_habits_can_be_written_in_text(session, studio):
    visits = [visit(NOW - ago * DAY, "Spin", "Mia") for ago in thrice_weekly(70)]
    member, definitions = member_with(session, visits), definitions_of(session)
    for id, (model, name, more) in enumerate(
        [
            (Membership, "Unlimited", {}),
            (Membership, "unlimited", {"ends_at": NOW}),
            (Membership, "Off-peak", {"ends_at": NOW + DAY}),
            (Package, "Ten", {"credits_left": 2}),
            (Package, "Ten", {"credits_left": 0}),
            (Package, "Ten", {"credits_left": 2, "expires_at": NOW}),
            (Package, "Intro month", {}),
        ]
    ):
        session.add(model(member_id=member.id, external_id=str(id), state="active", name=name, **more))
    session.flush()
    written = {
        "{{ member.usual_visits_per_week }} {{ member.favourite_class }}": "3 Spin",
        "{{ member.streak_weeks }} with {{ member.favourite_instructor }}": "11 with Mia",
        '{{ bookings.count(state="attended", days=6) }} of {{ bookings.count }}': "2 of 30",
        '{{ memberships.count(name="UNLIMITED") }} of {{ memberships.count }}': "1 of 2",
        '{{ packages.count(name="ten") }} of {{ packages.count }}': "1 of 2",
        "{% if no_shows.count(weeks=2) == 0 %}{{ orders.sum(months=1) | money }}{% endif %}": "$0.00",
    }
    for source, expected in written.items():
        text_of(source).check(Scope(definitions))
        assert render_for(raw(session), source, Facts(NOW, ZONE, member), definitions).text == expected


@pytest.mark.parametrize(
    ("count", "cause"),
    [
        ("member.visits(days=3)", "only a count or a sum takes brackets"),
        ("no_shows.count(30)", "name each filter once"),
        ("no_shows.count(days=member.visits)", "name each filter once"),
        ("no_shows.count(colour='red')", "colour"),
        ("no_shows.count(state='booked')", "has no filter “state”"),
        ("no_shows.count(days='many')", "days"),
        ("no_shows.count(since_trigger=true)", "no trigger here"),
        ("no_shows.count(days=3) | date", "does not fit"),
    ],
)
def test_a_mistaken_count_in_text_is_explained(session, studio, count, cause):
    with pytest.raises(ValueError, match=cause):
        text_of(f"{{{{ {count} }}}}").check(Scope(definitions_of(session)))


def test_conditions_read_as_plain_words(session, studio):
    scope = Scope(definitions := definitions_of(session))
    unanswered = compare("last_task.outcome", "in", ["no_answer", "left_message"])
    any_word = {"or": [compare("member.favourite_class", "contains", word) for word in "abc"]}
    mixed = {"or": [any_word["or"][0], compare("member.favourite_instructor", "contains", "b")]}
    for condition, words in [
        (any_word, "favourite class contains “a”, “b” or “c”"),
        ({"not": any_word}, "favourite class does not contain “a”, “b” or “c”"),
        (mixed, "contains “a” or favourite instructor contains “b”"),
        (compare("upcoming_bookings.count", "eq", 0, within={"days": 7}), "bookings in the next 7 days is 0"),
        (compare("packages.count", "gt", 0, name="Ten"), "active packs named “Ten” is more than 0"),
        (unanswered, "is one of “No answer” or “Left a message”"),
    ]:
        assert describe_condition(condition, scope).endswith(words)
    trigger = Trigger.read(
        {"event": "task.completed", "if": compare("event.data.outcome", "eq", "no_answer")}
    )
    assert trigger.describe_if(definitions) == ", if the task’s outcome is “No answer”"
    [check] = checks_of(trigger.condition, ["reached"], definitions, event=trigger.event)
    assert str(check) == "The task’s outcome: “Spoke to them”, needed “No answer”"
    source = 'Hi {{ member.first_name }}: {{ bookings.count(state="attended", days=30) }}'
    assert excerpt(source, scope) == "“Hi [first name]: [classes attended in the last 30 days]”"
    assert checks_of(unanswered, ["not_interested"], definitions)[0].saw == "“Not interested”"
    text = text_of('{% if last_task.outcome == "no_answer" %}{{ last_task.outcome }}{% endif %}')
    assert text.render(Facts(NOW, ZONE, Member(), task_outcome="no_answer"), definitions).text == "No answer"


def test_the_assistant_warns_of_a_plan_or_favourite_that_the_studio_has_not_used(session, studio):
    named = [compare(f"{kind}.count", "gt", 0, name="Gold") for kind in ("memberships", "packages")]
    document = {"and": [*named, compare("member.favourite_class", "eq", "Zumba")]}
    pack, favourite = unfamiliar_names(document, definitions_of(session), {"membership": ["gold"]})
    assert "class pack “Gold”" in pack and "class “Zumba”" in favourite


def test_missing_check_ins_hold_the_segments_that_they_would_fill(session, studio):
    def absences(*comparison):
        return list(absences_in(compare(*comparison), definitions_of(session)))

    assert absences("no_shows.count", "gte", 2) == ["booking.attended"]
    assert absences("member.recent_visits_percent", "lte", 50) == ["booking.attended"]
    assert absences("no_shows.count", "lt", 2) == absences("member.streak_weeks", "gte", 4) == []


WEEKLY = [
    booking("attended", f"v{n}", occurred=(datetime.fromisoformat(when("1 10:00")) - n * 7 * DAY).isoformat())
    for n in range(1, 13)
]
PLAN = {"id": "m", "name": "Gold", "ends_at": when("9 12:00")}


@pytest.mark.parametrize(
    ("condition", "entered"),
    [
        (compare("member.recent_visits_percent", "lte", 50), ["9 00:00"]),
        (compare("member.streak_weeks", "eq", 0), ["7 00:00"]),
        (compare("no_shows.count", "eq", 1, within={"days": 2}), ["4 11:00", "12 11:00"]),
        (compare("upcoming_bookings.count", "gt", 0, within={"days": 1}), ["3 10:00", "11 10:00"]),
        (compare("memberships.count", "eq", 0, name="gold"), ["9 12:00"]),
    ],
)
def test_time_moves_members_into_and_out_of_segments(play, condition, entered):
    story = play(
        flow({"event": "segment.entered", "segment": "s"}, email("In"), purpose="service"),
        at("1 10:00", booking("created", "b1", "4 10:00"), booking("created", "b2", "12 10:00")),
        members=[{"id": "ana", "email": "ana@example.com"}],
        history=[*WEEKLY, event("membership.started", occurred="2027-01-01T00:00:00Z", membership=PLAN)],
        segments={"s": condition},
        until="13 00:00",
    )
    assert [moment for moment, _ in story.sent] == entered


def test_a_backtest_sees_them_as_they_were(session):
    segments = {
        "fading": compare("member.recent_visits_percent", "lte", 50),
        "stopped": compare("member.streak_weeks", "eq", 0),
        "missed": compare("no_shows.count", "eq", 1, within={"days": 2}),
        "coming": compare("upcoming_bookings.count", "gt", 0, within={"days": 1}),
        "ended": compare("memberships.count", "eq", 0, name="gold"),
    }
    subject = "{{ member.usual_visits_per_week }} {{ member.favourite_class }} {{ no_shows.count(days=9) }}"
    workflows = {
        key: flow({"event": "segment.entered", "segment": key}, email(subject), purpose="service")
        for key in segments
    }
    # Only a classmate's check-in shows that attendance was taken at the first class, and none at the second.
    booked = [booking("created", day, day, who) for day in ("4", "11") for who in ("ana", "ben", "cy", "di")]
    story = scenario(
        workflows,
        at("1 10:00", *booked),
        at("4 10:00", booking("attended", "4", member="di")),
        at("12 18:40", booking("attended", "late", class_name="Yoga")),
        members=[person(timezone="Asia/Tokyo"), person("ben"), person("cy"), person("di")],
        history=[*WEEKLY, event("membership.started", occurred="2027-01-01T00:00:00Z", membership=PLAN)],
        timezone="Asia/Kolkata",
        segments=segments,
        until="17 00:00",
    )
    alone = {key: story | {"workflows": {key: workflows[key]}} for key in segments}
    assert [assert_same_as_live(session, alone[key], key) for key in segments] == [2, 2, 3, 8, 1]


def test_a_backtest_counts_imported_no_shows_and_late_cancels(session, importer):
    day, people = (utcnow() - 5 * DAY).replace(microsecond=0), ("ana", "ben", "cy")
    importer.load("members", "id,email\n" + "".join(f"{id},{id}@example.com\n" for id in people))
    rows = [f"{id},Spin,{day.isoformat()},no show" for id in people]
    rows += [
        f"ana,Yoga,{(day + DAY).isoformat()},late cancel",
        f"ana,Yoga,{(day + 2 * DAY).isoformat()},attended",
    ]
    importer.load("bookings", "\n".join(["member id,class,start,status", *rows]))
    importer.publish(flow("booking.attended", email("{{ no_shows.count }} and {{ late_cancels.count }}")))
    messages, _ = replayed(session, "main", day - DAY, utcnow())
    assert [subject for _, _, _, subject, _, _ in messages] == ["1 and 1"]


def test_the_api_gives_the_habits_of_an_imported_member(api, importer):
    noon = utcnow().astimezone(ZONE).replace(hour=12)  # near midnight, a change of clocks would move a day
    rows = "".join(f"ana,Spin,Mia,{(noon - ago * DAY).isoformat()},attended\n" for ago in range(1, 90, 7))
    importer.load("members", "id,email\nana,ana@example.com\n")
    importer.load("bookings", f"member id,class,instructor,start,status\n{rows}")
    [listed] = api("GET /members")["items"]
    assert listed == api("GET /members/ana")
    assert [listed[name] for name in ("visits", *Habits._fields)] == [13, 1, 1, 100, 13, "Spin", "Mia"]
