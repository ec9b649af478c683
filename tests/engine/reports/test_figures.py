"""The stored figures, against counts made in plain Python from the same made-up stories."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest
from dateutil.relativedelta import relativedelta
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import DAY, raw, utcnow
from engine.models import (
    Booking,
    Member,
    Membership,
    Order,
    Package,
    StoredFigures,
    insert_all,
    plain,
    scope_to,
)
from engine.reports.figures import progress
from engine.reports.figures.intro_offer import names_with
from engine.reports.figures.storing import OLDEST, figures_of, recount, studios_to_recount
from engine.services.erasure import erase_member
from engine.workflows.recipes.intro_words import WORDS
from tests.support.desk import words
from tests.support.groups import exported
from tests.support.locations import downtown_staff

ZONE = ZoneInfo("America/New_York")
TODAY = date(2026, 11, 18)
NOW = datetime.combine(TODAY, time(12), ZONE)
BEGAN = date(2026, 2, 10)  # the first day of the records


@dataclass
class Story:
    name: str
    joined: date | None = None
    visits: list = field(default_factory=list)
    orders: list = field(default_factory=list)  # a day and a name
    memberships: list = field(default_factory=list)
    home: str | None = None


def evening(day, minutes=0):
    """It is already the next day in UTC."""
    return day and datetime.combine(day, time(21), ZONE).astimezone(UTC) + timedelta(minutes=minutes)


def store(session, studio, stories):
    rows = {Member: [], Booking: [], Order: [], Membership: []}
    for one in stories:
        member = plain(Member)(studio_id=studio.id, external_id=one.name, first_name=one.name, known=True)
        member.home_location, member.joined_at = one.home, evening(one.joined, -60)
        member.stamps = {"joined_at": 1} if one.joined else {}
        rows[Member].append(member)
        for model, records in (
            (Booking, [{"state": "attended", "checked_in_at": evening(day)} for day in one.visits]),
            (Booking, [{"state": "booked", "starts_at": evening(TODAY - DAY)}]),
            (
                Order,
                [{"state": "completed", "paid_at": evening(d), "purchase_type": n} for d, n in one.orders],
            ),
            (Membership, [{"state": "active", "started_at": evening(day, 30)} for day in one.memberships]),
        ):
            for stated in records:
                key = {"studio_id": studio.id, "member_id": member.id, "external_id": str(len(rows[model]))}
                rows[model].append(plain(model)(**key, **stated))
    for some in rows.values():
        insert_all(raw(session), some)
    session.commit()


def days(first, last):
    return [first + n * DAY for n in range((last - first).days + 1)]


def keeper(first=BEGAN, last=TODAY - DAY, name="keeper"):
    """A member of long standing who comes and buys every day, so that the records have no gap."""
    return Story(name, date(2020, 1, 1), days(first, last), [(day, "Water") for day in days(first, last)])


def made_up(count):
    random, stories = Random(7), [keeper()]
    for number in range(count):
        joined = TODAY - random.randint(1, 380) * DAY
        visits, day = [], joined + random.choice([0, 0, 3, 40]) * DAY
        for _ in range(random.choice([0, 1, 2, 3, 12])):
            visits.append(day)
            day += random.choice([0, 2, 9, 29, 30, 31]) * DAY
        orders = [(joined, random.choice(["Intro month", "2-week TRIAL", "Industrial mat"]))]
        orders.append((joined + random.choice([1, 60, 61]) * DAY, random.choice(["Class pack", "Backpack"])))
        memberships = [joined + random.choice([0, 59, 90]) * DAY] * (random.random() < 0.3)
        story = Story(f"m{number}", joined, home=random.choice(["Downtown", "Uptown"]))
        story.visits = [day for day in visits if BEGAN <= day < TODAY]
        story.orders = [order for order in orders if BEGAN <= order[0] < TODAY]
        story.memberships = [day for day in memberships if BEGAN <= day < TODAY]
        stories.append(story)
    return stories


def came(stories, first, last):
    return {one.name for one in stories if any(first <= day <= last for day in one.visits)}


def active(stories, day):
    return came(stories, day - 29 * DAY, day)


def outcomes(windows, length):
    """`windows` has each name's opening day, and the days on which they did what was hoped."""
    found = {"yes": set(), "no": set(), "open": set()}
    for name, (opened, hoped) in windows.items():
        end = opened + length * DAY
        found["open" if end >= TODAY else "yes" if any(day <= end for day in hoped) else "no"].add(name)
    return found | {"closed": found["yes"] | found["no"]}


