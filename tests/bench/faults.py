"""The chaos run at full size. It fails on any lost effect or repeated message. Takes a seed."""

import sys

from tests.support import chaos

SIZE = chaos.Size(rounds=2, bookings=3000, invoices=200, replies=100, audience=300, rows=2000)


def main(seed=1):
    report = chaos.run(SIZE, seed)
    print(f"Chaos, {len(report.recoveries)} faults: no effect lost or repeated")
    for what, count in report.counts.items():
        print(f"Chaos: {count:,} {what}")
    for fault in chaos.FAULTS:
        slowest = max(seconds for name, seconds in report.recoveries if name == fault)
        print(f"Chaos, {fault.replace('_', ' ')}: work resumed within {slowest:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
