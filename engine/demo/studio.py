"""The demo studio's locations, fields, segments, pages and workflows."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from engine.demo.brand import add_brand_kit
from engine.events.forms import FormQuestion, LandingContent, SignupContent
from engine.models import CustomField, Json, Location, Page, Segment, SignupForm, Studio
from engine.services.publishing import publish
from engine.workflows.drafts import save_document
from engine.workflows.recipes import prepare_recipe, recipes
from engine.workflows.setup_changes import changing_setup

HISTORY = timedelta(days=180)  # played through the engine
RECORDS = timedelta(days=400)  # of visits and purchases, the older of which are as if imported
OWNER = "Demo Owner"
LOCATIONS = {
    "Downtown": ("12 Harbor Street, Boston, MA", 42.3588, -71.0537),
    "Riverside": ("480 River Road, Cambridge, MA", 42.3653, -71.1137),
}
# Recipes, and how many days ago each went live.
_LIVE = {
    "win-back": 165,
    "no-show": 120,
    "welcome-series": 180,
    "first-class": 120,
    "failed-payment": 120,
    "milestones": 90,
    "review-follow-up": 60,
    "birthday": 60,
    "class-reminder": 10,
}
_DRAFTS = ("pack-running-low", "big-spender")
_ATTENDED = {"state": "attended", "within": {"days": 30}}
_SEGMENTS: dict[str, tuple[str, Json]] = {
    "regulars": (
        "Regulars",
        {"field": "bookings.count", "operator": "gte", "value": 6, "filters": _ATTENDED},
    ),
    "slipping-away": (
        "Slipping away",
        {
            "and": [
                {"field": "member.last_visit_at", "operator": "within_last", "value": {"days": 60}},
                {"not": {"field": "member.last_visit_at", "operator": "within_last", "value": {"days": 21}}},
            ]
        },
    ),
    "new-this-month": (
        "New this month",
        {"field": "member.joined_at", "operator": "within_last", "value": {"days": 30}},
    ),
}
_GOAL_PAGE = LandingContent(
    headline='What are you working towards, {{ member.first_name | default("friend") }}?',
    body="Tell us, and your teachers will keep it in mind.",
    has_form=True,
    questions=[FormQuestion(key="goal", label="Your goal", required=True, saves_to="member.fields.goal")],
)
_FREE_CLASS = SignupContent(
    headline="Your first class is on us",
    body="Leave your details and we will save you a mat.",
    tag="Free class",
    asks_phone=True,
    questions=[
        FormQuestion(
            key="studio",
            label="Which studio?",
            kind="choice",
            choices=[*LOCATIONS],
            saves_to="member.home_location",
        )
    ],
    task="Get in touch, and help them book a first class.",
    task_hours=4,
)


def set_up(session: Session, studio: Studio, now: datetime) -> None:
    with changing_setup(session, now - HISTORY):
        studio.address, studio.website = LOCATIONS["Downtown"][0], "https://example.com"
        studio.phone, studio.created_at = "+16175550100", now - HISTORY
        session.add_all(
            Location(
                key=name.lower(),
                name=name,
                address=address,
                latitude=latitude,
                longitude=longitude,
                sender_name=f"{studio.name} {name}",
                booking_link=f"https://example.com/book/{name.lower()}",
            )
            for name, (address, latitude, longitude) in LOCATIONS.items()
        )
        session.add(CustomField(key="goal", name="Goal", type="text"))
        for key, (name, condition) in _SEGMENTS.items():
            session.add(Segment(key=key, name=name, condition=condition))
        session.add(Page(key="your-goal", name="Your goal", content=_GOAL_PAGE.model_dump()))
        session.add(SignupForm(key="free-class", name="Free first class", content=_FREE_CLASS.model_dump()))
    add_brand_kit(session, now - HISTORY)
    for key, days in _LIVE.items():
        then = now - timedelta(days=days)
        publish(session, save_document(session, key, _document(session, key, then), OWNER, then), OWNER, then)
    for key in _DRAFTS:
        save_document(session, key, _document(session, key, now), OWNER, now)


def _document(session: Session, key: str, now: datetime) -> Json:
    document = prepare_recipe(session, recipes()[key], now)
    if key == "welcome-series":
        document["holdout_percent"] = 40
    if key == "no-show":
        steps = document["steps"][1]["else"]
        offer = {
            "id": "on-us",
            "type": "send_email",
            "subject": "Your next class is on us",
            "body": 'Hi {{ member.first_name | default("there") }},\n\nWe missed you at {{ booking.class_name }}'
            ", so we have put the class back on your account. [Pick a new time]({{ studio.website }})."
            "\n\n{{ studio.name }}",
        }
        spanish = {
            "subject": "Tu próxima clase corre por nuestra cuenta",
            "body": "Hola:\n\nTe echamos de menos en {{ booking.class_name }} el {{ booking.starts_at | date }},"
            " así que te devolvemos la clase. [Elige otro horario]({{ studio.website }}).\n\n{{ studio.name }}",
        }
        split = {"id": "which-email", "type": "ab_split", "percent": 50}
        steps[0] = {**split, "then": [steps[0]], "else": [{**offer, "variants": {"es": spanish}}]}
    return document