def test_every_figure_and_its_members_match_an_independent_count(
    app, session, studio, api, owner, monkeypatch
):
    monkeypatch.setattr(progress, "PART", 150)
    store(session, studio, stories := made_up(400))
    limited = downtown_staff(app, session, studio)
    recount(session, NOW)
    figures, new = api("GET /figures"), [one for one in stories if one.joined >= BEGAN]

    def check(figure, expected, listed=True):
        assert figure["count"] == len(expected)
        if listed:
            found = api(f"GET {figure['members'].removeprefix('/api/v1')}&limit=1000")["items"]
            assert sorted(one["id"] for one in found) == sorted(expected)

    now, before = active(stories, TODAY), active(stories, TODAY - 28 * DAY)
    for name, expected in (("active", now), ("gained", now - before), ("lost", before - now)):
        check(figures[name], expected)
    assert len(figures["trend"]) == 26 and len(now) > 50
    for point in figures["trend"]:
        check(point["active"], active(stories, date.fromisoformat(point["day"])), listed=False)
    week, (monday, sunday) = figures["weeks"][0], (date(2026, 11, 9), date(2026, 11, 15))
    check(week["visitors"], came(stories, monday, sunday))
    check(week["first_timers"], {one.name for one in new if one.visits and monday <= one.visits[0] <= sunday})
    check(week["leads"], {one.name for one in stories if monday <= one.joined <= sunday})

    assert [row["month"] for row in figures["cohorts"]] == [f"2026-{month:02}-01" for month in range(2, 11)]
    for row in figures["cohorts"]:
        month = date.fromisoformat(row["month"])
        cohort = [one for one in new if one.joined.replace(day=1) == month]
        check(row["joined"], {one.name for one in cohort}, listed=month.month == 2)
        assert len(row["came"]) == 11 - month.month
        for later, cell in enumerate(row["came"]):
            first = month + relativedelta(months=later)
            check(cell, came(cohort, first, first + relativedelta(day=31)), listed=month.month == 8)

    visits = {one.name: (one.visits[0], set(one.visits) - {one.visits[0]}) for one in new if one.visits}
    intros = {
        one.name: (one.joined, [*one.memberships, *(day for day, name in one.orders if name == "Class pack")])
        for one in new
        if one.orders[0][1] != "Industrial mat"
    }
    for name, windows, length in (("second_visit", visits, 30), ("intro", intros, 60)):
        for outcome, expected in outcomes(windows, length).items():
            assert len(expected) > 10
            check(figures[name][outcome], expected)
        for rate in figures[f"{name}_by_month"]:
            own = {key: one for key, one in windows.items() if f"{one[0]:%Y-%m}-01" == rate["month"]}
            for outcome, expected in outcomes(own, length).items():
                check(rate[outcome], expected, listed=False)

    # Home's number leads to the same members, over several pages and in the file.
    tile, names = owner.page("/").select_one("a.figure-link"), []
    assert words(tile) == f"Active members {len(now)}"
    address = tile["href"]
    while address:
        page = owner.page(address.removeprefix(owner.home))
        names += [link.text for link in page.select(".title-link")]
        address = (link := page.select_one("a[rel=next]")) and link["href"]
    assert sorted(names) == sorted(now)
    rows = exported(owner, session, page.select_one("form[action*='/export?']")["action"])
    assert sorted(row["id"] for row in rows) == sorted(now)
    last_visits = {one.name: str(one.visits[-1]) for one in stories if one.visits}
    assert all(row["Last visit"] == last_visits[row["id"]] for row in rows)

    theirs = active([one for one in stories if one.home != "Uptown"], TODAY)
    tile = limited.page("/").select_one("a.figure-link")
    assert words(tile) == f"Active members {len(theirs)}" and theirs < now
    count = tile["href"].replace("?", "/count?")
    assert limited.get(count).text.split()[0] == str(len(theirs))
    assert "Paid after a message" not in words(limited.page("/"))
    assert limited.page("/retention").select(".cohorts .heat")


