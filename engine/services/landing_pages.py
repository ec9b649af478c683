"""Landing pages, which each member reaches by a link of their own."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.conditions.facts import Facts, Scope
from engine.content.rendering import render_for
from engine.content.text import Rendered
from engine.core import Invalid, Problem, raw
from engine.events.forms import RESERVED, LandingContent, about_class, member_details
from engine.events.intake import accept
from engine.events.parsing import NewEvent
from engine.models import Booking, Definitions, Event, Json, Member, PageLink, across_studios, scope_to
from engine.workflows.journey_state import answer_id
from engine.workflows.setup import definitions_of
from engine.workflows.steps.base import text_problems

PERSONAL_TEXTS = ("headline", "body", "thanks")


def check_page(content: LandingContent, definitions: Definitions) -> None:
    """Raises Invalid for a bad page. A page outlives its journey, so it may name only the member and studio."""
    problems = [
        problem
        for name in PERSONAL_TEXTS
        for problem in text_problems(f"/{name}", getattr(content, name), Scope(definitions))
    ]
    taken = set(RESERVED)
    for index, question in enumerate(content.questions):
        if question.key in taken:
            problems.append(Problem(f"/questions/{index}/key", "This key is already taken."))
        taken.add(question.key)
        problems += [
            Problem(f"/questions/{index}/{name}", why) for name, why in question.mistakes(definitions)
        ]
    if problems:
        raise Invalid(problems)


def open_link(session: Session, token: str) -> PageLink | None:
    """Finds a link by its token, and scopes the session to its studio."""
    with across_studios(session):
        link = session.scalar(select(PageLink).filter_by(token=token))
    if link:
        scope_to(session, link.studio_id)
    return link


def personalised(session: Session, source: str, member: Member, now: datetime) -> Rendered:
    definitions = definitions_of(session)
    facts = Facts(now, definitions.zone_of(member), member)
    return render_for(raw(session), source, facts, definitions, definitions.studio.language)


def is_answered(session: Session, link: PageLink) -> bool:
    return session.scalar(select(Event.id).filter_by(external_id=answer_id(link.id))) is not None


def answer(session: Session, link: PageLink, content: LandingContent, answers: Json, now: datetime) -> None:
    """Stores the answers as a `form.submitted` event. A second submission through one link is ignored."""
    payload = {"data": {**answers, "page": link.page}}
    if details := member_details(content.questions, answers, definitions_of(session)):
        payload["member"] = details
    if link.about:
        payload["about"] = _class_of(session, link, link.about)
    event = NewEvent("form.submitted", link.member_id, payload, link.page, answer_id(link.id))
    accept(session, [event], source="member", clock=lambda: now)


def _class_of(session: Session, link: PageLink, about: Json) -> Json:
    """Returns the class that the link was made for, as it is now: it may have been moved since."""
    query = select(Booking).filter_by(member_id=link.member_id, external_id=about["booking_id"])
    booking = session.scalar(query)
    return about_class(booking) if booking else about
