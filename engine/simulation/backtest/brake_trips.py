"""When the sending brake would have held a backtested workflow's marketing."""

from collections import Counter
from datetime import UTC, datetime

import msgspec

from engine.journeys import brake
from engine.workflows.setup import Setup
from engine.workflows.steps.sending import Send

Entry = tuple[
    float, int
]  # when a journey began and whose it is, as numbers, which pass quickly between processes
_HOUR = brake.HOUR.total_seconds()


class BrakeTrip(msgspec.Struct):
    at: datetime  # when the brake would have come on
    members: int  # the most who entered within an hour


def brake_trips(setup: Setup, entries: list[Entry], published_at: datetime) -> list[BrakeTrip]:
    """Returns each time the brake would have come on, if staff had released the messages every time before."""
    [graph] = (workflow.graph for workflow in setup.running)
    if graph.settings.purpose != "marketing" or not any(
        isinstance(n.step, Send) for n in graph.nodes.values()
    ):
        return []
    entries, watched_from = sorted(entries), (published_at + brake.LIVE_FOR).timestamp()
    found: list[BrakeTrip] = []
    inside, sizes = Counter[int](), list[int]()  # the hour up to the entry at hand; its size at each entry
    oldest, busiest, flooded_at = 0, 0, float("-inf")
    for at, member in entries:
        inside[member] += 1
        while entries[oldest][0] <= at - _HOUR:
            left = entries[oldest][1]
            inside[left] -= 1
            if not inside[left]:
                del inside[left]
            busiest, oldest = max(busiest, sizes[oldest]), oldest + 1
        sizes.append(len(inside))
        if at >= watched_from and len(inside) > max(brake.MOST_MEMBERS, brake.TIMES_BUSIEST * busiest):
            if at - flooded_at >= _HOUR:
                found.append(BrakeTrip(datetime.fromtimestamp(at, UTC), 0))
            found[-1].members, flooded_at = max(found[-1].members, len(inside)), at
    return found