def test_a_studio_counts_only_its_own_members(session, studio, outsider, database):
    with Session(database) as other:
        scope_to(other, outsider.studio.id)
        store(other, outsider.studio, [Story("theirs", TODAY - DAY, [TODAY - DAY])])
        recount(other, NOW)
    store(session, studio, [Story("ours", TODAY - DAY, [TODAY - DAY])])
    recount(session, NOW)
    assert figures_of(session).active.count == figures_of(session).leads.count == 1


def second_visits(session, studio, *stories):
    store(session, studio, stories)
    recount(session, NOW)
    rate = figures_of(session).second_visit
    return rate.yes.count, rate.no.count, rate.open.count


def test_those_whose_start_is_not_in_the_records_do_not_bend_the_rate(session, studio):
    soon, later = BEGAN + 5 * DAY, BEGAN + 100 * DAY
    assert second_visits(
        session,
        studio,
        keeper(),
        Story("a stray old visit", visits=[date(2019, 5, 1)]),
        Story("joined before the records", BEGAN - DAY, [later, later + DAY]),
        Story("no join date, and here from the start", None, [soon, soon + DAY]),
        Story("entered in a new system later", later, [soon, soon + DAY]),
        Story("a visit without a date", later, [None, later, later + DAY]),
        Story("no join date, but long after the start", None, [later, later + DAY]),
        Story("twice on one day", soon, [soon, soon]),
        Story("back already, with days to go", TODAY - 9 * DAY, [TODAY - 9 * DAY, TODAY - DAY]),
    ) == (1, 1, 1)


def test_missing_records_make_nobody_a_loss(session, studio, owner):
    broke, mended, stopped = date(2026, 5, 10), date(2026, 7, 1), date(2026, 10, 1)
    firsts = {"well before": broke - 40 * DAY, "just before": broke - DAY, "before the end": stopped - DAY}
    assert second_visits(
        session,
        studio,
        keeper(last=broke),
        keeper(mended, stopped, "another"),
        Story("joined in the gap", broke + 9 * DAY, [mended + DAY]),
        *(Story(name, day, [day]) for name, day in firsts.items()),
    ) == (0, 1, 1)
    figures = figures_of(session)
    assert [cell and cell.count for cell in figures.cohorts[0].came] == [1, 0, None, None, 0, 0, 0, None]
    assert figures.trend[0].day >= mended + 29 * DAY
    assert (figures.active.count, figures.lost.count, figures.trend[-1].day) == (2, 0, stopped)
    home = words(owner.page("/"))
    assert "No visit has been recorded since Oct 1, 2026" in home and "As of Oct 1, 2026" in home


