"""Lets what has already happened in a studio take effect before its workflows change."""

from datetime import datetime, timedelta

from engine.database import Connection, begin_keyed_work, end_keyed_work
from engine.errors import Conflict
from engine.journeys.batch import Batch
from engine.journeys.downtime import load_downtime
from engine.journeys.due import claim_due, count_due
from engine.journeys.rounds import BATCH_SIZE, PATIENCE, inputs_each, run_batch
from engine.workflows.setup import Setup

MOST_BACKLOG = 20_000  # inputs and timers: a few seconds' work


def work_off_backlog(db: Connection, setup: Setup, now: datetime) -> None:
    """For a holder of the set-up's exclusive lock. Raises Conflict if there is too much."""
    studio_ids = [setup.definitions.studio.id]
    begin_keyed_work(db, PATIENCE)
    [(_, due)] = count_due(db, studio_ids, now, MOST_BACKLOG + 1)
    if due > MOST_BACKLOG:
        raise Conflict(
            f"Over {MOST_BACKLOG:,} events and timers have yet to meet the live version. Try again in a minute."
        )
    # Like an event, the change comes before the timers of the same moment.
    before = now - timedelta(microseconds=1)
    while due and (members := claim_due(db, studio_ids, now, before, BATCH_SIZE)):
        batch = Batch(db, [setup], load_downtime(db, now))
        run_batch(batch, members, now, before, inputs_each(BATCH_SIZE, len(members)))
    end_keyed_work(db)
