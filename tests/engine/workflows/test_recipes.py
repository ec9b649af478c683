import pytest

from engine.core import utcnow
from engine.models import IntroOffer, Location
from engine.services.publishing import publish
from engine.simulation.scenarios.simulation import simulate
from engine.workflows.drafts import save_document, validate_document
from engine.workflows.recipes import prepare_recipe, recipes
from engine.workflows.setup import definitions_of
from engine.workflows.setup_changes import changing_setup
from tests.support.recipes import scenario_of
from tests.support.story import at, do, event, scenario


@pytest.mark.parametrize("recipe", recipes().values(), ids=recipes())
def test_a_recipe_passes_its_scenario(session, recipe):
    outcome = simulate(session, scenario_of(recipe))
    assert outcome.sent
    assert outcome.differences == outcome.warnings == []


def test_re_engagement_lets_go_only_of_members_who_gave_no_sign(session):
    outcome = simulate(session, scenario_of(recipes()["re-engagement"]))
    assert [member for _, member, _, what in outcome.timeline if what == "member.unsubscribed"] == ["ana"]


@pytest.mark.parametrize(
    ("bought_since", "at_risk_at", "emails"),
    [
        ([], "20", 0),
        ([event("membership.started", membership={"id": "m2"})], "20", 1),
        ([event("package.purchased", package={"id": "p1", "credits": 10})], "20", 1),
        ([], "2028-06-01T10:00:00Z", 1),
    ],
)
def test_falling_attendance_leaves_out_those_who_have_cancelled(session, bought_since, at_risk_at, emails):
    cancels = event("membership.cancelled", membership={"id": "m1"})
    timeline = at("1", cancels, *bought_since), do(at_risk_at, "become_at_risk")
    told = scenario(recipes()["falling-attendance"].document, *timeline, until="2028-07-01T00:00:00Z")
    assert len(simulate(session, told).sent) == emails


def test_every_recipe_can_be_published_and_read_in_a_studio_with_a_location(session, studio):
    with changing_setup(session, utcnow()):
        session.add(Location(key="harbour", name="Harbour", latitude=1.0, longitude=2.0))
    for recipe in recipes().values():
        document = prepare_recipe(session, recipe, utcnow())
        publish(session, save_document(session, recipe.key, document, "Test", utcnow()), "Test", utcnow())
        assert all(
            place.sentence for place in validate_document(document, recipe.key, definitions_of(session)).steps
        )


@pytest.mark.parametrize(
    ("own", "offer", "bought", "ends"),
    [
        (None, "New client special", "Monthly autopay", ["completed"]),
        ((["first flight"], ["club"]), "First Flight", "Sky Club", ["completed"]),
        ((["first flight"], []), "First Flight", "Class pack", ["completed"]),
        ((["first flight"], ["club"]), "Intro to handstands", "Sky Club", []),
    ],
)
def test_the_intro_recipe_knows_purchases_by_the_studios_words(importer, session, own, offer, bought, ends):
    if own:
        session.add(IntroOffer(words=own[0], conversion_words=own[1], days=60))
    importer.publish(prepare_recipe(session, recipes()["intro-offer"], utcnow()))
    for name in (offer, bought):
        order = {"id": name, "total": 39, "purchase_type": name}
        importer.send({"type": "order.completed", "member": {"id": "ana"}, "order": order})
    assert importer.rows("journeys", "status") == ends