def test_the_owner_says_what_the_intro_offer_is(session, studio, owner, api):
    day = BEGAN + 100 * DAY
    stories = [
        keeper(),
        Story("ana", day, orders=[(day, "Découverte (3 cours)"), (day + 20 * DAY, "Abonnement")]),
        Story("ben", day, orders=[(day, "Découverte (3 cours)")]),
        Story("a member already", day, orders=[(day + DAY, "Découverte (3 cours)")], memberships=[day]),
    ]
    store(session, studio, stories)
    ben = session.scalars(select(Member).filter_by(external_id="ben")).one()
    # The pack that came with the same sale, and a single class, are no conversion.
    for key, at, credits in (("1", evening(day, 1), 3), ("2", evening(day + DAY), 1)):
        session.add(Package(member_id=ben.id, external_id=key, purchased_at=at, credits=credits))
    recount(session, NOW)
    assert "Nothing that you have sold is named like an intro offer" in words(owner.page("/retention"))
    address, typed = owner.home + "/retention/intro-offer", {"conversion_words": "abonnement", "days": 30}
    assert owner.post(address, data=typed | {"words": "%, ("}).status_code == 422
    assert studio.id not in studios_to_recount(raw(session), NOW)
    assert owner.post(address, data=typed | {"words": "decouverte,\r\n"}).status_code == 303
    assert studio.id in studios_to_recount(raw(session), NOW)
    recount(session, NOW)
    assert "1 of 2 bought a membership or a pack within 30 days" in words(owner.page("/retention"))
    assert api("PUT /intro-offer", {"words": ["Découverte"], "days": 7}) == api("GET /intro-offer")
    recount(session, NOW)
    assert api("GET /figures")["intro"]["share"] == 0
    api("PUT /intro-offer", {"words": ["Intro"], "days": 999}, status=422)


@pytest.mark.parametrize("name", ["Introductory Month", "New-Client Special", "Towel + 7 day trial"])
def test_usual_names_are_the_intro_offer_by_default(name):
    assert names_with(WORDS, [name, "Industrial mat", "New Membership"]) == [name]


def test_a_studio_is_recounted_when_something_changed_or_its_figures_are_old(
    desk, session, studio, owner, api
):
    def is_due(after):
        return studio.id in studios_to_recount(raw(session), now + after)

    assert "No members yet" in words(owner.page("/")) and api("GET /figures", status=409)
    studio.timezone = f"Etc/GMT{utcnow().hour - 12:+}"  # so that no midnight is near
    now, rested = utcnow(), timedelta(minutes=20)
    assert is_due(timedelta(0))
    recount(session, now)
    assert not is_due(rested) and is_due(OLDEST + rested)
    desk.add()
    assert "Active members 0" in words(owner.page("/")) and "No month to show" in words(
        owner.page("/retention")
    )
    assert not is_due(timedelta(0)) and is_due(rested)


def test_home_shows_the_money_to_those_who_can_open_its_page(session, studio, owner, staff):
    store(session, studio, [keeper()])
    recount(session, NOW)
    for person in (owner, staff):
        assert "Paid after a message" in words(person.page("/")) and person.page("/money")


def test_a_recount_neither_waits_for_a_member_nor_keeps_an_erased_one(session, studio, database, api):
    store(session, studio, [Story(name, visits=[TODAY - DAY]) for name in ("ana", "ben")])
    with Session(database) as other:
        raw(other).execute(
            "SELECT FROM members WHERE studio_id = %s AND external_id = 'ana' FOR UPDATE", [studio.id]
        )
        recount(session, NOW)
    assert figures_of(session).active.count == 1
    recount(session, NOW)
    assert api("GET /members/ana/export")["member_progress"][0]["last_visit_on"] == "2026-11-17"
    erase_member(session, session.scalars(select(Member).filter_by(external_id="ana")).one(), NOW)
    session.commit()
    assert [one["id"] for one in api(f"GET /groups/active/members?on={TODAY}")["items"]] == ["ben"]
    assert "ana" not in str(session.scalar(select(StoredFigures.data)))


def test_a_pack_whose_order_was_refunded_is_no_conversion(session, studio, importer):
    day = BEGAN + 100 * DAY
    store(
        session, studio, [keeper(), *(Story(name, day, [day], [(day, "Intro")]) for name in ("ana", "ben"))]
    )
    at = evening(day + 9 * DAY).isoformat()
    importer.load("orders", f"member id,total,paid at,state\nana,90,{at},refunded\nben,90,{at},paid")
    importer.load("packages", f"member id,name,credits,purchased at\nana,Ten,10,{at}\nben,Ten,10,{at}")
    recount(session, NOW)
    assert (figures_of(session).intro.yes.count, figures_of(session).intro.no.count) == (1, 1)
