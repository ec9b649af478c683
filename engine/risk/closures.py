"""Finds the days on which a studio or location was closed, or its check-ins did not arrive.

Those days are left out of every member's time away. Each is judged by the days before it, never by later ones.
"""

from collections.abc import Iterator, Sequence
from statistics import median_low

_QUIET_SHARE = 0.25  # of the weekday's usual visits
_ENOUGH_MISSING = 6  # usual visits in a run of quiet days; fewer can be missing by chance
_USUAL_WEEKS = 4
_FORGOTTEN_AFTER = 13 * 7  # days; a drop that lasts this long is the new normal


def closed_days(visits: Sequence[int]) -> Iterator[int]:
    """Takes the visits of consecutive days, and yields the positions of those that count as closed.

    A weekday that is always empty counts as open, except within a closure.
    """
    # By weekday, the latest days that were open. Quiet days join them only once their run has proved harmless.
    normal: list[list[int]] = [[] for _ in range(7)]
    usual, run_start, missing = [0] * 7, 0, 0
    for day, count in enumerate(visits):
        known = [visits[past] for past in normal[day % 7][-_USUAL_WEEKS:] if day - past <= _FORGOTTEN_AFTER]
        usual[day % 7] = median_low(known) if len(known) > 1 else 0
        if any(usual) and count <= _QUIET_SHARE * (usual[day % 7] or sum(usual) / 7):
            missing += usual[day % 7]
            if missing >= _ENOUGH_MISSING:
                yield day
            continue
        for past in range(run_start if missing < _ENOUGH_MISSING else day, day + 1):
            normal[past % 7].append(past)
        run_start, missing = day + 1, 0
