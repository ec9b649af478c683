"""What to turn on next: its numbers against independent counts, its limits, and when it runs."""

from collections import defaultdict
from copy import deepcopy
from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import delete, select, update

from engine.core import DAY, raw, utcnow
from engine.models import Job, Member, Studio
from engine.simulation.backtest import running
from engine.simulation.suggestions import counting, jobs
from engine.simulation.suggestions.jobs import request_search, search_now, studios_due
from engine.simulation.suggestions.reading import suggestions_of
from engine.workflows.document import walk
from engine.workflows.recipes import recipes
from engine.workflows.recipes.copies import is_copy_of
from tests.support.admin import assert_accessible
from tests.support.importing import Importer
from tests.support.jobs import run_jobs
from tests.support.story import NO_SHOW, email, flow

HOUR = timedelta(hours=1)
# About noon at the studio, so that sending hours hold no message back.
TODAY = utcnow().replace(hour=16, minute=0, second=0, microsecond=0) - DAY


@pytest.fixture
def importer(session, studio):
    return Importer(session, studio)


@pytest.fixture
def few_recipes(monkeypatch):
    chosen = {key: recipes()[key] for key in ("first-class", "no-show", "win-back", "failed-payment")}
    monkeypatch.setattr(jobs, "recipes", lambda: chosen)


def load(importer, bookings):
    """Takes each booking as its member, the days since its class, and whether they came."""
    rows = (
        f"{member},{member}@example.com,b{n},Class {n},{(TODAY - days * DAY).isoformat()},"
        f"{(TODAY - days * DAY - HOUR).isoformat()},{'attended' if came else 'no show'}"
        for n, (member, days, came) in enumerate(bookings)
    )
    importer.load(
        "bookings", "\n".join(["member id,email,booking id,class,starts at,booked at,status", *rows])
    )


def generated(members):
    """Classes are on even days, so that none ties with a wait of five days. The studio's regular never pauses."""
    random = Random(members)
    bookings = [("regular", days, True) for days in range(0, 200, 10)]
    for number in range(members):
        for days in random.sample(range(0, 110, 2), random.randint(1, 3)):
            bookings.append((f"m{number}", days, random.random() < 0.7))
    return bookings


def found(session):
    return {one.recipe.key: one for one in suggestions_of(session).found}


def listed(api, recipe, more=""):
    path, ids = f"GET /groups/suggested/members?recipe={recipe}&limit=25{more}", []
    page = api(path)
    while True:
        ids += [member["id"] for member in page["items"]]
        if not page["next"]:
            return sorted(ids)
        page = api(f"{path}&cursor={page['next']}")


@pytest.mark.usefixtures("few_recipes")
def test_the_numbers_and_lists_match_independent_counts(api, importer, session, monkeypatch):
    monkeypatch.setattr(running, "_MOST_MEMBERS", 60)
    bookings = [one for one in generated(150) if one[1] not in (88, 90)]  # clear of the period's start
    load(importer, bookings)
    visits, booked, missed = defaultdict(list), defaultdict(list), defaultdict(list)
    for member, days, came in bookings:
        (visits if came else missed)[member].append(days)
        booked[member].append(days)
    first_timers = {
        member
        for member, days in visits.items()
        if 5 < max(days) < 88 and sum(other > max(days) - 5 for other in booked[member]) == 1
    }
    no_shows = {member for member, days in missed.items() if any(0 < one < 88 for one in days)}
    last_missed = {member: min(one for one in missed[member] if one) for member in no_shows}
    api("POST /suggestions/search", status=202)
    run_jobs(session)
    shown = {one["recipe"]: one for one in api("GET /suggestions")["suggestions"]}
    scores = [
        recipes()[key].pitch.weight * (one["members"] + one["overlooked"]) for key, one in shown.items()
    ]
    assert shown.keys() == {"first-class", "win-back", "no-show"} and scores == sorted(scores, reverse=True)
    for recipe, members, overlooked in (
        ("first-class", first_timers, {member for member in first_timers if len(visits[member]) == 1}),
        ("no-show", no_shows, {m for m in no_shows if all(days > last_missed[m] for days in visits[m])}),
    ):
        assert len(members) > len(overlooked) > 25
        assert (shown[recipe]["members"], shown[recipe]["overlooked"]) == (len(members), len(overlooked))
        assert listed(api, recipe) == sorted(members)
        assert listed(api, recipe, "&overlooked=true") == sorted(overlooked)
    assert shown["first-class"]["sentence"] == (
        f"{len(first_timers)} first-timers had no second class booked five days after their first."
    )
    assert importer.rows("messages", "id") == importer.rows("journeys", "id") == []

    session.execute(delete(Member).filter_by(external_id=min(no_shows)))
    assert found(session)["no-show"].members == len(no_shows) - 1

    monkeypatch.setattr(counting, "MOST_EVENTS", 300)
    search_now(session, utcnow())
    estimate = found(session)["no-show"]
    assert estimate.finding.replayed < 80 and estimate.sentence.startswith("About ")
    assert estimate.in_studio(estimate.members) == pytest.approx(len(no_shows), rel=0.6)
    assert len(session.scalars(select(Job).filter_by(kind="search")).all()) == 1


