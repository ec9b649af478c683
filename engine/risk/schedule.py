"""Decides when a studio's scores are refreshed, and which members have come since they were scored.

Every process imports this, so it imports the modules that need numpy only when it runs them.
"""

from datetime import datetime, timedelta
from uuid import UUID

from more_itertools import chunked
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import DAY, Connection, counted, raw, utcnow
from engine.jobs.kinds import JobKind
from engine.jobs.lifecycle import enqueue
from engine.jobs.running import update_job
from engine.models import Job, scope_to
from engine.models.risk import RiskModel

_LIVE = 2 * DAY  # a visit that is newer than this when it arrives changes only its own member's score
_MOST_QUEUED = 50  # so that a studio that has just imported is not behind everyone's nightly refresh
_MOST_RESCORED = 2000  # of one studio in a round, so that a flood of check-ins leaves the journeys their time

_UNSCORED = "scored_visits IS DISTINCT FROM visits"
_WRITES_HISTORY = "(j.kind = 'backfill' OR j.kind = 'import' AND NOT (j.data ->> 'dry_run')::boolean)"
_IS_LOADING = f"""(
    EXISTS (SELECT FROM jobs j WHERE j.studio_id = s.id AND j.finished_at IS NULL AND {_WRITES_HISTORY})
    OR EXISTS (SELECT FROM inputs i JOIN events e ON (e.studio_id, e.id) = (i.studio_id, i.event_id)
               WHERE i.studio_id = s.id AND i.priority_group IS NULL AND e.history
                 AND i.member_id NOT IN (SELECT member_id FROM set_asides WHERE studio_id = s.id)))"""
# A long backfill does not hold up the nightly refresh of a studio that has scores.
_DUE = f"""
    WITH unscored AS (
        SELECT studio_id, bool_or(last_visit_at < %(live_since)s OR visits > coalesce(scored_visits, 0) + 5) AS is_past
        FROM visit_totals WHERE {_UNSCORED} GROUP BY 1),
    loaded AS (SELECT studio_id, max(finished_at) AS at FROM jobs j WHERE {_WRITES_HISTORY} GROUP BY 1),
    s AS MATERIALIZED (
        SELECT t.id, coalesce(r.expires_at <= %(now)s, false) AS expired, coalesce(
            r.refreshed_at IS NULL OR l.at > r.refreshed_at OR u.is_past AND r.rests_until <= %(now)s,
            false) AS imported
        FROM studios t LEFT JOIN risk_models r ON r.studio_id = t.id
        LEFT JOIN unscored u ON u.studio_id = t.id LEFT JOIN loaded l ON l.studio_id = t.id
        WHERE r.studio_id IS NOT NULL OR u.studio_id IS NOT NULL)
    SELECT id, imported OR {_IS_LOADING} FROM s
    WHERE CASE WHEN expired OR imported THEN (expired OR NOT {_IS_LOADING}) AND NOT EXISTS (
        SELECT FROM jobs j WHERE j.studio_id = s.id AND j.kind = 'scoring'
        AND (j.finished_at IS NULL OR j.status <> 'done' AND j.finished_at > %(now)s - interval '10 minutes')) END
    ORDER BY imported DESC, id
    LIMIT greatest(0, {_MOST_QUEUED} - (SELECT count(*) FROM jobs WHERE finished_at IS NULL AND kind = 'scoring'))"""


class Scoring(JobKind):
    """Refreshes all of a studio's scores. Progress is in members."""

    name = "scoring"
    most_running = 2
    most_attempts = 3
    kept = timedelta(hours=1)
    after_interruption = "It will run again by itself."

    imported: bool

    def run(self, session: Session, job: Job) -> None:
        from engine.risk.refresh import refresh_scores

        def note(done: int, total: int) -> None:
            update_job(session, job, done=done, total=total)

        refresh_scores(session, utcnow(), imported=self.imported, on_progress=note)

    def progress_text(self, job: Job) -> str:
        return f"Scored {job.done:,} of {counted(job.total, 'member')}…" if job.done else "Reading visits…"


def queue_refreshes(session: Session, now: datetime) -> None:
    """Queues one for each studio where a day has begun or history has arrived. The caller commits."""
    db = raw(session)
    # Every other worker's threads queue for this lock, so a process that freezes must lose it.
    db.execute("SET LOCAL idle_in_transaction_session_timeout = '4s'")
    db.execute("SELECT pg_advisory_xact_lock('risk_models'::regclass::bigint)")
    for studio_id, imported in db.execute(_DUE, {"now": now, "live_since": now - _LIVE}).fetchall():
        scope_to(session, studio_id)
        enqueue(session, Scoring(imported), "scoring of lapse risks", "Regulars")


def recent_visitors(db: Connection, now: datetime) -> list[tuple[UUID, list[UUID]]]:
    """Returns, by studio, members who have come since they were scored. Those at risk are first."""
    query = f"""SELECT studio_id, (array_agg(member_id ORDER BY a.since IS NULL))[:{_MOST_RESCORED}]
                FROM visit_totals JOIN risk_models USING (studio_id) LEFT JOIN at_risk a USING (studio_id, member_id)
                WHERE {_UNSCORED} AND last_visit_at >= %s GROUP BY 1 ORDER BY min(last_visit_at)"""
    return db.execute(query, [now - _LIVE], binary=True).fetchall()


def rescore(session: Session, member_ids: list[UUID], now: datetime) -> None:
    """Scores these members with the studio's stored fit, and commits. Any who are locked wait for the next round."""
    from engine.risk.scoring import MEMBERS_AT_ONCE, score_members

    for members in chunked(member_ids, MEMBERS_AT_ONCE):
        score_members(session, session.scalars(select(RiskModel)).one(), members, now)
        session.commit()
