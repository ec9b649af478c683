"""The job that backtests a studio's unused recipes, and when it runs by itself."""

from collections.abc import Callable
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.channels.registry import member_channels
from engine.core import DAY, Connection, Lock, lock_studio, raw, utcnow
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import enqueue
from engine.jobs.running import update_job
from engine.models import Job, studio_id_of
from engine.simulation.suggestions.counting import (
    RecipeResult,
    backtest_recipe,
    lacks_scores,
    period_for,
    setup_for,
    visits_on_record,
)
from engine.workflows.recipes import Recipe, recipes
from engine.workflows.recipes.copies import is_copy_of
from engine.workflows.recipes.intro_words import intro_offer_of
from engine.workflows.setup import Setup, setup_of

TITLE = "search for what to turn on next"
EVERY = 3 * DAY
# Files tend to come in a row: members, then bookings, then purchases.
_AFTER_IMPORT = timedelta(seconds=20)


class SuggestionSearch(JobKind):
    """Progress is in recipes. A studio keeps its last result, and whatever has been tried since."""

    name = "search"
    most_running = 1
    most_attempts = 2
    own_process = True
    low_priority = True
    kept = None

    as_of: datetime
    findings: dict[str, RecipeResult] = {}  # by recipe

    def run(self, session: Session, job: Job) -> None:
        def report(done: int, total: int) -> None:
            update_job(session, job, done=done, total=total)
            session.commit()

        self.as_of = max(self.as_of, utcnow())
        self.search(session, job, report)

    def search(self, session: Session, job: Job, report: Callable[[int, int], None]) -> None:
        """Fills in `findings`, and replaces the studio's last result without committing that."""
        setup, visits = setup_of(session), visits_on_record(raw(session), job.studio_id)
        unused, offer, reached = unused_recipes(setup), intro_offer_of(session), {}
        for done, recipe in enumerate(unused):

            def between_sets(done: int = done) -> Connection:
                report(done, len(unused))
                return raw(session)

            period, own = period_for(recipe, visits, self.as_of), setup_for(recipe, setup.definitions, offer)
            if period and own and not lacks_scores(raw(session), own):
                found = backtest_recipe(raw(session), recipe, own, period, between_sets)
                self.findings[recipe.key], reached[recipe.key] = found
        session.execute(
            delete(Job).where(Job.kind == self.name, Job.finished_at.is_not(None), Job.id != job.id)
        )
        for key, members in reached.items():
            _store_members(raw(session), job, recipes()[key], members, self.as_of)

    def progress_text(self, job: Job) -> str:
        return "Replaying your history through each recipe…"


def unused_recipes(setup: Setup) -> list[Recipe]:
    """The recipes that no live workflow is a copy of."""
    live = [one.document for one in setup.running if one.status == "active" and not one.is_campaign]
    return [recipe for recipe in recipes().values() if not any(is_copy_of(recipe, one) for one in live)]


def _store_members(
    db: Connection, job: Job, recipe: Recipe, reached: dict[UUID, datetime], now: datetime
) -> None:
    # The join leaves out a member who has been erased meanwhile.
    db.execute(
        """INSERT INTO suggested_members (studio_id, job_id, recipe, member_id, at, is_overlooked)
           SELECT m.studio_id, %(job)s, %(recipe)s, m.id, k.at, %(absence)s
               AND NOT EXISTS (SELECT FROM bookings WHERE member_id = m.id AND (
                   state = 'attended' AND checked_in_at > k.at OR state = 'booked' AND starts_at > %(now)s) OFFSET 0)
               AND NOT EXISTS (
                   SELECT FROM messages WHERE member_id = m.id AND sent_at > k.at AND channel = ANY(%(channels)s)
                   AND status <> 'failed' OFFSET 0)
           FROM unnest(%(members)b::uuid[], %(times)b::timestamptz[]) k(id, at)
           JOIN members m ON (m.studio_id, m.id) = (%(studio)s, k.id) ORDER BY m.id FOR KEY SHARE OF m""",
        {
            "studio": job.studio_id,
            "job": job.id,
            "recipe": recipe.key,
            "absence": recipe.pitch.is_about_absence,
            "members": list(reached),
            "times": list(reached.values()),
            "channels": list(member_channels()),
            "now": now,
        },
    )


def request_search(session: Session, actor: str, now: datetime) -> Job:
    """Queues a search, unless one is under way, and returns it."""
    lock_studio(raw(session), Lock.DRAFTS, studio_id_of(session))
    unfinished = session.scalar(select(Job).filter_by(kind=SuggestionSearch.name, finished_at=None))
    return unfinished or enqueue(session, SuggestionSearch(now), TITLE, actor, created_at=now)


def search_now(session: Session, now: datetime) -> None:
    """Does the job's work in the caller's process and transaction."""
    work = SuggestionSearch(now)
    job = Job(
        kind=work.name, title=TITLE, created_by="Regulars", status="done", finished_at=now, created_at=now
    )
    session.add(job)
    session.flush()
    work.search(session, job, lambda done, total: None)
    job.data = work.as_data()


def studios_due(db: Connection, now: datetime) -> list[UUID]:
    """Returns the studios with newly loaded history and, if no search is waiting, the one that is most out of date.

    Taking those one at a time keeps the queue short for an owner who has just imported.
    """
    rows = db.execute(
        """WITH latest AS (
               SELECT studio_id, max(created_at) FILTER (WHERE kind = %(kind)s) AS searched_at,
                      bool_or(finished_at IS NULL) AS is_busy,
                      bool_or(finished_at IS NULL AND kind = %(kind)s) AS is_searching,
                      max(finished_at) FILTER (WHERE kind <> %(kind)s AND done > 0) AS loaded_at
               FROM jobs WHERE kind IN (%(kind)s, 'backfill') OR kind = 'import' AND data ->> 'dry_run' = 'false'
               GROUP BY 1)
           SELECT studio_id FROM latest
           WHERE NOT is_busy AND loaded_at > coalesce(searched_at, '-infinity') AND loaded_at <= %(settled)s
           UNION (SELECT s.id FROM studios s LEFT JOIN latest ON studio_id = s.id
                  WHERE coalesce(searched_at, s.created_at) <= %(stale)s AND is_busy IS NOT TRUE
                    AND NOT EXISTS (SELECT FROM latest WHERE is_searching)
                    AND EXISTS (SELECT FROM members WHERE members.studio_id = s.id)
                  ORDER BY searched_at NULLS FIRST, s.id LIMIT 1)""",
        {"kind": SuggestionSearch.name, "settled": now - _AFTER_IMPORT, "stale": now - EVERY},
    )
    return [studio_id for (studio_id,) in rows]
