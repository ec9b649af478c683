"""Runs every kind of work on one installation of real processes while things break, and checks the outcome.

What is expected is worked out from what the clients sent, and compared with what the providers got.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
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
            _break_things(world, pool, kinds, size.rounds, random, report)
            world.wait_until_finished()
        finally:
            world.is_over.set()
        for kind in (*kinds, world):
            report.counts |= kind.check()
    return report


def _set_up(world, pool, size):
    (backfills := Backfills(world)).start()  # first, since its process takes a while to start
    kinds = [
        Campaigns(world, size.audience),
        Bookings(world, size.bookings),
        Payments(world, size.invoices),
        Replies(world, size.replies),
    ]
    list(pool.map(lambda studio: [kind.set_up(studio) for kind in kinds], world.studios))
    world.wait_until_finished(with_jobs=False)
    return [backfills, *kinds, Jobs(world, size.audience, size.rows)]


def _break_things(world, pool, kinds, rounds, random, report):
    backfills, campaigns, *feeds, jobs = kinds
    faults, begun = Faults(world, backfills, campaigns, jobs, random), []
    fed = [pool.submit(feed.run, studio, rounds * len(FAULTS)) for feed in feeds for studio in world.studios]

    def begin_work(studio):
        begun.extend(pool.submit(work, studio, world.faults) for work in (campaigns.send, *jobs.each_kind))
        world.faults += 1

    try:
        for number in range(rounds):
            if number:
                backfills.start()
            # A stalled import holds up its studio's campaigns, so it goes to the first, whose are not held.
            for name, studio in zip(in_random_order(random), cycle(world.studios)):
                report.recoveries.append((name, faults.strike(name, partial(begin_work, studio))))
            backfills.finish()
            for one in begun:
                one.result()
    finally:
        faults.thaw()
    for one in fed:
        one.result()
