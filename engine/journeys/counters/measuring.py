"""Measures what each participant of an experiment did in their window, once that has closed."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from uuid import UUID

from engine.core import DAY, Connection
from engine.journeys.counters.experiments import HOLDOUT
from engine.journeys.counters.recounts import new_tally
from engine.models import Json, Participant, as_json, fetch, update_all

_BATCH_SIZE = 2000
# Imports, refunds and providers' reports come late, so everyone is measured again this long after their window.
_MEASURED_AGAIN_AFTER = [days * DAY for days in (1, 3, 7, 14, 30, 60)]

_HOLDOUT_OUTCOMES = """json_build_object(
    'visits', (SELECT count(*)::text FROM bookings WHERE member_id = p.member_id AND state = 'attended'
               AND checked_in_at > p.at AND checked_in_at <= p.until),
    'spend', (SELECT coalesce(sum(total), 0)::text FROM orders WHERE member_id = p.member_id AND state = 'completed'
              AND paid_at > p.at AND paid_at <= p.until),
    'goal', (SELECT least(1, count(*))::text FROM journeys WHERE member_id = p.member_id
             AND workflow_id = p.workflow_id AND converted_at BETWEEN p.at AND p.until))"""
# What followed the split, in any of the member's journeys that reached it in the window.
_AB_TEST_OUTCOMES = """(
    SELECT json_build_object(
        'goal', least(1, count(*) FILTER (WHERE h.outcome = 'goal'))::text,
        'goal_amount', coalesce(sum((h.detail ->> 'amount')::numeric) FILTER (WHERE h.outcome = 'goal'), 0)::text,
        'opened', least(1, count(*) FILTER (WHERE m.opened_at <= p.until))::text,
        'clicked', least(1, count(*) FILTER (WHERE m.clicked_at <= p.until))::text)
    FROM journeys j CROSS JOIN LATERAL (
        SELECT * FROM history WHERE (studio_id, journey_id) = (j.studio_id, j.id) AND at <= p.until AND number > (
            SELECT min(number) FROM history WHERE (studio_id, journey_id) = (j.studio_id, j.id) AND at >= p.at
            AND step_id = split_part(p.trial, ':', 2) AND outcome IN ('then', 'else')) OFFSET 0) h
    LEFT JOIN messages m ON (m.studio_id, m.id) = (j.studio_id, (h.detail ->> 'message_id')::uuid)
    WHERE j.member_id = p.member_id AND j.workflow_id = p.workflow_id AND coalesce(j.ended_at, p.at) >= p.at)"""
_OUTCOMES = (
    f"CASE WHEN starts_with(p.trial, '{HOLDOUT}:') THEN {_HOLDOUT_OUTCOMES} ELSE {_AB_TEST_OUTCOMES} END"
)


def outcomes_so_far(db: Connection, workflow_id: UUID, key: str) -> list[tuple[str, Json, int]]:
    """Measures all whose window is still open, and counts them by arm and outcomes. It stores nothing."""
    return db.execute(
        f"""SELECT arm, ({_OUTCOMES})::text::jsonb, count(*) FROM participants p
            WHERE workflow_id = %s AND trial = %s AND outcomes IS NULL GROUP BY 1, 2""",
        [workflow_id, key],
    ).fetchall()


def outcomes_of(db: Connection, participants: Sequence[Participant]) -> list[Json]:
    """Measures each participant's outcomes, as decimal text to keep money exact."""
    rows = db.execute(
        f"""SELECT {_OUTCOMES}
            FROM json_populate_recordset(NULL::participants, %s) WITH ORDINALITY p ORDER BY ordinality""",
        [as_json(participants)],
    )
    return [outcomes for (outcomes,) in rows]


def measure_due(db: Connection, now: datetime) -> bool:
    """Measures some of the participants who are due, in every studio. Returns True if more may be."""
    query = "WHERE measure_at <= %s ORDER BY measure_at LIMIT %s FOR UPDATE SKIP LOCKED"
    due = fetch(db, Participant, query, [now, _BATCH_SIZE])
    by_studio = attrgetter("studio_id")
    for studio_id, group in groupby(sorted(due, key=by_studio), by_studio):
        tally, participants = new_tally(db, studio_id), list(group)
        for one, outcomes in zip(participants, outcomes_of(db, participants), strict=True):
            tally.add_measured(one.workflow_id, one.trial, one.arm, one.outcomes, -1)
            tally.add_measured(one.workflow_id, one.trial, one.arm, outcomes, 1)
            one.outcomes = outcomes
            later = (one.until + delay for delay in _MEASURED_AGAIN_AFTER if one.until + delay > now)
            one.measure_at = next(later, None)
        tally.write(db)
    update_all(db, due, ("outcomes", "measure_at"))
    return len(due) == _BATCH_SIZE
