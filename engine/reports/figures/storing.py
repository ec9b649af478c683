"""Keeps the stored figures fresh, apart from the engine's batches, and reads them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from time import monotonic
from uuid import UUID

import msgspec
from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from engine.core import Connection, local_day, raw
from engine.models import StoredFigures
from engine.models.location_limits import limited_to, location_limit
from engine.reports.figures.counting import StudioFigures, count_figures
from engine.reports.figures.coverage import recorded_history
from engine.reports.figures.progress import update_progress
from engine.services.accounts.staff_locations import limits_of_team
from engine.workflows.recipes.intro_words import intro_offer_of
from engine.workflows.setup import definitions_of

OLDEST = timedelta(hours=1)
# After a recount, new events wait this many times as long as it took.
_REST = 100
# A change may be committed, or an event processed, this long after the time that it bears.
_MARGIN = timedelta(seconds=30)
_BACKLOG = 200  # inputs

# The log of staff's changes covers erasures, merges, limits to locations, the zone and the intro offer.
# Jobs cover the scoring of lapse risk.
_DUE = f"""
    SELECT s.id FROM studios s LEFT JOIN figures f ON f.studio_id = s.id AND f.locations = '{{}}'
    WHERE f.counted_at IS NULL OR f.counted_at < %(now)s - %(oldest)s
       OR (f.counted_at AT TIME ZONE s.timezone)::date <> (%(now)s AT TIME ZONE s.timezone)::date
       OR (EXISTS (SELECT FROM jobs WHERE studio_id = s.id AND kind IN ('import', 'backfill')
                   AND finished_at > f.counted_at)
           OR f.rests_until <= %(now)s AND f.counted_at - %(margin)s < greatest(
               (SELECT arrived_at FROM events WHERE studio_id = s.id ORDER BY id DESC LIMIT 1),
               (SELECT max(finished_at) FROM jobs WHERE studio_id = s.id),
               (SELECT created_at FROM audit_entries WHERE studio_id = s.id ORDER BY id DESC LIMIT 1)))
          AND NOT EXISTS (SELECT FROM inputs WHERE studio_id = s.id OFFSET {_BACKLOG})
          AND NOT EXISTS (SELECT FROM jobs WHERE studio_id = s.id AND kind = 'import' AND status = 'running'
                          AND finished_at IS NULL)
       OR f.rests_until = f.counted_at  -- asked for at once
    ORDER BY f.counted_at NULLS FIRST, s.id"""


def figures_of(session: Session) -> StudioFigures | None:
    """Those of the members whom the session sees, or None until they have first been counted."""
    data = session.scalar(select(StoredFigures.data).filter_by(locations=location_limit(session) or []))
    return msgspec.convert(data, StudioFigures) if data else None


def studios_to_recount(db: Connection, now: datetime) -> list[UUID]:
    """The stalest first. While a studio has a backlog or an import, its changes wait for up to `OLDEST`."""
    return [studio_id for (studio_id,) in db.execute(_DUE, {"now": now, "oldest": OLDEST, "margin": _MARGIN})]


def recount(session: Session, now: datetime) -> None:
    """Works everything out afresh. It commits as it goes, so that no member's row is held for long."""
    for _ in recount_in_parts(session, now):
        session.commit()


def recount_in_parts(session: Session, now: datetime) -> Iterator[None]:
    """Does as `recount`, but yields wherever that commits."""
    began, definitions = monotonic(), definitions_of(session)
    studio, offer = definitions.studio, intro_offer_of(session)
    history = recorded_history(raw(session), studio, now, local_day(now, definitions.zone_of()))
    yield from update_progress(session, studio, history, offer, now)
    limits = {
        tuple(sorted({name for key in keys for name in definitions.names_of_location(key)}))
        for keys in limits_of_team(session).values()
    }
    found = {}
    for limit in ((), *limits):
        with limited_to(session, limit or None):
            found[limit] = msgspec.to_builtins(count_figures(session, history, offer, now))
    times = {"counted_at": now, "rests_until": now + timedelta(seconds=_REST * (monotonic() - began))}
    # Of two recounts at once, the one that began later stands.
    session.execute(delete(StoredFigures).where(StoredFigures.counted_at <= now))
    rows = [
        {"studio_id": studio.id, "locations": list(key), "data": data, **times} for key, data in found.items()
    ]
    session.execute(insert(StoredFigures).values(rows).on_conflict_do_nothing())
    yield
