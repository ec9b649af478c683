"""Counts and sums in message text, which take their filters in brackets: `late_cancels.count(days=30)`."""

from jinja2 import nodes

from engine.conditions.facts import Scope
from engine.conditions.fields import FIELDS
from engine.conditions.syntax import Comparison, check_condition
from engine.conditions.wording import describe_field
from engine.core import quoted
from engine.models import Json

_UNITS = ("months", "weeks", "days", "hours")
_EXAMPLE = 'bookings.count(state="attended", days=30)'


def filters_of(call: nodes.Call, path: str) -> Json:
    """Reads the brackets after the variable `path` as a comparison's filters. Raises ValueError with a sentence."""
    if path not in FIELDS or not FIELDS[path].filters:
        raise ValueError(f"Line {call.lineno}: only a count or a sum takes brackets, as in {_EXAMPLE}.")
    given = {one.key: one.value.value for one in call.kwargs if isinstance(one.value, nodes.Const)}
    if call.args or call.dyn_args or call.dyn_kwargs or len(given) < len(call.kwargs):
        raise ValueError(f"Line {call.lineno}: name each filter once and give its value, as in {_EXAMPLE}.")
    period = {unit: given.pop(unit) for unit in _UNITS if unit in given}
    return given | ({"within": period} if period else {})


def check_filters(path: str, filters: Json, scope: Scope) -> None:
    if problems := check_condition(_as_comparison(path, filters), scope):
        place = problems[0].pointer.rpartition("/")[2]
        raise ValueError(f"In {quoted(path)}, at {quoted(place)}: {problems[0].detail}")


def describe_count(path: str, filters: Json, scope: Scope) -> str:
    check_filters(path, filters, scope)
    return describe_field(Comparison.of(_as_comparison(path, filters), scope.definitions))


def _as_comparison(path: str, filters: Json) -> Json:
    return {"field": path, "operator": "not_empty", "filters": filters}
