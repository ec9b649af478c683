"""Lays out the line of active members, for `templates/home/trend.html` to draw as SVG."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from engine.reports.figures.counting import TrendPoint
from webapp.pages.reports.charts import Bar, Chart

_MOST_LABELS = 5


class PlacedPoint(NamedTuple):
    point: TrendPoint
    x: float  # percent from the left
    y: float  # percent from the top
    is_labelled: bool


class TrendChart(NamedTuple):
    top: int
    points: list[PlacedPoint]


def trend_chart(trend: Sequence[TrendPoint]) -> TrendChart | None:
    """None while there are too few points for a line."""
    if len(trend) < 2:
        return None
    top = Chart("week", [], [Bar("", None, [point.active.count]) for point in trend]).top
    every = ceil(len(trend) / _MOST_LABELS)
    points = [
        PlacedPoint(
            point,
            round(100 * (index + 0.5) / len(trend), 2),
            round(100 * (1 - point.active.count / top), 2),
            index % every == every // 2,
        )
        for index, point in enumerate(trend)
    ]
    return TrendChart(top, points)
