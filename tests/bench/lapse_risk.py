"""How well the lapse risk predicts on a log of visits: a CSV with the columns member_id and date.

At each cut-off, it is given only the visits up to that day.
"""

import argparse
import csv
from datetime import date
from pathlib import Path

import numpy as np

from engine.risk.fits import HORIZON
from engine.risk.fitting import fit_history
from engine.risk.regression import accuracy_of
from engine.risk.scores import chances_of, in_percent
from engine.risk.visit_log import VisitDays, VisitLog
from tests.support.attendance import attendance


def read_log(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = [
            (row["member_id"], date.fromisoformat(row["date"]).toordinal()) for row in csv.DictReader(file)
        ]
    names, days = zip(*rows, strict=True)
    return np.unique(names, return_inverse=True)[1], np.array(days)


def made_up_log():
    today = date(2027, 1, 1).toordinal()
    return np.array(
        [(member, today - ago) for member, own in enumerate(attendance(2000, 730)) for ago in own]
    ).T


def log_until(members, days, last_day):
    known = days <= last_day
    visits = VisitDays(members[known], days[known], np.zeros(known.sum(), int), [""])
    return VisitLog(visits, visits.closures(last_day))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, nargs="?", help="without one, it makes up a studio")
    parser.add_argument(
        "--cutoffs", type=int, default=12, help="30 days apart, counted back from the log's end"
    )
    options = parser.parse_args()
    members, days = read_log(options.log) if options.log else made_up_log()
    end = int(days.max())
    whole, results, methods = log_until(members, days, end), [], []
    for cutoff in range(end - HORIZON * options.cutoffs, end, HORIZON):
        log = log_until(members, days, cutoff)
        fit, active = [None, *fit_history(log, cutoff)][-1], log.active_on(cutoff)
        features = log.features(active, cutoff)
        chances = in_percent(chances_of(features, fit)) / 100
        results.append((chances, cutoff - features.last_day, whole.lapsed(active, cutoff)))
        methods.append(fit.method if fit else "rule of thumb")
    chances, days_away, lapsed = map(np.concatenate, zip(*results, strict=True))
    score = accuracy_of(chances, lapsed)
    print(f"{len(lapsed):,} cases at {options.cutoffs} cut-offs; {lapsed.mean():.0%} lapsed")
    print("Methods used:", ", ".join(f"{name} at {methods.count(name)}" for name in dict.fromkeys(methods)))
    print(
        f"Lapse risk: AUC {score.auc:.3f}, Brier {score.brier:.3f}, calibration error {score.calibration_error:.3f}"
    )
    print(f"Days since the last visit: AUC {accuracy_of(days_away, lapsed).auc:.3f}")


if __name__ == "__main__":
    main()
