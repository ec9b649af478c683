"""A studio with made-up members and months of history, whose messages go only to the preview inbox."""

from datetime import datetime

from more_itertools import consume
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import raw, utcnow
from engine.core.settings import link_to, settings
from engine.demo.campaigns import finish_campaigns, plan_newsletter
from engine.demo.classes import add_full_class
from engine.demo.connections import add_connection
from engine.demo.duplicates import add_duplicates
from engine.demo.leads import add_leads
from engine.demo.members import HOUR, ZONE, DemoMember, class_without_a_roll, newcomers, recent_class_time
from engine.demo.playback import play
from engine.demo.replies import add_replies
from engine.demo.studio import HISTORY, OWNER, set_up
from engine.demo.tasks import add_tasks
from engine.events.intake import accept
from engine.journeys.attribution.updating import catch_up
from engine.journeys.counters.measuring import measure_due
from engine.journeys.runner import BatchRunner
from engine.models import Studio
from engine.reports.figures.storing import recount_in_parts
from engine.services.accounts.demo_account import DEMO_EMAIL
from engine.services.accounts.studios import create_studio, free_slug
from engine.services.accounts.team import add_teammate
from engine.services.accounts.users import authenticate, create_user, find_user

EMAIL = DEMO_EMAIL
MEMBERS = 480


def create_demo(session: Session, members: int = MEMBERS) -> str:
    """Creates the demo unless it exists, and says how to sign in. The caller commits."""
    password = settings().key_for("demo password").hex()[:16]
    studio = session.scalar(
        select(Studio).where(Studio.preview_only, Studio.slug.regexp_match(r"^demo(-\d+)?$"))
    )
    if studio is None:
        studio = build_studio(session, free_slug(session, "demo"), utcnow(), members)
        owner = find_user(session, EMAIL) or create_user(session, EMAIL, OWNER, password)
        add_teammate(session, owner, "owner")
    words = f"the password {password}" if authenticate(session, EMAIL, password) else "the password you chose"
    return f"The demo studio is at {link_to(f'/s/{studio.slug}/')} (sign in as {EMAIL} with {words})."


def build_studio(session: Session, slug: str, now: datetime, members: int) -> Studio:
    """Commits nothing. The workers add lapse risks and suggestions in its first seconds."""
    studio = create_studio(session, slug, ZONE.key, name="Harbor Yoga (demo)", preview_only=True)
    set_up(session, studio, now)
    people = [DemoMember(number, now - HISTORY, now) for number in range(members)]
    newsletter = plan_newsletter(session, people, now)
    play(session, people, now - HISTORY, now)
    finish_campaigns(session, newsletter, now)
    while measure_due(raw(session), now):
        pass
    add_tasks(session, now)
    add_replies(session, now)
    # A few members join now. Their welcomes stay in the outbox, so messages arrive as the installation starts.
    runner = BatchRunner(session, now)
    class_at = recent_class_time(now)
    accept(session, class_without_a_roll(class_at), clock=lambda: class_at - HOUR * 2)
    add_full_class(session, now)
    accept(session, newcomers(members), clock=lambda: now)
    add_leads(session, now)
    add_duplicates(session, now)
    add_connection(session, now)
    runner.run(runner.claim_due())
    catch_up(session)
    consume(recount_in_parts(session, now))
    return studio
