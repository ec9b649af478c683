"""Times the calls that write, every periodic task, the jobs and the commands, in the demo and in a large studio.

The large one is a copy of the studio that `pages --keep` left. All runs in this process, with no workers.
"""

import argparse
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from engine.operations.servers.postgres import PrivatePostgres
from engine.operations.servers.redis import PrivateRedis
from tests.bench.stopwatch import Stopwatch
from tests.support.installation import Installation

PARTS = ("calls", "idle", "upkeep", "jobs", "commands")
# The others take minutes in the large studio.
QUICK_PARTS = PARTS[:3]


def measure(kept, parts, only, in_place=False):
    """Needs a process of its own, since the settings are read once."""
    with Installation(kept if in_place else "data", BACKUPS_KEPT="0") as regulars:
        if kept and not in_place:
            subprocess.run(["cp", "-a", kept, regulars.data_dir], check=True)
        regulars.data_dir.mkdir(mode=0o700, exist_ok=True)
        with PrivatePostgres(regulars.data_dir).running(), PrivateRedis(regulars.data_dir).running():
            regulars.run("migrate")
            os.environ.clear()
            os.environ.update(regulars.env, DATABASE_URL=regulars.database_url, REDIS_URL=regulars.redis_url)
            from tests.bench.write_parts import TimedStudio

            watch = Stopwatch(regulars.database_url, regulars.data_dir, only)
            studio = TimedStudio(regulars, watch)
            for part in parts:
                getattr(studio, part)()
            return watch.timings


def show(studios):
    print(f"{'Milliseconds':48}" + "".join(f"{name:>30}" for name in studios))
    print(" " * 48 + f"{'elapsed':>10}{'processor':>10}{'locking':>10}" * len(studios))
    for label in dict.fromkeys(label for timings in studios.values() for label in timings):
        cells = ("".join(f"{1000 * s:10,.0f}" for s in one.get(label, ())) for one in studios.values())
        print(f"{label:48}" + "".join(cell.rjust(30) for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="the directory of `pages --keep`; without it, only the demo"
    )
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, help="by default all, but the first three if large"
    )
    parser.add_argument("--only", default="", help="of the upkeep, jobs and commands, those that match this")
    options, studios = parser.parse_args(), {}
    run = partial(measure, only=options.only)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        studios["demo"] = pool.submit(run, None, options.parts or PARTS).result()
        if options.keep:
            studios["large"] = pool.submit(run, options.keep.resolve(), options.parts or QUICK_PARTS).result()
    show(studios)


if __name__ == "__main__":
    main()
