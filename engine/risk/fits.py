"""What is stored of a studio's score: its formula for each month, and how that did. Pages read it without numpy."""

from typing import Literal

from msgspec import Struct, convert

from engine.models.risk import RiskModel

HORIZON = 30  # days: a lapse is this long without a visit
ACTIVE_FOR = 90  # days after a visit; then a member has no score

SOURCE = "FROM:"  # in capitals, which no location's name has here
# By lower-case location, by SOURCE and a source of events, or "" for the whole studio:
# the days on which check-ins were missing, as ordinals.
ClosedDays = dict[str, list[int]]


class Accuracy(Struct):
    # The chance that a member who lapsed was ranked above one who came: the area under the ROC curve.
    auc: float
    brier: float
    # How far the predicted share of lapses was from the real one, averaged over tenths of the members.
    calibration_error: float


class MethodTrial(Struct):
    """How both methods did on past months, each predicted from the months before it."""

    months: int
    cases: int  # a member counts once in each month
    lapses: int
    habits: Accuracy
    days_away: Accuracy


class Fit(Struct):
    """The formula in use from one day until the next fit. It rests only on what was known by that day."""

    from_day: int  # an ordinal
    # A regression on all of a member's habits, or on their days since the last visit alone.
    method: Literal["habits", "days_away"]
    weights: list[float]
    comparison: MethodTrial


def fits_of(model: RiskModel) -> list[Fit]:
    """Oldest first. The last one is in use."""
    return convert(model.fits, list[Fit])