@pytest.mark.usefixtures("few_recipes")
def test_missing_records_make_nobody_look_new_or_absent(importer, session):
    """The file covers days 80 to 30 of regulars who never missed a week."""
    load(importer, [(member, days, True) for member in ("ana", "ben") for days in range(31, 81, 7)])
    search_now(session, utcnow())
    assert found(session) == {}


@pytest.mark.usefixtures("few_recipes")
def test_a_member_who_has_had_a_message_since_is_not_overlooked(importer, session):
    load(importer, [*generated(0), ("ana", 20, True), ("ben", 20, True)])
    importer.publish(flow("custom.go", email("Hello"), purpose="service"))
    importer.send({"type": "custom.go", "member": {"id": "ana"}})
    search_now(session, utcnow())
    assert (found(session)["first-class"].members, found(session)["first-class"].overlooked) == (2, 1)


def test_a_recipe_is_recognised_in_its_own_copies_only():
    for recipe in recipes().values():
        sends = {step["id"] for step in walk(recipe.document["steps"]) if step["type"].startswith("send_")}
        assert sends >= set(recipe.pitch.steps) and recipe.pitch.steps
        edited = deepcopy(recipe.designed_document()) | {"name": "Ours"}
        edited["steps"].insert(0, {"id": "new", "type": "add_tag", "tag": "x"})
        assert [other for other in recipes().values() if is_copy_of(other, edited)] == [recipe]
        assert [other for other in recipes().values() if is_copy_of(other, recipe.document)] == [recipe]
    assert is_copy_of(recipes()["no-show"], NO_SHOW)
    assert not is_copy_of(recipes()["no-show"], flow("booking.created", email("Booked")))


def test_it_runs_soon_after_an_import_and_then_every_few_days(importer, session, studio):
    def is_due(later):
        return studio.id in studios_due(raw(session), utcnow() + later)

    session.execute(update(Studio).filter_by(id=studio.id).values(created_at=utcnow()))
    importer.load("members", "id,email\nana,ana@example.com", dry_run=True)
    assert not is_due(HOUR)
    importer.load("members", "id,email\nana,ana@example.com")
    assert (is_due(timedelta()), is_due(HOUR)) == (False, True)
    job = request_search(session, "Test", utcnow())
    assert request_search(session, "Test", utcnow()) is job
    assert not is_due(HOUR)
    run_jobs(session)
    assert job.status == "done" and not is_due(HOUR)
    # Each of the other tests' studios has its turn first, one at a time, and then this one.
    db, later = raw(session), utcnow() + 4 * DAY
    db.execute(
        """INSERT INTO jobs (studio_id, id, kind, title, data, status, done, total, attempts, created_by, created_at,
               finished_at)
           SELECT id, gen_random_uuid(), 'search', '', '{}', 'done', 0, 0, 0, '', %s, %s FROM studios WHERE id <> %s""",
        [later - 3.5 * DAY, later - 3.5 * DAY, studio.id],
    )
    assert studios_due(db, later) == [studio.id]
    session.rollback()


@pytest.mark.usefixtures("few_recipes")
def test_from_the_page_to_the_members_and_a_draft(importer, session, owner, staff, open_page):
    load(importer, [*generated(0), ("ana", 20, True), ("ben", 30, False)])
    assert staff.get(f"{staff.home}/workflows/-/suggestions").status_code == 403
    page = open_page(owner, viewport={"width": 390, "height": 800})
    page.goto("workflows/-/suggestions")
    page.get_by_role("button", name="Count now").click()
    page.get_by_role("progressbar").wait_for()
    run_jobs(session)
    page.get_by_role("link", name="1 first-timer").wait_for()
    assert_accessible(page)
    page.get_by_role("link", name="1 first-timer").click()
    page.get_by_role("link", name="ana@example.com").wait_for()
    page.go_back()
    page.get_by_role("button", name="Start a draft of First-class follow-up").click()
    page.wait_for_url("**/first-class-follow-up/**")
    assert "Open your draft" in owner.page("/workflows/-/suggestions").text
    importer.publish(recipes()["first-class"].document | {"name": "Newcomers"}, "newcomers")
    assert "first-timer" not in owner.page("/workflows/-/suggestions").select_one("ol.suggestions").text


@pytest.mark.usefixtures("few_recipes")
def test_a_file_without_booking_times_still_shows_who_never_came_back(importer, session):
    visits = [("ana", 20), *(("regular", days) for days in range(0, 200, 10))]
    rows = (f"{name}@example.com,{(TODAY - days * DAY).isoformat()},attended" for name, days in visits)
    importer.load("bookings", "\n".join(["email,starts at,status", *rows]))
    search_now(session, utcnow())
    assert found(session)["first-class"].overlooked == 1
