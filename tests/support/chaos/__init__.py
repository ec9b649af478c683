"""Runs every kind of work on one installation of real processes while things break, and checks the outcome.

What is expected is worked out from what the clients sent, and compared with what the providers got.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from random import Random

from tests.support.chaos.bookings import Bookings
from tests.support.chaos.campaigns import Campaigns
from tests.support.chaos.faults import FAULTS, Faults, in_random_order
from tests.support.chaos.jobs import Backfills, Jobs
from tests.support.chaos.notices import Payments, Replies
from tests.support.chaos.world import World

__all__ = ["FAULTS", "Size", "run"]


@dataclass
class Size:
    rounds: int  # each has every fault once
    bookings: int  # this and the rest are for each of three studios
    invoices: int
    replies: int
    audience: int  # of each campaign, enrolment and export
    rows: int  # of each import


@dataclass
class Report:
    recoveries: list = field(default_factory=list)  # fault, and seconds until work had resumed
    counts: dict = field(default_factory=dict)  # by what they count


def run(size, seed):
    report, random = Report(), Random(seed)
    with World() as world, ThreadPoolExecutor(40) as pool:
        try:
            kinds = _set_up(world, pool, size)
            _break_things(world, pool, kinds, in_random_order(size.rounds, random), random, report)
            world.wait_until_finished()
        finally:
            world.is_over.set()
        for kind in (*kinds, world):
            report.counts |= kind.check()
    return report


def _set_up(world, pool, size):
    # The backfill comes first, since its process takes a while to start.
    kinds = [
        Backfills(world),
        Campaigns(world, size.audience),
        Bookings(world, size.bookings),
        Payments(world, size.invoices),
        Replies(world, size.replies),
        Jobs(world, size.audience, size.rows),
    ]
    list(pool.map(lambda studio: [kind.set_up(studio) for kind in kinds[1:-1]], world.studios))
    world.wait_until_finished(with_jobs=False)
    return kinds


def _break_things(world, pool, kinds, names, random, report):
    backfills, campaigns, *feeds, jobs = kinds
    faults = Faults(world, backfills, campaigns, jobs, random)
    running = [pool.submit(feed.run, studio, len(names)) for feed in feeds for studio in world.studios]

    def begin_work(number):
        world.faults += 1
        studio = world.studios[number % len(world.studios)]
        running.extend(pool.submit(work, studio, number) for work in (campaigns.send, *jobs.each_kind))

    try:
        for number, name in enumerate(names):
            report.recoveries.append((name, faults.strike(name, number, partial(begin_work, number))))
    finally:
        faults.thaw()
    for one in running:
        one.result()
    backfills.finish()
